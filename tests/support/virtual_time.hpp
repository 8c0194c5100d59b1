// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/check/gsttestclock.h>

#include <functional>

#include "gst/base/handles.hpp"
#include "tests/support/pipeline.hpp"

namespace jit::test {

/// Returns once every other thread of the process is asleep, and so has done all that it can.
void settle();

/// Makes a test clock the system clock and ours, and moves it only while all threads are asleep.
/// Real work then takes no time at all, so results do not depend on the machine or its load.
class VirtualTime {
 public:
  VirtualTime();
  ~VirtualTime();
  VirtualTime(const VirtualTime&) = delete;
  VirtualTime& operator=(const VirtualTime&) = delete;

  /// `at_rest` is called whenever the threads have settled.
  void advance(double seconds, const std::function<void()>& at_rest = {});
  /// Lets time pass in which no thread runs, as in a process that is stopped.
  void leap(double seconds);
  /// Runs an action that may have to wait for the clock, with the clock running.
  void complete(const std::function<void()>& action);

 private:
  ObjectPtr<GstTestClock> clock_;
};

/// A pipeline in virtual time.
class Rig : public VirtualTime, public Pipeline {
 public:
  explicit Rig(const std::string& description) : Pipeline(description) {}
  ~Rig();
  Rig(const Rig&) = delete;
  Rig& operator=(const Rig&) = delete;

  /// Sets it playing if it has not been started, and lets time pass.
  void run(double seconds);
  /// False if the stream has neither ended nor failed within that time.
  bool run_to_end(double seconds);
  void change_state(GstState state);
};

}  // namespace jit::test
