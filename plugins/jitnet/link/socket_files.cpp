// SPDX-License-Identifier: LGPL-2.1-or-later

#include "plugins/jitnet/link/socket_files.hpp"

#include <unistd.h>

#include <cerrno>
#include <filesystem>

#include "gst/names/directory/entry_files.hpp"
#include "gst/runtime/stream/control_events.hpp"

namespace jit::net {

DraftSocket::DraftSocket(const std::string& beside)
    : path_(std::filesystem::path(beside).replace_filename(std::to_string(new_unit_id()) +
                                                           kSocketSuffix)) {}

DraftSocket::~DraftSocket() {
  unlink(path_.c_str());
  unlink(door_beside(path_).c_str());
}

// The door comes first, or a subscriber could connect without its RoomQuery.
bool link_socket(const std::string& from, const std::string& to) {
  const std::string door = door_beside(to);
  if (link(door_beside(from).c_str(), door.c_str()) != 0) return false;
  if (link(from.c_str(), to.c_str()) == 0) return true;
  const int cause = errno;
  unlink(door.c_str());
  errno = cause;
  return false;
}

}  // namespace jit::net
