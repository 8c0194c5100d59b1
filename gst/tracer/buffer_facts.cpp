// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/tracer/buffer_facts.hpp"

#include <gst/base/gstbasesink.h>

#include <string_view>
#include <utility>

#include "gst/base/clock.hpp"
#include "gst/base/text.hpp"
#include "gst/jit/gstjitmeta.h"

namespace jit::trace {
namespace {

void read_caps(TracedPad& output, GstPad* pad) {
  CapsPtr caps(gst_pad_get_current_caps(pad));
  if (caps == output.caps) return;
  output.caps = std::move(caps);
  const StringPtr text(output.caps ? gst_caps_to_string(output.caps.get()) : g_strdup(""));
  output.caps_text = shortened(text.get(), kLongestText);
  const std::string_view media = output.caps_text;
  output.pictures = media.starts_with("video/") || media.starts_with("image/");
  output.linked_to.reset();
}

// A live source stamps a frame with the running time of its capture, before the driver's queue.
Time capture_time(TracedPad& output, GstPad* pad, GstBuffer* buffer, Time now) {
  const ObjectPtr<GstElement> source(gst_pad_get_parent_element(pad));
  const std::optional<Duration> stamp = stamp_of(pad, GST_BUFFER_DTS_OR_PTS(buffer));
  const std::optional<Duration> age = source ? time_since(source.get(), stamp) : std::nullopt;
  return stamp && age ? now - output.capture_age.correct(*stamp, *age, false) : now;
}

// A camera numbers its frames, so a gap is what its driver has lost.
std::uint64_t frames_lost(TracedPad& output, const GstBuffer* buffer) {
  const bool numbered = output.pictures && GST_BUFFER_OFFSET_IS_VALID(buffer) &&
                        buffer->offset_end == buffer->offset + 1;
  const std::optional<guint64> expected = std::exchange(
      output.next_offset, numbered ? std::optional(buffer->offset_end) : std::nullopt);
  return numbered && expected && buffer->offset > *expected ? buffer->offset - *expected : 0;
}

}  // namespace

// Behind a muxer or a socket the segment is in bytes, and timestamps are running times already.
std::optional<Duration> stamp_of(GstPad* pad, GstClockTime timestamp) {
  const std::optional<Duration> stamp = running_time(pad, timestamp);
  return stamp ? stamp : to_duration(timestamp);
}

BufferFacts inspect(TracedPad& output, GstPad* pad, GstBuffer* buffer, Time now) {
  read_caps(output, pad);
  BufferFacts facts{{buffer, stamp_of(pad, GST_BUFFER_PTS(buffer)), output.pictures}, now};
  if (output.element->live) {
    facts.capture = capture_time(output, pad, buffer, now);
    facts.lost = frames_lost(output, buffer);
  }
  if (const GstJitFrameMeta* meta = gst_jit_buffer_get_frame_meta(buffer)) {
    if (const auto time = to_duration(meta->capture_time)) facts.by_meta = Time(*time);
  }
  return facts;
}

std::optional<Time> due_time(GstPad* output, std::optional<Duration> stamp, Time now) {
  const ObjectPtr<GstPad> input(stamp ? gst_pad_get_peer(output) : nullptr);
  const ObjectPtr<GstElement> element(input ? gst_pad_get_parent_element(input.get()) : nullptr);
  if (!element || !GST_IS_BASE_SINK(element.get())) return std::nullopt;
  GstBaseSink* sink = GST_BASE_SINK_CAST(element.get());
  const std::optional<Duration> past =
      gst_base_sink_get_sync(sink) ? time_since(element.get(), stamp) : std::nullopt;
  if (!past) return std::nullopt;
  return now - *past + to_duration(gst_base_sink_get_latency(sink)).value_or(0ns) +
         Duration(gst_base_sink_get_ts_offset(sink)) -
         to_duration(gst_base_sink_get_render_delay(sink)).value_or(0ns);
}

}  // namespace jit::trace
