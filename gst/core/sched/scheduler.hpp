// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "gst/core/sched/contention.hpp"
#include "gst/core/sched/ready_queue.hpp"

namespace jit {

/// Decides which tasks a pool's workers run. It has a number of places, and a task holds one while
/// it works. A task that waits or hangs keeps its thread, but gives up its place.
class Scheduler {
 public:
  /// A worker goes on with a task for this long before priorities are looked at again. It spreads
  /// the cost of a switch over many packets, and is nothing beside a frame's work.
  static constexpr Duration kQuantum = 200us;
  /// Many items that cost less than this fit in a quantum.
  static constexpr Duration kCheap = kQuantum / 8;
  /// An entry takes in no more at once than the pool can do in this time, since the others wait
  /// until all of that is done. A very long path gets kCheap for each stage instead, or it would
  /// have no batches, and switching would be most of its work.
  static constexpr Duration kLargestIntake = 5ms;
  /// A task has hung once it has worked for this many times its usual cost, though never sooner
  /// than the first time, which is the second if its cost is unknown.
  static constexpr int kHungMultiple = 8;
  static constexpr Duration kLeastPatience = 250ms;
  static constexpr Duration kFirstPatience = 1s;
  static Duration patience(const Estimator& cost);

  class Task : public ReadyQueue::Member {
   public:
    [[nodiscard]] bool running() const { return state_ != State::kIdle; }
    /// As of its last start. Nothing unless it is an entry.
    [[nodiscard]] const Turn& turn() const { return turn_; }
    /// The most items for its present run.
    [[nodiscard]] std::size_t batch() const { return batch_; }

   private:
    friend Scheduler;
    enum class State : std::uint8_t { kIdle, kWorking, kAside, kHung };

    State state_ = State::kIdle;
    Estimator cost_;
    Contention::Stream stream_;
    Turn turn_;
    // These describe its present run.
    std::shared_ptr<Account> charged_;  ///< Null if it is not for data.
    bool entered_ = false;
    std::size_t batch_ = 1;
    Duration advance_{};
    Duration worked_{};
    Time since_;
    Time deadline_;
    std::size_t seat_ = 0;
    std::optional<std::multimap<Time, Task*>::iterator> returns_;
  };

  void set_places(std::size_t places) { places_ = places; }
  void set_order(Order order) { ready_.set_order(order); }

  void set_weight(Task& task, double weight, Time now) { ready_.set_weight(task, weight, now); }

  /// For a task that is not running. One that is to go away must be left with an empty load.
  void update(Task& task, const Load& load, Time now);
  /// After that, and before it goes away.
  void forget(Task& task, Time now) { contention_.leave(task.stream_, now); }

  /// Frees the places of tasks that have hung, and fills those of tasks whose wait is over.
  void review(Time now);
  /// Null if no task is ready or no place is free.
  Task* take(Time now);
  /// A running task waits, until it resumes or at the latest `until`. It then has its place back,
  /// even if that makes too many for a while: it may hold locks that the others need.
  void step_aside(Task& task, Time now, std::optional<Time> until);
  void resume(Task& task, Time now);
  /// It has handled this many items. Its load must be updated next.
  void finish(Task& task, std::size_t items, Time now);

  [[nodiscard]] std::size_t places() const { return places_; }
  [[nodiscard]] std::size_t free_places() const;
  [[nodiscard]] std::size_t ready() const { return ready_.size(); }
  /// No task counts as hung before this.
  [[nodiscard]] Time next_review() const { return next_review_; }

 private:
  void seat(Task& task, Time now);
  void unseat(Task& task, Time now, Task::State state);
  void stop_waiting(Task& task);

  std::size_t places_ = 1;
  ReadyQueue ready_;
  Contention contention_;
  std::vector<Task*> working_;
  std::multimap<Time, Task*> returning_;
  Time next_review_ = Time::max();
};

}  // namespace jit
