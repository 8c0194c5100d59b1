// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/core/control/transit.hpp"

#include <algorithm>

#include "gst/core/control/expectation.hpp"

namespace jit {

Outbox Transit::send(Time now, std::optional<std::uint64_t> frame) {
  items_per_frame_.observe(frame, forecaster_.received());
  const bool occupied = sent_.size() > 1 && sent_[sent_.size() - 2] + round_trip_ < now;
  sent_.push_back(now);
  forecaster_.count_arrival();
  if (under(Policy::kReactive) && occupied) {
    const Bottleneck* best = consensus_.current(now);
    return {forecaster_.congestion(best != nullptr ? best->time : cost(), cost() + round_trip_,
                                   static_cast<std::uint32_t>(sent_.size() - 1)),
            {}};
  }
  return {forecast(now, Forecaster::Occasion::kArrival), {}};
}

Outbox Transit::arrived(Time now, bool typical) {
  const Time started = std::max(sent_.front(), last_done_);
  sent_.pop_front();
  last_done_ = std::max(started, now - round_trip_);
  if (typical) cost_.add(std::min(last_done_ - started, kLongestDuration));
  ++unforeseen_;
  forecaster_.count_progress();

  Outbox outbox{forecast(now, Forecaster::Occasion::kOwnProgress), {}};
  if (cost_.known() && consensus_.offer(now, bounded(cost(), items_per_frame_.value()), name_)) {
    if (const Bottleneck* claim = consensus_.current(now)) outbox.bottleneck = *claim;
  }
  return outbox;
}

Outbox Transit::receive(Time now, const Sync& sync) {
  if (!sync.forecast) {
    return {
        forecaster_.relay(sync, cost() + round_trip_ / 2, static_cast<std::uint32_t>(sent_.size())),
        {}};
  }
  receiver_ = {now + sync.forecast->wanted_in - round_trip_, sync.bottleneck_time, sync.delay,
               std::min(sync.frames, kMostFramesOnTheWay), sync.forecast->aligned};
  receiver_count_ = sync.forecast->received;
  unforeseen_ = 0;
  // It has one receiver, so it cannot multiply hearsay.
  return {forecast(now, Forecaster::Occasion::kOwnProgress), {}};
}

Wish Transit::wish(Time now) const {
  Duration each = expected_cost(cost_);
  Time first_done = last_done_;
  Time free = last_done_;
  if (!sent_.empty()) {
    const Time started = std::max(sent_.front(), last_done_);
    const std::optional<Duration> longer = overrun(cost_, now - round_trip_ - started);
    each = longer.value_or(each);
    first_done = (longer ? now : started) + each;
    free = std::max(first_done + bounded(each, static_cast<double>(sent_.size() - 1)),
                    sent_.back() + each);
  }
  Wish wish{free, sent_.empty() ? cost() : each, cost() + round_trip_ / 2,
            static_cast<std::uint32_t>(sent_.size())};
  if (!receiver_) {
    // Its first word comes with the first frame.
    wish.wanted = std::max(free, last_done_ + kUnknownCost);
    return wish;
  }

  // A stage learns nothing from its first item, and says so only once it has the next.
  const bool untried = receiver_count_ < 2 && sent_.size() + unforeseen_ > 0;
  const Duration period = std::max(receiver_->period, untried ? kUnknownCost : 0ns);
  // The receiver can start on none of these before it has come.
  const auto on_wire = static_cast<double>(sent_.size());
  Time wanted = receiver_->wanted + bounded(period, on_wire + static_cast<double>(unforeseen_));
  if (unforeseen_ > 0) wanted = std::max(wanted, last_done_ + bounded(period, on_wire + 1));
  if (!sent_.empty())
    wanted = std::max({wanted, first_done + bounded(period, on_wire), free + period});
  return {std::max(free, wanted - cost()), std::max(wish.period, period),
          wish.delay + receiver_->delay, wish.frames + receiver_->frames, receiver_->aligned};
}

std::optional<Sync> Transit::forecast(Time now, Forecaster::Occasion occasion) {
  if (!under(Policy::kPredictive)) return std::nullopt;
  return forecaster_.forecast(now, wish(now), occasion);
}

}  // namespace jit
