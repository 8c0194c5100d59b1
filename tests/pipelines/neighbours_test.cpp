// SPDX-License-Identifier: LGPL-2.1-or-later

// Stock elements that hold frames for reasons of their own must not be taken for slow.

#include <filesystem>

#include "gst/base/probe.hpp"
#include "gst/jit/gstjitmeta.h"
#include "tests/support/check.hpp"
#include "tests/support/virtual_time.hpp"

namespace jit::test {
namespace {

std::string gated_camera() { return camera() + " ! jitsrc name=gate"; }

void check_skips_nothing(const std::string& description) {
  Rig rig(description);
  rig.run(3);
  const guint64 before = number(rig.stats("gate"), "admitted");
  rig.run(5);
  CHECK_GE(number(rig.stats("gate"), "admitted") - before, 149U);
  CHECK(rig.messages(GST_MESSAGE_ERROR).empty());
}

TEST_CASE(muxer_that_waits_for_late_audio) {
  for (const char* joint : {"queue", "jitfilter"}) {
    check_skips_nothing(
        gated_camera() + " ! jpegenc ! " + joint +
        " ! matroskamux name=mux ! fakesink"
        "  audiotestsrc is-live=true ! identity sync=true ts-offset=700000000 ! queue ! mux.");
  }
}

TEST_CASE(muxer_that_waits_for_an_encoder_behind_the_same_gate) {
  check_skips_nothing(gated_camera() +
                      " ! tee name=t ! jitfilter ! jpegenc ! matroskamux name=mux ! fakesink"
                      "  t. ! jitfilter ! x264enc threads=1 speed-preset=veryfast ! mux.");
}

TEST_CASE(splitmuxsink_that_gathers_a_gop) {
  const StringPtr folder(g_dir_make_tmp(nullptr, nullptr));
  check_skips_nothing(gated_camera() +
                      " ! x264enc tune=zerolatency threads=1 key-int-max=30 ! "
                      "splitmuxsink location=" +
                      folder.get() + "/%d.mp4");
  std::filesystem::remove_all(folder.get());
}

TEST_CASE(splitmuxsink_with_a_stage_before_its_sound) {
  const StringPtr folder(g_dir_make_tmp(nullptr, nullptr));
  check_skips_nothing(
      gated_camera() +
      " ! x264enc tune=zerolatency threads=1 key-int-max=30 ! splitmuxsink name=mux location=" +
      folder.get() + "/%d.mp4 audiotestsrc is-live=true ! jitfilter ! lamemp3enc ! mux.audio_0");
  std::filesystem::remove_all(folder.get());
}

TEST_CASE(mixer_that_waits_out_the_pipelines_latency) {
  check_skips_nothing(
      gated_camera() +
      " ! jitfilter ! compositor ! fakesink sync=true"
      "  audiotestsrc is-live=true ! audiomixer latency=300000000 ! fakesink sync=true");
}

TEST_CASE(unlinked_branch) {
  for (const char* joint : {"queue", "jitfilter"}) {
    check_skips_nothing(gated_camera() + " ! tee name=t ! jitfilter ! fakesink  t. ! " + joint);
  }
}

TEST_CASE(queue_that_two_gates_feed) {
  check_skips_nothing(
      gated_camera() +
      " ! funnel name=both ! queue ! fakesink sync=true ts-offset=200000000"
      "  videotestsrc is-live=true ! video/x-raw,width=64,height=48 ! jitsrc ! both.");
}

TEST_CASE(branch_can_be_stopped_behind_a_blocked_pad) {
  Rig rig(gated_camera() +
          " ! identity name=before ! jitfilter name=branch ! identity name=detector ! fakesink");
  rig.set_cost("detector", 700);
  rig.run(2.15);
  const ObjectPtr<GstPad> pad(gst_element_get_static_pad(rig.element("before").get(), "src"));
  const Probe block(pad.get(), GST_PAD_PROBE_TYPE_BLOCK,
                    [](GstPad*, GstPadProbeInfo*) { return GST_PAD_PROBE_OK; });
  rig.complete([&] { gst_element_set_state(rig.element("branch").get(), GST_STATE_NULL); });
  CHECK_EQ(GST_STATE(rig.element("branch").get()), GST_STATE_NULL);
}

TEST_CASE(slow_event_probe_holds_up_no_other_camera) {
  Rig rig(gated_camera() +
          " ! identity name=watched ! jitfilter ! identity name=detector ! fakesink"
          "  videotestsrc ! video/x-raw,width=64,height=48 ! jitsrc max-rate=10 !"
          " fakesink name=other");
  // A cost that varies makes the stage forecast anew on a timer, through the probe.
  rig.set_cost("detector", [frame = 0]() mutable { return ++frame % 3 == 0 ? 150 : 30; });
  rig.meter("other");
  rig.run(3);
  const ObjectPtr<GstPad> pad(gst_element_get_static_pad(rig.element("watched").get(), "src"));
  const Probe slow(
      pad.get(), GST_PAD_PROBE_TYPE_EVENT_UPSTREAM, [](GstPad*, GstPadProbeInfo* info) {
        if (GST_EVENT_TYPE(GST_PAD_PROBE_INFO_EVENT(info)) == GST_EVENT_CUSTOM_UPSTREAM)
          spend(1000);
        return GST_PAD_PROBE_OK;
      });
  rig.run(15);
  CHECK_GE(rig.figures(3).count, 149U);
  rig.change_state(GST_STATE_NULL);
}

TEST_CASE(system_clock_that_tells_wall_time) {
  const ObjectPtr<GstClock> wall(GST_CLOCK(gst_object_ref_sink(
      g_object_new(GST_TYPE_SYSTEM_CLOCK, "clock-type", GST_CLOCK_TYPE_REALTIME, nullptr))));
  gst_system_clock_set_default(wall.get());
  Pipeline pipeline(gated_camera() + " ! fakesink name=sink num-buffers=3");
  std::vector<gint64> ages;
  pipeline.on_buffer("sink", [&](GstBuffer* buffer) {
    const GstClockTime captured = gst_jit_buffer_get_frame_meta(buffer)->capture_time;
    ages.push_back(GST_CLOCK_DIFF(captured, (g_get_monotonic_time() + 1) * GST_USECOND));
  });
  CHECK(pipeline.play_until(3600));
  gst_system_clock_set_default(nullptr);
  CHECK(!ages.empty());
  // The two clocks are decades apart.
  for (const gint64 age : ages) CHECK(age >= 0 && age < 3600 * GST_SECOND);
}

}  // namespace
}  // namespace jit::test
