// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <poll.h>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>
#include <zmq.hpp>
#include "gst/core/time.hpp"
#include "gst/names/address.hpp"
#include "gst/names/directory/descriptor.hpp"

namespace jit::net {

/// The process cannot open the descriptors that a link needs.
class OutOfDescriptors : public NetError {
 public:
  OutOfDescriptors();
};

/// Room for descriptors that are about to be opened, perhaps by ZeroMQ's threads.
///
/// libzmq 4.3 aborts if epoll_create() or a Unix socket's accept() fails with EMFILE. So links open
/// nothing without a claim, and claims leave some descriptors to the rest of the process.
class DescriptorClaim {
 public:
  /// Nothing if there is no room.
  static std::optional<DescriptorClaim> try_for(int count);
  /// Throws OutOfDescriptors.
  static DescriptorClaim require(int count);
  /// Whether there is room for one that only saves work, and that a link may need more.
  static bool are_plenty();

  DescriptorClaim() = default;
  DescriptorClaim(DescriptorClaim&& other) noexcept : count_(std::exchange(other.count_, 0)) {}
  DescriptorClaim& operator=(DescriptorClaim&& other) noexcept {
    std::swap(count_, other.count_);
    return *this;
  }
  ~DescriptorClaim();

 private:
  int count_ = 0;
};

using Context = std::shared_ptr<zmq::context_t>;
using Parts = std::vector<zmq::message_t>;

/// How the endpoint of a Unix socket begins.
constexpr std::string_view kLocalScheme = "ipc://";

/// A clock for peers' silence, which goes on even if a test has swapped the system's.
using RealClock = std::chrono::steady_clock;

/// A ZeroMQ socket that never blocks. Any thread may send, and one receives. A frame so leaves on
/// its stage's own thread, with no hop to another.
///
/// Its lock is a leaf.
class Socket {
 public:
  /// A socket that only one thread uses saves a descriptor, and cannot be woken.
  enum class Threads : std::uint8_t { kOne, kMany };

  /// Throws OutOfDescriptors or zmq::error_t.
  Socket(Context context, zmq::socket_type type, Threads threads = Threads::kMany);
  ~Socket() = default;
  Socket(const Socket&) = delete;
  Socket& operator=(const Socket&) = delete;

  /// For options, and to bind or connect, before other threads know of it.
  [[nodiscard]] zmq::socket_t& setup() { return socket_; }
  /// ZeroMQ's thread would wait for ever for a watcher that is gone, so that must outlast the
  /// events or their monitor. Throws as the constructor does.
  void monitor(int events, Socket& watcher);
  void stop_monitor();
  /// What has not left within `linger` is lost.
  void close(Duration linger = 0ns);

  /// False if the peer is gone or has a full queue, or the socket is closed.
  bool send(Parts parts);
  /// Empty if nothing has come.
  Parts receive();

  /// Once each has had nothing to receive: waits until one may have, is woken, one of `others` is
  /// ready, or time is up. A socket may be null.
  static void await(std::initializer_list<Socket*> sockets, std::optional<Duration> longest,
                    std::span<pollfd> others = {});
  void wake() const;

 private:
  std::mutex mutex_;
  Context context_;
  zmq::socket_t socket_;
  int signal_;
  Descriptor nudge_;
};

struct MonitorEvent {
  std::uint16_t kind = 0;
  int descriptor = -1;  ///< For the kinds that have one.
};
MonitorEvent parse_monitor_event(const Parts& parts);

/// Each text is one part.
Parts parts_of(std::initializer_list<std::string_view> texts);

}  // namespace jit::net
