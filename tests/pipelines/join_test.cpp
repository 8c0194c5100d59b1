// SPDX-License-Identifier: LGPL-2.1-or-later

// Cameras and files that meet at a jitfuse.

#include <atomic>
#include <utility>
#include <vector>

#include "gst/base/probe.hpp"
#include "gst/jit/jit.h"
#include "tests/support/bursts.hpp"
#include "tests/support/check.hpp"
#include "tests/support/sets.hpp"
#include "tests/support/virtual_time.hpp"

namespace jit::test {
namespace {

std::string pair_of(const std::string& join, const std::string& first, const std::string& second,
                    const std::string& sink = "") {
  return "jitfuse name=join " + join + " ! identity name=work ! fakesink name=sink " + sink + " " +
         first + " ! join.sink_0 " + second + " ! join.sink_1";
}

std::string file(int frames, int fps) {
  return "videotestsrc num-buffers=" + std::to_string(frames) +
         " ! video/x-raw,width=16,height=16,framerate=" + std::to_string(fps) + "/1";
}

std::string notices(const Rig& rig) {
  std::string text;
  for (GstMessage* message : rig.messages(GST_MESSAGE_ELEMENT)) {
    const GstStructure* fields = gst_message_get_structure(message);
    if (!gst_structure_has_field(fields, "pad")) continue;
    const gchar* reason = gst_structure_get_string(fields, "reason");
    text += std::string(gst_structure_get_string(fields, "pad")) + " " +
            (reason != nullptr ? reason : "returned") + ";";
  }
  return text;
}

TEST_CASE(drifting_cameras_admit_their_nearest_frames) {
  // Their phase goes round once in 10 s.
  const std::string drifting =
      "videotestsrc is-live=true timestamp-offset=4000000 ! "
      "video/x-raw,width=16,height=16,framerate=299/10 ! jitsrc";
  for (const double cost : {5.0, 110.0}) {
    Rig rig(pair_of("align=timestamp", camera() + " ! jitsrc", drifting));
    rig.set_cost("work", cost);
    const Sets sets(rig, "sink");
    rig.run(2);
    const guint64 discarded = number(rig.stats("join"), "discarded");
    rig.run(12);
    CHECK_GE(sets.since(2).size(), 0.96 * 12 * std::min(29.9, 1000 / cost));
    double worst = 0;
    for (const SeenSet& set : sets.since(2)) {
      CHECK(set.complete);
      CHECK_LE(std::abs(set.skew_ms - std::abs(set.pts_ms[0] - set.pts_ms[1])), 0.01);
      worst = std::max(worst, set.skew_ms);
      if (cost < 33)
        CHECK_LE(1000 * set.second - std::max(set.pts_ms[0], set.pts_ms[1]), cost + 0.01);
    }
    CHECK(worst > 14 && worst < 18);
    CHECK_LE(number(rig.stats("join"), "discarded") - discarded, 2U);
    CHECK_GE(number(rig.stats("join"), "skew-mean"), GST_MSECOND);
    rig.change_state(GST_STATE_NULL);
  }
}

TEST_CASE(tolerance_keeps_frames_that_are_further_apart_out_of_sets) {
  Rig rig(pair_of("align=timestamp tolerance=5000000", camera() + " ! jitsrc",
                  camera(25, "other") + " ! jitsrc"));
  const Sets sets(rig, "sink");
  rig.run(5);
  CHECK_GE(sets.since(0).size(), 20U);
  for (const SeenSet& set : sets.since(0)) CHECK(set.complete && set.skew_ms <= 5);
  rig.change_state(GST_STATE_NULL);
}

TEST_CASE(silent_camera_returns_with_restarted_timestamps) {
  for (const std::string align : {"arrival", "timestamp"}) {
    for (const std::string gate : {" ! jitsrc", ""}) {
      Rig rig(pair_of("align=" + align, camera() + gate, camera(30, "other") + gate,
                      "sync=true max-lateness=100000000"));
      rig.set_cost("work", 50);
      const Sets sets(rig, "sink");
      const ObjectPtr<GstPad> pad(gst_element_get_static_pad(rig.element("camera").get(), "src"));
      // After its own wait for the clock, and before the ring.
      const Probe outage(pad.get(), GST_PAD_PROBE_TYPE_BUFFER, [](GstPad*, GstPadProbeInfo* info) {
        GstBuffer* frame = GST_PAD_PROBE_INFO_BUFFER(info);
        if (frame->pts < 3 * GST_SECOND) return GST_PAD_PROBE_OK;
        if (frame->pts < 7 * GST_SECOND) return GST_PAD_PROBE_DROP;
        frame->pts -= 7 * GST_SECOND;
        return GST_PAD_PROBE_OK;
      });
      rig.run(11);
      rig.change_state(GST_STATE_NULL);
      CHECK_EQ(notices(rig), "sink_0 silent;sink_0 returned;");
      CHECK_GE(sets.between(4.5, 7).size(), 45U);
      for (const SeenSet& set : sets.between(4.5, 7))
        CHECK(!set.complete && set.missing == "sink_0");
      CHECK_GE(sets.since(8).size(), 54U);
      for (const SeenSet& set : sets.since(8)) CHECK(set.complete && set.skew_ms < 34);
    }
  }
}

constexpr double kPeriodMs = 1000.0 / 30;
// The stalls fall on different phases of the cameras and the stages.
constexpr Bursts kBursts{.stall = 0.45, .every = 1.37};

// Of the sets from then on, the longest that the first input's newest result has been past capture.
double worst_staleness_ms(const Sets& sets, double from) {
  double worst = 0;
  double newest = 0;
  for (const SeenSet& set : sets.since(0)) {
    if (set.second >= from) worst = std::max(worst, 1000 * set.second - newest);
    if (!std::isnan(set.pts_ms[0])) newest = set.pts_ms[0];
  }
  return worst;
}

// Until a set has a frame that the second input captured in the last two periods before then.
double rejoin_ms(const Sets& sets, double second) {
  for (const SeenSet& set : sets.since(second)) {
    if (set.pts_ms[1] >= 1000 * second - 2 * kPeriodMs) return 1000 * (set.second - second);
  }
  return NAN;
}

TEST_CASE(sets_go_on_without_a_camera_in_a_stall_and_take_the_newest_of_its_burst) {
  for (const std::string align : {"arrival", "timestamp"}) {
    for (const std::string gate : {" ! jitsrc", ""}) {
      for (const double cost : {5.0, 90.0}) {
        Rig rig(pair_of("align=" + align, camera() + gate, network_camera() + gate));
        kBursts.apply(rig);
        rig.set_cost("work", cost);
        const Sets sets(rig, "sink");
        rig.run(kBursts.begins(3));
        rig.change_state(GST_STATE_NULL);
        const double pace = std::max(cost, kPeriodMs);
        // The first stall is waited out, since a slow stage looks the same.
        CHECK_LE(worst_staleness_ms(sets, kBursts.begins(1)), cost + 2 * pace + kPeriodMs);
        for (const SeenSet& set : sets.since(0))
          CHECK_LE(set.skew_ms, align == "arrival" ? 3 * kPeriodMs + 0.01 : 0);
        for (const int nth : {0, 1, 2}) {
          CHECK_LE(rejoin_ms(sets, kBursts.ends(nth)), cost + pace + kPeriodMs);
          for (const SeenSet& set : sets.between(kBursts.ends(nth) + 0.25, kBursts.begins(nth + 1)))
            CHECK(set.complete);
        }
        CHECK_EQ(notices(rig), "");
        CHECK(rig.messages(GST_MESSAGE_WARNING).empty());
      }
    }
  }
}

TEST_CASE(camera_that_stalls_is_lost_once_a_stall_outlasts_the_time_out) {
  Rig rig(pair_of("", camera() + " ! jitsrc", network_camera() + " ! valve name=valve ! jitsrc"));
  kBursts.apply(rig);
  const Sets sets(rig, "sink");
  rig.run(2);
  g_object_set(rig.element("valve").get(), "drop", TRUE, nullptr);
  rig.run(0.9);
  CHECK_EQ(notices(rig), "");
  rig.run(0.3);
  CHECK_EQ(notices(rig), "sink_1 silent;");
  g_object_set(rig.element("valve").get(), "drop", FALSE, nullptr);
  rig.run(0.3);
  rig.change_state(GST_STATE_NULL);
  CHECK_EQ(notices(rig), "sink_1 silent;sink_1 returned;");
  CHECK_LE(worst_staleness_ms(sets, 2), 2 * kPeriodMs + 1);
}

TEST_CASE(stall_is_waited_out_with_a_time_out_and_for_a_file_or_the_same_camera) {
  const std::string remote = network_camera() + " ! jitsrc";
  for (const std::string& description :
       {pair_of("timeout=600000000", camera() + " ! jitsrc", remote),
        pair_of("", remote, file(3000, 30)),
        pair_of("align=timestamp", remote + " ! tee name=fork",
                "fork. ! jitfilter ! identity sync=true ts-offset=150000000")}) {
    Rig rig(description);
    kBursts.apply(rig);
    rig.run(kBursts.begins(2));
    CHECK_EQ(number(rig.stats("join"), "partial-sets"), 0U);
    CHECK_GE(number(rig.stats("join"), "complete-sets"), 60U);
  }
}

TEST_CASE(stage_that_is_slow_now_and_then_is_waited_for) {
  for (const std::string align : {"arrival", "timestamp"}) {
    Rig rig(pair_of("align=" + align, camera() + " ! jitsrc",
                    camera(30, "other") + " ! jitsrc ! identity name=late"));
    rig.set_cost("late", [count = 0]() mutable { return ++count % 20 == 0 ? 450 : 10; });
    rig.run(5);
    CHECK_EQ(number(rig.stats("join"), "partial-sets"), 0U);
    CHECK_GE(number(rig.stats("join"), "complete-sets"), 60U);
  }
}

TEST_CASE(camera_whose_latency_grows_for_good_is_in_the_sets_again) {
  Rig rig(pair_of("", camera() + " ! jitsrc",
                  network_camera() + " ! queue ! identity name=link sync=true ! jitsrc"));
  const Sets sets(rig, "sink");
  rig.run(1);
  g_object_set(rig.element("link").get(), "ts-offset", gint64{300 * GST_MSECOND}, nullptr);
  rig.run(2.5);
  rig.change_state(GST_STATE_NULL);
  CHECK_GE(sets.since(2.5).size(), 29U);
  for (const SeenSet& set : sets.since(2.5)) CHECK(set.complete && set.skew_ms > 250);
}

// The join's lock is not recursive, and reading its statistics takes it.
TEST_CASE(discarded_frames_are_freed_outside_the_lock) {
  struct Watch {
    GstElement* join;
    std::atomic<guint64> freed = 0;
  };
  Rig rig(pair_of("partial=drop timeout=200000000", camera() + " ! identity name=mark",
                  camera(10, "other") + " ! valve name=valve"));
  const ObjectPtr<GstElement> join = rig.element("join");
  Watch watch{join.get()};
  rig.on_buffer("mark", [&watch](GstBuffer* frame) {
    // A pool would keep the memory, and frees one that is tagged.
    GST_BUFFER_FLAG_SET(frame, GST_BUFFER_FLAG_TAG_MEMORY);
    gst_mini_object_weak_ref(
        GST_MINI_OBJECT(gst_buffer_peek_memory(frame, 0)),
        [](gpointer data, GstMiniObject*) {
          GstStructure* stats = nullptr;
          g_object_get(static_cast<Watch*>(data)->join, "stats", &stats, nullptr);
          gst_structure_free(stats);
          ++static_cast<Watch*>(data)->freed;
        },
        &watch);
  });
  rig.run(1);
  g_object_set(rig.element("valve").get(), "drop", TRUE, nullptr);
  rig.run(1);
  const guint64 discarded = number(rig.stats("join"), "discarded");
  CHECK_GE(discarded, 45U);
  CHECK_GE(watch.freed.load(), discarded);
  rig.change_state(GST_STATE_NULL);
}

// A test clock runs its timers on the thread that moves it, which is this one.
TEST_CASE(time_out_runs_no_probe_on_the_timer_thread) {
  Rig rig(pair_of("timeout=200000000", camera() + " ! valve name=valve ! jitsrc",
                  camera(30, "other") + " ! jitsrc"));
  rig.run(1);
  std::atomic<int> on_timer = 0;
  std::atomic<int> elsewhere = 0;
  const ObjectPtr<GstPad> pad(gst_element_get_static_pad(rig.element("join").get(), "sink_1"));
  const Probe probe(pad.get(), GST_PAD_PROBE_TYPE_EVENT_UPSTREAM,
                    [&, timer = g_thread_self()](GstPad*, GstPadProbeInfo* info) {
                      if (GST_EVENT_TYPE(info->data) == GST_EVENT_CUSTOM_UPSTREAM)
                        ++(g_thread_self() == timer ? on_timer : elsewhere);
                      return GST_PAD_PROBE_OK;
                    });
  g_object_set(rig.element("valve").get(), "drop", TRUE, nullptr);
  rig.run(1);
  CHECK_EQ(notices(rig), "sink_0 silent;");
  CHECK_EQ(on_timer.load(), 0);
  CHECK_GE(elsewhere.load(), 1);
  rig.change_state(GST_STATE_NULL);
}

TEST_CASE(partial_sets_can_be_dropped) {
  Rig rig(pair_of("partial=drop timeout=200000000", camera() + " ! valve name=valve ! jitsrc",
                  camera(30, "other") + " ! jitsrc"));
  const Sets sets(rig, "sink");
  rig.run(1);
  g_object_set(rig.element("valve").get(), "drop", TRUE, nullptr);
  rig.run(0.4);
  CHECK_EQ(notices(rig), "sink_0 silent;");
  rig.run(1.6);
  CHECK_LE(number(rig.stats("join"), "waiting"), 1U);
  g_object_set(rig.element("valve").get(), "drop", FALSE, nullptr);
  rig.run(2);
  rig.change_state(GST_STATE_NULL);
  CHECK(sets.between(1.1, 3).empty());
  CHECK_GE(sets.since(4).size(), 29U);
  CHECK_GE(number(rig.stats("join"), "discarded"), 45U);
}

TEST_CASE(camera_that_never_starts_stalls_neither_a_camera_nor_a_file) {
  for (const std::string& other : {camera(30, "other") + " ! jitsrc", file(50, 30)}) {
    Rig rig(pair_of("", camera() + " ! valve drop=true drop-mode=forward-sticky-events ! jitsrc",
                    other));
    const Sets sets(rig, "sink");
    rig.run(3);
    rig.change_state(GST_STATE_NULL);
    CHECK_EQ(notices(rig), "sink_0 silent;");
    CHECK_GE(sets.since(0).size(), 50U);
  }
}

TEST_CASE(inputs_come_end_and_go_while_playing) {
  Rig rig(pair_of("", camera() + " ! jitsrc",
                  camera(30, "other") + " ! identity eos-after=60 ! jitsrc") +
          " " + camera(30, "third") + " ! jitsrc ! tee name=spare allow-not-linked=true");
  const Sets sets(rig, "sink");
  rig.run(3);
  CHECK(gst_element_link(rig.element("spare").get(), rig.element("join").get()));
  rig.run(2);
  for (const char* name : {"sink_1", "sink_2"}) {
    const ObjectPtr<GstPad> pad(gst_element_get_static_pad(rig.element("join").get(), name));
    gst_element_release_request_pad(rig.element("join").get(), pad.get());
  }
  rig.run(2);
  rig.change_state(GST_STATE_NULL);
  CHECK_EQ(notices(rig), "sink_1 ended;sink_2 removed;");
  CHECK_GE(sets.since(0).size(), 7 * 30 - 5U);
  for (const SeenSet& set : sets.between(3.2, 4.9))
    CHECK(set.pts_ms.size() == 3 && set.missing == "sink_1");
  for (const SeenSet& set : sets.since(5.1)) CHECK(set.pts_ms.size() == 1 && set.complete);
}

TEST_CASE(stand_in_of_a_format_that_is_refused_does_not_fail_the_stream) {
  Rig rig(pair_of("! video/x-raw,format=I420", camera() + " ! valve name=valve ! jitsrc",
                  camera(30, "other") + " ! jpegenc ! jitsrc"));
  const Sets sets(rig, "sink");
  for (const gboolean drop : {false, true, false}) {
    g_object_set(rig.element("valve").get(), "drop", drop, nullptr);
    rig.run(2);
  }
  rig.change_state(GST_STATE_NULL);
  CHECK(rig.messages(GST_MESSAGE_ERROR).empty());
  CHECK_EQ(rig.messages(GST_MESSAGE_WARNING).size(), 1U);
  CHECK_GE(sets.since(5).size(), 29U);
}

TEST_CASE(pause_loses_no_input) {
  Rig rig(
      pair_of("", camera() + " ! jitsrc", camera(30, "other") + " ! jitsrc ! identity name=late"));
  rig.set_cost("late", 20);
  rig.run(1.01);
  rig.change_state(GST_STATE_PAUSED);
  rig.advance(5);
  rig.change_state(GST_STATE_PLAYING);
  rig.run(1);
  CHECK_EQ(number(rig.stats("join"), "partial-sets"), 0U);
  CHECK_GE(number(rig.stats("join"), "complete-sets"), 55U);
}

TEST_CASE(hung_consumer_gathers_few_frames) {
  for (const std::string gate : {" ! jitsrc", ""}) {
    for (const std::string align : {"arrival", "timestamp"}) {
      Rig rig(pair_of("align=" + align, camera() + gate, camera(30, "other") + gate));
      rig.set_cost("work", [&] { return rig.second() > 1 && rig.second() < 2 ? 10'000 : 1; });
      rig.run(10);
      CHECK_LE(number(rig.stats("join"), "waiting") + number(rig.stats("join"), "in-stage"), 8U);
    }
  }
}

TEST_CASE(files_are_joined_without_loss) {
  for (const std::string gate : {"", " ! jitsrc", " ! jitsrc policy=reactive"}) {
    Rig rig(pair_of("", file(40, 30) + gate + " ! identity name=late", file(300, 30) + gate));
    rig.set_cost("late",
                 [first = true]() mutable { return std::exchange(first, false) ? 5000 : 3; });
    const Sets sets(rig, "sink");
    CHECK(rig.run_to_end(200));
    const std::vector<SeenSet> all = sets.since(0);
    CHECK_EQ(all.size(), 300U);
    for (std::size_t i = 0; i < all.size(); ++i) {
      CHECK_EQ(all[i].complete, i < 40);
      CHECK_EQ(std::lround(all[i].pts_ms[1] * 0.03), static_cast<long>(i));
    }
  }
}

TEST_CASE(first_set_waits_for_a_file_that_is_still_being_opened) {
  Rig rig("jitfuse name=join ! fakesink name=sink " + file(10, 30) +
          " ! jpegenc ! decodebin ! join. " + file(10, 30) +
          " ! jpegenc ! identity name=late ! decodebin ! join.");
  rig.set_cost("late", 200);
  const Sets sets(rig, "sink");
  CHECK(rig.run_to_end(10));
  CHECK_EQ(sets.since(0).size(), 10U);
  for (const SeenSet& set : sets.since(0)) CHECK(set.pts_ms.size() == 2 && set.skew_ms == 0);
}

TEST_CASE(streams_of_one_file_that_cannot_be_paired_are_warned_of_and_go_on_when_one_is_released) {
  Rig rig(pair_of("", file(400, 30) + " ! tee name=fork",
                  "fork. ! valve drop=true drop-mode=forward-sticky-events"));
  const Sets sets(rig, "sink");
  CHECK(!rig.run_to_end(6));
  CHECK_CONTAINS(text_of(rig.messages(GST_MESSAGE_WARNING).at(0)), "One input is full");
  const ObjectPtr<GstPad> pad(gst_element_get_static_pad(rig.element("join").get(), "sink_1"));
  gst_element_release_request_pad(rig.element("join").get(), pad.get());
  CHECK(rig.run_to_end(1));
  CHECK_EQ(sets.since(0).size(), 400U);
}

TEST_CASE(time_out_starts_and_ends_a_file_whose_partner_never_comes) {
  Rig rig(pair_of("timeout=300000000", file(10, 30), "appsrc"));
  const Sets sets(rig, "sink");
  CHECK(rig.run_to_end(1));
  CHECK_EQ(sets.since(0).size(), 10U);
}

TEST_CASE(file_keeps_the_pace_of_a_camera_that_is_lost) {
  Rig rig(pair_of("", camera() + " ! valve name=valve ! jitsrc", file(3000, 30)));
  rig.run(1);
  g_object_set(rig.element("valve").get(), "drop", TRUE, nullptr);
  rig.run(3);
  const guint64 partial = number(rig.stats("join"), "partial-sets");
  CHECK(partial > 50 && partial < 70);
}

TEST_CASE(live_sound_that_comes_in_bursts_loses_nothing) {
  const std::string sound = "audiotestsrc is-live=true samplesperbuffer=441";
  Rig rig(pair_of("", sound, sound + " ! queue ! identity name=late"));
  rig.set_cost("late", [count = 0]() mutable { return ++count % 10 == 0 ? 40 : 0; });
  rig.run(2);
  CHECK_EQ(number(rig.stats("join"), "discarded"), 0U);
  CHECK_GE(number(rig.stats("join"), "complete-sets"), 190U);
}

TEST_CASE(reactive_gates_that_are_out_of_phase_still_make_sets) {
  const std::string gate = " ! jitsrc policy=reactive";
  for (const double late : {20.0, 45.0, 70.0, 95.0}) {
    Rig rig(pair_of("align=timestamp", camera() + gate,
                    camera(30, "other") + gate + " ! identity name=late"));
    rig.set_cost("late", late);
    rig.set_cost("work", 100);
    rig.run(5);
    CHECK_GE(number(rig.stats("join"), "complete-sets"), 40U);
  }
}

TEST_CASE(files_of_different_rates_are_matched_by_time) {
  Rig rig(pair_of("align=timestamp", file(30, 30), file(10, 10)));
  const Sets sets(rig, "sink");
  CHECK(rig.run_to_end(1));
  const std::vector<SeenSet> all = sets.since(0);
  CHECK_EQ(all.size(), 30U);
  for (std::size_t i = 0; i < all.size(); ++i)
    CHECK(all[i].complete == (i % 3 == 0) && all[i].skew_ms == 0);
}

TEST_CASE(seek_restarts_every_input_once) {
  const std::string clip =
      "videotestsrc name=clip ! video/x-raw,width=16,height=16,framerate=10/1 ! jitsrc";
  for (const std::string& description :
       {pair_of("align=timestamp", clip,
                "videotestsrc ! video/x-raw,width=16,height=16,framerate=10/1", "sync=true"),
        pair_of("align=timestamp element=compositor", clip + " ! tee name=fork ! jitfilter",
                "fork. ! jitfilter", "sync=true")}) {
    std::atomic<int> flushes = 0;
    Rig rig(description);
    const Sets sets(rig, "sink");
    const ObjectPtr<GstPad> pad(gst_element_get_static_pad(rig.element("sink").get(), "sink"));
    const Probe counter(pad.get(), GST_PAD_PROBE_TYPE_EVENT_FLUSH, [&](GstPad*, GstPadProbeInfo*) {
      ++flushes;
      return GST_PAD_PROBE_OK;
    });
    rig.run(1);
    // The second seek comes after the end.
    for (const GstClockTime start : {5 * GST_SECOND, 2 * GST_SECOND}) {
      const std::size_t before = sets.since(0).size();
      CHECK(gst_element_seek(rig.get(), 1, GST_FORMAT_TIME, GST_SEEK_FLAG_FLUSH, GST_SEEK_TYPE_SET,
                             start, GST_SEEK_TYPE_SET, start + GST_SECOND - 1));
      rig.run(2);
      const std::vector<SeenSet> all = sets.since(0);
      CHECK_EQ(all.size() - before, 10U);
      for (std::size_t i = 0; i < 10; ++i) {
        CHECK(all[before + i].complete);
        CHECK_EQ(all[before + i].pts_ms[1],
                 static_cast<double>(start + 100 * GST_MSECOND * i) / GST_MSECOND);
      }
    }
    CHECK_EQ(flushes.load(), 4);
    CHECK_EQ(rig.messages(GST_MESSAGE_EOS).size(), 2U);
    rig.change_state(GST_STATE_NULL);
  }
}

TEST_CASE(runs_again_after_ready) {
  for (const std::string join : {"", "element=compositor"}) {
    Rig rig(pair_of(join, file(5, 30), file(5, 30)));
    const Sets sets(rig, "sink");
    for (const std::size_t runs : {1, 2}) {
      rig.change_state(GST_STATE_PLAYING);
      rig.run(1);
      CHECK_EQ(rig.messages(GST_MESSAGE_EOS).size(), runs);
      CHECK_EQ(sets.since(0).size(), 5 * runs);
      rig.change_state(GST_STATE_READY);
    }
  }
}

TEST_CASE(file_is_read_far_ahead_only_for_the_sake_of_another_input) {
  const std::string file =
      "videotestsrc pattern=black num-buffers=60 ! video/x-raw,format=GRAY8,width=1024,height=1024";
  const auto waiting = [](const std::string& description) {
    Rig rig("jitfuse name=join ! identity name=slow ! fakesink async=false  " + description);
    rig.set_cost("slow", 1000);
    rig.run(0.5);
    return number(rig.stats("join"), "waiting");
  };
  CHECK_EQ(waiting(file + " ! join."), 10U);
  CHECK_EQ(waiting(file + " ! join.  appsrc format=time ! join."), 60U);
}

}  // namespace
}  // namespace jit::test
