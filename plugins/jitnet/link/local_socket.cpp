// SPDX-License-Identifier: LGPL-2.1-or-later

#include "plugins/jitnet/link/local_socket.hpp"

#include <glib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>
#include <array>
#include <cerrno>
#include <filesystem>
#include <utility>
#include "gst/names/address.hpp"
#include "gst/names/directory/entry_files.hpp"
#include "gst/runtime/stream/control_events.hpp"
#include "plugins/jitnet/wire/codec.hpp"

namespace jit::net {
namespace {

Descriptor unix_socket() {
  return Descriptor(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
}

// Binds or connects. Returns errno, or 0.
int at_door(decltype(connect) action, const Descriptor& socket, const std::string& socket_path) {
  if (!socket) return errno;
  sockaddr_un address{AF_UNIX, {}};
  door_beside(socket_path).copy(address.sun_path, sizeof address.sun_path - 1);
  return action(socket.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) == 0 ? 0
                                                                                          : errno;
}

}  // namespace

Descriptor open_door(const std::string& socket_path) {
  Descriptor door = unix_socket();
  int failure = at_door(bind, door, socket_path);
  if (failure == 0 && listen(door.get(), SOMAXCONN) != 0) failure = errno;
  if (failure != 0)
    throw NetError("Cannot listen at " + door_beside(socket_path) + ": " + g_strerror(failure) +
                   ".");
  return door;
}

bool answer_room_query(const Descriptor& caller, bool has_room, std::uint64_t ticket) {
  Writer answer;
  answer.take(has_room);
  if (ticket != 0) answer.take(ticket);
  const std::string& bytes = answer.bytes();
  return caller && send(caller.get(), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
}

RoomQuery::RoomQuery(const std::string& socket_path)
    : socket_(unix_socket()), failure_(at_door(connect, socket_, socket_path)) {}

RoomQuery::Answer RoomQuery::answer() {
  // A publisher need not have a door.
  if (failure_ != 0) return failure_ == ENOENT ? Answer::kRoom : Answer::kNobody;
  std::array<char, 1 + sizeof ticket_> answer{};
  const ssize_t size = recv(socket_.get(), answer.data(), answer.size(), 0);
  if (std::cmp_equal(size, answer.size())) Reader({&answer[1], sizeof ticket_}).take(ticket_);
  if (size > 0) return answer[0] == 1 ? Answer::kRoom : Answer::kNoRoom;
  return size < 0 && errno == EAGAIN ? Answer::kNotYet : Answer::kNobody;
}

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
