// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "gst/core/time.hpp"

namespace jit {

/// The latency that a stage declares, so that sinks which wait for the clock show its results.
///
/// Every change disturbs the whole pipeline, and every excess delays it. So this follows the recent
/// peak, except for a lone outlier, rises at once, and falls only when it is clearly too high.
///
/// A stall is no peak. Results of 100 100 3000 3000 100 ms leave the value at 104 ms. If the 3000s
/// go on, it rises, and is back at 104 ms with the first result that comes after 100 ms.
class DeclaredLatency {
 public:
  /// No more is ever declared. Beyond it the timestamps are more likely wrong than the stage slow.
  static constexpr Duration kLongest = 10s;

  /// A result that is further than this from the value begins or ends a stall.
  static constexpr Duration kLeap = 500ms;

  /// `needed` would have put one result on time, which had `entered` the domain then. Sinks forgive
  /// it for being `grace` late. Both return true if the value has changed.
  bool observe(Time now, Duration needed, Duration grace, Time entered);
  /// A result that needs no more than this is about to wait for the rest of the value.
  bool anticipate(Time now, Duration needed);

  [[nodiscard]] Duration value() const { return value_; }

 private:
  struct Peaks {
    Duration first{};
    Duration second{};
    void add(Duration sample);
  };

  bool is_stall(Time now, Duration needed, Time entered);
  void forget_peaks(Time now, Duration needed);
  void restart(Time now, Duration needed);

  Duration value_{};
  Peaks recent_;
  Peaks earlier_;
  Time recent_since_;
  std::size_t recent_count_ = 0;
  std::size_t since_change_ = 0;
  bool falling_ = false;
  std::uint64_t results_ = 0;
  std::optional<Time> stalled_;  ///< When the first of the results that are a leap late was done.
  Time needed_at_;               ///< When a result last came near the value.
};

}  // namespace jit
