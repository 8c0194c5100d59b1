// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <sys/stat.h>

#include <filesystem>
#include <optional>
#include <string>

#include "gst/names/directory/descriptor.hpp"

namespace jit::net {

/// By its name or its number. Throws NetError.
gid_t find_group(const std::string& group);

/// A folder that only this user, or only one group, can have made and can enter.
class PrivateFolder {
 public:
  /// Throws NetError.
  PrivateFolder(const std::filesystem::path& path, const std::string& group);

  /// Makes the folder if it is missing, and checks it. It may have been removed or replaced since
  /// the last call, so only the holder of a name keeps the result. Throws NetError.
  [[nodiscard]] Descriptor enter() const;
  /// Lets those who may enter use a file that we made.
  [[nodiscard]] bool share(const Descriptor& file) const;
  /// It has no symbolic links.
  [[nodiscard]] const std::string& path() const { return path_.native(); }

 private:
  void make() const;
  void check(const Descriptor& folder) const;
  void check_parents(uid_t owner) const;
  [[noreturn]] void refuse(const std::string& cause) const;

  std::string group_name_;
  std::optional<gid_t> group_;
  std::filesystem::path path_;
};

}  // namespace jit::net
