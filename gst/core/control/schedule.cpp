// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/core/control/schedule.hpp"

#include <algorithm>

#include "gst/core/control/expectation.hpp"
#include "gst/core/control/messages.hpp"

namespace jit {
namespace {

// An item that is only a little late is expected within this share of the cost.
constexpr double kLateShare = 0.05;
// An item that has used up the mean cost needs about this many mean deviations more, if costs are
// log-normal. That grows with the time that it has had.
constexpr double kLateDeviations = 1.1;
// A late item is reviewed whenever its time has grown by this factor. That is worth a timer only
// if the cost is this large, and varies by this share.
constexpr double kReviewGrowth = 1.2;
constexpr Duration kLeastReviewedCost = 5ms;
constexpr double kLeastReviewedJitter = 0.1;
// Lanes are asked to start at least this share of their period apart, so that results come evenly.
constexpr double kStaggerShare = 0.75;

Duration late_remainder(const Estimator& cost, Duration worked) {
  if (cost.mean() <= 0ns) return 0ns;
  const double used = to_seconds(std::min(worked, cost.ceiling())) / to_seconds(cost.mean());
  return std::min(bounded(cost.deviation(), kLateDeviations * used), std::max(worked, cost.mean()));
}

}  // namespace

void Schedule::arrive(Time now) { waiting_.push_back(now); }

void Schedule::start(Time now, Duration worked) {
  now -= worked;
  if (waiting_.empty()) arrive(now);
  Run run;
  run.arrived = std::min(waiting_.front(), now);
  run.started = now;
  run.slack = std::min(last_slack_, now - run.arrived);
  run.waiting = now - run.arrived - run.slack;
  run_ = run;
  keep_waiting(waiting() - 1);
}

void Schedule::begin_wait(Time now, std::optional<Time> until) {
  if (!run_) return;
  run_ = settled(*run_, now);
  run_->wait = Wait{now, until};
}

void Schedule::end_wait(Time now) {
  if (run_) run_ = settled(*run_, now);
}

void Schedule::spoil() {
  if (run_) run_->typical = false;
}

void Schedule::miss() {
  if (run_) run_->missed = true;
}

void Schedule::interrupt(Time now) {
  end_wait(now);
  spoil();
  if (run_) run_->slack = 0ns;
  last_slack_ = 0ns;
}

std::optional<Timing> Schedule::finish(Time now) {
  if (!run_) return std::nullopt;
  // A preroll does not recur, so the frames that have gathered behind it are late, not early.
  if (!run_->typical && run_->wait && run_->wait->until >= run_->wait->since + kLongestDuration)
    interrupt(now);
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): an interruption keeps the run.
  const Run run = settled(*run_, now);
  run_.reset();
  const Duration working = non_negative(now - run.started - run.blocked);
  last_slack_ = run.slack;
  last_done_ = now - run.slack;
  if (!freed_.empty()) {
    freed_.erase(freed_.begin());
    freed_.push_back(last_done_);
  }
  const Duration rendering = std::min(now - run.sync_wait_ended.value_or(now), working);
  // Items that a sink drops must not make it look cheap, or it would be sent more to drop.
  if (!run.missed) last_rendering_ = rendering;
  if (run.typical) cost_.add(working + non_negative(last_rendering_ - rendering));
  return Timing{run.waiting, working, run.slack, rendering, run.typical};
}

void Schedule::keep_waiting(std::size_t count) {
  for (; waiting_.size() > count; waiting_.pop_front()) dealt_ -= dealt_ > 0 ? 1 : 0;
}

void Schedule::discard(std::size_t count, bool newest) {
  const auto lost = static_cast<std::ptrdiff_t>(std::min(count, untouched()));
  const auto first =
      newest ? waiting_.end() - lost : waiting_.begin() + static_cast<std::ptrdiff_t>(dealt_);
  waiting_.erase(first, first + lost);
}

Plan Schedule::plan(Time now) const {
  if (!freed_.empty()) return plan_lanes(now);
  Plan plan{waiting_.size(), last_done_, last_done_, cost_.mean()};
  Duration each = expected_cost(cost_);
  if (run_) {
    const Run run = settled(*run_, now);
    const Duration worked = non_negative(now - run.started - run.blocked);
    Duration left = std::max(each - worked, scale(each, kLateShare));
    if (in_sync_wait(*run_, now)) {
      // A wait with no end in sight may be for more items, so the work so far must do as a guide.
      const bool open_ended = run_->wait && run_->wait->until > now + kUnknownCost;
      if (!cost_.known() && open_ended) each = worked;
      left = non_negative(each - worked);
    } else {
      const std::optional<Duration> longer = overrun(cost_, worked);
      left = std::max({left, longer.value_or(0ns), late_remainder(cost_, worked)});
      each = longer.value_or(each);
    }
    plan.first_done = now - run.slack + left;
    ++plan.items;
  } else if (!waiting_.empty()) {
    plan.first_done = std::max(last_done_, waiting_.front()) + each;
  } else {
    return plan;
  }
  plan.each = each;
  plan.last_done = plan.first_done + each * static_cast<std::int64_t>(plan.items - 1);
  if (!waiting_.empty()) plan.last_done = std::max(plan.last_done, waiting_.back() + each);
  plan.free = plan.last_done;
  return plan;
}

Plan Schedule::plan_lanes(Time now) const {
  std::vector<Time> free = freed_;
  Duration cost = waiting_.empty() ? cost_.mean() : expected_cost(cost_);
  Plan plan{0, last_done_, last_done_};
  Time started = last_done_ - cost;
  const auto finish_at = [&](Time done) {
    plan.last_done = std::max(plan.last_done, done);
    if (plan.items == 0) plan.first_done = plan.last_done;
    free[plan.items++ % free.size()] = plan.last_done;
  };
  if (run_) finish_at(now);
  for (const Time arrived : waiting_) {
    started = std::max(arrived, free[plan.items % free.size()]);
    const std::optional<Duration> longer =
        plan.items == 0 ? overrun(cost_, now - started) : std::nullopt;
    cost = longer.value_or(cost);
    finish_at(longer ? now + cost : std::max(started + cost, now + scale(cost, kLateShare)));
  }
  plan.each = cost / lanes();
  plan.free = std::max(free[plan.items % free.size()], started + scale(plan.each, kStaggerShare));
  return plan;
}

std::optional<Time> Schedule::next_review(Time now) const {
  const Duration mean = cost_.mean();
  if (!run_ || run_->wait || !freed_.empty() || mean < kLeastReviewedCost ||
      cost_.deviation() < scale(mean, kLeastReviewedJitter))
    return std::nullopt;
  const Duration worked = now - run_->started - run_->blocked;
  const Duration first = std::max(mean - cost_.deviation(), mean / 2);
  return now + (worked < first ? first - worked : scale(worked, kReviewGrowth - 1));
}

std::optional<Time> Schedule::free_at(Time now) const {
  const bool ahead =
      run_ ? run_->slack > 0ns || in_sync_wait(*run_, now) : waiting_.empty() || last_slack_ > 0ns;
  if (!ahead) return std::nullopt;
  return plan(now).last_done;
}

// Returns the run with its current wait, if any, ended and accounted for.
Schedule::Run Schedule::settled(Run run, Time now) {
  if (!run.wait) return run;
  const auto [since, until] = *run.wait;
  run.wait.reset();
  const Duration waited = non_negative(std::min(now, until.value_or(now)) - since);
  run.blocked += waited;
  if (until) {
    run.sync_wait_ended = since + waited;
    // Slack is only what the sync wait would still have absorbed had this item not queued. When
    // sync waits move earlier, items that were merely early turn into a real backlog.
    const Duration queued = run.started - run.arrived;
    run.slack = std::min(run.slack + waited, non_negative(*until - since + queued));
  }
  return run;
}

bool Schedule::in_sync_wait(const Run& run, Time now) {
  return run.wait && run.wait->until && now < *run.wait->until;
}

}  // namespace jit
