// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/runtime/broker/source_frame.hpp"

#include "gst/base/clock.hpp"
#include "gst/runtime/stream/allocation.hpp"

namespace jit {
namespace {

EntryPoint entry_of(const FrameTraits& traits, const NalPicture& picture) {
  if (picture.dependent && picture.recovery_point) return EntryPoint::kRecovery;
  if (!traits.delta) return traits.open_gop ? EntryPoint::kOpenGop : EntryPoint::kClosedGop;
  return traits.recovery && !traits.last_resort ? EntryPoint::kLastResort : EntryPoint::kNone;
}

// It is negative before the segment's start.
std::optional<Duration> signed_running_time(const GstSegment& segment, GstClockTime timestamp) {
  guint64 time = GST_CLOCK_TIME_NONE;
  if (segment.format != GST_FORMAT_TIME || !GST_CLOCK_TIME_IS_VALID(timestamp)) return std::nullopt;
  const int sign = gst_segment_to_running_time_full(&segment, GST_FORMAT_TIME, timestamp, &time);
  const std::optional<Duration> size = to_duration(time);
  return size && sign != 0 ? std::optional(*size * sign) : std::nullopt;
}

}  // namespace

GstSegment segment_at(GstPad* pad) {
  GstSegment segment;
  gst_segment_init(&segment, GST_FORMAT_TIME);
  if (const EventPtr event{gst_pad_get_sticky_event(pad, GST_EVENT_SEGMENT, 0)})
    gst_event_copy_segment(event.get(), &segment);
  return segment;
}

Sample SourceFrame::to_sample(bool starts) const {
  return {starts && parameter_sets
              ? with_parameter_sets(sample.buffer.get(), sample.caps.get(), parameter_sets.get())
              : share(sample.buffer),
          share(sample.caps)};
}

SourceFramePtr FrameReader::read(const Offer& offer, GstPad* sink_pad) {
  GstBuffer* buffer = offer.content;
  const CapsPtr& caps = offer.delivery.routing->caps();
  const FrameTraits& traits = offer.arrival.traits;
  const NalPicture picture = read_nal_picture(buffer, caps.get());
  const bool has_sets = sets_.read(buffer, caps.get());
  CodedFrame coded{.at = {},
                   .arrived = traits.arrived,
                   .bytes = traits.bytes,
                   .entry = entry_of(traits, picture),
                   .intra = picture.dependent && picture.recovery_point && picture.intra,
                   .leading = picture.leading};

  const GstSegment segment = segment_at(sink_pad);
  if (segment.rate > 0) coded.at = signed_running_time(segment, buffer->pts);
  if (coded.at) {
    const GstClockTime stop =
        buffer->pts + to_clock_time(to_duration(buffer->duration).value_or(0ns));
    coded.clipped =
        !gst_segment_clip(&segment, GST_FORMAT_TIME, buffer->pts, stop, nullptr, nullptr);
    coded.disposable =
        !has_sets && picture.unreferenced_in && picture.unreferenced_in == sets_.top_layer();
  }
  BufferPtr sets = coded.entry != EntryPoint::kNone ? sets_.missing() : nullptr;
  return std::make_shared<SourceFrame>(Sample{out_of_pool(buffer, sink_pad), share(caps)},
                                       std::move(sets), offer.arrival, offer.delivery.elapsed,
                                       coded);
}

}  // namespace jit
