// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// Time, as the elements see it. Costs are real durations, so they are taken on the system clock and
// not on the pipeline's, which may stand still or be absent. A test can swap the system clock.

#include <gst/gst.h>

#include <functional>
#include <memory>
#include <optional>

#include "gst/base/handles.hpp"
#include "gst/core/time.hpp"

namespace jit {

Time now();

/// Sleeps on the system clock.
void sleep_for(Duration duration);

/// How long the calling thread has been on a processor.
Duration processor_time();

/// Spares now() the lock of looking the clock up, on this thread and for as long as it lasts.
class PinnedClock {
 public:
  PinnedClock();
  ~PinnedClock();
  PinnedClock(const PinnedClock&) = delete;
  PinnedClock& operator=(const PinnedClock&) = delete;

 private:
  ObjectPtr<GstClock> clock_;
};

constexpr GstClockTime to_clock_time(Duration duration) {
  return static_cast<GstClockTime>(non_negative(duration).count());
}
constexpr GstClockTime to_clock_time(Time time) { return to_clock_time(time.time_since_epoch()); }

/// Nothing for GST_CLOCK_TIME_NONE, and for values so large that sums of them could overflow.
constexpr std::optional<Duration> to_duration(GstClockTime time) {
  if (time > G_MAXINT64 / 2) return std::nullopt;
  return Duration(static_cast<Duration::rep>(time));
}

/// The running time of a timestamp in the segment that is current on `pad`.
std::optional<Duration> running_time(GstPad* pad, GstClockTime timestamp);
/// How far the element's running time is past `running_time`. Nothing without a clock, or if the
/// two are so far apart that the timestamp cannot be on that clock.
std::optional<Duration> time_since(GstElement* element, std::optional<Duration> running_time);

/// Calls a function at a given time, on the clock's thread. The function must not block.
class Alarm {
 public:
  explicit Alarm(std::function<void()> ring);
  /// Waits for a call in progress, so hold no lock that the function takes.
  ~Alarm();
  Alarm(const Alarm&) = delete;
  Alarm& operator=(const Alarm&) = delete;

  /// Rings at `when`, or sooner if an earlier setting is pending. Callers take turns.
  /// Throws if the clock cannot start its thread, which it does at the first use.
  void set(Time when);
  void cancel();

 private:
  struct Bell;

  std::shared_ptr<Bell> bell_;
  ClockIdPtr pending_;
  Time when_;
};

}  // namespace jit
