// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <algorithm>
#include <utility>

#include "gst/core/time.hpp"

namespace jit::service {

/// Learns how a camera's frames come when they are asked for, so that they are there for their
/// turns.
class CameraTiming {
 public:
  /// The next frame is wanted at that time.
  void ask(Time now, Time wanted) {
    if (wanted < wanted_ - kJitter || asked_ < last_arrival_) asked_ = now;
    wanted_ = wanted;
  }

  /// `period` is the camera's. The frame has a turn among `others`, or has its server to itself.
  void arrive(Time now, Duration period, bool others) {
    const Duration gap = now - std::exchange(last_arrival_, now);
    const Duration late = now - wanted_;
    const bool is_held_up = late > period + kJitter;
    // One long gap is a stall. Two are a slow stage before the caller.
    const Duration last_gap = std::exchange(last_gap_, gap);
    least_gap_ = is_held_up ? std::min(gap, last_gap) : std::min(gap, scale(least_gap_, kGapFall));
    if (!others) {
      // Its gate may do better by leaving the server idle for a fresher frame.
      lead_ = 0ns;
    } else if (!is_held_up && wanted_ >= asked_ + period / 2) {
      const Duration error = std::clamp(late, 0ns, period) - lead_;
      lead_ += scale(error, error > 0ns ? kLeadRise : kLeadFall);
    }
  }

  /// The next frame cannot come sooner.
  [[nodiscard]] Time earliest(Duration period) const {
    return last_arrival_ + std::max(period, least_gap_);
  }
  /// How much later than it is wanted the gate may admit a frame.
  [[nodiscard]] Duration lead() const { return lead_; }

  /// A time that moves by less is the same one.
  static constexpr Duration kJitter = 2ms;

 private:
  // The lead rises quickly and falls slowly, since a late frame misses its turn.
  static constexpr double kLeadRise = 0.5;
  static constexpr double kLeadFall = 0.03;
  // A frame that is on time may have been able to come sooner.
  static constexpr double kGapFall = 0.9;

  Time wanted_;
  Time asked_;  ///< Since when no earlier time has been asked for.
  Time last_arrival_;
  Duration last_gap_{};
  Duration least_gap_{};
  Duration lead_{};
};

}  // namespace jit::service
