// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <algorithm>
#include <array>
#include <functional>
#include <optional>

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
    if (!since_) return;
    const Visit visit{now - *since_, kept_waiting(now, arrived.value_or(now))};
    std::ranges::rotate(visits_, visits_.end() - 1);
    visits_.front() = visit;
    since_.reset();
  }

  /// For how long the present absence, if any, has kept a frame waiting that had `arrived` then.
  [[nodiscard]] Duration kept_waiting(Time now, Time arrived) const {
    return since_ ? now - std::max(arrived, *since_) : 0ns;
  }

  /// The mean of the last gaps. The longest may be an accident, and counts as the second longest.
  [[nodiscard]] Duration expected() const {
    std::array visits = visits_;
    std::ranges::sort(visits, std::greater(), &Visit::gap);
    visits[0].gap = visits[1].gap;
    Duration gaps{};
    for (const Visit& visit : visits) gaps += visit.gap;
    const Duration waited = std::ranges::max(visits, {}, &Visit::waited).waited;
    return std::min(gaps / std::ssize(visits), kGapPerWait * non_negative(waited - kWakeUp));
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
  std::array<Visit, 4> visits_{};  ///< The newest first.
};

}  // namespace jit
