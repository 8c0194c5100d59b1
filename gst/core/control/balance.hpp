// SPDX-License-Identifier: LGPL-2.1-or-later

#pragma once

#include <cstddef>
#include <deque>
#include <optional>

#include "gst/core/time.hpp"

namespace jit {

/// Finds the longest wait at the bottleneck with which tune=balanced admits a frame: the one that
/// gives the highest rate at nearly the least staleness.
///
/// A wait makes a result older. Passing the frame over leaves the bottleneck idle, which keeps the
/// result before it on show for longer. The best trade depends on how the periods divide: a stage
/// of 63 ms behind a camera of 33 ms loses 4 ms by taking each frame fresh, and one of 70 ms loses
/// 30. So this plays each threshold through on a model, with the forecasts' recent errors.
class Balance {
 public:
  struct Path {
    Duration camera_period{};
    Duration period{};             ///< The bottleneck's time for a frame.
    Duration delay{};              ///< The work from the gate to the result.
    bool sees_bottleneck = false;  ///< The gate sees it free. Otherwise it must send frames ahead.
    bool joined = false;
  };

  /// At each admission. The bottleneck has wanted the frame later than foreseen by `error`.
  void observe(const Path& path, Duration error);
  /// If negative, a frame should arrive that much late.
  [[nodiscard]] std::optional<Duration> max_wait() const { return max_wait_; }

 private:
  struct Played {
    double threshold;
    double staleness;
    double rate;
  };

  [[nodiscard]] Played play(double threshold, bool sees_bottleneck) const;
  [[nodiscard]] double choose() const;

  Path path_;
  std::deque<double> errors_;  ///< In seconds, as are all other doubles.
  double bias_ = 0;
  std::size_t unplayed_ = 0;
  std::optional<Duration> max_wait_;
};

}  // namespace jit
