// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/core/sched/scheduler.hpp"

#include <algorithm>
#include <limits>
#include <utility>

namespace jit {

void Scheduler::update(Task& task, const Load& load, Time now) {
  const bool contended = task.queued() && task.enters();
  task.load = load;
  if (load.ready()) {
    ready_.put(task, now);
  } else {
    ready_.remove(task);
  }
  const bool contends = task.queued() && task.enters();
  if (contends && !contended) contention_.join(task.stream_, task.own->weight, now);
  if (contended && !contends) contention_.leave(task.stream_, now);
}

void Scheduler::review(Time now) {
  while (!returning_.empty() && returning_.begin()->first <= now) {
    const auto [since, task] = *returning_.begin();
    resume(*task, since);
  }
  if (now < next_review_) return;
  next_review_ = Time::max();
  for (std::size_t i = working_.size(); i-- > 0;) {
    Task& task = *working_[i];
    if (task.deadline_ <= now) {
      unseat(task, task.deadline_, Task::State::kHung);
    } else {
      next_review_ = std::min(next_review_, task.deadline_);
    }
  }
}

Scheduler::Task* Scheduler::take(Time now) {
  if (ready_.size() == 0 || free_places() == 0) return nullptr;

  auto& task = static_cast<Task&>(ready_.take(now));
  task.worked_ = 0ns;
  task.entered_ = task.enters();
  task.batch_ = std::numeric_limits<std::size_t>::max();
  seat(task, now);
  if (task.load.next == Next::kEvent) return &task;

  // Paying in advance keeps a stream from taking every place that frees before it has finished.
  task.charged_ = task.payer;
  Account& account = *task.charged_;
  task.advance_ = task.cost_.mean();
  if (task.entered_ && account.frames > 0) {
    account.per_frame.add(std::exchange(account.unsettled, 0ns) /
                          static_cast<std::int64_t>(std::exchange(account.frames, 0)));
  }
  account.served += to_seconds(task.advance_) / account.weight;
  account.unsettled += task.advance_;
  account.stages = std::max(account.stages, task.depth + 1);
  if (task.entered_) {
    const Duration work = account.per_frame.mean();
    const Duration intake = std::max(kLargestIntake, kCheap * account.stages);
    task.batch_ = account.per_frame.known() ? 1 + intake / (work + 1ns) : 1;
    task.turn_ = contention_.start(task.stream_, account.weight, work, places_, now,
                                   task.load.next == Next::kOffer);
  } else {
    task.turn_ = {};
    contention_.leave(task.stream_, now);
  }
  return &task;
}

void Scheduler::step_aside(Task& task, Time now, std::optional<Time> until) {
  if (task.state_ == Task::State::kWorking) unseat(task, now, Task::State::kAside);
  if (task.state_ != Task::State::kAside) return;
  stop_waiting(task);
  if (until) task.returns_ = returning_.emplace(*until, &task);
}

void Scheduler::resume(Task& task, Time now) {
  if (task.state_ != Task::State::kAside) return;
  stop_waiting(task);
  seat(task, now);
}

void Scheduler::finish(Task& task, std::size_t items, Time now) {
  if (task.returns_ && (*task.returns_)->first < now) resume(task, (*task.returns_)->first);
  stop_waiting(task);
  // A task that hung for want of a place ends soon after it has given up its own. To learn from the
  // time before that would make the pool more patient with it at every turn.
  const std::optional<Duration> overtime =
      task.state_ == Task::State::kHung ? std::optional(now - task.deadline_) : std::nullopt;
  if (task.state_ == Task::State::kWorking) unseat(task, now, Task::State::kIdle);
  task.state_ = Task::State::kIdle;

  const std::shared_ptr<Account> account = std::exchange(task.charged_, nullptr);
  if (!account) return;
  account->served += to_seconds(task.worked_ - task.advance_) / account->weight;
  account->unsettled += task.worked_ - task.advance_;
  if (task.entered_) account->frames += items;
  if (items > 0) task.cost_.add(overtime.value_or(task.worked_) / static_cast<std::int64_t>(items));
}

std::size_t Scheduler::free_places() const { return places_ - std::min(places_, working_.size()); }

void Scheduler::seat(Task& task, Time now) {
  task.state_ = Task::State::kWorking;
  task.since_ = now;
  task.deadline_ = now + patience(task.cost_);
  task.seat_ = working_.size();
  next_review_ = working_.empty() ? task.deadline_ : std::min(next_review_, task.deadline_);
  working_.push_back(&task);
}

void Scheduler::unseat(Task& task, Time now, Task::State state) {
  task.state_ = state;
  task.worked_ += non_negative(now - task.since_);
  working_.back()->seat_ = task.seat_;
  working_[task.seat_] = working_.back();
  working_.pop_back();
}

void Scheduler::stop_waiting(Task& task) {
  if (task.returns_) returning_.erase(*task.returns_);
  task.returns_.reset();
}

Duration Scheduler::patience(const Estimator& cost) {
  if (!cost.known()) return kFirstPatience;
  return std::max(kLeastPatience, bounded(cost.mean(), kHungMultiple));
}

}  // namespace jit
