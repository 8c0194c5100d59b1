// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <algorithm>

#include "gst/core/time.hpp"

namespace jit {

/// Whether a task can be trusted to end as soon as it has handed its result on. Its worker can then
/// go on with that result, which spares the waking of another and keeps the frame in one cache.
class Handover {
 public:
  /// The task has ended this long after a handover.
  void observe(Duration rest) {
    if (rest <= kLongestRest) {
      streak_ = std::min(streak_ + 1, needed_);
      return;
    }
    // One that only sometimes works on after a handover must not fool the pool every time.
    if (is_prompt()) needed_ = std::min(needed_ * kGrowth, kLongestStreak);
    streak_ = 0;
  }

  [[nodiscard]] bool is_prompt() const { return streak_ == needed_; }

 private:
  // A few times what it takes to wake a thread.
  static constexpr Duration kLongestRest = 500us;
  static constexpr int kGrowth = 4;
  static constexpr int kLongestStreak = 1024;

  int streak_ = 0;
  int needed_ = 4;
};

}  // namespace jit
