// SPDX-License-Identifier: LGPL-2.1-or-later

// When a stream stops, the statistics show it, and one warning names the cause.

#include <atomic>
#include <memory>
#include <optional>

#include "gst/base/object_lock.hpp"
#include "gst/base/probe.hpp"
#include "gst/jit/jit.h"
#include "tests/support/check.hpp"
#include "tests/support/virtual_time.hpp"

namespace jit::test {
namespace {

constexpr const char* kDetector = " ! identity name=detector";

// Few frames keep virtual time quick.
std::string slow_camera(const std::string& name = "camera") { return camera(4, name); }

double real(const GstStructure* stats, const char* field) {
  double value = NAN;
  gst_structure_get_double(stats, field, &value);
  return value;
}

bool is_stuck(const GstStructure* stats) {
  gboolean stuck = FALSE;
  CHECK(gst_structure_get_boolean(stats, "stuck", &stuck));
  return stuck != FALSE;
}

std::string bottleneck(const StructurePtr& stats) {
  return gst_structure_get_string(stats.get(), "bottleneck");
}

std::string warnings(const Rig& rig) {
  std::string all;
  for (GstMessage* message : rig.messages(GST_MESSAGE_WARNING)) all += text_of(message) + "\n";
  return all;
}

StructurePtr stats_of_pad(const Rig& rig, const char* pad) {
  const StructurePtr all = rig.stats("b");
  return StructurePtr(
      gst_structure_copy(gst_value_get_structure(gst_structure_get_value(all.get(), pad))));
}

// Holds one frame at that element's input, from 4 s to 14 s.
void hang(Rig& rig, GstElement* element, bool with_object_lock = false) {
  const ObjectPtr<GstPad> pad(gst_element_get_static_pad(element, "sink"));
  const auto done = std::make_shared<std::atomic<bool>>(false);
  add_probe(pad.get(), kProbeData, [=, &rig](GstPad*, GstPadProbeInfo*) {
    if (rig.second() < 4 || done->exchange(true)) return GST_PAD_PROBE_OK;
    std::optional<ObjectLock> lock;
    if (with_object_lock) lock.emplace(element);
    spend(10000);
    return GST_PAD_PROBE_OK;
  });
}

void check_stopped(const StructurePtr& stats, const std::string& culprit) {
  CHECK_EQ(bottleneck(stats), culprit);
  CHECK(is_stuck(stats.get()));
  CHECK_EQ(real(stats.get(), "rate"), 0);
  CHECK_EQ(real(stats.get(), "throughput"), 0);
  CHECK_GE(number(stats, "staleness-p99"), 4 * GST_SECOND);
}

void check_hang(const std::string& description, const std::vector<const char*>& stopped) {
  Rig rig(description);
  hang(rig, rig.element("detector").get());
  rig.run(13);
  for (const char* name : stopped) check_stopped(rig.stats(name), "detector");
  rig.run(4);
  CHECK_EQ(warnings(rig), "detector is stuck: no frame has passed it for 5 s.\n");
  for (const char* name : stopped) {
    CHECK(!is_stuck(rig.stats(name).get()));
    CHECK_LE(number(rig.stats(name), "since-last-frame"), GST_SECOND);
  }
}

TEST_CASE(a_detector_hangs_in_the_gates_stage) {
  check_hang(slow_camera() + " ! jitsrc name=a ! identity" + kDetector +
                 " ! identity ! jitfilter name=z ! fakesink",
             {"a", "z"});
}

TEST_CASE(a_detector_hangs_behind_any_joint) {
  for (const std::string joint : {"jitfilter", "queue", "jitfilter pool=one workers=1"}) {
    check_hang(slow_camera() + " ! jitsrc name=a ! identity ! " + joint + kDetector + " ! fakesink",
               {"a"});
  }
}

TEST_CASE(a_detector_hangs_behind_full_queues) {
  check_hang(slow_camera() + " ! jitsrc name=a policy=off ! " + kOneSlotQueue +
                 " ! jitfilter name=z" + kDetector + " ! fakesink",
             {"a", "z"});
}

TEST_CASE(a_sink_hangs) {
  check_hang(slow_camera() + " ! jitsrc name=a ! fakesink name=detector sync=true", {"a"});
}

TEST_CASE(a_wrapped_detector_hangs) {
  check_hang(slow_camera() + " ! jitsrc name=a ! jitfilter name=z element=\"identity " +
                 "name=detector\" ! fakesink",
             {"a", "z"});
}

TEST_CASE(a_replica_hangs) {
  Rig rig(slow_camera() +
          " ! jitsrc name=a ! jitfilter element=\"identity name=detector\" replicas=2 ! fakesink");
  rig.run(1);
  const ObjectPtr<GstElement> first(
      gst_bin_get_by_name(GST_BIN(rig.element("replica0").get()), "detector"));
  hang(rig, first.get());
  rig.run(12);
  check_stopped(rig.stats("a"), "detector");
  CHECK_EQ(warnings(rig), "detector is stuck: no frame has passed it for 5 s.\n");
}

TEST_CASE(a_detector_hangs_behind_a_join) {
  check_hang(slow_camera() + " ! jitsrc name=a ! jitfuse name=z" + kDetector + " ! fakesink " +
                 slow_camera("other") + " ! jitsrc name=b ! z.",
             {"a", "b", "z"});
}

TEST_CASE(a_detector_hangs_with_its_object_lock) {
  Rig rig(slow_camera() + " ! jitsrc name=a" + kDetector + " ! fakesink");
  hang(rig, rig.element("detector").get(), true);
  const ObjectPtr<GstElement> gate = rig.element("a");  // A look-up by name would wait too.
  rig.run(12);
  // The search tries the lock in real time.
  while (warnings(rig).empty()) rig.serve_bus(GST_SECOND / 100);
  GstStructure* stats = nullptr;
  g_object_get(gate.get(), "stats", &stats, nullptr);
  check_stopped(StructurePtr(stats), "detector");
}

TEST_CASE(one_branch_hangs) {
  Rig rig(slow_camera() + " ! typebroker name=b b.src_0 ! fakesink b.src_1" + kDetector +
          " ! fakesink");
  hang(rig, rig.element("detector").get());
  rig.run(13);
  check_stopped(stats_of_pad(rig, "src_1"), "detector");
  CHECK(!is_stuck(stats_of_pad(rig, "src_0").get()));
  CHECK_GE(real(stats_of_pad(rig, "src_0").get(), "rate"), 3.9);
  CHECK_EQ(bottleneck(rig.stats("b")), "detector");
  CHECK_EQ(warnings(rig), "detector is stuck: no frame has passed it for 5 s.\n");
}

TEST_CASE(an_attached_detector_hangs) {
  Rig rig(slow_camera() + " ! jitattach name=a element=\"identity name=detector\" ! fakesink");
  hang(rig, rig.element("detector").get());
  rig.run(13);
  const StructurePtr stats = rig.stats("a");
  CHECK_EQ(bottleneck(stats), "detector");
  CHECK(is_stuck(stats.get()));
  CHECK_EQ(real(stats.get(), "result-rate"), 0);
  CHECK_GE(real(stats.get(), "rate"), 3.9);
  CHECK_EQ(warnings(rig), "detector is stuck: no frame has passed it for 5 s.\n");
}

TEST_CASE(an_applications_worker_hangs) {
  Rig rig(slow_camera() + " ! jitsrc name=a ! appsink name=program");
  const std::unique_ptr<GstJitWorker, Releaser<g_object_unref>> worker(
      gst_jit_worker_new(rig.element("program").get(), nullptr));
  for (int i = 0; i < 16; ++i) {
    rig.run(0.25);
    const SamplePtr sample(gst_jit_worker_pull(worker.get(), 0));
  }
  rig.run(9);
  check_stopped(rig.stats("a"), "program");
  CHECK_EQ(warnings(rig), "program is stuck: no frame has passed it for 5 s.\n");
}

void silence(Rig& rig, bool silent) {
  g_object_set(rig.element("cable").get(), "drop", static_cast<gboolean>(silent), nullptr);
}

std::size_t count_posts(const Rig& rig) {
  std::size_t count = 0;
  for (GstMessage* message : rig.messages(GST_MESSAGE_ELEMENT))
    count += gst_message_has_name(message, "jit-stats") ? 1 : 0;
  return count;
}

TEST_CASE(a_camera_falls_silent_twice) {
  const std::string warning = "camera is silent: no frame has come from it for 6 s.\n";
  Rig rig(slow_camera() + " ! valve name=cable ! tee name=t ! jitsrc name=a ! jitfilter name=z " +
          "stats-interval=500000000 ! fakesink t. ! typebroker name=b ! fakesink");
  rig.run(4.1);
  silence(rig, true);
  const std::size_t posts = count_posts(rig);
  rig.run(20);
  CHECK_EQ(count_posts(rig) - posts, 40U);
  for (const auto& stats : {rig.stats("a"), rig.stats("z"), stats_of_pad(rig, "src_0")}) {
    check_stopped(stats, "camera");
    CHECK_EQ(number(stats, "since-last-frame") / GST_SECOND, 20U);
  }
  CHECK_GE(number(rig.stats("b"), "since-last-frame"), 20 * GST_SECOND);
  CHECK_EQ(warnings(rig), warning);

  silence(rig, false);
  rig.run(10);
  CHECK(!is_stuck(rig.stats("z").get()));
  silence(rig, true);
  rig.run(8);
  CHECK_EQ(warnings(rig), warning + warning);
}

TEST_CASE(a_camera_never_starts) {
  Rig rig("appsrc name=camera is-live=true ! jitsrc name=a stats-interval=1000000000 ! fakesink");
  rig.run(8.5);
  CHECK_EQ(bottleneck(rig.stats("a")), "camera");
  CHECK_GE(count_posts(rig), 7U);
  CHECK_EQ(warnings(rig), "");
  rig.run(40);
  check_stopped(rig.stats("a"), "camera");
  CHECK_EQ(number(rig.stats("a"), "since-last-frame") / GST_SECOND, 48U);
  CHECK_EQ(warnings(rig), "camera is silent: no frame has come from it for 30 s.\n");
}

void check_calm(Rig& rig, double seconds) {
  for (int second = 0; second < seconds; ++second) {
    rig.run(1);
    CHECK(!is_stuck(rig.stats("a").get()));
  }
  CHECK_EQ(warnings(rig), "");
}

TEST_CASE(a_slow_stage_is_not_stuck) {
  for (const std::string& source : {camera(1), std::string("videotestsrc")}) {
    Rig rig(source + " ! jitsrc name=a ! jitfilter" + kDetector + " ! fakesink async=false");
    rig.set_cost("detector", 12000);
    check_calm(rig, 55);
    CHECK_GE(real(rig.stats("a").get(), "rate"), 0.05);
  }
}

TEST_CASE(a_slow_camera_or_a_low_rate_is_not_silence) {
  for (const std::string start : {"1/10 ! jitsrc", "1/1 ! jitsrc max-rate=0.02"}) {
    Rig rig("videotestsrc is-live=true ! video/x-raw,framerate=" + start + " name=a ! fakesink");
    check_calm(rig, 60);
  }
}

TEST_CASE(a_wait_for_the_clock_is_not_a_hang) {
  for (const std::string end : {"fakesink sync=true",
                                "queue2 max-size-buffers=1 ! fakesink "
                                "sync=true",
                                "clocksync ! fakesink"}) {
    Rig rig("videotestsrc ! video/x-raw,framerate=1/40 ! jitsrc name=a ! " + end);
    check_calm(rig, 45);
  }
}

TEST_CASE(a_pause_a_preroll_and_the_end_are_calm) {
  Rig rig(slow_camera() + " ! jitsrc name=a stats-interval=1000000000 ! jitfilter ! fakesink " +
          "videotestsrc num-buffers=1 ! typebroker ! fakesink");
  rig.change_state(GST_STATE_PAUSED);
  check_calm(rig, 35);
  CHECK_LE(count_posts(rig), 1U);
  rig.change_state(GST_STATE_PLAYING);
  check_calm(rig, 4);
  rig.change_state(GST_STATE_PAUSED);
  check_calm(rig, 10);
  rig.change_state(GST_STATE_PLAYING);
  rig.complete([&] { gst_element_send_event(rig.get(), gst_event_new_eos()); });
  CHECK(rig.run_to_end(2));
  const std::size_t posts = count_posts(rig);
  check_calm(rig, 35);
  CHECK_EQ(count_posts(rig), posts);
}

TEST_CASE(a_suspended_process_finds_nothing_wrong) {
  Rig rig(slow_camera() + " ! jitsrc name=a" + kDetector + " ! fakesink");
  rig.set_cost("detector", 300);
  rig.run(4);
  rig.leap(20);
  check_calm(rig, 3);
}

}  // namespace
}  // namespace jit::test
