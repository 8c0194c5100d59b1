// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <cstddef>

#include "gst/core/time.hpp"

namespace jit {

/// The latency that a stage declares, so that sinks which wait for the clock show its results.
///
/// Every change disturbs the whole pipeline, and every excess delays it. So this follows the recent
/// peak, except for a lone outlier, rises at once, and falls only when it is clearly too high.
class DeclaredLatency {
 public:
  /// No more is ever declared. Beyond it the timestamps are more likely wrong than the stage slow.
  static constexpr Duration kLongest = 10s;

  /// `needed` would have put one result on time. Sinks forgive it for being `grace` late.
  /// True if the value has changed.
  bool observe(Time now, Duration needed, Duration grace);

  [[nodiscard]] Duration value() const { return value_; }

 private:
  struct Peaks {
    Duration first{};
    Duration second{};
    void add(Duration sample);
  };

  Duration value_{};
  Peaks recent_;
  Peaks earlier_;
  Time recent_since_;
  std::size_t recent_count_ = 0;
  std::size_t since_change_ = 0;
  bool falling_ = false;
};

}  // namespace jit
