// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/core/control/recent.hpp"

#include <algorithm>

namespace jit {

void Recent::add(const Result& result) {
  results_.push_back(result);
  // Two results stay however old they are, so that a very slow stage has a rate too.
  while (results_.size() > kMostResults ||
         (results_.size() > 2 && result.done - results_.front().done > kSpan)) {
    expired_ = results_.front();
    results_.pop_front();
  }
}

Staleness::Summary Recent::staleness(Time now) const {
  Staleness staleness;
  if (expired_) {
    staleness.add(expired_->done, expired_->age);
    staleness.restart(std::min(results_.front().done, results_.back().done - kSpan));
  }
  for (const Result& result : results_) staleness.add(result.done, result.age);
  return staleness.until(now).value_or(Staleness::Summary{});
}

Recent::Summary Recent::summary(Time now) const {
  if (results_.empty()) return {};
  Summary summary{0,
                  mean_of(results_, &Result::age),
                  p99_of(results_, &Result::age),
                  mean_of(results_, &Result::waiting),
                  mean_of(results_, &Result::working),
                  staleness(now)};
  const auto count = std::ssize(results_);
  std::uint64_t counted = 0;
  for (const Result& result : results_) counted += result.count;
  if (const Duration span = results_.back().done - results_.front().done; span > 0ns) {
    // Once the next result is overdue, the silence counts. The rate is 0 after kSpan without a
    // result, or after three gaps if that is longer.
    const Duration gap = span / (count - 1);
    const Duration overdue = non_negative(now - results_.back().done - 2 * gap);
    const double left = 1 - to_seconds(overdue) / to_seconds(std::max(kSpan - 2 * gap, gap));
    const auto total = static_cast<double>(counted - results_.front().count);
    summary.rate =
        std::clamp(left * total / to_seconds(span), 0.0, total / to_seconds(span + overdue));
  }
  return summary;
}

}  // namespace jit
