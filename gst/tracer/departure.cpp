// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/tracer/departure.hpp"

#include <gst/base/gstbasesink.h>

#include <string_view>
#include <utility>

#include "gst/base/clock.hpp"
#include "gst/base/text.hpp"
#include "gst/jit/gstjitmeta.h"

namespace jit::trace {
namespace {

void read_caps(Port& port, GstPad* pad) {
  CapsPtr caps(gst_pad_get_current_caps(pad));
  if (caps == port.caps) return;
  port.caps = std::move(caps);
  const StringPtr text(port.caps ? gst_caps_to_string(port.caps.get()) : g_strdup(""));
  port.caps_text = shortened(text.get(), kLongestText);
  const std::string_view media = port.caps_text;
  port.pictures = media.starts_with("video/") || media.starts_with("image/");
  port.linked_to.reset();
}

// A live source stamps a frame with the running time of its capture, before the driver's queue.
Time capture_time(Port& port, GstPad* pad, GstBuffer* buffer, Time now) {
  const ObjectPtr<GstElement> source(gst_pad_get_parent_element(pad));
  const std::optional<Duration> stamp = stamp_of(pad, GST_BUFFER_DTS_OR_PTS(buffer));
  const std::optional<Duration> age = source ? time_since(source.get(), stamp) : std::nullopt;
  return stamp && age ? now - port.capture_age.correct(*stamp, *age, false) : now;
}

// A camera numbers its frames, so a gap is what its driver has lost.
std::uint64_t frames_lost(Port& port, const GstBuffer* buffer) {
  const bool numbered = port.pictures && GST_BUFFER_OFFSET_IS_VALID(buffer) &&
                        buffer->offset_end == buffer->offset + 1;
  const std::optional<guint64> expected =
      std::exchange(port.next_offset, numbered ? std::optional(buffer->offset_end) : std::nullopt);
  return numbered && expected && buffer->offset > *expected ? buffer->offset - *expected : 0;
}

}  // namespace

// Behind a muxer or a socket the segment is in bytes, and timestamps are running times already.
std::optional<Duration> stamp_of(GstPad* pad, GstClockTime timestamp) {
  const std::optional<Duration> stamp = running_time(pad, timestamp);
  return stamp ? stamp : to_duration(timestamp);
}

Departure inspect(Port& port, GstPad* pad, GstBuffer* buffer, Time now) {
  read_caps(port, pad);
  Departure departure{{buffer, stamp_of(pad, GST_BUFFER_PTS(buffer)), port.pictures}, now};
  if (port.station->live) {
    departure.capture = capture_time(port, pad, buffer, now);
    departure.lost = frames_lost(port, buffer);
  }
  if (const GstJitFrameMeta* meta = gst_jit_buffer_get_frame_meta(buffer)) {
    if (const auto time = to_duration(meta->capture_time)) departure.by_meta = Time(*time);
  }
  return departure;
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
