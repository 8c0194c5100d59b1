// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// Our own time, which is CLOCK_MONOTONIC. A pipeline's clock may stand still or be absent, and an
// application may set the system clock to wall time or keep its timer thread busy.

#include <gst/gst.h>

#include <functional>
#include <memory>
#include <optional>

#include "gst/base/handles.hpp"
#include "gst/core/time.hpp"

namespace jit {

Time now();

void sleep_for(Duration duration);

/// How long the calling thread has been on a processor.
Duration processor_time();

/// For tests: `clock` gives the time from now on, and must last as long as the process. Null
/// restores our own.
void use_clock(GstClock* clock);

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

/// Calls a function at a given time, on our timer thread, which the whole process shares. So the
/// function must not block or run foreign code: leave that to a BackgroundCall or call_later().
class Alarm {
 public:
  explicit Alarm(std::function<void()> ring);
  /// Waits for a call in progress, so hold no lock that the function takes.
  ~Alarm();
  Alarm(const Alarm&) = delete;
  Alarm& operator=(const Alarm&) = delete;

  /// Rings at `when`, or sooner if an earlier setting is pending. Not thread-safe.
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
