// SPDX-License-Identifier: LGPL-2.1-or-later

// A live camera in front of slow stages: what users of other tools run into.

#include <gst/app/gstappsink.h>

#include <atomic>
#include <random>
#include <set>

#include "gst/jit/jit.h"
#include "tests/support/check.hpp"
#include "tests/support/virtual_time.hpp"

namespace jit::test {
namespace {

constexpr double kPeriod = 1000.0 / 30;
constexpr const char* kDetector = " ! identity name=detector ! fakesink name=sink";

// A rig whose `detector` takes 100 ms, and whose `sink` is metered.
struct Detecting : Rig {
  explicit Detecting(const std::string& description) : Rig(description) {
    set_cost("detector", [this] { return detector_ms.load(); });
    meter("sink");
  }
  ~Detecting() { change_state(GST_STATE_NULL); }
  Detecting(const Detecting&) = delete;
  Detecting& operator=(const Detecting&) = delete;

  void check_fresh(double from, double other_work_ms = 0) const {
    CHECK_GE(figures(from).fps, 0.97 * 1000 / detector_ms);
    CHECK_LE(figures(from).worst_ms, other_work_ms + detector_ms + kPeriod + 0.1);
  }

  std::atomic<double> detector_ms = 100;
};

TEST_CASE(stock_queue_lags_which_shows_that_the_rig_can_fail) {
  Detecting rig(camera() + " ! queue" + kDetector);
  rig.run(8);
  CHECK_GE(rig.figures(6).mean_ms, 1000);
}

TEST_CASE(slow_detector_gets_fresh_frames_at_its_full_rate) {
  for (const char* recipe : {" ! jitsrc", " ! jitsrc ! jitfilter", " ! jitsrc ! jitsrc"}) {
    Detecting rig(camera() + recipe + kDetector);
    rig.run(6);
    rig.check_fresh(0.5);
  }
}

TEST_CASE(preprocessing_runs_once_a_result) {
  Detecting rig(camera() + " ! jitsrc ! identity name=prepare ! jitfilter" + kDetector);
  std::atomic<std::size_t> prepared = 0;
  rig.set_cost("prepare", [&] { return ++prepared, 25; });
  g_object_set(rig.element("camera").get(), "num-buffers", 180, nullptr);
  CHECK(rig.run_to_end(10));
  CHECK_EQ(prepared.load(), rig.shown().size());
  rig.check_fresh(0.5, 25);
}

TEST_CASE(camera_is_never_blocked_even_by_a_hung_stage) {
  Detecting rig(camera() + " ! identity name=drained ! jitsrc name=gate ! jitfilter" + kDetector);
  std::atomic<int> drained = 0;
  rig.on_buffer("drained", [&](GstBuffer*) { ++drained; });
  rig.run(2);
  rig.detector_ms = 8000;
  rig.run(1);
  rig.detector_ms = 100;
  rig.run(7);
  CHECK_GE(drained.load(), 300);
  CHECK_LE(number(rig.stats("gate"), "admitted"), rig.shown().size() + 6);
  rig.run(4);
  rig.check_fresh(11.5);
}

TEST_CASE(policies_rank_as_published) {
  const auto mean_ms = [](const std::string& policy) {
    Detecting rig(camera() + " ! jitsrc policy=" + policy + " ! jitfilter ! identity name=prepare" +
                  " ! jitfilter" + kDetector);
    rig.set_cost("prepare", 20);
    rig.detector_ms = 110;
    rig.run(10);
    CHECK_GE(rig.figures(5).fps, 8.8);
    return rig.figures(5).mean_ms;
  };
  CHECK_LE(mean_ms("predictive"), 130 + kPeriod);
  CHECK_LE(mean_ms("reactive"), 130 + kPeriod + 110);
  CHECK_GE(mean_ms("off"), 6 * 110);
}

TEST_CASE(policy_can_change_while_playing) {
  Detecting rig(camera() + " ! jitsrc name=gate ! jitfilter" + kDetector);
  for (const char* policy : {"reactive", "off", "predictive"}) {
    rig.run(2);
    gst_util_set_object_arg(G_OBJECT(rig.element("gate").get()), "policy", policy);
  }
  rig.run(4);
  CHECK_GE(rig.figures(5, 6).mean_ms, 400);
  rig.check_fresh(8);
}

TEST_CASE(appsink_recipe_gives_a_fresh_frame_at_each_pull) {
  for (const auto& [first, interval] : {std::pair(0.1, 0.1), {0.5, 0.5}, {5.0, 0.1}}) {
    Rig rig(camera() +
            " ! jitsrc ! videoconvert ! appsink name=app max-buffers=1 drop=true sync=false");
    const auto app = rig.element("app");
    std::set<GstClockTime> seen;
    rig.run(first);
    for (int pull = 0; pull < 10; ++pull, rig.run(interval)) {
      using SamplePtr = std::unique_ptr<GstSample, MiniObjectReleaser>;
      const SamplePtr sample(gst_app_sink_try_pull_sample(GST_APP_SINK(app.get()), 0));
      CHECK(sample);
      GstBuffer* buffer = gst_sample_get_buffer(sample.get());
      CHECK(seen.insert(GST_BUFFER_PTS(buffer)).second);
      CHECK_LE(gst_jit_frame_meta_get_age(gst_jit_buffer_get_frame_meta(buffer)), 34 * GST_MSECOND);
      // Nothing has piled up behind it.
      CHECK(!SamplePtr(gst_app_sink_try_pull_sample(GST_APP_SINK(app.get()), 0)));
    }
  }
}

TEST_CASE(pacing_outlives_a_closed_valve) {
  Detecting rig(camera() + " ! jitsrc ! valve name=valve ! jitfilter" + kDetector);
  for (const double closed : {0.15, 4.0}) {
    rig.run(2);
    g_object_set(rig.element("valve").get(), "drop", TRUE, nullptr);
    rig.run(closed);
    g_object_set(rig.element("valve").get(), "drop", FALSE, nullptr);
    const double reopened = rig.second();
    rig.run(3);
    rig.check_fresh(reopened + 1.5);
  }
}

TEST_CASE(pacing_outlives_frames_that_a_decoder_rejects) {
  Detecting rig(camera() + " ! jpegenc ! identity name=damage ! jitsrc ! jpegdec max-errors=-1" +
                " ! jitfilter" + kDetector);
  rig.on_buffer("damage", [&](GstBuffer* buffer) {
    if (rig.second() > 2 && rig.second() < 2.5) gst_buffer_memset(buffer, 2, 0, 200);
  });
  rig.run(7);
  CHECK_LE(rig.figures(2.3, 2.6).count, 0U);
  rig.check_fresh(4);
}

TEST_CASE(pacing_outlives_a_flush) {
  Detecting rig(camera() + " ! jitsrc ! identity name=before ! jitfilter" + kDetector);
  rig.run(2.05);
  rig.complete([&] {
    CHECK(gst_element_send_event(rig.element("camera").get(), gst_event_new_flush_start()));
    CHECK(gst_element_send_event(rig.element("camera").get(), gst_event_new_flush_stop(FALSE)));
  });
  rig.run(4);
  rig.check_fresh(3);
}

TEST_CASE(pacing_outlives_a_pause_and_a_restart) {
  Detecting rig(camera() + " ! jitsrc ! jitfilter" + kDetector);
  rig.run(2.05);
  rig.change_state(GST_STATE_PAUSED);
  rig.run(5);
  rig.change_state(GST_STATE_PLAYING);
  rig.run(3);
  rig.check_fresh(2.5);

  rig.change_state(GST_STATE_READY);
  const std::size_t before = rig.shown().size();
  rig.run(3);
  CHECK_GE(rig.shown().size() - before, 28U);
  CHECK_LE(rig.shown().back().age_ms, 100 + kPeriod + 0.1);
}

TEST_CASE(encoder_with_lookahead_keeps_the_rate) {
  Detecting rig(camera() + " ! jitsrc name=gate ! x264enc threads=1 ! jitfilter name=last" +
                kDetector);
  rig.run(20);
  CHECK_GE(rig.figures(12).fps, 9.7);
  CHECK_LE(number(rig.stats("last"), "in-stage"), 2U);
  CHECK_LE(rig.figures(16).mean_ms, rig.figures(12, 16).mean_ms + 100);
}

TEST_CASE(work_behind_a_stock_queue_is_paced) {
  for (const char* recipe :
       {" ! jitsrc name=gate ! queue", " ! jitsrc name=gate ! jitfilter ! queue ! queue",
        " ! jitsrc name=gate ! queue silent=true ! jitfilter"}) {
    Detecting rig(camera() + recipe + kDetector);
    rig.run(6);
    rig.check_fresh(1);
    CHECK_EQ(std::string(gst_structure_get_string(rig.stats("gate").get(), "bottleneck")),
             "detector+sink");
  }
}

TEST_CASE(leaky_queue_decouples_as_its_user_intends) {
  Rig rig(camera() + " ! jitsrc ! tee name=t ! jitfilter ! fakesink name=sink  t. ! " +
          kLeakyQueue + " ! identity name=detector ! fakesink");
  rig.set_cost("detector", 100);
  rig.meter("sink");
  rig.run(3);
  CHECK_GE(rig.figures(1).fps, 29.9);
}

TEST_CASE(slower_of_two_branches_sets_the_pace) {
  Detecting rig(camera() + " ! jitsrc ! tee name=t ! jitfilter ! identity name=quick ! fakesink" +
                "  t. ! jitfilter" + kDetector);
  rig.set_cost("quick", 40);
  rig.run(5);
  rig.check_fresh(1);
}

TEST_CASE(any_caps_are_paced) {
  for (const char* caps : {"image/jpeg", "video/x-raw,framerate=0/1", "application/x-unheard-of"}) {
    Detecting rig(camera() + " ! capssetter join=false replace=true caps=\"" + caps +
                  "\" ! jitsrc ! jitfilter" + kDetector);
    rig.run(3);
    rig.check_fresh(1);
  }
}

}  // namespace
}  // namespace jit::test
