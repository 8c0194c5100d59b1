// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/core/sched/scheduler.hpp"

#include <algorithm>
#include <limits>
#include <tuple>
#include <utility>

namespace jit {
namespace {

// A fresher frame goes before that of the most deserving stream, unless its own stream is ahead by
// over this share of a frame. Since that is less than 1, no camera misses a round.
constexpr double kFreshShare = 0.5;

// An entry takes in no more at once than the pool can do in this time, since other streams wait
// until all of that is done.
constexpr Duration kMaxIntake = 5ms;

// A task has hung once it has worked for max(8 * its usual cost, 250 ms), or for 1 s if its cost is
// unknown.
constexpr int kHungMultiple = 8;
constexpr Duration kMinPatience = 250ms;
constexpr Duration kFirstPatience = 1s;

Duration patience_for(const Estimator& cost) {
  if (!cost.known()) return kFirstPatience;
  return std::max(kMinPatience, bounded(cost.mean(), kHungMultiple));
}

}  // namespace

void Scheduler::set_weight(Task& task, double weight) const {
  Account& account = *task.own;
  if (account.served > served_)
    account.served = served_ + (account.served - served_) * account.weight / weight;
  account.weight = weight;
}

void Scheduler::enqueue(Task& task, Time now) {
  // A stream saves nothing up while it is idle, beyond the gap between two of its frames.
  Account& account = *task.own;
  account.served = std::max(account.served, served_ - std::max(step_, account.frame_charge()));
  if (task.queued()) return;
  task.ready_since_ = now;
  ready_.push_back(&task);
}

void Scheduler::dequeue(Task& task) {
  if (task.queued()) std::erase(ready_, &task);
  task.ready_since_.reset();
}

Scheduler::Task* Scheduler::next(Time now) const {
  if (ready_.empty() || free_places() == 0) return nullptr;
  if (order_ == Order::kFifo) return ready_.front();
  const auto offers = [](const Task* each) {
    return each->enters() && each->load.next == Next::kOffer;
  };
  Task* best = &most_deserving(now);
  if (!offers(best)) return best;
  const double min_rank = rank(*best, now);
  const double max_served = best->own->served + kFreshShare * best->own->frame_charge();
  for (Task* rival : ready_) {
    if (offers(rival) && rival->load.captured > best->load.captured &&
        rival->own->served <= max_served && rank(*rival, now) >= min_rank)
      best = rival;
  }
  return best;
}

void Scheduler::dequeue_to_start(Task& task, Time now) {
  if (const Task& least = most_deserving(now); least.enters() && least.own->served > served_) {
    served_ = least.own->served;
    step_ = least.own->frame_charge();
  }
  dequeue(task);
}

double Scheduler::rank(const Task& task, Time now) {
  const Load& load = task.load;
  if (load.next == Next::kEvent || now - task.ready_since_.value_or(now) >= kMaxOutranked) return 1;
  return priority(task.enters() ? 0 : load.input, load.output);
}

Scheduler::Task& Scheduler::most_deserving(Time now) const {
  return *std::ranges::min(ready_, {}, [now](const Task* each) {
    const bool enters = each->enters();
    return std::tuple(-rank(*each, now), enters, enters ? each->own->served : 0, -each->depth);
  });
}

void Scheduler::update(Task& task, const Load& load, Time now) {
  const bool contended = task.queued() && task.enters();
  task.load = load;
  if (load.ready() && !task.running()) {
    enqueue(task, now);
  } else {
    dequeue(task);
  }
  const bool contends = task.queued() && task.enters();
  if (contends && !contended) contention_.join(task.stream_, task.own->weight, now);
  if (contended && !contends) contention_.leave(task.stream_, now);
}

void Scheduler::forget(Task& task, Time now) {
  vacate(task);
  dequeue(task);
  contention_.leave(task.stream_, now);
}

std::vector<Scheduler::Task*> Scheduler::review(Time now) {
  std::vector<Task*> hung;
  for (Task* task : running_) {
    if (task->until_ <= now) resume(*task, task->until_);
    if (task->until_ > now || task->state_ != Task::State::kWorking) continue;
    task->state_ = Task::State::kHung;
    task->worked_ += task->until_ - task->since_;
    hung.push_back(task);
  }
  return hung;
}

Scheduler::Task* Scheduler::take(Time now) {
  Task* chosen = next(now);
  if (chosen == nullptr) return nullptr;

  Task& task = *chosen;
  dequeue_to_start(task, now);
  task.worked_ = 0ns;
  task.entered_ = task.enters();
  task.max_items_ = std::numeric_limits<std::size_t>::max();
  occupy(task, task.cost_, now);
  if (task.load.next == Next::kEvent) return &task;

  task.charged_ = task.payer;
  Account& account = *task.charged_;
  if (task.entered_) {
    account.settle();
    const Duration work = account.per_frame.mean();
    task.max_items_ = account.per_frame.known() ? 1 + kMaxIntake / (work + 1ns) : 1;
    task.turn_ = contention_.start(task.stream_, account.weight, work, places_, now,
                                   task.load.next == Next::kOffer);
  } else {
    task.turn_ = {};
    contention_.leave(task.stream_, now);
  }
  // Paying in advance keeps a stream from taking every place that frees before it has finished.
  task.advance_ = task.cost_.mean();
  account.charge(task.advance_);
  return &task;
}

void Scheduler::step_aside(Task& task, Time now, std::optional<Time> until) {
  if (task.state_ == Task::State::kWorking) {
    task.state_ = Task::State::kAside;
    task.worked_ += non_negative(now - task.since_);
  }
  if (task.state_ == Task::State::kAside) task.until_ = until.value_or(Time::max());
}

void Scheduler::resume(Task& task, Time now) {
  if (task.state_ == Task::State::kAside) occupy(task, task.cost_, now);
}

void Scheduler::finish(Task& task, std::size_t items, Time now) {
  if (task.until_ < now) resume(task, task.until_);
  if (task.state_ == Task::State::kWorking) task.worked_ += non_negative(now - task.since_);
  // A task that hung for want of a place ends soon after it has given up its own. To learn from the
  // time before that would multiply the patience by 8 at each such deadlock.
  const Duration cost = task.state_ == Task::State::kHung ? now - task.until_ : task.worked_;
  vacate(task);

  const std::shared_ptr<Account> account = std::exchange(task.charged_, nullptr);
  if (!account) return;
  account->charge(task.worked_ - task.advance_);
  if (task.entered_) account->frames += items;
  if (items > 0) task.cost_.add(cost / static_cast<std::int64_t>(items));
}

bool Scheduler::may_admit(Task& gate, Time captured, Duration work, Time now) {
  vacate(gate);
  gate.load = {.next = Next::kOffer, .captured = captured};
  enqueue(gate, now);
  if (next(now) != &gate) return false;
  dequeue_to_start(gate, now);
  occupy(gate, {}, now);
  gate.own->charge(work);
  ++gate.own->frames;
  gate.own->settle();
  return true;
}

void Scheduler::occupy(Task& task, const Estimator& cost, Time now) {
  if (!task.running()) running_.push_back(&task);
  task.state_ = Task::State::kWorking;
  task.since_ = now;
  task.until_ = now + patience_for(cost);
}

void Scheduler::vacate(Task& task) {
  if (task.running()) std::erase(running_, &task);
  task.state_ = Task::State::kIdle;
}

std::size_t Scheduler::free_places() const {
  const std::size_t held = std::ranges::count(running_, Task::State::kWorking, &Task::state_);
  return places_ - std::min(places_, held);
}

Time Scheduler::next_review() const {
  Time soonest = Time::max();
  for (const Task* task : running_) {
    if (task->state_ == Task::State::kWorking) soonest = std::min(soonest, task->until_);
  }
  return soonest;
}

}  // namespace jit
