// SPDX-License-Identifier: LGPL-2.1-or-later

#pragma once

#include <cstdint>
#include <optional>

#include "gst/core/control/estimator.hpp"

namespace jit {

/// When a live source's frames come, and so when to expect the next.
///
/// A network camera may stall and then send what it owes at once. Such a burst counts as one sample
/// of the period, its span over its frames: gaps of 200, 0, 0 and 0 ms give 50 ms.
class Arrivals {
 public:
  /// `period` is the camera's, if not all of its frames come here.
  void add(Time now, Time captured, Duration period = 0ns);
  /// The gap before the next frame says nothing.
  void flush();

  /// Zero until two frames have come.
  [[nodiscard]] Duration period() const { return period_.mean(); }
  /// The longest that the next frame usually takes to come.
  [[nodiscard]] Duration longest_gap() const;
  /// If the last frame is part of a burst that has fresher ones to come, how long it will take
  /// from its first frame to its last.
  [[nodiscard]] std::optional<Duration> burst_length() const;

 private:
  struct Last {
    Time arrived;
    Time captured;
  };
  /// A long gap, and the short ones after it.
  struct Burst {
    Duration stall;
    Duration span = stall;
    std::int64_t frames = 1;
  };

  Estimator period_;
  std::optional<Last> last_;
  std::optional<Burst> burst_;
  bool in_burst_ = false;
  Duration gap_in_burst_{};
  bool catches_up_ = true;  ///< The last long gap was followed by a burst, so no frames were lost.
};

}  // namespace jit
