// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// libzmq 4.3 aborts if a connection comes to a Unix socket while no descriptor is free. So beside
// each such socket there is a plain one, the door, where a subscriber first asks whether there is
// room. The connection to the door may then stay, as the link's MemoryChannel.

#include <cstdint>
#include <string>
#include "gst/names/directory/descriptor.hpp"

namespace jit::net {

/// Listens beside the socket at that path. Throws NetError.
Descriptor open_door(const std::string& socket_path);
/// Answers a connection to a door. With a `ticket` other than 0 the subscriber can claim that
/// connection for its link. False if the subscriber has gone.
bool answer_room_query(const Descriptor& caller, bool has_room, std::uint64_t ticket);

/// A subscriber's question. It never blocks.
class RoomQuery {
 public:
  enum class Answer : std::uint8_t { kNotYet, kRoom, kNoRoom, kNobody };

  explicit RoomQuery(const std::string& socket_path);
  [[nodiscard]] Answer answer();
  /// It becomes readable with the answer.
  [[nodiscard]] int descriptor() const { return socket_.get(); }
  /// After kRoom. It is 0 if the publisher has not kept the connection.
  [[nodiscard]] std::uint64_t ticket() const { return ticket_; }
  [[nodiscard]] Descriptor take_connection() { return std::move(socket_); }

 private:
  Descriptor socket_;
  int failure_;
  std::uint64_t ticket_ = 0;
};

// The files of a Unix socket and its door. Streams share a socket through hard links, so it is
// bound under a name that is no stream's, and that goes at once.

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
