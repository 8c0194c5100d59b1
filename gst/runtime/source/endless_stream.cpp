// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/source/endless_stream.hpp"

#include <algorithm>
#include <string_view>

#include "gst/base/clock.hpp"
#include "gst/base/log.hpp"
#include "gst/base/object_lock.hpp"
#include "gst/runtime/graph/stock_elements.hpp"
#include "gst/runtime/graph/topology.hpp"
#include "gst/runtime/stream/media.hpp"

namespace jit {
namespace {

// Images that arrive together still get timestamps that a muxer tells apart.
constexpr Duration kSmallestStep = 1ms;

// By the headers that souphttpsrc sends ahead of its data. Nothing if there are none.
std::optional<bool> is_served_as_multipart(GstPad* src_pad) {
  for (guint i = 0; const EventPtr event{
           gst_pad_get_sticky_event(src_pad, GST_EVENT_CUSTOM_DOWNSTREAM_STICKY, i)};
       ++i) {
    if (!gst_event_has_name(event.get(), "http-headers")) continue;
    const GValue* value =
        gst_structure_get_value(gst_event_get_structure(event.get()), "response-headers");
    if (value == nullptr || !GST_VALUE_HOLDS_STRUCTURE(value)) continue;
    const GstStructure* headers = gst_value_get_structure(value);
    for (int field = 0; field < gst_structure_n_fields(headers); ++field) {
      const char* name = gst_structure_nth_field_name(headers, static_cast<guint>(field));
      const char* type = gst_structure_get_string(headers, name);
      if (g_ascii_strcasecmp(name, "content-type") != 0 || type == nullptr) continue;
      return std::string_view(StringPtr(g_ascii_strdown(type, -1)).get()).starts_with("multipart/");
    }
  }
  return std::nullopt;
}

// A file's server may leave out its size too, so the stream must also be of a camera's type.
bool comes_from_image_camera(GstPad* sink_pad) {
  bool demuxed = false;
  for (ObjectPtr<GstPad> output(gst_pad_get_peer(sink_pad)); output;) {
    const ObjectPtr<GstElement> element(gst_pad_get_parent_element(output.get()));
    if (element && is(Trait::kNetworkSource, element.get())) {
      gint64 size = 0;
      if (gst_pad_query_duration(output.get(), GST_FORMAT_BYTES, &size) && size > 0) return false;
      return is_served_as_multipart(output.get()).value_or(demuxed);
    }
    demuxed |= element && is(Trait::kMultipartDemuxer, element.get());
    const auto inputs = collect<GstPad>(gst_pad_iterate_internal_links(output.get()));
    output.reset(inputs.size() == 1 ? gst_pad_get_peer(inputs.front().get()) : nullptr);
  }
  return false;
}

bool says_live(GstPad* sink_pad) {
  const QueryPtr query(gst_query_new_latency());
  gboolean live = FALSE;
  if (gst_pad_peer_query(sink_pad, query.get()))
    gst_query_parse_latency(query.get(), &live, nullptr, nullptr);
  return live != FALSE;
}

// The running time stands still while the element does not play.
Duration present_running_time(GstElement* element) {
  {
    const ObjectLock lock(element);
    if (GST_STATE(element) != GST_STATE_PLAYING)
      return to_duration(GST_ELEMENT_START_TIME(element)).value_or(0ns);
  }
  return time_since(element, 0ns).value_or(0ns);
}

}  // namespace

EndlessStream::EndlessStream(GstPad* sink_pad)
    : pad_(sink_pad),
      buffers_(sink_pad, GST_PAD_PROBE_TYPE_BUFFER,
               [this](GstPad*, GstPadProbeInfo* info) {
                 see_buffer(info);
                 return GST_PAD_PROBE_OK;
               }),
      answers_(sink_pad, GST_PAD_PROBE_TYPE_PULL | GST_PAD_PROBE_TYPE_QUERY_UPSTREAM,
               [this](GstPad*, GstPadProbeInfo* info) {
                 amend(GST_PAD_PROBE_INFO_QUERY(info));
                 return GST_PAD_PROBE_OK;
               }) {}

void EndlessStream::forget() {
  kind_ = Kind::kUnknown;
  last_.reset();
}

void EndlessStream::see_buffer(GstPadProbeInfo* info) {
  if (kind_ == Kind::kUnknown) {
    if (classify(pad_) == Media::kContinuous || !comes_from_image_camera(pad_)) {
      kind_ = Kind::kOther;
    } else {
      GST_CAT_INFO_OBJECT(source_log(), pad_, "upstream is an endless stream of images");
      kind_ = says_live(pad_) ? Kind::kLiveAlready : Kind::kEndless;
    }
  }
  GstBuffer* buffer = GST_PAD_PROBE_INFO_BUFFER(info);
  if (kind_ == Kind::kOther || (kind_ == Kind::kLiveAlready && GST_BUFFER_PTS_IS_VALID(buffer)))
    return;
  const ObjectPtr<GstElement> element(gst_pad_get_parent_element(pad_));
  const EventPtr event(gst_pad_get_sticky_event(pad_, GST_EVENT_SEGMENT, 0));
  const GstSegment* segment = nullptr;
  if (event) gst_event_parse_segment(event.get(), &segment);
  if (!element || segment == nullptr || segment->format != GST_FORMAT_TIME) return;

  const Duration earliest =
      last_ ? *last_ + kSmallestStep : to_duration(segment->base).value_or(0ns);
  last_ = std::max(present_running_time(element.get()), earliest);
  info->data = buffer = gst_buffer_make_writable(buffer);
  buffer->pts =
      gst_segment_position_from_running_time(segment, GST_FORMAT_TIME, to_clock_time(*last_));
  buffer->dts = GST_CLOCK_TIME_NONE;
}

void EndlessStream::amend(GstQuery* query) const {
  if (GST_QUERY_TYPE(query) != GST_QUERY_LATENCY || kind_ != Kind::kEndless) return;
  gst_query_set_latency(query, TRUE, 0, GST_CLOCK_TIME_NONE);
}

}  // namespace jit
