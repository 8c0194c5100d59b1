// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/core/control/broker_control.hpp"

#include <algorithm>

namespace jit {

void BrokerControl::update(BranchId branch, const std::optional<Wish>& wish) {
  if (const auto known = wishes_.extract(branch)) {
    by_time_.erase({known.mapped().wanted, branch});
    by_period_.erase({known.mapped().period, branch});
  }
  if (!wish) return;
  wishes_.emplace(branch, *wish);
  by_time_.emplace(wish->wanted, branch);
  by_period_.emplace(wish->period, branch);
}

std::optional<BrokerControl::BranchId> BrokerControl::earliest() const {
  return wishes_.empty() ? std::nullopt : std::optional(by_time_.begin()->second);
}

std::optional<BrokerControl::BranchId> BrokerControl::quickest() const {
  return wishes_.empty() ? std::nullopt : std::optional(by_period_.begin()->second);
}

Outbox BrokerControl::arrive(Time now, Duration period, const std::optional<std::string>& name) {
  source_period_ = period;
  forecaster_.count_arrival();
  Outbox outbox{forecast(now, Forecaster::Occasion::kArrival), {}};
  // A claim of its own must not stand in the way of a branch's.
  const Bottleneck* best = consensus_.current(now);
  const bool retracts = !name && best != nullptr && best->owner == id_ && best->time > 0ns;
  if (retracts
          ? consensus_.offer(now, 0ns, "")
          : name && !wishes_.empty() && consensus_.offer(now, by_period_.begin()->first, *name)) {
    if (const Bottleneck* claim = consensus_.current(now)) outbox.bottleneck = *claim;
  }
  return outbox;
}

std::optional<Sync> BrokerControl::forecast(Time now, Forecaster::Occasion occasion) {
  if (wishes_.empty()) return forecaster_.forecast(now, {now + kLongestDuration}, occasion);
  Wish wish = wishes_.at(by_time_.begin()->second);
  wish.period = by_period_.begin()->first;
  // The frame after that is for this branch again, or for the first that cannot share this one.
  const auto later = by_time_.lower_bound({wish.wanted + source_period_, 0});
  if (later != by_time_.end() && source_period_ > 0ns)
    wish.period = std::min(wish.period, later->first - wish.wanted);
  return forecaster_.forecast(now, wish, occasion);
}

}  // namespace jit
