// SPDX-License-Identifier: LGPL-2.1-or-later

#include "plugins/jitnet/link/playout.hpp"

#include <gst/video/video-event.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "gst/base/clock.hpp"
#include "gst/base/log.hpp"
#include "gst/runtime/stream/control_events.hpp"
#include "plugins/jitnet/wire/codec.hpp"
#include "plugins/jitnet/wire/labels.hpp"
#include "plugins/jitnet/wire/planes.hpp"

namespace jit::net {
namespace {

GstSegment shifted(GstSegment segment, Duration shift) {
  if (segment.format != GST_FORMAT_TIME) return segment;
  const std::int64_t base = static_cast<std::int64_t>(segment.base) + shift.count();
  segment.base = std::max<std::int64_t>(base, 0);
  if (base < 0) {
    // A double would put a wall clock's reading off by up to 256 ns.
    const double rate = std::abs(segment.rate);
    const double scaled =
        std::min(-static_cast<double>(base) * rate, static_cast<double>(kMaxRunningTime.count()));
    segment.offset += rate == 1 ? static_cast<guint64>(-base) : static_cast<guint64>(scaled);
    if (segment.rate < 0) segment.offset = std::min(segment.offset, segment.stop);
  }
  return segment;
}

// It cannot overflow, whatever a peer has sent.
Duration limited_sum(Duration a, Duration b) {
  const auto limited = [](Duration each) {
    return std::clamp(each, -kMaxRunningTime, kMaxRunningTime);
  };
  return limited(limited(a) + limited(b));
}

}  // namespace

std::optional<Duration> current_running_time(GstElement* element) {
  const ObjectPtr<GstClock> clock(gst_element_get_clock(element));
  const GstClockTime base = gst_element_get_base_time(element);
  if (!clock || !GST_CLOCK_TIME_IS_VALID(base)) return std::nullopt;
  const Duration running(static_cast<std::int64_t>(gst_clock_get_time(clock.get()) - base));
  return running >= -kMaxRunningTime && running <= kMaxRunningTime ? std::optional(running)
                                                                   : std::nullopt;
}

void Playout::resume() {
  discont_ = true;
  in_past_ = false;
  segment_.reset();
  shift_.reset();
  last_running_time_.reset();
}

GstFlowReturn Playout::push(Message message, BufferPtr data, Duration ahead) {
  start();
  GstFlowReturn flow = GST_FLOW_OK;
  std::visit(
      Overloaded{[&](Frame& frame) {
                   BufferPtr buffer = std::move(data);
                   apply_label(frame.label, buffer.get(), ahead);
                   mark_layout(buffer.get(), frame.loan);
                   announce(frame.epoch, GST_BUFFER_DTS_OR_PTS(buffer.get()), ahead,
                            frame.follows_pause);
                   if (is_repeated(buffer.get())) return;
                   if (std::exchange(discont_, false))
                     GST_BUFFER_FLAG_SET(buffer.get(), GST_BUFFER_FLAG_DISCONT);
                   flow = gst_pad_push(pad_, buffer.release());
                 },
                 [&](Gap& gap) {
                   announce(gap.epoch, gap.timestamp, ahead);
                   GstEvent* event = gst_event_new_gap(gap.timestamp, gap.duration);
                   if (gap.missing) gst_event_set_gap_flags(event, GST_GAP_FLAG_MISSING_DATA);
                   push(event);
                 },
                 [this](Format& format) {
                   if (format.is_dmabuf) format.caps = in_dmabuf(format.caps.get());
                   dmabuf_caps_ = format.is_dmabuf ? share(format.caps) : nullptr;
                   GST_CAT_INFO_OBJECT(link_log(), owner_, "receiving %" GST_PTR_FORMAT,
                                       format.caps.get());
                   planar_ = planar_audio(format.caps.get());
                   push(gst_event_new_caps(format.caps.get()));
                 },
                 [this](Span& span) {
                   segment_ = span.segment;
                   segment_is_news_ = true;
                 },
                 [this](Pacing& pacing) { pacing_ = pacing; },
                 [this](Tags& tags) {
                   (tags.global ? global_tags_ : stream_tags_) =
                       to_tag_event(tags.fields.get(), tags.global);
                 },
                 [this](Descent& descent) { mark_descent(pad_, descent); },
                 [this](Still& still) { push(gst_video_event_new_still_frame(still.begins)); },
                 [this](Past&) { in_past_ = true; },
                 [this](End&) {
                   if (!segment_is_news_) push_tags();
                   push(gst_event_new_eos());
                 },
                 [](Unknown&) {}, [](auto&) { throw Nonsense("a message that is out of place"); }},
      message);
  return flow;
}

void Playout::mark_layout(GstBuffer* buffer, const std::optional<Loan>& loan) const {
  const DmabufLayout* layout = loan && loan->dmabuf ? &*loan->dmabuf : nullptr;
  Reader::require((layout != nullptr) == (dmabuf_caps_ != nullptr),
                  "a frame in another memory than its caps say");
  if (layout != nullptr) layout->apply(buffer, dmabuf_caps_.get());
  if (planar_) mark_planes(buffer, *planar_);
}

void Playout::start() {
  if (std::exchange(started_, true)) return;
  GstEvent* event = gst_event_new_stream_start(StringPtr(g_uuid_string_random()).get());
  gst_event_set_group_id(event, gst_util_group_id_next());
  push(event);
}

void Playout::announce(std::optional<Time> epoch, GstClockTime timestamp, Duration ahead,
                       bool follows_pause) {
  if (!segment_) throw Nonsense("a frame before any segment");
  if (live_.exchange(epoch.has_value()) != epoch.has_value())
    gst_element_post_message(owner_, gst_message_new_latency(GST_OBJECT(owner_)));
  const std::optional<Duration> by_clock = current_running_time(owner_);
  const Duration running = by_clock.value_or(0ns);
  const auto theirs =
      to_duration(gst_segment_to_running_time(&*segment_, segment_->format, timestamp));

  std::optional<Duration> shift;
  if (epoch) {
    shift = limited_sum(*epoch - ahead - now(), running);
    if (!head_start_) head_start_.emplace(output_);
    if (in_past_ && !pushed_until_ && theirs)
      head_start_->make_room_for(limited_sum(*theirs, *shift));
    shift = limited_sum(*shift, head_start_->get());
    // With no clock there is nothing to drift from.
    if (shift_ && (!by_clock || abs(*shift - *shift_) < kLargestDrift)) shift.reset();
  } else if (!shift_ || (segment_is_news_ && theirs && theirs < last_running_time_)) {
    // A file plays from now on. What follows a seek in it comes after the frames that are here.
    const Duration last = limited_sum(last_running_time_.value_or(0ns), shift_.value_or(0ns));
    shift = limited_sum(std::max(running, last), -theirs.value_or(0ns));
  } else if (follows_pause && theirs && *theirs + *shift_ < running) {
    shift = limited_sum(running, -*theirs);
  }
  if (theirs) last_running_time_ = theirs;
  if (shift) shift_ = shift;
  if (std::exchange(segment_is_news_, false) || shift) {
    const GstSegment own = shifted(*segment_, shift_.value_or(0ns));
    GST_CAT_DEBUG_OBJECT(link_log(), owner_, "%s, in %" GST_SEGMENT_FORMAT,
                         epoch ? "live" : "not live", &own);
    push(gst_event_new_segment(&own));
  }
  if (const auto pacing = std::exchange(pacing_, std::nullopt)) push(to_event(*pacing).release());
  push_tags();
}

// The history of a new link may reach back into what the last one has brought.
bool Playout::is_repeated(const GstBuffer* frame) {
  const auto theirs =
      segment_ ? to_duration(gst_segment_to_running_time(&*segment_, segment_->format, frame->pts))
               : std::nullopt;
  if (!theirs) return false;
  const Duration own = limited_sum(*theirs, shift_.value_or(0ns));
  if (in_past_ && pushed_until_ &&
      (own <= *pushed_until_ + kLargestDrift ||
       GST_BUFFER_FLAG_IS_SET(frame, GST_BUFFER_FLAG_DELTA_UNIT)))
    return true;
  in_past_ = false;
  pushed_until_ = std::max(pushed_until_.value_or(own), own);
  return false;
}

void Playout::push_tags() {
  for (EventPtr* tags : {&global_tags_, &stream_tags_}) {
    if (*tags) push(tags->release());
  }
}

}  // namespace jit::net
