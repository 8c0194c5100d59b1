// SPDX-License-Identifier: LGPL-2.1-or-later

// Sinks that wait for the clock and drop late frames, as video sinks do.

#include <atomic>

#include "tests/support/check.hpp"
#include "tests/support/virtual_time.hpp"

namespace jit::test {
namespace {

constexpr const char* kDisplay = " ! fakesink name=sink sync=true qos=true max-lateness=5000000";

TEST_CASE(clock_wait_is_not_a_bottleneck) {
  for (const char* recipe : {" ! jitsrc", " ! jitsrc ! jitfilter", " ! jitsrc ! queue"}) {
    Rig rig(camera() + recipe + kDisplay + " ts-offset=300000000");
    rig.meter("sink");
    rig.run(4);
    CHECK_GE(rig.figures(1).fps, 29.9);
    CHECK_LE(rig.figures(1).worst_ms, 300 + 34 + 20);
  }
}

TEST_CASE(clocksync_is_not_a_bottleneck) {
  Rig rig(camera() + " ! jitsrc ! jitfilter ! clocksync ts-offset=200000000 ! fakesink name=sink");
  rig.meter("sink");
  rig.run(6);
  CHECK_GE(rig.figures(2).fps, 29.9);
  CHECK_LE(rig.figures(2).worst_ms, 200 + 34);
}

TEST_CASE(slow_rendering_is_a_bottleneck) {
  Rig rig(camera() + " ! jitsrc name=gate ! jitfilter" + kDisplay);
  rig.set_cost("sink", 100);
  rig.meter("sink");
  rig.run(8);
  CHECK_GE(rig.figures(2).fps, 9.5);
  CHECK_LE(rig.figures(5).worst_ms, 100 + 34 + 20 + 34);
  CHECK_LE(number(rig.stats("gate"), "admitted"), rig.shown().size() + 8);
}

TEST_CASE(every_result_is_shown_and_the_rate_recovers) {
  for (const std::string joint : {"jitfilter", "queue"}) {
    Rig rig(camera() + " ! jitsrc ! identity name=first ! " + joint + " ! identity name=second" +
            kDisplay);
    std::atomic<bool> slow = false;
    std::atomic<std::size_t> results = 0;
    rig.set_cost("first", [&] { return slow ? 70 : 3; });
    rig.set_cost("second", [&] { return ++results, slow ? 110 : 4; });
    rig.meter("sink");
    const auto run_showing_all = [&](double seconds) {
      const std::size_t missing = results - rig.shown().size();
      rig.run(seconds);
      CHECK_LE(results - rig.shown().size(), missing + 1);
    };

    rig.run(2);
    slow = true;
    rig.run(4);
    const std::size_t changes = rig.messages(GST_MESSAGE_LATENCY).size();
    run_showing_all(6);
    CHECK_EQ(rig.messages(GST_MESSAGE_LATENCY).size(), changes);
    CHECK_GE(rig.figures(6).fps, 8.8);
    CHECK_LE(rig.figures(6).mean_ms, 180 + 34 + 20);

    slow = false;
    run_showing_all(5);
    CHECK_GE(rig.figures(15).fps, 29.9);
    CHECK_LE(rig.figures(15).mean_ms, 34 + 20);
    rig.change_state(GST_STATE_NULL);
  }
}

TEST_CASE(results_are_shown_though_the_application_never_reads_the_bus) {
  Rig rig(camera() + " ! jitsrc ! identity name=first ! jitfilter ! identity name=second" +
          kDisplay);
  rig.set_cost("first", 100);
  rig.set_cost("second", 100);
  rig.meter("sink");
  rig.change_state(GST_STATE_PLAYING);
  rig.advance(4);
  CHECK_GE(rig.figures(2).fps, 9.5);
}

TEST_CASE(qos_does_not_make_converters_drop_admitted_frames) {
  // A fixed latency makes every result late, and the sink says so.
  Rig rig(camera() + " ! jitsrc name=gate ! videoconvert ! video/x-raw,format=RGB ! jitfilter" +
          " ! videoconvert ! video/x-raw,format=GRAY8 ! identity name=detector" +
          " ! fakesink name=sink sync=true qos=true ts-offset=-2000000000");
  rig.set_cost("detector", 100);
  rig.meter("sink");
  g_object_set(rig.element("camera").get(), "num-buffers", 150, nullptr);
  CHECK(rig.run_to_end(10));
  CHECK_EQ(rig.shown().size(), number(rig.stats("gate"), "admitted"));
}

TEST_CASE(ungated_filter_declares_its_work) {
  Rig rig(camera(5) + " ! jitfilter ! identity name=first ! jitfilter ! identity name=second" +
          " ! jitfilter ! identity name=third" + kDisplay);
  for (const char* name : {"first", "second", "third"}) rig.set_cost(name, 150);
  rig.meter("sink");
  rig.run(8);
  CHECK_GE(rig.figures(3).fps, 4.99);
  CHECK_GE(rig.figures(3).mean_ms, 450);
}

}  // namespace
}  // namespace jit::test
