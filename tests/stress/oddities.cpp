// SPDX-License-Identifier: LGPL-2.1-or-later
#include "tests/stress/oddities.hpp"

#include <algorithm>
#include <array>
#include <atomic>

#include "gst/base/probe.hpp"

namespace jit::stress {
namespace {

// At half speed, much more would overflow the wait of a stock sink, which then spins for ever.
constexpr GstClockTime kFiftyYears = GST_SECOND * 3600 * 24 * 365 * 50;

/// Changes a writable buffer, or pushes something in its place and returns the result.
struct Oddity {
  const char* name;
  void (*change)(GstBuffer*) = nullptr;
  GstFlowReturn (*replace)(GstPad*, GstBuffer*) = nullptr;
};

void stamp(GstBuffer* buffer, GstClockTime time) { buffer->pts = buffer->dts = time; }

template <guint kFlags>
void flag(GstBuffer* buffer) {
  GST_BUFFER_FLAG_SET(buffer, kFlags);
}

GstFlowReturn push_gap(GstPad* pad, GstBuffer* buffer) {
  if (GST_BUFFER_PTS_IS_VALID(buffer))
    gst_pad_push_event(pad, gst_event_new_gap(buffer->pts, buffer->duration));
  return GST_FLOW_OK;
}

template <int kLength>
GstFlowReturn push_list(GstPad* pad, GstBuffer* buffer) {
  GstBufferList* list = gst_buffer_list_new();
  for (int i = 0; i < kLength; ++i) gst_buffer_list_add(list, gst_buffer_ref(buffer));
  return gst_pad_push_list(pad, list);
}

GstFlowReturn push_reverse_segment(GstPad* pad, GstBuffer* /*buffer*/) {
  GstSegment segment;
  gst_segment_init(&segment, GST_FORMAT_TIME);
  segment.rate = -1;
  segment.stop = 100 * GST_MSECOND;
  gst_pad_push_event(pad, gst_event_new_segment(&segment));
  return GST_FLOW_OK;
}

GstFlowReturn push_new_stream(GstPad* pad, GstBuffer* /*buffer*/) {
  gst_pad_push_event(pad, gst_event_new_stream_start("odd"));
  return GST_FLOW_OK;
}

constexpr std::array kOddities{
    Oddity{"no timestamps",
           [](GstBuffer* buffer) { stamp(buffer, buffer->duration = GST_CLOCK_TIME_NONE); }},
    Oddity{"timestamps an hour ahead",
           [](GstBuffer* buffer) { stamp(buffer, buffer->pts + 3600 * GST_SECOND); }},
    Oddity{"timestamps 50 years ahead", [](GstBuffer* buffer) { stamp(buffer, kFiftyYears); }},
    Oddity{"timestamps that go back",
           [](GstBuffer* buffer) { stamp(buffer, GST_SECOND * GST_MSECOND / (buffer->pts | 1U)); }},
    // A stock live source makes these after a seek.
    Oddity{"timestamps below zero", [](GstBuffer* buffer) { stamp(buffer, 0 - GST_MSECOND); }},
    Oddity{"timestamps of zero", [](GstBuffer* buffer) { stamp(buffer, 0); }},
    Oddity{"durations of zero", [](GstBuffer* buffer) { buffer->duration = 0; }},
    Oddity{"durations of 50 years", [](GstBuffer* buffer) { buffer->duration = kFiftyYears; }},
    Oddity{"empty buffers", gst_buffer_remove_all_memory},
    Oddity{"half buffers",
           [](GstBuffer* buffer) {
             gst_buffer_set_size(buffer, static_cast<gssize>(gst_buffer_get_size(buffer) / 2));
           }},
    Oddity{"buffers that lack a byte",
           [](GstBuffer* buffer) {
             gst_buffer_set_size(
                 buffer, std::max<gssize>(static_cast<gssize>(gst_buffer_get_size(buffer)) - 1, 0));
           }},
    Oddity{"discontinuities", flag<GST_BUFFER_FLAG_DISCONT>},
    Oddity{"delta frames", flag<GST_BUFFER_FLAG_DELTA_UNIT>},
    Oddity{"headers", flag<GST_BUFFER_FLAG_HEADER>},
    Oddity{"reverse segments", nullptr, push_reverse_segment},
    Oddity{"new streams", nullptr, push_new_stream},
    Oddity{"gaps", nullptr, push_gap},
    Oddity{"lists", nullptr, push_list<3>},
    Oddity{"empty lists", nullptr, push_list<0>},
    Oddity{"losses", nullptr, [](GstPad*, GstBuffer*) { return GST_FLOW_OK; }},
    Oddity{"an early end", nullptr, [](GstPad*, GstBuffer*) { return GST_FLOW_EOS; }},
    Oddity{"a failure", nullptr, [](GstPad*, GstBuffer*) { return GST_FLOW_ERROR; }},
};

std::atomic<unsigned>& era() {
  static std::atomic<unsigned> number = 0;
  return number;
}

struct Disturbance {
  const Oddity& oddity;
  unsigned left;
  unsigned of_era = era();
};

GstPadProbeReturn apply(GstPad* pad, GstPadProbeInfo* info, gpointer data) {
  auto& [oddity, left, of_era] = *static_cast<Disturbance*>(data);
  if (left == 0 || of_era != era()) return GST_PAD_PROBE_REMOVE;
  --left;
  GstBuffer* buffer = gst_buffer_make_writable(GST_PAD_PROBE_INFO_BUFFER(info));
  info->data = buffer;
  if (oddity.change != nullptr) {
    oddity.change(buffer);
    return GST_PAD_PROBE_OK;
  }
  GST_PAD_PROBE_INFO_FLOW_RETURN(info) = oddity.replace(pad, buffer);
  gst_buffer_unref(buffer);
  return GST_PAD_PROBE_HANDLED;
}

GstClockTime timestamp_of(const GstPadProbeInfo* info) {
  GstClockTime time = GST_CLOCK_TIME_NONE;
  if ((info->type & kProbeData) != 0) {
    if (const GstBuffer* buffer = first_buffer(info)) time = buffer->pts;
  } else if (GST_EVENT_TYPE(info->data) == GST_EVENT_GAP) {
    gst_event_parse_gap(GST_PAD_PROBE_INFO_EVENT(info), &time, nullptr);
  }
  return time;
}

}  // namespace

std::string disturb(GstPad* pad, Dice& dice) {
  const Oddity& oddity = kOddities.at(dice.below(kOddities.size()));
  const unsigned count = dice.pick({1U, 3U, 20U});
  gst_pad_add_probe(pad, GST_PAD_PROBE_TYPE_BUFFER, apply, new Disturbance{oddity, count},
                    [](gpointer owned) { delete static_cast<Disturbance*>(owned); });
  return oddity.name + (" for " + std::to_string(count) + " buffers");
}

void end_disturbances() { ++era(); }

void shield(GstPad* sink) {
  add_probe(sink, kProbeData | GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM,
            [](GstPad*, const GstPadProbeInfo* info) {
              const GstClockTime time = timestamp_of(info);
              const bool below_zero = GST_CLOCK_TIME_IS_VALID(time) && time > G_MAXINT64;
              return below_zero ? GST_PAD_PROBE_DROP : GST_PAD_PROBE_OK;
            });
}

}  // namespace jit::stress
