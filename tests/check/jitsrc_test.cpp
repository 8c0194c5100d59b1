// SPDX-License-Identifier: LGPL-2.1-or-later

// What a gate skips, and what it never does.

#include <gst/video/video.h>

#include "gst/jit/jit.h"
#include "tests/check/harness.hpp"

namespace jit::test {
namespace {

// Frame 0 goes in and hangs downstream.
void occupy(Harness& harness) {
  harness.block();
  harness.push(Harness::frame(0));
  harness.advance(0.04);
}

// Frames 1 to `last` arrive in real time. Every tenth is a keyframe, if there are `deltas`.
void feed(Harness& harness, guint64 last, bool deltas = false) {
  for (guint64 i = 1; i <= last; ++i) {
    BufferPtr buffer = Harness::frame(i);
    if (deltas && i % 10 != 0) GST_BUFFER_FLAG_SET(buffer.get(), GST_BUFFER_FLAG_DELTA_UNIT);
    CHECK_EQ(harness.push(std::move(buffer)), GST_FLOW_OK);
    harness.advance(0.04);
  }
}

// The frames that are left of 12, when downstream hangs on the first.
std::string survivors(const char* caps, bool deltas, const char* skip = "auto") {
  Harness harness("jitsrc", caps);
  gst_util_set_object_arg(G_OBJECT(harness.get()->element), "skip", skip);
  occupy(harness);
  harness.record();
  feed(harness, 11, deltas);
  harness.unblock();
  return harness.recorded();
}

constexpr const char* kNewest = "0 11";
constexpr const char* kFromKeyframe = "0 10 11";
constexpr const char* kAll = "0 1 2 3 4 5 6 7 8 9 10 11";

TEST_CASE(auto_skips_any_picture) {
  for (const char* caps :
       {"video/x-raw", "video/x-raw(memory:DMABuf)", "video/x-bayer", "image/jpeg", "image/png",
        "video/x-prores", "video/x-unheard-of", "other/tensors"}) {
    CHECK_EQ(caps + survivors(caps, false), std::string(caps) + kNewest);
  }
  CHECK_EQ(survivors("video/x-raw", true), kNewest);
}

TEST_CASE(auto_skips_coded_video_to_a_keyframe) {
  for (const char* caps :
       {"video/x-h264,alignment=au", "video/x-h265,alignment=au", "video/x-vp8", "video/x-vp9",
        "video/x-av1", "video/mpeg,mpegversion=4,systemstream=false"}) {
    CHECK_EQ(caps + survivors(caps, true), std::string(caps) + kFromKeyframe);
  }
  // The gate announces that it can no longer skip just any frame.
  CHECK_EQ(survivors("video/x-unheard-of", true), "0 custom-downstream-sticky 10 11");
}

TEST_CASE(auto_never_skips_what_it_cannot_cut_cleanly) {
  for (const char* caps :
       {"audio/x-raw", "audio/x-opus", "text/x-raw", "application/x-rtp", "application/ogg",
        "video/mpegts,systemstream=true", "video/quicktime", "video/x-matroska", "video/webm",
        "video/x-flv", "video/x-h264,alignment=nal", "video/x-h264", "application/x-ssa"}) {
    CHECK_EQ(caps + survivors(caps, true), std::string(caps) + kAll);
  }
  // Coded video whose delta frames are not flagged.
  CHECK_EQ(survivors("video/x-vp8", false), kAll);
}

TEST_CASE(fields_are_skipped_in_pairs) {
  for (const auto& [order, first, second] :
       {std::tuple("top", GST_VIDEO_BUFFER_FLAG_TOP_FIELD, GST_VIDEO_BUFFER_FLAG_BOTTOM_FIELD),
        {"bottom", GST_VIDEO_BUFFER_FLAG_BOTTOM_FIELD, GST_VIDEO_BUFFER_FLAG_TOP_FIELD}}) {
    const std::string caps =
        "video/x-raw(format:Interlaced),interlace-mode=alternate,field-order=" +
        std::string(order) + "-field-first";
    Harness harness("jitsrc", caps.c_str());
    harness.block();
    harness.record();
    for (guint64 i = 0; i < 8; ++i) {
      BufferPtr field = Harness::frame(i);
      GST_BUFFER_FLAG_SET(field.get(), i % 2 == 0 ? first : second);
      harness.push(std::move(field));
      harness.advance(0.04);
    }
    harness.unblock();
    harness.advance(1);
    CHECK(harness.recorded().ends_with("0 1 6 7"));
  }
}

TEST_CASE(skip_property_overrides_the_caps) {
  CHECK_EQ(survivors("audio/x-raw", false, "any"), kNewest);
  CHECK_EQ(survivors("video/x-raw", true, "keyframe"), kFromKeyframe);
  CHECK_EQ(survivors("video/x-raw", false, "never"), kAll);
}

TEST_CASE(live_property_overrides_the_source) {
  Harness harness("jitsrc");
  gst_harness_set_live(harness.get(), FALSE);
  gst_util_set_object_arg(G_OBJECT(harness.get()->element), "live", "true");
  occupy(harness);
  feed(harness, 5);
  CHECK_EQ(number(harness.stats(), "skipped"), 4U);
}

TEST_CASE(events_keep_their_place_and_take_no_slot) {
  Harness harness("jitsrc");
  occupy(harness);
  harness.record();
  harness.push(Harness::frame(1));
  harness.push(new_caps("video/x-raw,width=2"));
  harness.push(Harness::frame(2));
  harness.push(gst_event_new_gap(3 * kFrameTime, kFrameTime));
  harness.push(gst_event_new_eos());
  harness.unblock();
  CHECK_EQ(harness.recorded(), "0 caps 2 gap eos");
}

TEST_CASE(events_behind_a_hung_stage_are_bounded) {
  Harness harness("jitsrc");
  occupy(harness);
  for (int i = 1; i <= 10'000; ++i) {
    gst_harness_push_event(harness.get(), gst_event_new_gap(i * kFrameTime, kFrameTime));
    gst_harness_push_event(harness.get(), new_caps(("video/x-raw,n=" + std::to_string(i)).c_str()));
  }
  harness.unblock();
  CHECK_LE(gst_harness_events_received(harness.get()), 2000U);
  const CapsPtr caps(gst_pad_get_current_caps(harness.get()->sinkpad));
  CHECK_EQ(std::string(StringPtr(gst_caps_to_string(caps.get())).get()),
           "video/x-raw, n=(int)10000");
}

TEST_CASE(discont_is_carried_over_and_timestamps_stay) {
  Harness harness("jitsrc");
  occupy(harness);
  BufferPtr skipped = Harness::frame(1);
  GST_BUFFER_FLAG_SET(skipped.get(), GST_BUFFER_FLAG_DISCONT);
  harness.push(std::move(skipped));
  harness.push(Harness::frame(2));
  harness.unblock();
  CHECK(!GST_BUFFER_IS_DISCONT(BufferPtr(gst_harness_pull(harness.get())).get()));
  const BufferPtr next(gst_harness_pull(harness.get()));
  CHECK(GST_BUFFER_IS_DISCONT(next.get()));
  CHECK_EQ(next->pts, 2 * kFrameTime);
}

TEST_CASE(flush_empties_the_slot_and_keeps_the_caps) {
  Harness harness("jitsrc");
  occupy(harness);
  harness.record();
  harness.push(Harness::frame(1));
  harness.push(new_caps("video/x-raw,width=2"));
  harness.push(gst_event_new_flush_start());
  harness.unblock();
  harness.push(gst_event_new_flush_stop(TRUE));
  harness.push(new_segment());
  harness.push(Harness::frame(2));
  CHECK_EQ(harness.recorded(), "caps segment 2");
}

TEST_CASE(frame_waits_for_the_time_that_a_forecast_names) {
  Harness harness("jitsrc");
  feed(harness, 3);
  harness.record();
  GstEvent* sync = gst_jit_event_new_sync(7, 1, 200 * GST_MSECOND, 200 * GST_MSECOND, 1);
  gst_jit_event_set_sync_forecast(sync, 500 * GST_MSECOND, 3, FALSE);
  gst_harness_push_upstream_event(harness.get(), sync);
  harness.push(Harness::frame(4));
  harness.advance(0.49);
  CHECK_EQ(harness.recorded(), "");
  harness.advance(0.02);
  CHECK_EQ(harness.recorded(), "4");
}

TEST_CASE(control_messages_end_at_the_gate) {
  Harness harness("jitsrc");
  feed(harness, 1);
  const guint upstream = gst_harness_upstream_events_received(harness.get());
  const guint downstream = gst_harness_events_received(harness.get());
  gst_harness_push_upstream_event(harness.get(), gst_jit_event_new_sync(7, 1, 1, 1, 1));
  gst_harness_push_upstream_event(harness.get(),
                                  gst_jit_event_new_bottleneck(7, 1, 1, GST_SECOND, "in"));
  harness.push(gst_jit_event_new_bottleneck(8, 1, GST_SECOND, GST_SECOND, "outside"));
  harness.push(gst_jit_event_new_gate(GST_JIT_POLICY_OFF, FALSE, 1));
  CHECK_EQ(gst_harness_upstream_events_received(harness.get()), upstream);
  CHECK_EQ(gst_harness_events_received(harness.get()), downstream);
  CHECK_EQ(std::string(gst_structure_get_string(harness.stats().get(), "bottleneck")), "in");
}

}  // namespace
}  // namespace jit::test
