// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/core/control/unit.hpp"

#include <algorithm>

namespace jit {
namespace {

// A pool is named as the bottleneck only if it is this much slower than the stage would be alone.
constexpr double kCrowdedFactor = 1.05;

}  // namespace

Outbox Unit::arrive(Time now) {
  const bool occupied = schedule_.occupied();
  schedule_.arrive(now);
  forecaster_.count_arrival();
  if (!first_ && under(Policy::kReactive) && occupied) {
    // The arriving item still counts at the stage that it comes from.
    const Bottleneck* best = bottleneck(now);
    const Duration cost = schedule_.cost().mean();
    return {forecaster_.congestion(best != nullptr ? best->time : cost, cost, frames() - 1), {}};
  }
  return {forecast(now, Occasion::kArrival), {}};
}

void Unit::start(Time now, std::optional<std::uint64_t> frame, Duration worked) {
  schedule_.start(now, worked);
  demand_.input_started();
  items_per_frame_.observe(frame, started_);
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
  forecaster_.count_progress();

  Outbox outbox{forecast(now, Occasion::kOwnProgress), {}};
  const Duration alone = schedule_.period();
  const bool crowded = turn_.period > scale(alone, kCrowdedFactor);
  const Duration per_frame = bounded(crowded ? turn_.period : alone, items_per_frame_.value());
  if (schedule_.cost().known() &&
      consensus_.offer(now, per_frame, crowded && !pool_name_.empty() ? pool_name_ : name_)) {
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
  if (!sync.forecast) {
    if (!congestions_.is_new(sync.origin, sync.sequence)) return {};
    return {forecaster_.relay(sync, schedule_.cost().mean(), frames()), {}};
  }
  if (!demand_.receive(now, sync, *sync.forecast)) return {};
  return {forecast(now, Occasion::kHearsay), {}};
}

Outbox Unit::receive(Time now, const Bottleneck& claim) {
  if (!consensus_.receive(now, claim)) return {};
  heard_ = now;
  return {{}, spread_bottleneck(now)};
}

Outbox Unit::receive(Time /*now*/, const Instant& instant) {
  if (!instants_up_.is_new(instant.origin, instant.sequence)) return {};
  return {{}, {}, instant};
}

bool Unit::passes_down(Time now, const Instant& instant) {
  return instants_down_.is_new(instant.origin, instant.sequence) && prospect(now).aligned;
}

std::optional<Bottleneck> Unit::take_downstream_news(Time now) {
  const Bottleneck* best = bottleneck(now);
  if (!std::exchange(downstream_news_, false) || best == nullptr) return std::nullopt;
  return *best;
}

Prospect Unit::prospect(Time now) const {
  const Plan plan = schedule_.plan(now);
  const Outlook outlook = demand_.outlook(plan);
  Prospect prospect;
  prospect.first_free = schedule_.free_at(now);
  prospect.cost = bounded(schedule_.cost().mean(), 1);
  if (outlook.output_wanted) prospect.due = *outlook.output_wanted - prospect.cost;
  prospect.wanted = std::max(plan.free, prospect.due.value_or(plan.free));
  prospect.period = bounded(std::max(plan.each, outlook.period), 1);
  prospect.heard = heard_;
  prospect.delay = prospect.cost + outlook.delay;
  prospect.frames = outlook.frames + frames();
  prospect.aligned = outlook.aligned;
  prospect.turn = turn_;
  if (const std::size_t ahead = schedule_.untouched(); ahead > 0 && turn_.period > 0ns)
    prospect.turn.next =
        std::max(turn_.next, now) + bounded(turn_.period, static_cast<double>(ahead));
  return prospect;
}

std::uint32_t Unit::frames() const {
  return static_cast<std::uint32_t>(schedule_.waiting()) + (schedule_.running() ? 1 : 0);
}

std::optional<Sync> Unit::forecast(Time now, Occasion occasion) {
  if (first_ || !under(Policy::kPredictive)) return std::nullopt;
  const Prospect next = prospect(now).in_turn();
  return forecaster_.forecast(
      now, {next.wanted, next.period, next.delay, next.frames, next.aligned}, occasion);
}

std::optional<Bottleneck> Unit::spread_bottleneck(Time now) {
  downstream_news_ = true;
  const Bottleneck* best = bottleneck(now);
  return best != nullptr ? std::optional(*best) : std::nullopt;
}

}  // namespace jit
