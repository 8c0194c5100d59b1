// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// The two sides of the process's crowd: a gate's, and a stage's. They share one lock, which is a
// leaf but for the clock's. Their owners' locks guard them.

#include <cstdint>
#include <functional>
#include <optional>

#include "gst/base/clock.hpp"
#include "gst/core/control/estimator.hpp"
#include "gst/core/sched/overload.hpp"
#include "gst/runtime/exec/thread_usage.hpp"

namespace jit {

class Turns {
 public:
  /// `wake` is called on the clock's thread, when a frame that was refused may go in.
  explicit Turns(std::function<void()> wake) : alarm_(std::move(wake)) {}
  ~Turns() { leave(); }
  Turns(const Turns&) = delete;
  Turns& operator=(const Turns&) = delete;

  /// For a frame that would otherwise go in. The gate waits from then until it withdraws.
  bool may_admit(Time now, Time captured);
  void withdraw(Time now);
  /// For each live frame. Returns the time between the gate's turns, or zero if it runs free.
  Duration admitted(Time now, UnitId gate, const Overload::Supply& supply);
  void leave();

 private:
  friend struct SharedCrowd;

  std::optional<UnitId> gate_;
  Time described_;
  bool waits_ = false;
  Alarm alarm_;
};

class Seat {
 public:
  struct Done {
    UnitId gate;
    std::uint64_t frame;  ///< The gate's number for it.
    Duration working;
    bool typical;
    bool alone;  ///< Unless one thread did all of this work and no other, it counts as sleep.
  };

  Seat() = default;
  ~Seat() { leave(); }
  Seat(const Seat&) = delete;
  Seat& operator=(const Seat&) = delete;

  /// The stage has an item.
  void sit(Time now, const Estimator& cost);
  void stand();
  /// On the stage's thread, when it has done with a frame.
  void count(Time now, const Done& done);
  void leave();

 private:
  void begin_span(Time now, std::uint64_t frame, bool alone);

  std::optional<UnitId> gate_;
  bool seated_ = false;

  // Since the last report.
  Time since_;
  std::uint64_t first_frame_ = 0;
  Duration working_{};
  std::optional<ThreadUsage> usage_;
};

}  // namespace jit
