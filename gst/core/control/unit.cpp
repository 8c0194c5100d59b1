// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/core/control/unit.hpp"

#include <algorithm>

namespace jit {
namespace {

// A forecast is worth correcting when it is off by this share of the period, or at least by the
// accuracy of a timer.
constexpr double kToleranceShare = 1.0 / 64;
constexpr Duration kLeastTolerance = 500us;
// While items come, a stage is heard from at least this often.
constexpr Duration kKeepAlive = 500ms;
// Each relayed correction doubles the tolerance until the stage's next item. Large news always gets
// through, yet the messages per item on one edge stay bounded however large the graph is.
constexpr int kMostRelays = 16;
// Encoders reorder frames by less than this. A larger step back is a gate that has started anew.
constexpr std::uint64_t kLongestReordering = 64;
// Keeps sums of foreign counts from wrapping.
constexpr std::uint32_t kMostFrames = 1'000'000;

}  // namespace

Outbox Unit::arrive(Time now) {
  const bool occupied = schedule_.waiting() > 0;
  schedule_.arrive(now);
  ++received_;
  relayed_ = 0;
  if (under(Policy::kReactive) && occupied) {
    // Algorithm 1. The arriving item still counts at the stage that it comes from.
    const Bottleneck* best = bottleneck(now);
    const Duration cost = std::min(schedule_.cost().mean(), kLongestDuration);
    return {Sync{id_, ++sequence_, best != nullptr ? best->time : cost, cost, frames() - 1, {}},
            {}};
  }
  return {forecast(now, Occasion::kArrival), {}};
}

void Unit::start(Time now, std::optional<std::uint64_t> frame) {
  schedule_.start(now);
  demand_.input_started();
  if (!frame) {
    items_per_frame_.reset();
  } else if (*frame > newest_frame_ || newest_frame_ - *frame > kLongestReordering) {
    newest_frame_ = *frame;
    items_per_frame_.observe(*frame, started_);
  }
  ++started_;
}

Outbox Unit::begin_wait(Time now, std::optional<Time> until) {
  schedule_.begin_wait(now, until);
  return {until ? forecast(now, Occasion::kOwnProgress) : std::nullopt, {}};
}

std::pair<std::optional<Timing>, Outbox> Unit::finish(Time now) {
  const std::optional<Timing> timing = schedule_.finish(now);
  if (!timing) return {};
  demand_.input_finished(now);
  relayed_ = 0;

  Outbox outbox{forecast(now, Occasion::kOwnProgress), {}};
  const Estimator& cost = schedule_.cost();
  if (cost.known() &&
      consensus_.offer(now, bounded(cost.mean(), items_per_frame_.value()), name_)) {
    outbox.bottleneck = spread_bottleneck(now);
  }
  return {timing, outbox};
}

void Unit::flush() {
  schedule_.spoil();
  schedule_.keep_waiting(0);
  demand_.flush();
  items_per_frame_.reset();
}

Outbox Unit::receive(Time now, const Sync& sync) {
  if (sync.origin == id_) return {};
  heard_ = now;
  if (!sync.forecast) return {relay_congestion(sync), {}};
  if (!demand_.receive(now, sync, *sync.forecast)) return {};
  return {forecast(now, Occasion::kHearsay), {}};
}

Outbox Unit::receive(Time now, const Bottleneck& claim) {
  if (!consensus_.receive(now, claim)) return {};
  heard_ = now;
  return {{}, spread_bottleneck(now)};
}

std::optional<Bottleneck> Unit::take_downstream_news(Time now) {
  const Bottleneck* best = bottleneck(now);
  if (!std::exchange(downstream_news_, false) || best == nullptr) return std::nullopt;
  return *best;
}

Prospect Unit::prospect(Time now) const {
  const Plan plan = schedule_.plan(now);
  return prospect(now, plan, demand_.outlook(plan));
}

std::uint32_t Unit::frames() const {
  return static_cast<std::uint32_t>(schedule_.waiting()) + (schedule_.running() ? 1 : 0);
}

Prospect Unit::prospect(Time now, const Plan& plan, const Outlook& outlook) const {
  const Duration cost = std::min(schedule_.cost().mean(), kLongestDuration);
  Prospect prospect{schedule_.free_at(now),
                    {},
                    plan.last_done,
                    std::min(std::max(plan.each, outlook.period), kLongestDuration),
                    heard_};
  if (outlook.output_wanted) {
    prospect.due = *outlook.output_wanted - cost;
    prospect.wanted = std::max(prospect.wanted, *prospect.due);
  }
  return prospect;
}

std::optional<Sync> Unit::forecast(Time now, Occasion occasion) {
  if (first_ || !under(Policy::kPredictive)) return std::nullopt;
  const Plan plan = schedule_.plan(now);
  const Outlook outlook = demand_.outlook(plan);
  const Prospect next = prospect(now, plan, outlook);

  // Upstream learns from arrivals how its inputs turn into ours. That hardly matters if ours cost
  // next to nothing, and a message for each would then cost more than they do.
  const bool arrival_matters = next.period > kLeastTolerance || now - sent_.at >= kKeepAlive;
  if (occasion != Occasion::kArrival || !arrival_matters) {
    Duration tolerance = std::max(scale(next.period, kToleranceShare), kLeastTolerance);
    if (occasion == Occasion::kHearsay) {
      if (relayed_ == kMostRelays) return std::nullopt;
      tolerance *= 1 << relayed_;
    }
    // All times in the past mean the same: ready now.
    const Duration moved = abs(std::max(next.wanted, now) - std::max(sent_.wanted, now));
    if (std::max(moved, abs(next.period - sent_.period)) <= tolerance) return std::nullopt;
    if (occasion == Occasion::kHearsay) ++relayed_;
  }

  sent_ = {now, next.wanted, next.period};
  return Sync{
      id_,
      ++sequence_,
      next.period,
      std::min(schedule_.cost().mean() + outlook.delay, kLongestDuration),
      std::min(outlook.frames, kMostFrames) + frames(),
      Forecast{std::clamp(next.wanted - now, -kLongestDuration, kLongestDuration), received_}};
}

// Algorithm 2, at a stage that is not the source.
std::optional<Sync> Unit::relay_congestion(Sync sync) {
  if (!congestions_.is_new(sync.origin, sync.sequence) || relayed_ == kMostRelays) {
    return std::nullopt;
  }
  ++relayed_;
  sync.delay = std::min(sync.delay + schedule_.cost().mean(), kLongestDuration);
  sync.frames = std::min(sync.frames, kMostFrames) + frames();
  return sync;
}

std::optional<Bottleneck> Unit::spread_bottleneck(Time now) {
  downstream_news_ = true;
  const Bottleneck* best = bottleneck(now);
  return best != nullptr ? std::optional(*best) : std::nullopt;
}

}  // namespace jit
