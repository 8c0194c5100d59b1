// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <string>
#include <vector>

#include "gst/names/directory/private_folder.hpp"

namespace jit::net {

/// Which folder holds the streams.
///
/// A user's services and login sessions have in common only places where anyone can make files, so
/// another user can take the folder's name first. They then use a second folder, which for a
/// session no other user can block.
class FolderChoice {
 public:
  /// An empty `path` is the default of the user or the group. Throws NetError.
  FolderChoice(const std::string& path, const std::string& group);

  /// The answer can change at any time. If it is not the first choice, `objection` gets the reason.
  [[nodiscard]] const PrivateFolder& current(std::string* objection = nullptr) const;
  [[nodiscard]] const PrivateFolder& first() const { return folders_.front(); }

 private:
  std::vector<PrivateFolder> folders_;  ///< One or two.
};

/// Where the holder of that name listens. Throws NetError if that is too long for a socket.
std::string socket_in(const PrivateFolder& folder, const std::string& name);

}  // namespace jit::net
