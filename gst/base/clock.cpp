// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/base/clock.hpp"

#include <ctime>
#include <mutex>
#include <utility>

#include "gst/base/guard.hpp"
#include "gst/base/thread.hpp"
#include "gst/core/control/messages.hpp"

namespace jit {

namespace {

GstClock*& pinned() {
  thread_local GstClock* clock = nullptr;
  return clock;
}

Time read(GstClock* clock) {
  return Time(Duration(static_cast<Duration::rep>(gst_clock_get_time(clock))));
}

}  // namespace

Time now() {
  if (GstClock* clock = pinned()) return read(clock);
  return read(ObjectPtr<GstClock>(gst_system_clock_obtain()).get());
}

void sleep_for(Duration duration) {
  const ObjectPtr<GstClock> clock(gst_system_clock_obtain());
  const ClockIdPtr wait(
      gst_clock_new_single_shot_id(clock.get(), to_clock_time(read(clock.get()) + duration)));
  gst_clock_id_wait(wait.get(), nullptr);
}

Duration processor_time() {
  timespec time{};
  if (clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time) != 0) return 0ns;
  return std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec);
}

PinnedClock::PinnedClock() : clock_(gst_system_clock_obtain()) { pinned() = clock_.get(); }

PinnedClock::~PinnedClock() { pinned() = nullptr; }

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
  const ObjectPtr<GstClock> clock(gst_system_clock_obtain());
  when_ = when;
  pending_.reset(gst_clock_new_single_shot_id(clock.get(), to_clock_time(when)));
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
