// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "gst/core/time.hpp"

namespace jit::trace {

/// Tells when RTP packets were captured, by the sender's own timestamps. A jitter buffer hides the
/// lag of a camera: when a packet is later than `latency`, it takes that one to be on time.
///
/// The packet that has come the fastest is taken to have had no delay.
class RtpTiming {
 public:
  struct Packet {
    std::uint32_t ssrc = 0;
    std::uint32_t timestamp = 0;
    int clock_rate = 0;  ///< Above 0.
  };

  /// `arrival` and the result are running times.
  Duration capture(const Packet& packet, Duration arrival) {
    // The difference is right across the wrap of 32 bits, and negative for a B-frame.
    const auto ticks = last_ ? static_cast<std::int32_t>(packet.timestamp - last_->timestamp) : 0;
    const Duration step = Duration(1s) * ticks / packet.clock_rate;
    const bool continues = last_ && last_->ssrc == packet.ssrc && step > -kRestart;
    capture_ = continues ? std::min(arrival, capture_ + scale(step, 1 + kDrift)) : arrival;
    last_ = packet;
    return capture_;
  }

  /// Whether it is of the same frame as the last one.
  [[nodiscard]] bool repeats(const Packet& packet) const {
    return last_ && last_->ssrc == packet.ssrc && last_->timestamp == packet.timestamp;
  }

 private:
  /// More than reordering explains.
  static constexpr Duration kRestart = 2s;
  /// A camera's clock may be this much slower than ours, ten times what a crystal is.
  static constexpr double kDrift = 0.001;

  std::optional<Packet> last_;
  Duration capture_{};
};

}  // namespace jit::trace
