// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/core/sched/measures.hpp"

#include <algorithm>

namespace jit {

void Measures::consume(Time now, const Input& input) {
  std::uint64_t count = 1;
  if (newest_ && newest_->origin == input.origin) {
    if (input.sequence > newest_->sequence) {
      count = std::min<std::uint64_t>(input.sequence - newest_->sequence, kMostFramesOnTheWay);
    } else if (newest_->sequence - input.sequence <= kLongestReordering) {
      return;
    }
  }
  newest_ = input;
  consumed_.add({.done = now, .count = count});
}

void Measures::complete(Time now, const Input& input) {
  const bool again = last_completed_ && last_completed_->origin == input.origin &&
                     last_completed_->sequence == input.sequence;
  last_completed_ = input;
  const Duration overall = non_negative(now - input.arrived);
  const Duration queuing = std::min(input.queuing, overall);
  if (again) completed_.retract();
  completed_.add({now, overall, queuing, overall - queuing});
}

Measures::Summary Measures::summary(Time now) const {
  const Recent::Summary latency = completed_.summary(now);
  return {latency.waiting, latency.working, latency.waiting + latency.working,
          consumed_.summary(now).rate};
}

}  // namespace jit
