// SPDX-License-Identifier: LGPL-2.1-or-later

#include "plugins/jitnet/link/consumer.hpp"

#include <utility>

#include "gst/base/clock.hpp"
#include "gst/base/log.hpp"
#include "gst/base/probe.hpp"
#include "gst/runtime/graph/topology.hpp"
#include "plugins/jitnet/wire/loan.hpp"

namespace jit::net {
namespace {

// No event tells of a recorder that joins behind a broker, which keeps RECONFIGURE to itself.
constexpr Duration kSearchInterval = 500ms;

// The types of a wish that a link may bring.
CapsPtr in_link_memory(const CapsPtr& caps) {
  if (gst_caps_is_any(caps.get())) return share(caps);
  CapsPtr kept = in_dmabuf(dmabuf_types(caps.get()).get());
  gst_caps_append(kept.get(), system_memory_types(caps.get()).release());
  return kept;
}

bool takes_anything(GstPad* output) {
  const CapsPtr unheard_of(gst_caps_new_empty_simple("application/x-jit-anything"));
  return gst_pad_peer_query_accept_caps(output, unheard_of.get()) != FALSE;
}

bool is_before_start(GstPad* pad, const GstBuffer* frame) {
  const EventPtr event(gst_pad_get_sticky_event(pad, GST_EVENT_SEGMENT, 0));
  const GstSegment* segment = nullptr;
  if (event) gst_event_parse_segment(event.get(), &segment);
  return segment != nullptr && segment->format == GST_FORMAT_TIME &&
         gst_segment_to_running_time_full(segment, GST_FORMAT_TIME, frame->pts, nullptr) < 0;
}

}  // namespace

Consumer::Consumer(GstPad* output, Hooks hooks) : output_(output), hooks_(std::move(hooks)) {
  add_probe(output, GST_PAD_PROBE_TYPE_BUFFER | GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM,
            [this](GstPad*, GstPadProbeInfo* info) {
              return lets_pass(info) ? GST_PAD_PROBE_OK : GST_PAD_PROBE_DROP;
            });
}

// A segment must not overtake caps that are kept out, and the wish may change back to those caps.
// So both are sent again before the next frame or gap that passes.
bool Consumer::lets_pass(GstPadProbeInfo* info) {
  const bool frame = (info->type & GST_PAD_PROBE_TYPE_BUFFER) != 0;
  const GstEventType type = frame ? GST_EVENT_UNKNOWN : GST_EVENT_TYPE(info->data);
  if (type == GST_EVENT_CAPS) {
    withheld_ = withheld_ || !takes_caps();
    if (!withheld_) keep_image_caps(info);
  }
  if (type == GST_EVENT_CAPS || type == GST_EVENT_SEGMENT) return !withheld_;
  if (!frame && type != GST_EVENT_GAP) return true;
  if (!takes_caps()) {
    GST_CAT_DEBUG_OBJECT(link_log(), output_, "dropping a frame of an earlier wish");
    return false;
  }
  if (std::exchange(withheld_, false)) {
    for (const GstEventType owed : {GST_EVENT_CAPS, GST_EVENT_SEGMENT}) {
      if (const EventPtr event{gst_pad_get_sticky_event(output_, owed, 0)})
        gst_pad_push_event(output_, gst_event_copy(event.get()));
    }
  }
  return !withheld_ && (!frame || takes(GST_PAD_PROBE_INFO_BUFFER(info)));
}

void Consumer::reset() {
  stale_ = true;
  started_ = has_muxer_ = awaits_keyframe_ = withheld_ = false;
  const std::scoped_lock lock(mutex_);
  wish_.reset();
  pin_ = {};
  wish_has_changed_ = false;
}

CapsPtr Consumer::wish() const {
  const std::scoped_lock lock(mutex_);
  return share(wish_);
}

void Consumer::ask() {
  const std::scoped_lock asking(asking_);
  if (!stale_.exchange(false)) return;
  const bool recorders_differ = find_recorders();
  CapsPtr wish = in_link_memory(CapsPtr(gst_pad_peer_query_caps(output_, nullptr)));
  // A relay states its subscribers' wishes, but must not lose its link over an impossible one.
  if (const CapsPtr flowing{gst_pad_get_current_caps(output_)};
      flowing && !gst_caps_can_intersect(flowing.get(), wish.get()) && takes_anything(output_)) {
    const gchar* media = gst_structure_get_name(gst_caps_get_structure(flowing.get(), 0));
    wish.reset(gst_caps_merge_structure(wish.release(), gst_structure_new_empty(media)));
  }
  {
    const std::scoped_lock lock(mutex_);
    pin_.narrow(wish);
    if (!wish_ || !gst_caps_is_strictly_equal(wish_.get(), wish.get())) {
      GST_CAT_INFO_OBJECT(link_log(), output_, "wishing for %" GST_PTR_FORMAT, wish.get());
      wish_has_changed_ = wish_ != nullptr;
      wish_ = std::move(wish);
    } else if (!recorders_differ) {
      return;
    }
  }
  hooks_.request_changed();
}

bool Consumer::find_recorders() {
  const Destinations ends = destinations_of(output_);
  // A join picks its own frames, and would pair a backlog with fresh ones.
  const bool found = ends.recorder != Destinations::Recorder::kNone && !ends.join;
  return is_recorded_.exchange(found) != found;
}

bool Consumer::relent() {
  const std::scoped_lock asking(asking_);
  if (!takes_anything(output_)) return false;
  const std::scoped_lock lock(mutex_);
  return !gst_caps_is_any(std::exchange(wish_, CapsPtr(gst_caps_new_any())).get());
}

bool Consumer::takes_caps() {
  if (stale_) ask();
  const std::scoped_lock lock(mutex_);
  const CapsPtr caps(wish_has_changed_ ? gst_pad_get_current_caps(output_) : nullptr);
  return !caps || gst_caps_can_intersect(caps.get(), wish_.get());
}

bool Consumer::takes(GstBuffer* frame) {
  if (!std::exchange(started_, true)) {
    has_muxer_ = destinations_of(output_).records_here();
    if (has_muxer_) pin();
    next_search_ = {};
  }
  if (now() >= next_search_) {
    next_search_ = now() + kSearchInterval;
    const std::scoped_lock asking(asking_);
    if (find_recorders()) hooks_.request_changed();
  }
  if (!has_muxer_ || GST_BUFFER_FLAG_IS_SET(frame, GST_BUFFER_FLAG_HEADER)) return true;
  // A muxer drops what was captured before the pipeline started, and the rest may depend on that.
  if (is_before_start(output_, frame)) {
    GST_CAT_DEBUG_OBJECT(link_log(), output_, "dropping a frame from before the recording");
    if (!std::exchange(awaits_keyframe_, true)) hooks_.needs_keyframe();
    return false;
  }
  awaits_keyframe_ = awaits_keyframe_ && GST_BUFFER_FLAG_IS_SET(frame, GST_BUFFER_FLAG_DELTA_UNIT);
  return !awaits_keyframe_;
}

void Consumer::keep_image_caps(GstPadProbeInfo* info) const {
  GstCaps* caps = nullptr;
  gst_event_parse_caps(GST_PAD_PROBE_INFO_EVENT(info), &caps);
  const std::scoped_lock lock(mutex_);
  const CapsPtr steady = pin_.steady(CapsPtr(gst_caps_ref(caps)));
  if (steady.get() == caps) return;
  gst_event_unref(
      static_cast<GstEvent*>(std::exchange(info->data, gst_event_new_caps(steady.get()))));
}

// The pin holds for later links too.
void Consumer::pin() {
  {
    const std::scoped_lock lock(mutex_);
    pin_ = CapsPin(CapsPtr(gst_pad_get_current_caps(output_)));
  }
  doubt();
  ask();
}

}  // namespace jit::net
