// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/stream/media.hpp"

#include <gst/pbutils/pbutils.h>

#include <algorithm>
#include <array>
#include <string_view>

#include "gst/base/clock.hpp"
#include "gst/jit/gstjitmeta.h"
#include "gst/runtime/stream/nal.hpp"
#include "gst/runtime/stream/results.hpp"

namespace jit {
namespace {

using namespace std::string_view_literals;

// Beginnings of media types, where pbutils does not know them or says too little.
constexpr std::array kPictureTypes{
    "image/"sv,          "video/x-raw"sv,   "video/x-bayer"sv,
    "video/x-jpeg"sv,    "video/x-dnxhd"sv, "video/x-prores"sv,
    "video/x-huffyuv"sv, "video/x-dv"sv,    std::string_view(kResultsType)};
constexpr std::array kContinuousTypes{"audio/"sv,
                                      "text/"sv,
                                      "closedcaption/"sv,
                                      "subpicture/"sv,
                                      "multipart/"sv,
                                      "application/x-rtp"sv,
                                      "application/x-rtcp"sv,
                                      "application/x-srtp"sv,
                                      "application/x-srtcp"sv,
                                      "application/x-subtitle"sv,
                                      "application/x-gdp"sv};
// These come in whole frames only if their caps say so.
constexpr std::array kNalTypes{"video/x-h264"sv, "video/x-h265"sv, "video/x-h266"sv};

Media classify_caps(const GstCaps* caps) {
  const GstStructure* fields = gst_caps_get_structure(caps, 0);
  const std::string_view type = gst_structure_get_name(fields);
  const auto among = [type](const auto& beginnings) {
    return std::ranges::any_of(beginnings, [type](auto each) { return type.starts_with(each); });
  };

  gboolean multiplexed = FALSE;
  gst_structure_get_boolean(fields, "systemstream", &multiplexed);
  if (multiplexed || among(kContinuousTypes)) return Media::kContinuous;
  if (among(kPictureTypes)) return Media::kPictures;
  const gchar* alignment = gst_structure_get_string(fields, "alignment");
  if (among(kNalTypes)) return g_strcmp0(alignment, "au") == 0 ? Media::kCoded : Media::kContinuous;
  if (type == "video/x-av1" && alignment != nullptr && alignment != "tu"sv) {
    return Media::kContinuous;
  }

  const unsigned kind = gst_pb_utils_get_caps_description_flags(caps);
  constexpr unsigned kContinuousKinds = GST_PBUTILS_CAPS_DESCRIPTION_FLAG_CONTAINER |
                                        GST_PBUTILS_CAPS_DESCRIPTION_FLAG_SUBTITLE |
                                        GST_PBUTILS_CAPS_DESCRIPTION_FLAG_TAG;
  if ((kind & kContinuousKinds) != 0) return Media::kContinuous;
  return (kind & GST_PBUTILS_CAPS_DESCRIPTION_FLAG_VIDEO) != 0 ? Media::kCoded : Media::kUnknown;
}

}  // namespace

Media classify(GstPad* pad) {
  const CapsPtr caps(gst_pad_get_current_caps(pad));
  if (caps && gst_caps_is_fixed(caps.get())) return classify_caps(caps.get());
  const EventPtr event(gst_pad_get_sticky_event(pad, GST_EVENT_SEGMENT, 0));
  const GstSegment* segment = nullptr;
  if (event) gst_event_parse_segment(event.get(), &segment);
  return segment != nullptr && segment->format == GST_FORMAT_BYTES ? Media::kContinuous
                                                                   : Media::kUnknown;
}

const GValue* stream_headers(const GstCaps* caps) {
  if (caps == nullptr || gst_caps_get_size(caps) == 0) return nullptr;
  const GValue* headers = gst_structure_get_value(gst_caps_get_structure(caps, 0), "streamheader");
  return headers != nullptr && GST_VALUE_HOLDS_ARRAY(headers) ? headers : nullptr;
}

FrameTraits traits_of(GstBuffer* buffer, GstPad* pad, Time arrived) {
  const bool flagged_delta = GST_BUFFER_FLAG_IS_SET(buffer, GST_BUFFER_FLAG_DELTA_UNIT);
  const NalPicture picture = read_nal_picture(buffer, CapsPtr(gst_pad_get_current_caps(pad)).get());
  const bool recovery = !flagged_delta && picture.dependent;
  return {.arrived = arrived,
          .presentation = to_duration(GST_BUFFER_PTS(buffer)),
          .bytes = gst_buffer_get_size(buffer),
          .delta = flagged_delta || recovery,
          .recovery = recovery,
          .last_resort = recovery && !picture.flag_is_recovery_point,
          .open_gop = picture.open_gop,
          .leading = picture.leading,
          .header = GST_BUFFER_FLAG_IS_SET(buffer, GST_BUFFER_FLAG_HEADER),
          .discont = GST_BUFFER_IS_DISCONT(buffer)};
}

bool is_announced(GstPad* pad, GstEvent* event) {
  const auto segment_of = [](GstEvent* of) {
    const GstSegment* segment = nullptr;
    gst_event_parse_segment(of, &segment);
    return segment;
  };
  const GstEventType type = GST_EVENT_TYPE(event);
  const GstStructure* fields = gst_event_get_structure(event);
  if (!GST_EVENT_IS_STICKY(event) || fields == nullptr) return false;
  for (guint i = 0; const EventPtr known{gst_pad_get_sticky_event(pad, type, i)}; ++i) {
    if (type == GST_EVENT_SEGMENT
            ? gst_segment_is_equal(segment_of(known.get()), segment_of(event))
            : gst_structure_is_equal(gst_event_get_structure(known.get()), fields))
      return true;
  }
  return false;
}

bool make_editable(BufferPtr& buffer) {
  if (gst_buffer_is_writable(buffer.get())) return true;
  for (guint i = 0; i < gst_buffer_n_memory(buffer.get()); ++i) {
    if (GST_MEMORY_IS_NO_SHARE(gst_buffer_peek_memory(buffer.get(), i))) return false;
  }
  BufferPtr copy(gst_buffer_copy(buffer.get()));
  // A pool that gets a buffer back while its memory is in use throws it away.
  if (buffer->pool != nullptr) gst_buffer_add_parent_buffer_meta(copy.get(), buffer.get());
  buffer = std::move(copy);
  return true;
}

void account_for_stage(BufferPtr& buffer, Time arrived, Time started) {
  if (gst_jit_buffer_get_frame_meta(buffer.get()) == nullptr || !make_editable(buffer)) return;
  GstJitFrameMeta* meta = gst_jit_buffer_get_frame_meta(buffer.get());
  if (meta == nullptr) return;
  meta->working_time += std::max(to_clock_time(arrived), meta->update_time) - meta->update_time;
  meta->waiting_time += to_clock_time(started - arrived);
  meta->update_time = to_clock_time(started);
  if (!GST_CLOCK_TIME_IS_VALID(meta->queuing_time))
    meta->queuing_time = std::max(meta->update_time, meta->capture_time) - meta->capture_time;
}

void inherit_frame_meta(GstBuffer* result, GstBuffer* carrier) {
  if (GstJitFrameMeta* own = gst_jit_buffer_get_frame_meta(result))
    gst_buffer_remove_meta(result, &own->meta);
  gst_buffer_copy_into(result, carrier, GST_BUFFER_COPY_META, 0, -1);
  GstJitFrameMeta* meta = gst_jit_buffer_get_frame_meta(result);
  if (meta == nullptr || !GST_BUFFER_PTS_IS_VALID(carrier) || result->pts >= carrier->pts) return;
  // A stateful transform has held this result back, so it is older than the carrier's frame.
  const GstClockTime held =
      std::min({carrier->pts - result->pts, meta->capture_time, meta->instant});
  meta->capture_time -= held;
  meta->instant -= held;
  meta->waiting_time += held;
}

}  // namespace jit
