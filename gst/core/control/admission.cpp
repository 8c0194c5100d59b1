// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/core/control/admission.hpp"

#include <algorithm>
#include <cmath>

namespace jit {
namespace {

using Limit = Verdict::Limit;

// The cameras of a join can fall into waiting for one another. So there, tune=balanced passes no
// frame over while this share of the rate is lost. The loss counts once it adds up to more camera
// periods than the grid explains.
constexpr double kLostShare = 0.03;
constexpr double kLostPeriods = 1.5;
// A stream whose period exceeds all of its work by this factor takes turns with others, as on a
// pool or an application's thread. To pass a frame over would cost it its turn, and upset the rota.
constexpr double kSharedPeriod = 1.25;
// Stages that need under this share of the camera's period soon work a wait off by themselves.
constexpr double kBusyShare = 0.75;
// tune=latency takes a wait up to this share of the bottleneck's time for no wait.
constexpr double kNegligibleShare = 0.03;
// It also sends frames late by this many times the stages' mean lateness, less this share of the
// bottleneck's time. Beyond that, much rate buys little latency.
constexpr double kLateSlips = 3;
constexpr double kHarmlessShare = 0.05;
constexpr int kSlipMemory = 16;
// tune=throughput sends frames early by this share of the bottleneck's time, to cover its jitter.
constexpr double kReserveShare = 0.5;
// Timers are no more accurate. Below it, a short queue is cheaper than a wake-up for each item.
constexpr Duration kTimerAccuracy = 1ms;
// Whatever it has been told, a gate tries a frame after this long. A stage that is really slower
// answers, and the gate then waits twice as long; a false word goes stale.
constexpr Duration kLeastPatience = 5s;

// One stage does all but 1% of the work.
bool is_one_stage(const Prospect& prospect) {
  return abs(prospect.delay - prospect.period) <= prospect.period / 100;
}

Verdict until(Time now, Time when, Limit limit) {
  return when <= now ? Verdict{} : Verdict{limit, when};
}

}  // namespace

void Admission::receive(Time now, const Outbox& messages) {
  if (messages.instant) instants_.hear(now - messages.instant->age, source_period());
  if (messages.bottleneck) {
    bottleneck_time_ = messages.bottleneck->time;
    bottleneck_lapses_ = now + messages.bottleneck->lifetime;
  }
  // Algorithm 2, at the source. A congestion is reported until it has drained, so reports that
  // come while a postponement is being served are of the same one.
  const std::optional<Sync>& sync = messages.sync;
  if (!sync || sync->forecast || sync->bottleneck_time <= 0ns || postponement_ > 0ns) return;
  const double optimal =
      std::max(1.0, std::ceil(to_seconds(sync->delay) / to_seconds(sync->bottleneck_time)));
  if (sync->frames > optimal) {
    last_tick_ = std::max(last_tick_, now - bottleneck_time_);
    postponement_ = bounded(sync->bottleneck_time, sync->frames - optimal);
  }
}

void Admission::flush() {
  arrivals_.flush();
  postponement_ = 0ns;
}

Verdict Admission::judge(Time now, const Candidate& frame, const Prospect& prospect) const {
  if (prospect.aligned && frame.replaceable && settings_.policy == Policy::kPredictive)
    return align(now, frame, prospect.in_turn());
  if (before_rate_slot(frame)) {
    const Time allowed = rate_allows();
    const Time when = frame.replaceable ? std::max(allowed, successor_overdue(frame)) : allowed;
    if (when > now) return {Limit::kRate, when};
  }

  const Verdict verdict = settings_.policy == Policy::kPredictive
                              ? predict(now, frame, prospect)
                              : until(now, timer(), Limit::kBottleneck);
  if (verdict.recheck && now < probe()) {
    return {verdict.limit, std::min(*verdict.recheck, probe())};
  }
  // Until the first stage can start, the frame is better off in the slot, where it can be replaced.
  if (!prospect.first_free) return {Limit::kFirstStage, std::nullopt};
  return until(now, *prospect.first_free, Limit::kFirstStage);
}

Verdict Admission::predict(Time now, const Candidate& frame, const Prospect& prospect) const {
  if (frame.origin != Origin::kCamera && frame.replaceable) {
    // A frame that was asked for has been worked on, so it goes in unless it is far too early. In
    // place of any other, a fresher one is asked for, and should come within a period of its time.
    const bool own = frame.origin == Origin::kOwnRequest;
    if (prospect.wanted <= frame.arrived + tolerated_wait(prospect) + (own ? source_period() : 0ns))
      return {};
    return until(now, prospect.wanted + source_period(), Limit::kBottleneck);
  }
  if (const std::optional<Duration> burst = arrivals_.burst_length();
      frame.replaceable && burst && *burst < prospect.period) {
    // This frame would keep the newest of its burst waiting. In a longer burst, an idle stage would
    // cost more than that, since the result on show is as old as the stall.
    const Time over = frame.arrived + std::min(source_period() / 2, prospect.period);
    if (now < over) return {Limit::kBottleneck, over};
  }
  // When the first stage is the bottleneck there is nothing to predict: the gate sees it free.
  const bool first_decides = !prospect.due || *prospect.due < prospect.wanted;
  if (first_decides && (settings_.tune == Tune::kThroughput || !frame.replaceable)) return {};

  const Duration tolerated = tolerated_wait(prospect);
  if (!frame.replaceable) {
    const Duration lead = settings_.tune == Tune::kBalanced ? source_period() : tolerated;
    return until(now, prospect.wanted - lead, Limit::kBottleneck);
  }
  // If the stages have freed sooner than foreseen, a frame may be on time and yet have grown old.
  const bool aged = settings_.tune == Tune::kBalanced && frame.passed_over &&
                    now - frame.arrived > std::max(tolerated, source_period() / 2);
  if (!aged && prospect.wanted + margin(prospect) <= frame.arrived + tolerated)
    return needs_head_start(prospect) ? Verdict{} : until(now, prospect.wanted, Limit::kBottleneck);
  return until(now, std::max(prospect.wanted, successor_overdue(frame)), Limit::kBottleneck);
}

// A gate leads only with a frame that has just come, since the other cameras' frames of an earlier
// instant may be gone.
Verdict Admission::align(Time now, const Candidate& frame, const Prospect& prospect) const {
  if (instants_.answered_by(frame.captured, source_period())) return {};
  if (before_rate_slot(frame)) return {Limit::kRate, std::nullopt};
  const bool due = prospect.wanted <= frame.arrived + tolerated_wait(prospect) || now >= probe();
  if (due && frame.just_arrived && instants_.may_lead(frame.captured, source_period()))
    return {Limit::kNone, std::nullopt, true};
  return {Limit::kBottleneck, std::nullopt};
}

// Frames fall on the camera's grid, not on that of `max_rate`, so the nearest one takes the slot.
bool Admission::before_rate_slot(const Candidate& frame) const {
  return frame.arrived + source_period() / 2 < rate_allows();
}

Time Admission::probe() const { return last_admission_.value_or(Time{}) + patience(); }

Time Admission::next_wanted(const Prospect& prospect) const {
  if (settings_.policy != Policy::kPredictive) return timer() - kTimerAccuracy;
  double reserve = 0;
  if (settings_.tune == Tune::kBalanced) reserve = kReserveShare / 2;
  if (settings_.tune == Tune::kThroughput) reserve = 2 * kReserveShare;
  return prospect.wanted - scale(prospect.period, reserve) - kTimerAccuracy;
}

Wish Admission::appetite(const Prospect& prospect, bool one_waits) const {
  // Which frames an aligned gate needs is for its partners to say.
  if (settings_.policy != Policy::kPredictive || prospect.aligned) return {};
  const Duration period = std::max(prospect.period, rate_interval());
  const Time allowed = rate_allows() + source_period() / 2;
  return {std::max(prospect.wanted, allowed) + (one_waits ? period : 0ns), period, prospect.delay,
          prospect.frames};
}

Time Admission::rate_allows() const {
  return rate_slot_ && settings_.max_rate > 0 ? *rate_slot_ + rate_interval() : Time{};
}

Time Admission::admitted(Time now, Time captured, const Prospect& prospect) {
  const Duration period = source_period();
  // A slot taken late does not move the grid, unless a whole frame has been missed.
  const Duration grace = std::max(period / 2, kTimerAccuracy);
  rate_slot_ = rate_slot_ ? std::max(rate_allows(), now - grace) : now;
  last_tick_ = abs(now - timer()) <= kTimerAccuracy ? timer() : now;
  postponement_ = 0ns;
  if (now > bottleneck_lapses_) bottleneck_time_ = 0ns;

  if (last_admission_) {
    const Duration interval = std::min(now - *last_admission_, kLongestDuration);
    slip_ += (std::clamp(prospect.wanted - foreseen_, 0ns, prospect.period) - slip_) / kSlipMemory;
    if (settings_.tune == Tune::kBalanced && period > 0ns && may_fall_behind(prospect)) {
      const bool sees = prospect.cost >= prospect.period || is_one_stage(prospect);
      balance_.observe({period, prospect.period, prospect.delay, sees, joined_},
                       prospect.wanted - foreseen_);
    }
    time_lost_ = std::clamp(time_lost_ + scale(interval, 1 - kLostShare) - prospect.period, 0ns,
                            scale(period, 2 * kLostPeriods));
    answered_interval_ = prospect.heard >= *last_admission_ ? interval : 0ns;
  }
  last_admission_ = now;
  foreseen_ = std::max(now, prospect.wanted) + prospect.period;
  return instants_.admit(captured, period);
}

Duration Admission::pace() const {
  return std::max(rate_interval(), std::min(bottleneck_time_, patience()));
}

Duration Admission::patience() const { return std::max(kLeastPatience, 2 * answered_interval_); }

Duration Admission::tolerated_wait(const Prospect& prospect) const {
  const Duration period = source_period();
  switch (settings_.tune) {
    case Tune::kLatency:
      return std::max(scale(prospect.period, kNegligibleShare), kTimerAccuracy);
    case Tune::kThroughput:
      return period + scale(prospect.period, kReserveShare);
    case Tune::kBalanced:
      break;
  }
  if (recorded_ || (joined_ && time_lost_ > scale(period, kLostPeriods))) return period;
  if (prospect.in_turn().period > scale(prospect.delay, kSharedPeriod)) return period;
  return may_fall_behind(prospect) ? balance_.max_wait().value_or(period) : period;
}

bool Admission::may_fall_behind(const Prospect& prospect) const {
  return prospect.period > scale(source_period(), joined_ ? 1 : kBusyShare);
}

// How much later than they ask for it the stages are sent a frame, because of their jitter.
Duration Admission::margin(const Prospect& prospect) const {
  if (!prospect.due || settings_.tune != Tune::kLatency) return 0ns;
  const Duration excess = scale(slip_, kLateSlips) - scale(prospect.period, kHarmlessShare);
  // Beyond the other stages' work, it could not prevent a wait.
  return std::clamp(excess, 0ns, non_negative(prospect.delay - prospect.period) + slip_);
}

// Where one uncertain stage does nearly all the work, its frame is better off in the slot until
// then: the stage may be late, and a fresher frame may come.
bool Admission::needs_head_start(const Prospect& prospect) const {
  return settings_.tune != Tune::kBalanced || slip_ < scale(prospect.period, kHarmlessShare) ||
         !is_one_stage(prospect);
}

Time Admission::successor_overdue(const Candidate& frame) const {
  return frame.arrived + arrivals_.longest_gap();
}

Duration Admission::rate_interval() const {
  return settings_.max_rate > 0 ? bounded(1s, 1 / settings_.max_rate) : 0ns;
}

Time Admission::timer() const {
  const bool running = settings_.policy == Policy::kReactive && last_admission_;
  return running ? last_tick_ + bottleneck_time_ + postponement_ : Time{};
}

}  // namespace jit
