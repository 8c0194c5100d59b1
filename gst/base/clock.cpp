// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/base/clock.hpp"

#include <atomic>
#include <ctime>
#include <mutex>
#include <utility>

#include "gst/base/guard.hpp"
#include "gst/base/thread.hpp"
#include "gst/core/control/messages.hpp"

namespace jit {

namespace {

std::atomic<GstClock*>& test_clock() {
  static std::atomic<GstClock*> clock = nullptr;
  return clock;
}

// Each GstSystemClock has a timer thread of its own.
GstClock* own_clock() {
  if (GstClock* clock = test_clock()) return clock;
  static GstClock* const clock = [] {
    auto* made = GST_CLOCK(g_object_new(GST_TYPE_SYSTEM_CLOCK, "name", "jit-clock", "clock-type",
                                        GST_CLOCK_TYPE_MONOTONIC, nullptr));
    GST_OBJECT_FLAG_SET(made, GST_OBJECT_FLAG_MAY_BE_LEAKED);
    return GST_CLOCK(gst_object_ref_sink(made));
  }();
  return clock;
}

}  // namespace

void use_clock(GstClock* clock) { test_clock() = clock; }

Time now() { return Time(Duration(static_cast<Duration::rep>(gst_clock_get_time(own_clock())))); }

void sleep_for(Duration duration) {
  const ClockIdPtr wait(gst_clock_new_single_shot_id(own_clock(), to_clock_time(now() + duration)));
  gst_clock_id_wait(wait.get(), nullptr);
}

Duration processor_time() {
  timespec time{};
  if (clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time) != 0) return 0ns;
  return std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec);
}

std::optional<Duration> running_time(GstPad* pad, GstClockTime timestamp) {
  if (pad == nullptr || !GST_CLOCK_TIME_IS_VALID(timestamp)) return std::nullopt;
  const EventPtr event(gst_pad_get_sticky_event(pad, GST_EVENT_SEGMENT, 0));
  if (!event) return std::nullopt;
  const GstSegment* segment = nullptr;
  gst_event_parse_segment(event.get(), &segment);
  if (segment->format != GST_FORMAT_TIME) return std::nullopt;
  return to_duration(gst_segment_to_running_time(segment, GST_FORMAT_TIME, timestamp));
}

std::optional<Duration> time_since(GstElement* element, std::optional<Duration> running_time) {
  if (!running_time) return std::nullopt;
  const std::optional<Duration> current =
      to_duration(gst_element_get_current_running_time(element));
  if (!current || abs(*current - *running_time) > kLongestDuration) return std::nullopt;
  return *current - *running_time;
}

// Outlives the alarm for as long as the clock may still call it.
struct Alarm::Bell {
  std::mutex mutex;
  std::function<void()> ring;
};

Alarm::Alarm(std::function<void()> ring) : bell_(std::make_shared<Bell>()) {
  bell_->ring = std::move(ring);
}

Alarm::~Alarm() {
  cancel();
  const std::scoped_lock lock(bell_->mutex);
  bell_->ring = nullptr;
}

void Alarm::set(Time when) {
  if (pending_ && when_ <= when && now() < when_) return;
  cancel();
  when_ = when;
  pending_.reset(gst_clock_new_single_shot_id(own_clock(), to_clock_time(when)));
  using Share = std::shared_ptr<Bell>;
  const GstClockReturn result = gst_clock_id_wait_async(
      pending_.get(),
      [](GstClock*, GstClockTime, GstClockID, gpointer share) -> gboolean {
        Bell& bell = **static_cast<Share*>(share);
        const std::scoped_lock lock(bell.mutex);
        if (bell.ring) guarded(nullptr, bell.ring);
        return TRUE;
      },
      new Share(bell_), [](gpointer share) { delete static_cast<Share*>(share); });
  if (result != GST_CLOCK_ERROR) return;
  pending_.reset();
  no_thread();
}

void Alarm::cancel() {
  if (pending_) gst_clock_id_unschedule(pending_.get());
  pending_.reset();
}

}  // namespace jit
