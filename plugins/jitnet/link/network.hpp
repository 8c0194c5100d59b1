// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "plugins/jitnet/link/connection.hpp"

namespace jit::net {

/// What all links of a process share, for as long as there is one.
class Network {
 public:
  /// Throws NetError.
  static std::shared_ptr<Network> get();

  Network();
  [[nodiscard]] const Context& context() const { return context_; }
  [[nodiscard]] const std::shared_ptr<Meter>& meter() const { return meter_; }
  /// A ZMQ_AFFINITY for one of ZeroMQ's threads, each in turn.
  std::uint64_t next_affinity() { return std::uint64_t{1} << (turn_++ % threads_); }

 private:
  unsigned threads_;
  std::atomic<unsigned> turn_ = 0;
  Context context_;
  std::shared_ptr<Meter> meter_;
};

}  // namespace jit::net
