// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/core/control/recent.hpp"

#include <algorithm>
#include <cstdint>
#include <vector>

namespace jit {

void Recent::add(const Result& result) {
  results_.push_back(result);
  // Two results stay however old they are, so that a very slow stage has a rate too.
  while (results_.size() > kMostResults ||
         (results_.size() > 2 && result.done - results_.front().done > kSpan)) {
    results_.pop_front();
  }
}

Recent::Summary Recent::summary(Time now) const {
  Summary summary;
  if (results_.empty()) return summary;
  const auto count = static_cast<std::int64_t>(results_.size());

  std::vector<Duration> ages;
  ages.reserve(results_.size());
  std::uint64_t counted = 0;
  for (const Result& result : results_) {
    ages.push_back(result.age);
    counted += result.count;
    summary.age_mean += result.age / count;
    summary.waiting += result.waiting / count;
    summary.working += result.working / count;
  }
  const auto p99 = ages.begin() + count * 99 / 100;
  std::ranges::nth_element(ages, p99);
  summary.age_p99 = *p99;

  if (const Duration span = results_.back().done - results_.front().done; span > 0ns) {
    // Once the next result is overdue, the silence counts, and the rate of a stalled stage decays.
    const Duration overdue = non_negative(now - results_.back().done - 2 * span / (count - 1));
    summary.rate =
        static_cast<double>(counted - results_.front().count) / to_seconds(span + overdue);
  }
  return summary;
}

}  // namespace jit
