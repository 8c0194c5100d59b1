// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "gst/core/sched/contention.hpp"
#include "gst/core/sched/task.hpp"

namespace jit {

enum class Order : std::uint8_t {
  kPriority,
  kFifo,  ///< By the time of becoming ready. The benchmarks compare the two.
};

/// Shares a number of places among streams, by weight. A task holds a place while it works, and no
/// ready task starts while all places are held. A task that waits or hangs gives up its place.
/// A stream's turn is the moment at which it gets a place for a new frame.
///
/// In a pool, a place is a worker and each stage is a task: take() starts it, and finish() ends it.
///
/// Among cameras on threads of their own, a place is a processor. Only the gates queue, so a frame
/// waits in its slot, where fresher ones replace it. A gate asks may_admit(), and each stage
/// behind it calls occupy() and vacate().
///
/// Of the ready tasks, the highest priority goes first. Among equals it is the task furthest from
/// its entry, and among entries the stream that has had the least for its weight: start-time fair
/// queuing.
class Scheduler {
 public:
  /// A worker goes on with a task for this long before priorities are looked at again. It spreads
  /// the cost of a switch over many packets, and is nothing beside a frame's work.
  static constexpr Duration kQuantum = 200us;
  /// A task gets the highest priority once it has waited this long. Cameras that keep a pool busy
  /// would otherwise starve a task whose output nobody is taking.
  static constexpr Duration kMaxOutranked = 200ms;

  class Task {
   public:
    Load load;
    std::shared_ptr<Account> own = std::make_shared<Account>();
    /// The account of the task's feeder, if the same scheduler runs both.
    std::shared_ptr<Account> payer = own;
    int depth = 0;  ///< The tasks upstream as far as the entry, counting the entry.

    [[nodiscard]] bool enters() const { return payer == own && load.next != Next::kEvent; }
    [[nodiscard]] bool queued() const { return ready_since_.has_value(); }
    [[nodiscard]] bool running() const { return state_ != State::kIdle; }
    /// As of the task's last start. Empty unless the task is an entry.
    [[nodiscard]] const Turn& turn() const { return turn_; }
    /// For the present run.
    [[nodiscard]] std::size_t max_items() const { return max_items_; }

   private:
    friend Scheduler;
    enum class State : std::uint8_t { kIdle, kWorking, kAside, kHung };

    State state_ = State::kIdle;
    std::optional<Time> ready_since_;
    Estimator cost_;
    Contention::Stream stream_;
    Turn turn_;
    // These describe the present run.
    std::shared_ptr<Account> charged_;  ///< Null for events.
    bool entered_ = false;
    std::size_t max_items_ = 1;
    Duration advance_{};
    Duration worked_{};
    Time since_;
    Time until_;  ///< When a working task counts as hung, or one that is aside has its place back.
  };

  void set_places(std::size_t places) { places_ = places; }
  void set_order(Order order) { order_ = order; }
  /// Scales what the stream has had in advance to the new weight.
  void set_weight(Task& task, double weight) const;

  /// A running task is queued only by the first update after its finish().
  void update(Task& task, const Load& load, Time now);
  /// The task neither waits nor holds a place any more. Call it before the task goes away.
  void forget(Task& task, Time now);
  /// Returns the tasks that have just hung, and frees their places. Tasks whose wait is over have
  /// their places back.
  std::vector<Task*> review(Time now);
  /// The task that may start. Null if none is ready or no place is free.
  [[nodiscard]] Task* next(Time now) const;

  /// Starts the next task, if any.
  Task* take(Time now);
  /// A running task waits, until it resumes or at the latest `until`. It then has its place back,
  /// even if that makes too many for a while: it may hold locks that other tasks need.
  static void step_aside(Task& task, Time now, std::optional<Time> until);
  void resume(Task& task, Time now);
  void finish(Task& task, std::size_t items, Time now);

  /// The gate has a frame that will take `work` in all its stages. A gate that is refused stays
  /// queued. One that may admit is charged, and holds the place, so that no other gate gets it
  /// before the frame has reached the first stage. Both last until forget() or the next call.
  bool may_admit(Task& gate, Time captured, Duration work, Time now);
  /// A stage starts on an item of that `cost`, even if no place is free.
  void occupy(Task& task, const Estimator& cost, Time now);
  void vacate(Task& task);

  [[nodiscard]] std::size_t places() const { return places_; }
  [[nodiscard]] std::size_t free_places() const;
  [[nodiscard]] std::size_t ready() const { return ready_.size(); }
  /// No task counts as hung before this.
  [[nodiscard]] Time next_review() const;

 private:
  void enqueue(Task& task, Time now);
  void dequeue(Task& task);
  void dequeue_to_start(Task& task, Time now);
  static double rank(const Task& task, Time now);
  [[nodiscard]] Task& most_deserving(Time now) const;

  std::size_t places_ = 1;
  Order order_ = Order::kPriority;
  std::vector<Task*> ready_;  ///< In the order in which they became ready.
  /// How far the entries have been served, and the step by which that has last moved.
  double served_ = 0;
  double step_ = 0;
  Contention contention_;
  std::vector<Task*> running_;
};

}  // namespace jit
