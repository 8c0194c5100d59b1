// SPDX-License-Identifier: LGPL-2.1-or-later

// What the sweep measures, on stages whose costs are exact.

#include <atomic>
#include <future>
#include <mutex>
#include <string>

#include "gst/base/clock.hpp"
#include "gst/tool/sweep_runner.hpp"
#include "tests/support/check.hpp"
#include "tests/support/virtual_time.hpp"

#define CHECK_NEAR(value, wanted, tolerance) \
  (CHECK_GE(value, (wanted) - (tolerance)), CHECK_LE(value, (wanted) + (tolerance)))

namespace jit::test {
namespace {

using sweep::Reading;
using sweep::Trial;

constexpr const char* kFrames =
    "videotestsrc pattern=ball ! video/x-raw,format=I420,width=64,height=48,framerate=30/1";

// The runner builds its own pipelines, so an element's cost is in its name.
std::string work(int ms, const std::string& factory = "identity") {
  static int made = 0;
  return " ! " + factory + " signal-handoffs=true name=" + std::to_string(ms) + "ms" +
         std::to_string(++made);
}

gboolean spend_as_named(GSignalInvocationHint*, guint, const GValue* values, gpointer) {
  spend(g_ascii_strtod(GST_OBJECT_NAME(g_value_get_object(values)), nullptr));
  return TRUE;
}

void hook_costs() {
  for (const char* factory : {"identity", "fakesink"}) {
    const auto element = adopt(gst_element_factory_make(factory, nullptr));
    g_signal_add_emission_hook(g_signal_lookup("handoff", G_OBJECT_TYPE(element.get())), 0,
                               spend_as_named, nullptr, nullptr);
  }
}

double ms(Duration duration) { return 1000 * to_seconds(duration); }

class Lab : public VirtualTime {
 public:
  explicit Lab(const std::string& description) {
    static std::once_flag once;
    std::call_once(once, hook_costs);
    run([&] { bench_ = std::make_unique<tool::SweepRunner>(description); });
  }

  [[nodiscard]] const tool::SweepRunner& runner() const { return *bench_; }

  Trial trial(double rate) {
    Trial result;
    run([&] { result = bench_->measure(rate, 1s); });
    return result;
  }
  Reading at(double rate) { return trial(rate).sinks.at(0); }

 private:
  void run(const std::function<void()>& action) {
    std::future<void> done = std::async(std::launch::async, action);
    while (done.wait_for(0s) != std::future_status::ready) advance(0.05);
    done.get();
  }

  std::unique_ptr<tool::SweepRunner> bench_;
};

std::string failure_of(const std::function<void()>& action) try {
  action();
  return "no failure";
} catch (const std::runtime_error& error) {
  return error.what();
}

TEST_CASE(blocked_source_shows_as_queuing) {
  Lab lab(kFrames + work(20) + work(5, "fakesink sync=true"));
  const Reading idle = lab.at(20);
  CHECK_NEAR(idle.throughput, 20, 0.01);
  CHECK_NEAR(ms(idle.queuing), 0, 0.01);
  CHECK_NEAR(ms(idle.processing), 25, 0.01);

  // Half of the time since the start is backlog, and the step runs from 0.25 s to 1.25 s.
  const Reading overloaded = lab.at(80);
  CHECK_NEAR(overloaded.throughput, 40, 0.01);
  CHECK_NEAR(ms(overloaded.queuing), 375, 25);
  CHECK_NEAR(ms(overloaded.processing), 25, 0.01);
}

TEST_CASE(skipped_frames_are_not_throughput) {
  for (const std::string skipper : {"jitsrc", kLeakyQueue}) {
    Lab lab(kFrames + (" ! " + skipper) + work(40) + " ! fakesink");
    const Reading reading = lab.at(90);
    CHECK_NEAR(reading.throughput, 25, 1);
    CHECK_NEAR(ms(reading.processing), 40, 0.01);
    CHECK_LE(ms(reading.queuing), 1000.0 / 90);
  }
}

TEST_CASE(camera_is_outrun_from_the_gate_on) {
  const std::string stages = work(10) + " ! jitfilter" + work(15) + " ! fakesink";
  for (const std::string& head : {camera(5) + work(100) + " ! jitsrc name=gate",
                                  "jitsrc name=gate source=\"" + camera(5) + "\""}) {
    Lab lab(head + stages);
    CHECK_EQ(lab.runner().sample().inputs.at(0).name, "gate");
    const Reading reading = lab.at(60);
    CHECK_NEAR(reading.throughput, 60, 0.01);
    CHECK_NEAR(ms(reading.latency()), 25, 0.01);
  }
}

TEST_CASE(each_sink_has_its_own_reading) {
  Lab lab(kFrames + (" ! typebroker name=b b." + work(50)) + " ! fakesink name=slow b." + work(5) +
          " ! appsink name=quick");
  const Trial trial = lab.trial(60);
  CHECK((lab.runner().sinks() == std::vector<std::string>{"slow", "quick"}));
  CHECK_NEAR(trial.sinks.at(0).throughput, 20, 1);
  CHECK_NEAR(trial.sinks.at(1).throughput, 60, 0.01);
}

TEST_CASE(joined_sources_run_in_step) {
  for (const std::string join : {"jitfuse align=timestamp", "compositor"}) {
    Lab lab(join + " name=join" + work(10) + " ! fakesink " + kFrames + work(5) + " ! join. " +
            kFrames + work(15) + " ! join.");
    CHECK_EQ(lab.runner().sample().inputs.size(), 2U);
    const Reading reading = lab.at(20);
    CHECK_NEAR(reading.throughput, 20, 0.01);
    CHECK_NEAR(ms(reading.latency()), 25, 0.01);
  }
}

TEST_CASE(packets_of_one_frame_count_once) {
  Lab lab(std::string(kFrames) + " ! rtpvrawpay mtu=1000" + work(2) + " ! fakesink");
  const Reading reading = lab.at(20);
  CHECK_NEAR(reading.throughput, 20, 0.01);
  // The frame's 4608 bytes need five packets at least.
  CHECK_GE(ms(reading.processing), 10);
}

TEST_CASE_WITH("theoraenc", muxer_hides_no_frames) {
  Lab lab(kFrames + work(10) + " ! theoraenc ! oggmux ! fakesink");
  CHECK_NEAR(lab.at(50).throughput, 50, 0.5);
}

TEST_CASE(coded_clip_starts_at_a_keyframe_and_keeps_its_order) {
  tool::Clip clip;
  // A stray delta frame, then I P B B.
  for (const GstClockTime shown : {0, 1, 4, 2, 3}) {
    const BufferPtr buffer(gst_buffer_new_allocate(nullptr, 1, nullptr));
    GST_BUFFER_PTS(buffer.get()) = shown * GST_SECOND;
    if (shown != 1) GST_BUFFER_FLAG_SET(buffer.get(), GST_BUFFER_FLAG_DELTA_UNIT);
    clip.add(buffer.get(), nullptr);
  }
  clip.close();
  std::string order;
  for (int number = 0; number < 8; ++number) {
    const BufferPtr frame = clip.frame(number, number * 1ms, 1ms);
    order += GST_BUFFER_FLAG_IS_SET(frame.get(), GST_BUFFER_FLAG_DELTA_UNIT) ? " " : " key";
    order += std::to_string(GST_BUFFER_PTS(frame.get()) / GST_MSECOND);
  }
  CHECK_EQ(order, " key1 4 2 3 key5 8 6 7");
}

TEST_CASE(sample_of_large_frames_is_bounded) {
  const Lab lab("fakesrc sizetype=fixed sizemax=20000000 ! fakesink");
  CHECK_EQ(lab.runner().sample().inputs.at(0).clip->size(), 3U);
}

TEST_CASE(hung_stage_is_reported_and_left_behind) {
  Lab lab(kFrames + work(60'000) + " ! fakesink name=end");
  const Time began = now();
  CHECK_CONTAINS(failure_of([&] { lab.at(10); }), "No new frame has reached end");
  CHECK_LE(to_seconds(now() - began), 20);
  lab.advance(60);  // GStreamer waits for its threads at exit.
}

TEST_CASE(silent_source_is_reported) {
  CHECK_CONTAINS(failure_of([] { const Lab lab("appsrc ! fakesink name=end"); }),
                 "no frame to end");
}

}  // namespace
}  // namespace jit::test
