// SPDX-License-Identifier: LGPL-2.1-or-later

// What the tracer makes of whole pipelines, and whether its advice comes true.

#include <gst/app/gstappsrc.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "gst/base/text.hpp"
#include "gst/core/analysis/advice.hpp"
#include "gst/core/analysis/figures.hpp"
#include "gst/core/analysis/findings.hpp"
#include "gst/runtime/exec/processors.hpp"
#include "gst/tracer/output.hpp"
#include "gst/tracer/tracing.hpp"
#include "tests/support/check.hpp"
#include "tests/support/virtual_time.hpp"

namespace jit::test {
namespace {

#define CHECK_NEAR(value, expected, tolerance) CHECK_LE(std::abs((value) - (expected)), tolerance)

constexpr const char* kBareCamera =
    "videotestsrc name=camera is-live=true ! "
    "capsfilter name=mode caps=video/x-raw,format=I420,width=64,height=48,framerate=30/1";

struct Seen {
  trace::Trace trace = trace::whole();
  trace::Summary summary = summarize(trace);

  [[nodiscard]] const trace::Reading& at(const std::string& name) const {
    const auto node = std::ranges::find(trace.nodes, name, &trace::Node::name);
    CHECK(node != trace.nodes.end());
    return summary.readings[node - trace.nodes.begin()];
  }
  [[nodiscard]] double work(const std::string& name) const { return ms(at(name).work); }
  [[nodiscard]] double wait(const std::string& name) const { return ms(at(name).wait); }
  [[nodiscard]] double age(const std::string& name) const { return ms(at(name).age); }
  [[nodiscard]] double dropped(const std::string& name) const {
    return static_cast<double>(at(name).total.dropped);
  }
  [[nodiscard]] std::string bottleneck() const {
    return summary.bottleneck ? trace.nodes[*summary.bottleneck].name : "none";
  }
  [[nodiscard]] trace::Advice advice() const {
    const std::vector<trace::Advice> all = advise(trace, summary);
    return all.empty() ? trace::Advice{"none"} : all.front();
  }
  static double ms(std::optional<Duration> time) { return time ? in_ms(*time) : NAN; }
};

// Real waits for a processor have no place in virtual time.
void start_tracing() {
  use_thread_usage([] { return ThreadUsage{std::this_thread::get_id()}; });
  trace::start();
}

struct Traced {
  Seen seen;
  Figures shown;
};

// `costs` are in ms. The sink is metered, for a second opinion.
Traced run_traced(const std::string& description, const std::map<std::string, double>& costs,
                  double seconds) {
  start_tracing();
  Rig rig(description);
  for (const auto& [name, ms] : costs) rig.set_cost(name, ms);
  rig.meter("sink");
  rig.run(seconds);
  return {Seen(), rig.figures(0)};
}

TEST_CASE(names_cannot_steer_a_terminal) {
  trace::Trace trace;
  // NOLINTNEXTLINE(misc-misleading-bidirectional): that is what it tests.
  trace.nodes.push_back({.name = "a\033[2J\n\u009b\u202eé", .factory = "", .stuck = 3s});
  const std::vector<std::string> lines = to_lines(trace, summarize(trace));
  CHECK_CONTAINS(lines.front(), "Bottleneck: a [2J   é,");
  CHECK_CONTAINS(lines.back(), "> a [2J   é ");
}

TEST_CASE(text_is_cut_between_characters) {
  CHECK_EQ(shortened("ééééé", 3), "éé…");
  CHECK_EQ(shortened("é\xffé", 3), "é\ufffdé");
  CHECK_EQ(truncated("ééééé", 5), "éé");
}

// The lag is inside the source, where a tracer that starts its watch at the source's pad sees none.
TEST_CASE(age_includes_the_drivers_ring_and_the_bottleneck_is_named) {
  start_tracing();
  Rig rig(
      "appsrc name=camera is-live=true format=time max-buffers=4 leaky-type=upstream "
      "caps=video/x-raw,format=GRAY8,width=4,height=4,framerate=30/1 ! "
      "identity name=convert ! identity name=detector ! fakesink name=sink");
  rig.set_cost("convert", 5);
  rig.set_cost("detector", 95);
  rig.meter("sink");
  rig.run(0);
  for (int frame = 0; frame < 180; ++frame) {
    GstBuffer* buffer = gst_buffer_new_allocate(nullptr, 16, nullptr);
    buffer->pts = gst_element_get_current_running_time(rig.get());
    buffer->offset = frame;
    buffer->offset_end = frame + 1;
    gst_app_src_push_buffer(GST_APP_SRC(rig.element("camera").get()), buffer);
    rig.run(1.0 / 30);
  }
  const Seen seen;
  CHECK_GE(seen.age("sink"), 400);
  CHECK_NEAR(seen.age("sink"), rig.figures(0).mean_ms, 1);
  CHECK_NEAR(seen.wait("camera"), seen.age("sink") - 100, 5);
  CHECK_EQ(seen.bottleneck(), "detector");
  CHECK_NEAR(seen.work("detector"), 95, 0.1);
  CHECK_NEAR(seen.work("convert"), 5, 0.1);
  CHECK_NEAR(seen.at("sink").rate, 10, 0.2);
  CHECK_NEAR(seen.dropped("camera"), 110, 10);
  CHECK_CONTAINS(seen.advice().text, "Put jitsrc after camera.");
}

TEST_CASE(source_that_is_held_up_falls_ever_further_behind) {
  const auto [seen, shown] = run_traced(
      kBareCamera + std::string(" ! queue name=q ! identity name=detector ! fakesink name=sink"),
      {{"detector", 100}}, 6);
  CHECK_NEAR(seen.age("sink"), shown.mean_ms, 1);
  CHECK_NEAR(Seen::ms(seen.trace.nodes[seen.summary.sinks.at(0)].age_p99), shown.p99_ms, 100);
  const auto staleness = seen.trace.nodes[seen.summary.sinks.at(0)].staleness;
  CHECK_NEAR(Seen::ms(staleness.value_or(Staleness::Summary{}).mean), shown.staleness_ms, 1);
  CHECK(seen.at("sink").falling_behind);
  CHECK_LE(seen.at("q").load, 0.05);  // Being full is not work.
  CHECK_EQ(seen.dropped("q"), 0);
}

TEST_CASE(pool_that_is_short_of_workers_is_the_bottleneck) {
  std::string cameras;
  for (const std::string name : {"a", "b", "c"}) {
    cameras += camera(30, "camera_" + name) + " ! jitsrc pool=cpu" +
               (name == "c" ? " workers=2" : "") + " ! identity name=" + name + " ! fakesink " +
               (name == "c" ? "name=sink " : "");
  }
  const Seen seen = run_traced(cameras, {{"a", 50}, {"b", 50}, {"c", 50}}, 5).seen;
  CHECK_CONTAINS(verdict(seen.trace, seen.summary), "Bottleneck: pool cpu");
  CHECK_CONTAINS(verdict(seen.trace, seen.summary), "workers=2");
  CHECK_CONTAINS(seen.advice().text, "3 stages");
}

TEST_CASE(slowest_of_several_busy_stages_is_the_bottleneck_and_drops_are_placed) {
  const std::string leaky = std::string(" ! ") + kLeakyQueue;
  const auto [seen, shown] = run_traced(kBareCamera + leaky + " name=q1 ! identity name=a" + leaky +
                                            " name=q2 ! identity name=b" + leaky +
                                            " name=q3 ! identity name=c ! " + "fakesink name=sink",
                                        {{"a", 50}, {"b", 100}, {"c", 90}}, 6);
  CHECK_EQ(seen.bottleneck(), "b");
  CHECK_NEAR(seen.dropped("q1"), 60, 3);
  CHECK_NEAR(seen.dropped("q2"), 60, 3);
  CHECK_EQ(seen.dropped("q3") + seen.dropped("a") + seen.dropped("sink"), 0);
  CHECK_NEAR(seen.age("sink"), shown.mean_ms, 1);
  CHECK_NEAR(seen.wait("q1") + seen.wait("q2") + seen.wait("q3") + 240, shown.mean_ms, 15);
  CHECK(!seen.at("sink").falling_behind);
}

TEST_CASE(advice_comes_true) {
  const std::map<std::string, double> costs{{"a", 20}, {"b", 70}, {"c", 110}};
  const trace::Advice advice =
      run_traced(kBareCamera + std::string(" ! identity name=a ! identity name=b ! identity name=c"
                                           " ! fakesink name=sink"),
                 costs, 4)
          .seen.advice();
  CHECK_CONTAINS(advice.text, "Put jitsrc after mode and jitfilter before c.");

  const auto [seen, shown] = run_traced(
      kBareCamera + std::string(" ! jitsrc name=gate ! identity name=a ! identity name=b ! "
                                "jitfilter ! identity name=c ! fakesink name=sink"),
      costs, 10);
  CHECK_NEAR(Seen::ms(advice.latency) / shown.mean_ms, 1, 0.05);
  CHECK_NEAR(advice.rate.value_or(0) / shown.fps, 1, 0.05);
  CHECK_NEAR(seen.age("sink"), shown.mean_ms, 1);
  CHECK_EQ(seen.bottleneck(), "c");
  CHECK_NEAR(seen.dropped("gate") + static_cast<double>(seen.at("gate").total.out), 300, 4);
  CHECK(seen.advice().edits.empty());
}

TEST_CASE(no_gate_is_advised_where_a_leaky_queue_does_as_well) {
  const auto [seen, shown] = run_traced(
      kBareCamera + std::string(" ! ") + kLeakyQueue + " ! identity name=a ! fakesink name=sink",
      {{"a", 110}}, 4);
  CHECK_EQ(seen.bottleneck(), "a");
  CHECK(seen.advice().edits.empty());
}

TEST_CASE(tee_that_holds_a_display_back_should_be_a_broker) {
  const std::string display = " t. ! queue ! fakesink name=display";
  const trace::Advice advice =
      run_traced(kBareCamera + std::string(" ! tee name=t ! ") + kOneSlotQueue +
                     " name=q ! identity name=a ! fakesink name=sink" + display,
                 {{"a", 110}}, 3)
          .seen.advice();
  CHECK_CONTAINS(advice.text, "Put typebroker in place of t. Take q out.");

  const auto [seen, shown] = run_traced(
      kBareCamera + std::string(" ! typebroker name=t ! identity name=a ! fakesink name=sink") +
          display,
      {{"a", 110}}, 5);
  CHECK_NEAR(Seen::ms(advice.latency) / shown.mean_ms, 1, 0.05);
  CHECK_NEAR(seen.at("display").rate, 30, 1);
  CHECK_NEAR(seen.dropped("t"), 150 - 46, 4);
}

TEST_CASE(gate_belongs_after_the_decoder) {
  const auto [seen, shown] = run_traced(
      kBareCamera + std::string(" ! capssetter join=false replace=true caps=video/x-h264 ! "
                                "capssetter name=decoder join=false replace=true caps=video/x-raw "
                                "! identity name=a ! fakesink name=sink"),
      {{"a", 100}}, 2);
  // As if the camera had sent what the first capssetter does.
  trace::Trace coded = seen.trace;
  for (trace::Link& link : coded.links) {
    if (link.caps.find("I420") != std::string::npos) link.caps = "video/x-h264";
  }
  CHECK_CONTAINS(advise(coded, summarize(coded)).at(0).text, "Put jitsrc after decoder.");
}

TEST_CASE(waiting_for_the_clock_is_not_work) {
  const auto [seen, shown] =
      run_traced(kBareCamera + std::string(" ! queue ! identity name=a ! "
                                           "fakesink name=sink sync=true ts-offset=200000000"),
                 {{"a", 10}, {"sink", 3}}, 3);
  CHECK_EQ(seen.bottleneck(), "none");
  CHECK_NEAR(seen.work("sink"), 3, 0.5);
  CHECK_GE(seen.age("sink"), 200);

  const Seen synced =
      run_traced("videotestsrc ! clocksync name=sync ! fakesink name=sink", {}, 2).seen;
  CHECK_LE(synced.at("sync").load, 0.1);
  CHECK_NEAR(synced.at("sink").rate, 30, 1);
}

TEST_CASE(stream_that_the_clock_paces_is_live_from_there_on) {
  for (const std::string pacer : {"clocksync", "identity sync=true"}) {
    const std::string line =
        "videotestsrc ! video/x-raw,width=64,height=48 ! queue ! " + pacer +
        " name=pace ts-offset=500000000 ! identity name=a ! fakesink name=sink";
    CHECK_NEAR(run_traced(line, {{"a", 10}}, 2).seen.age("sink"), 10, 1);
    // Each of 40 frames is 67 ms later than the one before.
    const Seen slow = run_traced(line, {{"a", 100}}, 4.55).seen;
    CHECK_NEAR(slow.age("sink"), 1400, 40);
    CHECK(slow.at("sink").falling_behind);
    CHECK_CONTAINS(slow.advice().text, "Put jitsrc after pace.");
  }
}

TEST_CASE(camera_that_lags_shows_by_its_rtp_timestamps) {
  start_tracing();
  Rig rig(
      "appsrc name=camera is-live=true format=time do-timestamp=true "
      "caps=application/x-rtp,clock-rate=1000 ! jitsrc skip=never ! fakesink name=sink");
  rig.run(0);
  // Two packets for each frame, which are captured 4 ms apart and come 66 ms apart.
  for (guint8 packet = 0; packet < 120; ++packet) {
    const std::array<guint8, 12> header{0x80, 96, 0, packet,
                                        0,    0,  0, static_cast<guint8>(packet / 2 * 4)};
    gst_app_src_push_buffer(GST_APP_SRC(rig.element("camera").get()),
                            gst_buffer_new_memdup(header.data(), header.size()));
    rig.run(0.033);
  }
  const Seen seen;
  CHECK_EQ(seen.at("sink").total.out, 60U);
  CHECK_NEAR(seen.age("sink"), 59 * 62 / 2.0, 5);
  CHECK(seen.at("sink").falling_behind);
  CHECK_CONTAINS(seen.advice().text, "old when camera delivers them");
}

TEST_CASE(rate_behind_a_muxer_or_a_payloader_is_the_videos) {
  const std::string audio = " audiotestsrc is-live=true samplesperbuffer=441 ! m.";
  for (const auto& [packer, more] : {std::pair<std::string, std::string>{"matroskamux", ""},
                                     {"matroskamux", audio},
                                     {"avimux", ""},
                                     {"multipartmux", ""},
                                     {"rtpjpegpay mtu=200", ""}}) {
    const Seen seen = run_traced(kBareCamera + (" ! jpegenc ! " + packer) +
                                     " name=m ! queue ! fakesink name=sink" + more,
                                 {}, 2)
                          .seen;
    CHECK_NEAR(seen.at("m").rate, 30, 1.5);
    CHECK_NEAR(seen.at("sink").rate, 30, 1.5);
  }
}

TEST_CASE(rtcp_is_no_result) {
  const Seen seen =
      run_traced(
          kBareCamera +
              std::string(
                  " ! fakesink name=sink "
                  "fakesrc num-buffers=3 ! application/x-rtcp ! queue ! fakesink async=false"),
          {}, 1)
          .seen;
  CHECK_EQ(seen.summary.sinks.size(), 1U);
}

TEST_CASE(late_frames_valves_and_rate_changes_are_drops) {
  const Seen seen =
      run_traced(
          kBareCamera + std::string(" ! tee name=t ! valve name=shut drop=true ! fakesink "
                                    "async=false t. ! videorate name=rate drop-only=true ! "
                                    "video/x-raw,framerate=10/1 ! fakesink name=sink "
                                    "sync=true qos=true max-lateness=0 ts-offset=-500000000"),
          {}, 3)
          .seen;
  CHECK_NEAR(seen.dropped("shut"), 90, 1);
  CHECK_EQ(seen.dropped("t"), 0);
  CHECK_GE(seen.dropped("sink"), 1);
  CHECK_GE(seen.dropped("rate"), 55);
}

TEST_CASE(frames_are_followed_through_codecs_packets_and_bins) {
  const auto [seen, shown] = run_traced(
      kBareCamera + std::string(" ! ( x264enc name=encoder threads=1 bframes=2 b-adapt=false "
                                "rc-lookahead=5 ! rtph264pay mtu=200 ) ! rtph264depay ! "
                                "avdec_h264 max-threads=1 ! fakesink name=sink"),
      {}, 3);
  CHECK_GE(seen.wait("encoder"), 100);
  CHECK_NEAR(seen.age("sink"), shown.mean_ms, 1);
  for (const trace::Reading& reading : seen.summary.readings) CHECK_EQ(reading.total.dropped, 0U);
  CHECK_EQ(seen.trace.links.size(), seen.trace.nodes.size() - 1);
  CHECK_CONTAINS(seen.advice().text, "tune=zerolatency");
}

TEST_CASE(mixed_frame_is_as_old_as_its_oldest_input) {
  const Seen seen =
      run_traced(
          kBareCamera + std::string(" ! compositor name=mix latency=100000000 ! fakesink "
                                    "name=sink videotestsrc is-live=true ! "
                                    "video/x-raw,width=64,height=48 ! identity name=a ! mix."),
          {{"a", 20}}, 2)
          .seen;
  CHECK_NEAR(seen.age("sink"), 20, 5);
  CHECK_EQ(seen.dropped("mix"), 0);
  CHECK_EQ(seen.bottleneck(), "none");
}

TEST_CASE(element_that_hangs_is_named) {
  const Seen seen =
      run_traced(kBareCamera + std::string(" ! queue ! identity name=a ! fakesink name=sink"),
                 {{"a", 5000}}, 3)
          .seen;
  CHECK_CONTAINS(verdict(seen.trace, seen.summary), "Bottleneck: a, which has been on one frame");
  CHECK_GE(seen.at("a").load, 0.95);
}

TEST_CASE(stall_is_traced_to_where_frames_stopped_first) {
  start_tracing();
  Rig rig(kBareCamera +
          std::string(" ! queue ! valve name=cable ! queue ! fakesink name=sink "
                      "videotestsrc is-live=true num-buffers=5 ! fakesink name=done"));
  rig.run(3);
  CHECK(!Seen().summary.stalled);
  g_object_set(rig.element("cable").get(), "drop", TRUE, nullptr);
  rig.run(3);
  const Seen seen;
  CHECK_CONTAINS(verdict(seen.trace, seen.summary), "Stalled: no frame has left cable for 30");
  const trace::Trace recent = trace::take_recent();
  std::string text;
  for (const std::string& line : to_lines(recent, summarize(recent))) text += line;
  CHECK_CONTAINS(text, "sink: no frame for the last 30");
  CHECK(text.find("done: no frame") == std::string::npos);
}

TEST_CASE(encoder_that_keeps_the_pipeline_from_starting_is_named) {
  const Seen seen =
      run_traced(kBareCamera +
                     std::string(" ! tee name=t ! queue max-size-buffers=15 ! fakesink name=sink "
                                 "t. ! queue ! x264enc name=encoder threads=1 ! fakesink"),
                 {}, 3)
          .seen;
  CHECK_EQ(seen.bottleneck(), "sink");
  CHECK_CONTAINS(seen.advice().text, "sent none on. Set tune=zerolatency");
}

TEST_CASE(pause_and_seek_are_neither_work_nor_drops) {
  start_tracing();
  Rig rig(
      "videotestsrc ! video/x-raw,width=64,height=48 ! queue name=q ! identity name=a ! "
      "fakesink name=sink");
  rig.set_cost("a", 10);
  rig.run(1);
  rig.change_state(GST_STATE_PAUSED);
  rig.run(5);
  CHECK_EQ(Seen().trace.nodes.back().stuck.count(), 0);
  rig.change_state(GST_STATE_PLAYING);
  rig.run(1);
  rig.complete(
      [&] { gst_element_seek_simple(rig.get(), GST_FORMAT_TIME, GST_SEEK_FLAG_FLUSH, 0); });
  rig.run(1);
  const Seen seen;
  CHECK_LE(seen.work("sink"), 0.1);
  CHECK_NEAR(seen.work("a"), 10, 0.1);
  CHECK_LE(seen.wait("q"), 320);
  CHECK_EQ(seen.dropped("q"), 0);
}

TEST_CASE(frames_are_followed_through_replicas) {
  const Seen seen = run_traced(kBareCamera + std::string(" ! jitsrc ! jitfilter name=f replicas=2 "
                                                         "element=\"identity name=a\" ! "
                                                         "identity name=b ! fakesink name=sink"),
                               {{"b", 10}}, 2)
                        .seen;
  CHECK_GE(seen.at("f/a").total.out, 1U);
  CHECK_NEAR(seen.age("sink"), 10, 1);
  CHECK_EQ(seen.dropped("f/jit-replicas"), 0);
}

}  // namespace
}  // namespace jit::test
