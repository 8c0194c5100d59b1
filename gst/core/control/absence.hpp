// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "gst/core/time.hpp"

namespace jit {

/// How long an application stays away between finishing one frame and being able to take the next,
/// as when its thread serves other cameras meanwhile.
///
/// That gap alone does not tell: an idle event loop, which comes only when a frame is announced,
/// leaves as long a gap as the gate does, and the rate would never recover. But it takes its frames
/// at once. So a gap counts only as far as frames have had to wait for its end.
class Absence {
 public:
  void begin(Time now) { since_ = now; }

  /// The application has come, and has found a frame that had `arrived` then, or none.
  void end(Time now, std::optional<Time> arrived) {
    const std::optional<Time> since = std::exchange(since_, std::nullopt);
    if (!since) return;
    std::shift_right(visits_.begin(), visits_.end(), 1);
    visits_.front() = {now - *since, now - std::max(arrived.value_or(now), *since)};
  }

  /// One long absence is an accident, so this takes the shorter of the last two.
  [[nodiscard]] Duration expected() const {
    const Duration waited = std::ranges::max(visits_, {}, &Visit::waited).waited;
    return std::min({visits_[0].gap, visits_[1].gap, kGapPerWait * non_negative(waited - kWakeUp)});
  }

 private:
  /// A thread takes up to this long to wake, or to get Python's lock.
  static constexpr Duration kWakeUp = 5ms;
  /// The price of finding out that the application is back sooner: frames wait for 1/16 of its gap.
  static constexpr int kGapPerWait = 16;

  struct Visit {
    Duration gap{};
    Duration waited{};
  };

  std::optional<Time> since_;
  std::array<Visit, 3> visits_{};  ///< The newest first.
};

}  // namespace jit
