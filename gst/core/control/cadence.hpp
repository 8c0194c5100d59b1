// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>

#include "gst/core/time.hpp"

namespace jit {

/// Picks a source's frames for a consumer that wishes another rate.
///
/// A rate ticks from the source's first frame on, for all of its consumers alike. So one at
/// 5 frames a second gets frames that one at 10 gets too, and their conversions are shared.
class Cadence {
 public:
  /// `elapsed` is the frame's time since the source's first, and `period` the source's.
  /// True for the frame that is nearest to each tick.
  bool take(Duration elapsed, Duration period, double rate) {
    const double tick = tick_of(elapsed, period, rate);
    const bool fresh = tick != last_tick_;
    last_tick_ = tick;
    wait_ = scale(1s, (tick + 1) / rate) - elapsed;
    return fresh;
  }

  /// What take() would say.
  [[nodiscard]] bool is_due(Duration elapsed, Duration period, double rate) const {
    return tick_of(elapsed, period, rate) != last_tick_;
  }
  /// The time of the tick after the last that has had a frame.
  [[nodiscard]] Duration next_tick(double rate) const {
    return scale(1s, (last_tick_.value_or(-1) + 1) / rate);
  }

  /// From the last frame that it was shown until the next tick.
  [[nodiscard]] Duration wait() const { return wait_; }

  /// How many times to send a frame to a consumer that is faster than the source.
  static int copies(Duration elapsed, Duration period, double rate) {
    const double ticks =
        std::round(to_seconds(elapsed + period) * rate) - std::round(to_seconds(elapsed) * rate);
    return static_cast<int>(std::clamp(ticks, 1.0, kMostCopies));
  }

  static constexpr double kMostCopies = 1000;

 private:
  // Timestamps are whole nanoseconds, and so may fall just short of a tick.
  static constexpr double kRounding = 1e-4;

  static double tick_of(Duration elapsed, Duration period, double rate) {
    return std::floor(to_seconds(elapsed + period / 2) * rate + kRounding);
  }

  std::optional<double> last_tick_;
  Duration wait_{};
};

/// Counts the frames that a recording lacks when its source delivers fewer than its caps say, as a
/// camera does in dim light. AVI and raw files have no timestamps, and would play too fast.
class Refill {
 public:
  /// A longer gap is an outage, and stays in the recording.
  static constexpr Duration kLongestGap = 10s;

  /// How many frames are missing before the one at `elapsed`, which is itself sent `copies` times.
  int missing(Duration elapsed, double rate, int copies) {
    if (!origin_ || rate != rate_ || elapsed < last_ || elapsed - last_ > kLongestGap)
      *this = Refill(elapsed, rate);
    last_ = elapsed;
    const double tick = std::round(to_seconds(elapsed - origin_.value_or(elapsed)) * rate);
    const double lacking =
        std::clamp(tick - sent_, 0.0, to_seconds(kLongestGap) * Cadence::kMostCopies);
    // Frames that were only late, as in a burst, leave a surplus of up to a second's worth. It is
    // used up by the next gaps.
    sent_ = std::clamp(sent_, tick, tick + std::max(rate, 1.0)) + copies;
    return static_cast<int>(lacking);
  }

  Refill() = default;

 private:
  Refill(Duration origin, double rate) : origin_(origin), rate_(rate) {}

  std::optional<Duration> origin_;
  double rate_ = 0;
  Duration last_{};
  double sent_ = 0;
};

}  // namespace jit
