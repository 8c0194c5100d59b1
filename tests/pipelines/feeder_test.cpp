// SPDX-License-Identifier: LGPL-2.1-or-later

// An application that makes frames for appsrc when they are due.

#include <gst/app/gstappsrc.h>

#include <atomic>

#include "gst/base/clock.hpp"
#include "gst/jit/jit.h"
#include "tests/support/application.hpp"

namespace jit::test {
namespace {

constexpr const char* kSource =
    "appsrc name=app is-live=true format=time do-timestamp=true caps=test/x-frame ! ";
constexpr const char* kDetector = " ! identity name=detector ! fakesink name=sink";

// A rig whose application takes 30 ms to make a frame, and whose detector takes 100.
struct Feeding : Rig {
  explicit Feeding(const std::string& middle)
      : Rig(kSource + middle + kDetector),
        feeder(gst_jit_feeder_new(element("app").get(), nullptr)) {
    CHECK(feeder);
    set_cost("detector", [this] { return detector_ms.load(); });
    meter("sink");
  }
  ~Feeding() { change_state(GST_STATE_NULL); }
  Feeding(const Feeding&) = delete;
  Feeding& operator=(const Feeding&) = delete;

  bool push() {
    ++made;
    return gst_jit_feeder_push(feeder.get(), BufferPtr(gst_buffer_new()).get()) == GST_FLOW_OK;
  }
  bool wait(GstClockTime timeout = GST_CLOCK_TIME_NONE) {
    bool due = false;
    complete([&] { due = gst_jit_feeder_wait(feeder.get(), timeout); });
    return due;
  }
  [[nodiscard]] GstClockTime time_left() const {
    return gst_jit_feeder_get_time_left(feeder.get());
  }
  std::function<bool()> loop() {
    return [this] {
      return gst_jit_feeder_wait(feeder.get(), GST_CLOCK_TIME_NONE) && (spend(30), push());
    };
  }
  void check_pace(double fps, double most_age_ms) const {
    const Figures last = figures(second() - 2);
    CHECK_GE(last.fps, 0.98 * fps);
    CHECK_LE(last.fps, 1.02 * fps);
    CHECK_LE(last.worst_ms, most_age_ms + 0.1);
  }

  ObjectPtr<GstJitFeeder> feeder;
  std::atomic<double> detector_ms = 100;
  std::atomic<std::size_t> made = 0;
};

TEST_CASE(frames_are_ready_just_as_the_bottleneck_frees) {
  for (const std::string rest : {"", " ! jitfilter", " ! typebroker", " pool=one workers=1"}) {
    Feeding rig("jitsrc name=gate tune=latency" + rest);
    const Application application(rig, rig.loop());
    for (const double ms : {100.0, 250.0, 50.0}) {
      rig.detector_ms = ms;
      rig.run(5);
      rig.check_pace(1000 / ms, ms + 1);
    }
    CHECK_LE(rig.made - rig.shown().size(), 2U);
    CHECK_EQ(number(rig.stats("gate"), "skipped"), 0U);
  }
}

TEST_CASE(a_broker_serves_its_quickest_consumer_if_the_source_is_live) {
  Feeding rig("jitsrc ! typebroker name=b ! identity name=slow ! fakesink  b.");
  rig.set_cost("slow", 500);
  const Application application(rig, rig.loop());
  rig.run(6);
  rig.check_pace(10, 126);
}

TEST_CASE(nothing_is_lost_or_piles_up_before_a_broker_if_it_is_not) {
  Feeding rig("jitsrc ! typebroker");
  g_object_set(rig.element("app").get(), "is-live", FALSE, nullptr);
  const Application application(rig, rig.loop());
  rig.run(6);
  rig.check_pace(10, 400);
  CHECK_LE(rig.made - rig.shown().size(), 4U);
}

TEST_CASE(work_before_the_gate_is_part_of_making_a_frame) {
  Feeding rig("identity name=decoder ! jitsrc tune=latency ! jitfilter");
  rig.set_cost("decoder", 40);
  const Application application(rig, rig.loop());
  rig.run(4);
  rig.check_pace(10, 141);
}

TEST_CASE(the_gates_settings_hold) {
  for (const auto& [settings, fps, age] : {std::tuple("", 10, 126),
                                           {"max-rate=4", 4, 100},
                                           {"policy=reactive ! jitfilter", 10, 300}}) {
    Feeding rig(std::string("jitsrc ") + settings);
    const Application application(rig, rig.loop());
    rig.run(6);
    rig.check_pace(fps, age);
  }
}

TEST_CASE(an_event_loop_can_sleep_for_the_time_left) {
  Feeding rig("jitsrc tune=latency ! jitfilter");
  int wakes = 0;
  const Application application(rig, [&] {
    const GstClockTime left = rig.time_left();
    if (left == GST_CLOCK_TIME_NONE) return false;
    ++wakes;
    spend(left > 0 ? static_cast<double>(left) / GST_MSECOND : 30);
    return left > 0 || rig.push();
  });
  rig.run(6);
  rig.check_pace(10, 101);
  CHECK_LE(static_cast<std::size_t>(wakes), 4 * rig.made);
}

TEST_CASE(few_frames_are_made_for_a_hung_stage) {
  Feeding rig("jitsrc ! jitfilter");
  const Application application(rig, rig.loop());
  rig.run(2);
  rig.detector_ms = 15'000;
  rig.run(0.2);
  rig.detector_ms = 100;
  rig.run(14);
  CHECK_LE(rig.made - rig.shown().size(), 6U);
  rig.run(5);
  rig.check_pace(10, 126);
}

TEST_CASE(a_wait_ends_with_its_timeout_the_stream_or_the_pipeline) {
  Feeding rig("jitsrc");
  CHECK(!rig.wait());
  CHECK_EQ(rig.time_left(), GST_CLOCK_TIME_NONE);
  for (int round = 0; round < 2; ++round) {
    rig.run(0);
    CHECK(rig.wait(0));
    CHECK(rig.push());
    const Time before = now();
    CHECK(!rig.wait(20 * GST_MSECOND));
    CHECK_EQ((now() - before).count(), 20 * GST_MSECOND);
    CHECK(rig.wait());
    gst_app_src_end_of_stream(GST_APP_SRC(rig.element("app").get()));
    rig.run(1);
    CHECK(!rig.wait());
    CHECK(!rig.push());
    rig.change_state(GST_STATE_READY);
  }
}

TEST_CASE(a_wait_ends_when_a_stage_fails) {
  Feeding rig("jitsrc ! identity error-after=3");
  rig.run(0);
  while (rig.wait()) rig.push();
  // A stage is free for a moment before it has taken note of its failure.
  CHECK_GE(rig.made, 3U);
  CHECK_LE(rig.made, 4U);
}

TEST_CASE(unsuitable_elements_are_named) {
  const auto refused = [](const std::string& description) {
    return refusal(gst_jit_feeder_new, Pipeline(description).element("app").get());
  };
  CHECK_EQ(refused("fakesrc name=app ! jitsrc"), "app is not an appsrc.");
  CHECK_CONTAINS(refused("appsrc name=app ! fakesink"), "must be linked to a jitsrc");
  CHECK_CONTAINS(refused("appsrc name=app ! jitfilter ! jitsrc"), "before any other stage");
  CHECK_CONTAINS(refused("appsrc name=app ! queue ! jitsrc"), "no queue");
  CHECK_CONTAINS(refused("appsrc name=app ! tee name=t ! jitsrc  t. ! jitsrc"), "more than one");
  const Feeding rig("jitsrc");
  CHECK_EQ(refusal(gst_jit_feeder_new, rig.element("app").get()), "app already has a feeder.");
}

}  // namespace
}  // namespace jit::test
