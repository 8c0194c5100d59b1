// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <sys/types.h>
#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <set>
#include "gst/names/directory/descriptor.hpp"
#include "gst/names/threads.hpp"
#include "plugins/jitnet/link/socket.hpp"

namespace jit::net {

class Connection;

/// Cuts any connection of which ZeroMQ holds more bytes than its limit.
///
/// ZeroMQ limits the size of a part and the count of whole messages, but stores the parts of an
/// unfinished message without end, and shows none of them. So the meter compares what ZeroMQ has
/// read from the kernel with what it has handed over.
///
/// Its lock comes before a socket's.
class Meter {
 public:
  /// Throws NetError.
  Meter();
  ~Meter();
  Meter(const Meter&) = delete;
  Meter& operator=(const Meter&) = delete;

 private:
  friend class Connection;

  void run(const std::stop_token& stop);

  Descriptor arrivals_;  ///< An epoll set of the connections.
  Descriptor nudge_;
  Descriptor pin_;  ///< A number that is ours, so that dup3() works when none is free.
  std::mutex mutex_;
  std::set<Connection*> open_;
  StoppableThread thread_;
};

/// The kernel's socket under one of ZeroMQ's connections. ZeroMQ owns the descriptor, and may at
/// any time close it and let the number be used again. Any thread may call.
class Connection {
 public:
  /// `overrun` is called once, on the meter's thread and with its lock.
  Connection(std::shared_ptr<Meter> meter, int descriptor, std::size_t limit,
             std::function<void()> overrun);
  ~Connection();
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  /// False once ZeroMQ has closed it, and so will read no more from it.
  [[nodiscard]] bool is_open() const;
  /// ZeroMQ then closes it, and frees what it holds for it.
  void cut();
  /// ZeroMQ has handed this message over.
  void count(const Parts& message);

 private:
  friend class Meter;

  // These need the meter's lock.
  void with_pinned(const std::function<void(int)>& action) const;
  std::uint64_t bytes_read();
  /// False if there is no need to check again.
  bool check();

  std::shared_ptr<Meter> meter_;
  int descriptor_;
  ino_t inode_;
  std::size_t limit_;
  std::function<void()> overrun_;
  bool is_local_ = false;
  std::uint64_t read_before_ = 0;  ///< A Unix socket's bytes, when its countdown was last set.
  std::atomic<std::uint64_t> handed_over_ = 0;
};

/// What all links of a process in one network namespace share, for as long as there is one.
class Network {
 public:
  /// Throws NetError.
  static std::shared_ptr<Network> get();

  Network();
  [[nodiscard]] const Context& context() const { return context_; }
  [[nodiscard]] const std::shared_ptr<Meter>& meter() const { return meter_; }
  /// A ZMQ_AFFINITY for one of ZeroMQ's threads, round robin.
  std::uint64_t next_affinity() { return std::uint64_t{1} << (next_thread_++ % threads_); }

 private:
  unsigned threads_;
  std::atomic<unsigned> next_thread_ = 0;
  Context context_;
  std::shared_ptr<Meter> meter_;
};

}  // namespace jit::net
