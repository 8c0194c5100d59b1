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
/// Time is cut into turns from the source's first frame, for all of its consumers alike. So one at
/// 5 frames a second gets frames that one at 10 gets too, and their conversions are shared.
class Cadence {
 public:
  /// `elapsed` is the frame's time since the source's first, and `period` the source's.
  /// True for the frame that is nearest to the start of each turn.
  bool take(Duration elapsed, Duration period, double rate) {
    const double turn = std::floor(to_seconds(elapsed + period / 2) * rate + kRounding);
    const bool fresh = turn != last_turn_;
    last_turn_ = turn;
    wait_ = scale(1s, (turn + 1) / rate) - elapsed;
    return fresh;
  }

  /// From the last frame that it was shown until the next turn.
  [[nodiscard]] Duration wait() const { return wait_; }

  /// How many times to send a frame to a consumer that is faster than the source.
  static int copies(Duration elapsed, Duration period, double rate) {
    const double turns =
        std::round(to_seconds(elapsed + period) * rate) - std::round(to_seconds(elapsed) * rate);
    return static_cast<int>(std::clamp(turns, 1.0, kMostCopies));
  }

  static constexpr double kMostCopies = 1000;

 private:
  // Timestamps are whole nanoseconds, and so may fall just short of a turn.
  static constexpr double kRounding = 1e-4;

  std::optional<double> last_turn_;
  Duration wait_{};
};

}  // namespace jit
