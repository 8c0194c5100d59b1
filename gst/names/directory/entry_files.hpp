// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// The files of a name in a folder:
//   ID.lock   its publisher holds an exclusive flock. It is made first and removed last.
//   ID.entry  replaced whole, from ID.new. It has a flock of its own, by which readers tell that
//             the publisher lives, so they never touch the lock that a new publisher needs.
//   ID.sock   the publisher's socket.
//   ID.door   where a subscriber asks before it connects to that.

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "gst/names/directory/directory.hpp"
#include "gst/names/directory/private_folder.hpp"

namespace jit::net {

constexpr const char* kEntrySuffix = ".entry";
constexpr const char* kSocketSuffix = ".sock";

std::string door_beside(const std::string& socket_path);

/// The id in a file's name, if it is one of ours with that suffix.
std::optional<std::string> id_of_file(std::string_view file, std::string_view suffix);
std::vector<std::string> ids_in(const Descriptor& folder, std::string_view suffix);

/// Nothing if there is no valid entry, or its publisher is dead.
std::optional<Entry> read_live_entry(const Descriptor& folder, const std::string& id);

/// Removes the files of dead publishers, unless another process is doing so.
void remove_stale_files(const PrivateFolder& place);

/// Holds a name and owns its files.
class HeldName {
 public:
  /// Throws NetError, such as when the name is taken.
  HeldName(PrivateFolder place, const std::string& name);
  ~HeldName();
  HeldName(const HeldName&) = delete;
  HeldName& operator=(const HeldName&) = delete;

  /// Throws NetError, and then the old entry stays.
  void write(const std::string& text);
  /// Whether readers still find its files by the folder's path. It needs no free descriptor.
  [[nodiscard]] bool is_intact(bool with_socket) const;
  [[nodiscard]] const std::string& folder() const { return place_.path(); }

 private:
  [[noreturn]] void fail(int cause) const;

  PrivateFolder place_;
  std::string name_;
  std::string id_;
  std::shared_ptr<const Descriptor> folder_;
  Descriptor lock_;
  Descriptor entry_;
};

}  // namespace jit::net
