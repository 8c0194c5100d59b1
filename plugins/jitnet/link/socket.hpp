// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <initializer_list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>
#include <zmq.hpp>

#include "gst/core/time.hpp"

namespace jit::net {

using Context = std::shared_ptr<zmq::context_t>;
using Parts = std::vector<zmq::message_t>;

/// A clock for peers' silence, which goes on even if a test has swapped the system's.
using RealClock = std::chrono::steady_clock;

/// A ZeroMQ socket that never blocks. Any thread may send, and one receives. A frame so leaves on
/// its stage's own thread, with no hop to another.
///
/// Its lock is a leaf.
class Socket {
 public:
  /// Throws zmq::error_t.
  Socket(Context context, zmq::socket_type type);
  ~Socket();
  Socket(const Socket&) = delete;
  Socket& operator=(const Socket&) = delete;

  /// For options, and to bind or connect, before other threads know of it.
  [[nodiscard]] zmq::socket_t& setup() { return socket_; }
  void stop_monitor();
  /// What has not left within `linger` is lost.
  void close(Duration linger = 0ns);

  /// False if the peer is gone or has a full queue, or the socket is closed.
  bool send(Parts parts);
  /// Empty if nothing has come.
  Parts receive();

  /// Once each has had nothing to receive: waits until one may have, is woken, or time is up.
  static void await(std::initializer_list<Socket*> sockets, std::optional<Duration> longest);
  void wake() const;

 private:
  std::mutex mutex_;
  Context context_;
  zmq::socket_t socket_;
  int signal_;
  int nudge_;
};

/// Each text is one part.
Parts parts_of(std::initializer_list<std::string_view> texts);

}  // namespace jit::net
