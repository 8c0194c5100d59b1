// SPDX-License-Identifier: LGPL-2.1-or-later

// What a jitattach tells its detector, and how it takes results in.

#include <ranges>
#include <utility>

#include "gst/base/log.hpp"
#include "gst/runtime/attach/attach.hpp"
#include "gst/runtime/attach/detection.hpp"
#include "gst/runtime/attach/port.hpp"
#include "gst/runtime/stream/caps_types.hpp"

namespace jit {
namespace {

// A link keeps a frame's PTS, and gets its running time right to within this.
constexpr Duration kMaxLinkError = 250ms;

}  // namespace

ObjectPtr<GstPad> Attach::open_tap() {
  tap_ =
      Port::add_to(owner_, "jit-tap", GST_PAD_SRC,
                   {[this](GstPad* pad, GstQuery* query) { return answer_detector(pad, query); }});
  return retain(tap_.get());
}

ObjectPtr<GstPad> Attach::open_input(GstPad* outer) {
  const auto answer = [](GstPad*, GstQuery* query) {
    const GstQueryType type = GST_QUERY_TYPE(query);
    if (type != GST_QUERY_CAPS && type != GST_QUERY_ACCEPT_CAPS) return false;
    answer_caps_query(query, CapsPtr(gst_caps_new_any()));
    return true;
  };
  ObjectPtr<GstPad> pad = Port::add_to(
      owner_, std::string("jit-") + (outer != nullptr ? GST_PAD_NAME(outer) : "results"),
      GST_PAD_SINK,
      {answer, std::bind_front(&Attach::take_result, this),
       std::bind_front(&Attach::take_result_event, this)});
  update([&] {
    inputs_[pad.get()] = {next_input_, retain(outer)};
    control_.add_input(next_input_++);
  });
  return pad;
}

void Attach::close_input(GstPad* pad) {
  decltype(inputs_)::node_type closed;
  update([&] {
    closed = inputs_.extract(pad);
    if (closed) control_.remove_input(closed.mapped().number);
  });
}

bool Attach::outlast_detector() {
  bool goes_on = false;
  update([&] {
    for (Input& input : inputs_ | std::views::values) input.ended |= !input.outer;
    goes_on = state_.live && state_.detector_has_worked;
  });
  return goes_on;
}

// The detector takes the video as it is, and never steers its source.
bool Attach::answer_detector(GstPad* tap, GstQuery* query) const {
  switch (GST_QUERY_TYPE(query)) {
    case GST_QUERY_CAPS:
    case GST_QUERY_ACCEPT_CAPS: {
      const CapsPtr current(gst_pad_get_current_caps(tap));
      answer_caps_query(query, current ? share(current) : CapsPtr(gst_caps_new_any()));
      return true;
    }
    case GST_QUERY_LATENCY: {
      // Under `latest` no frame waits for the detector, so it must skip those of a file too.
      const std::scoped_lock lock(mutex_);
      if (state_.stamps.empty()) return false;
      const bool skips = state_.live || control_.settings().mode == AttachMode::kLatest;
      gst_query_set_latency(query, skips, 0, GST_CLOCK_TIME_NONE);
      return true;
    }
    case GST_QUERY_CONTEXT:
      return gst_pad_peer_query(stage_.sink_pad(), query) != FALSE;
    default:
      return false;
  }
}

// A result has its frame's PTS, and its `own` running time unless it has crossed a link. That moves
// a file's by any amount.
std::optional<Duration> Attach::stamp_of(GstClockTime pts, std::optional<Duration> own,
                                         std::optional<Duration> in_video) const {
  std::optional<Duration> nearest;
  const auto error = [&](Duration stamp) { return own ? abs(stamp - *own) : 0ns; };
  for (const auto& [known, stamp] : state_.stamps) {
    if (known == pts && (!nearest || error(stamp) <= error(*nearest))) nearest = stamp;
  }
  if (nearest && (!state_.live || error(*nearest) <= kMaxLinkError)) return nearest;
  return !state_.live && in_video ? in_video : own;
}

void Attach::take_result(GstPad* pad, GstBuffer* buffer) {
  Lock lock(mutex_);
  std::optional<GstVideoInfo> video = state_.picture;
  const bool is_own = inputs_.contains(pad) && !inputs_.at(pad).outer;
  lock.unlock();
  if (!video) video = picture_info(CapsPtr(gst_pad_get_current_caps(stage_.sink_pad())).get());
  Detection detection =
      read_detection(buffer, pad, is_own ? PicturePath() : PicturePath(stage_.sink_pad()), video);
  const std::optional<Duration> own = running_time(pad, buffer->pts);
  const std::optional<Duration> in_video = running_time(stage_.sink_pad(), buffer->pts);
  bool warns = false;
  update([&] {
    const auto input = inputs_.find(pad);
    if (input == inputs_.end() || !GST_BUFFER_PTS_IS_VALID(buffer)) return;
    const std::optional<Duration> stamp = is_own ? own : stamp_of(buffer->pts, own, in_video);
    if (!stamp) return;
    GST_CAT_LOG_OBJECT(attach_log(), pad, "%zu boxes for the frame at %" GST_TIME_FORMAT,
                       detection.sightings.size(), GST_TIME_ARGS(to_clock_time(*stamp)));
    control_.add_result(now(), input->second.number, *stamp, detection.sightings,
                        std::move(detection.details));
    state_.detector_has_worked |= is_own;
    warns = detection.cut_short && !std::exchange(state_.cut_short, true);
  });
  if (!warns) return;
  GST_ELEMENT_WARNING(owner_, STREAM, FAILED,
                      ("Only the first %zu results of a frame are attached.", kMaxFindings),
                      (nullptr));
}

void Attach::take_result_event(GstPad* pad, GstEvent* event) {
  const GstEventType type = GST_EVENT_TYPE(event);
  if (type != GST_EVENT_EOS && type != GST_EVENT_FLUSH_STOP && type != GST_EVENT_STREAM_START)
    return;
  GST_CAT_DEBUG_OBJECT(attach_log(), pad, "%s", GST_EVENT_TYPE_NAME(event));
  update([&] {
    const auto input = inputs_.find(pad);
    if (input != inputs_.end()) input->second.ended = type == GST_EVENT_EOS;
  });
}

}  // namespace jit
