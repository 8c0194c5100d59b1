// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// Cameras without a pool take turns at the processors, under one Scheduler for the process. Turns
// is a gate's side of that, and Place a stage's. Each is called under its owner's lock, and takes
// the scheduler's, under which only an Alarm is set.

#include <cstdint>
#include <functional>
#include <optional>
#include <utility>

#include "gst/base/clock.hpp"
#include "gst/core/sched/overload.hpp"
#include "gst/core/sched/scheduler.hpp"
#include "gst/runtime/exec/processors.hpp"

namespace jit {

class Turns : Scheduler::Task {
 public:
  /// `wake` is called on the timer's thread, when a frame that was refused may go in. `subject` is
  /// for the log.
  Turns(GstObject* subject, std::function<void()> wake)
      : subject_(subject), alarm_(std::move(wake)) {}
  ~Turns() { leave(); }
  Turns(const Turns&) = delete;
  Turns& operator=(const Turns&) = delete;

  /// For a frame that would otherwise go in. The gate then waits, or holds a place, until it
  /// withdraws.
  bool may_admit(Time now, Time captured);
  void withdraw(Time now);
  /// The limit on how many of the stages work at once, if they slow one another. See Overlap.
  [[nodiscard]] std::optional<Window> window() const;
  /// For each live frame. Returns the time between the gate's turns, or zero if it runs free.
  Duration admitted(Time now, UnitId gate, const Overload::Supply& supply);
  void leave();

 private:
  friend struct Processors;

  GstObject* subject_;
  std::optional<UnitId> gate_;
  Time described_;
  bool asked_ = false;
  Alarm alarm_;
};

/// Holds a place, among the processors or in its gate's window, while a stage has an item. Reports
/// what the stage's thread has done.
class Place {
 public:
  struct Done {
    UnitId gate;
    std::uint64_t frame;  ///< The gate's number for it.
    Time captured;
    Duration working;
    bool typical;
    bool alone;  ///< Unless one thread did all of this work and no other, it counts as sleep.
  };

  Place() = default;
  ~Place() { leave(); }
  Place(const Place&) = delete;
  Place& operator=(const Place&) = delete;

  void occupy(Time now, const Estimator& cost);
  void vacate();
  /// On the stage's thread, when it has done with a frame.
  void count(Time now, const Done& done);
  void leave();

 private:
  void score(Time now, const Done& done) const;
  void begin_span(Time now, std::uint64_t frame, bool alone);

  std::optional<UnitId> gate_;
  bool occupied_ = false;
  Scheduler::Task task_;  ///< Guarded by the scheduler's lock.

  // Since the last report.
  Time since_;
  std::uint64_t first_frame_ = 0;
  Duration working_{};
  std::optional<ThreadUsage> usage_;
};

}  // namespace jit
