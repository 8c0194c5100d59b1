// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "gst/core/control/estimator.hpp"
#include "gst/core/time.hpp"

namespace jit {

/// How one item spent its time in a stage.
struct Timing {
  Duration waiting{};  ///< Behind other items' work.
  Duration working{};
  Duration slack{};      ///< Held for a sync wait, its own or an earlier item's.
  Duration rendering{};  ///< The part of the work that came after its last sync wait.
  bool typical = true;
};

/// When the items now in a stage will be done.
struct Plan {
  std::size_t items = 0;
  Time first_done;
  Time last_done;         ///< With no items, when the stage became free.
  Duration each{};        ///< The time per item planned with: above the mean if that is in doubt.
  Time free = last_done;  ///< From when another item would not wait.
};

/// The items in one stage, its cost, and from those when it will be free.
///
/// A running item can wait in two ways, and neither is work. Backpressure is a real delay. A
/// sync wait, such as a sink's wait for the clock, only holds an item that is early. Plans are
/// drawn as if sync waits took no time; otherwise a synced sink would be the bottleneck at any
/// rate.
class Schedule {
 public:
  /// With several lanes, that many items are worked on at once. Each counts as waiting until its
  /// result is handed on, in order, and is started for that.
  void set_lanes(std::size_t lanes) { freed_.assign(lanes > 1 ? lanes : 0, Time{}); }

  void arrive(Time now);
  /// Another item has been dealt out to the lanes.
  void deal() { dealt_ = std::min(dealt_ + 1, waiting()); }
  /// Starts the oldest item, or one that arrives now if none waits. A lane has `worked` on it.
  void start(Time now, Duration worked = 0ns);
  /// The running item waits: for a sync wait if `until` is given, else for room downstream.
  void begin_wait(Time now, std::optional<Time> until);
  void end_wait(Time now);
  /// The running item says nothing about the cost: it spans a pause, a flush or new caps.
  void spoil();
  /// The running item is too late for its sync wait, and is spared the work that follows it.
  void miss();
  /// The stream has been paused or resumed, which voids all sync waits.
  void interrupt(Time now);
  /// Nothing if no item was running.
  std::optional<Timing> finish(Time now);
  /// Forgets the oldest waiting items beyond `count`.
  void keep_waiting(std::size_t count);
  /// Forgets that many of the oldest or the `newest` items that no lane has.
  void discard(std::size_t count, bool newest);

  [[nodiscard]] Plan plan(Time now) const;
  /// When the plan will have moved, if the running item is not done by then. Nothing if the cost is
  /// too steady or too small for that to matter.
  [[nodiscard]] std::optional<Time> next_review(Time now) const;
  /// When the stage can start another item, or nothing if only a finish can tell.
  [[nodiscard]] std::optional<Time> free_at(Time now) const;
  [[nodiscard]] const Estimator& cost() const { return cost_; }
  [[nodiscard]] std::size_t waiting() const { return waiting_.size(); }
  /// The least time between items.
  [[nodiscard]] Duration period() const { return cost_.mean() / lanes(); }
  /// The waiting items that have not been dealt out either.
  [[nodiscard]] std::size_t untouched() const { return waiting() - dealt_; }
  /// Whether an item waits that no lane is free for.
  [[nodiscard]] bool occupied() const { return waiting() > freed_.size(); }
  [[nodiscard]] bool running() const { return run_.has_value(); }

 private:
  struct Wait {
    Time since;
    std::optional<Time> until;
  };
  struct Run {
    Time arrived;
    Time started;
    Duration waiting{};
    Duration slack{};
    Duration blocked{};
    std::optional<Wait> wait;
    std::optional<Time> sync_wait_ended;
    bool missed = false;
    bool typical = true;
  };

  static Run settled(Run run, Time now);
  static bool in_sync_wait(const Run& run, Time now);

  [[nodiscard]] Plan plan_lanes(Time now) const;
  [[nodiscard]] std::int64_t lanes() const { return std::max<std::int64_t>(std::ssize(freed_), 1); }

  std::deque<Time> waiting_;
  std::vector<Time> freed_;  ///< When each of several lanes was last done, the earliest first.
  std::size_t dealt_ = 0;
  std::optional<Run> run_;
  Estimator cost_;
  Time last_done_;
  Duration last_slack_{};
  Duration last_rendering_{};
};

}  // namespace jit
