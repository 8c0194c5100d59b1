// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// The files of a Unix socket and its door. Streams share a socket through hard links, so it is
// bound under a name that is no stream's, and that goes at once.

#include <string>

namespace jit::net {

/// An unused path in the folder of a stream's socket, and no longer than that. Its files are
/// removed at the end.
class DraftSocket {
 public:
  explicit DraftSocket(const std::string& beside);
  ~DraftSocket();
  DraftSocket(const DraftSocket&) = delete;
  DraftSocket& operator=(const DraftSocket&) = delete;

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  std::string path_;
};

/// Gives a socket and its door a further name. If it fails, errno says why.
[[nodiscard]] bool link_socket(const std::string& from, const std::string& to);

}  // namespace jit::net
