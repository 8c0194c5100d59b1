// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/runtime/fuse/input_reader.hpp"

#include "gst/base/clock.hpp"
#include "gst/jit/gstjitmeta.h"
#include "gst/runtime/stream/media.hpp"

namespace jit {
namespace {

Duration duration_of(GstClockTime time) { return bounded(to_duration(time).value_or(0ns), 1); }

Time time_of(GstClockTime time, Time latest) {
  return std::min(Time(to_duration(time).value_or(Duration::max())), latest);
}

}  // namespace

bool InputReader::restart(const std::optional<Pacing>& pacing) {
  capture_.forget();
  return feed(pacing) != Feed::kLossless;
}

Feed InputReader::feed(const std::optional<Pacing>& pacing) {
  const bool live = capture_.live(pad_);
  if (!pacing) return live ? Feed::kFree : Feed::kLossless;
  if (pacing->policy == Policy::kOff) return live ? Feed::kBlocking : Feed::kLossless;
  if (!pacing->skips) return Feed::kLossless;
  return pacing->policy == Policy::kPredictive ? Feed::kPaced : Feed::kBlocking;
}

std::pair<Member, Arrival> InputReader::read(BufferPtr buffer, const std::optional<Pacing>& pacing,
                                             Time now, bool exact) {
  Member member;
  Arrival arrival;
  arrival.feed = feed(pacing);
  arrival.forecasts = pacing && pacing->policy == Policy::kPredictive;
  arrival.duration = duration_of(GST_BUFFER_DURATION(buffer.get()));
  member.caps.reset(gst_pad_get_current_caps(pad_));
  if (member.caps != caps_) media_ = classify(pad_);
  caps_ = share(member.caps);
  member.media = media_;
  if (media_ == Media::kCoded && arrival.feed != Feed::kLossless) {
    member.coded = traits_of(buffer.get(), pad_, now);
    saw_delta_ |= member.coded->delta;
  }
  arrival.continuous = media_ == Media::kContinuous || (member.coded && saw_delta_);
  arrival.joined = gst_jit_buffer_get_set(buffer.get()) != nullptr;
  arrival.bytes = gst_buffer_get_size(buffer.get());

  member.live = arrival.feed != Feed::kLossless;
  if (const GstJitFrameMeta* meta = gst_jit_buffer_get_frame_meta(buffer.get())) {
    member.captured = time_of(meta->capture_time, now);
    member.instant = time_of(meta->instant, now + kLongestDuration);
    member.path = non_negative(now - member.captured - duration_of(meta->waiting_time));
    arrival.provenance = {meta->origin, meta->sequence, duration_of(meta->period), member.path,
                          duration_of(meta->expected_age)};
    const Duration inside = duration_of(meta->waiting_time) + duration_of(meta->working_time);
    const Duration delivered =
        non_negative(time_of(meta->update_time, now) - inside - member.captured);
    arrival.entry = {delivered, std::max(delivered, duration_of(meta->queuing_time))};
  } else {
    member.instant = member.captured = capture_.time_of(buffer.get(), pad_, now, false);
    member.path = now - member.captured;
    arrival.entry = {member.path, member.path};
  }

  const std::optional<Duration> stamped = running_time(pad_, GST_BUFFER_PTS(buffer.get()));
  if (member.live) {
    member.moment = member.captured;
    arrival.instant = exact ? member.captured : member.instant;
  } else if (stamped) {
    arrival.instant = member.moment = Time(*stamped);
  }
  member.buffer = pool_guard_.lend(std::move(buffer), pad_);
  member.segment = segment_for(member, stamped, now);
  return {std::move(member), arrival};
}

Member InputReader::absence() const {
  Member member;
  member.caps.reset(gst_pad_get_current_caps(pad_));
  member.segment.reset(gst_pad_get_sticky_event(pad_, GST_EVENT_SEGMENT, 0));
  return member;
}

// A camera that has restarted its timestamps keeps them, and its segment makes up the difference.
// Sinks would otherwise drop every set that it leads as late.
EventPtr InputReader::segment_for(const Member& member, std::optional<Duration> running_time,
                                  Time now) {
  const ObjectPtr<GstElement> element(capture_.live(pad_) ? gst_pad_get_parent_element(pad_)
                                                          : nullptr);
  const auto current =
      element ? to_duration(gst_element_get_current_running_time(element.get())) : std::nullopt;
  if (member.live && current && running_time) {
    const Duration behind = *current - (now - member.captured) - *running_time;
    if (behind < CaptureAge::kLeap / 2) offset_ = 0ns;
    if (abs(behind - offset_) > CaptureAge::kLeap) offset_ = non_negative(behind);
  }

  EventPtr event(gst_pad_get_sticky_event(pad_, GST_EVENT_SEGMENT, 0));
  if (event && offset_ == 0ns) return event;
  GstSegment segment;
  gst_segment_init(&segment, GST_FORMAT_TIME);
  if (event) gst_event_copy_segment(event.get(), &segment);
  segment.base += to_clock_time(offset_);
  return EventPtr(gst_event_new_segment(&segment));
}

}  // namespace jit
