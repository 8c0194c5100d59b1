// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <chrono>

namespace jit {

using namespace std::chrono_literals;

using Duration = std::chrono::nanoseconds;

/// The core never reads a clock. Callers pass the readings of one monotonic clock of their choice.
struct CallersClock {
  using duration = Duration;
};
using Time = std::chrono::time_point<CallersClock>;

constexpr Duration scale(Duration duration, double factor) {
  return std::chrono::duration_cast<Duration>(duration * factor);
}

constexpr double to_seconds(Duration duration) {
  return std::chrono::duration<double>(duration).count();
}

constexpr Duration non_negative(Duration duration) { return duration < 0ns ? 0ns : duration; }

}  // namespace jit
