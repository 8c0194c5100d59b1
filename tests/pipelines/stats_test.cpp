// SPDX-License-Identifier: LGPL-2.1-or-later

// What the elements tell an application: statistics, bus messages and the frame meta.

#include <algorithm>
#include <atomic>
#include <cmath>

#include "gst/jit/jit.h"
#include "tests/support/check.hpp"
#include "tests/support/virtual_time.hpp"

namespace jit::test {
namespace {

double ms(const StructurePtr& stats, const char* field) {
  return static_cast<double>(number(stats, field)) / GST_MSECOND;
}

// The bottleneck in each message of that element.
std::vector<std::string> posted_by(const Rig& rig, const std::string& name) {
  std::vector<std::string> bottlenecks;
  for (GstMessage* message : rig.messages(GST_MESSAGE_ELEMENT)) {
    if (GST_MESSAGE_SRC_NAME(message) == name && gst_message_has_name(message, "jit-stats")) {
      bottlenecks.emplace_back(
          gst_structure_get_string(gst_message_get_structure(message), "bottleneck"));
    }
  }
  return bottlenecks;
}

std::string two_stages(const std::string& before_gate = "") {
  return camera() + before_gate +
         " ! jitsrc name=gate ! identity name=prepare ! jitfilter name=last ! "
         "identity name=detector ! fakesink name=sink";
}

double real(const StructurePtr& stats, const char* field) {
  double value = NAN;
  gst_structure_get_double(stats.get(), field, &value);
  return value;
}

TEST_CASE(latency_is_split_where_the_first_stage_starts) {
  Rig rig(two_stages(" ! identity name=driver"));
  rig.set_cost("driver", 12);
  rig.set_cost("prepare", 5);
  rig.set_cost("detector", 20);
  rig.run(7);
  const StructurePtr last = rig.stats("last");
  CHECK_LE(std::abs(ms(last, "queuing-latency") - 12), 0.01);
  CHECK_LE(std::abs(ms(last, "processing-latency") - 25), 0.01);
  CHECK_LE(std::abs(ms(last, "overall-latency") - 37), 0.01);
  CHECK_LE(std::abs(real(last, "throughput") - 30), 0.01);
}

// Inputs of 20 ms each are merged four into one, or split one into four, and each result takes 3
// ms.
TEST_CASE(measures_count_inputs_when_a_stage_turns_n_into_m) {
  struct Case {
    const char* duration;
    double rate;
    double overall_ms;
  };
  for (const auto& [duration, rate, overall_ms] :
       {Case{"2/25", 12.5, 60 + 3}, Case{"1/200", 200, 4 * 3}}) {
    for (const std::string joint : {"jitfilter name=last", "identity"}) {
      const bool one_stage = joint == "identity";
      Rig rig(std::string("audiotestsrc is-live=true samplesperbuffer=160 ! audio/x-raw,rate=8000 "
                          "! jitsrc name=") +
              (one_stage ? "last" : "gate") + " ! audiobuffersplit output-buffer-duration=" +
              duration + " ! " + joint + " ! identity name=work ! fakesink");
      rig.set_cost("work", 3);
      rig.run(8);
      const StructurePtr last = rig.stats("last");
      CHECK_LE(std::abs(real(last, "rate") - (one_stage ? 50 : rate)), 1);
      CHECK_LE(std::abs(real(last, "throughput") - 50), 0.5);
      CHECK_LE(std::abs(ms(last, "processing-latency") - overall_ms), 0.5);
    }
  }
}

TEST_CASE(stats_agree_with_an_outside_meter) {
  Rig rig(two_stages(" ! identity name=driver"));
  rig.set_cost("driver", 12);
  rig.set_cost("prepare", 20);
  rig.set_cost("detector", 110);
  rig.meter("sink");
  g_object_set(rig.element("camera").get(), "num-buffers", 300, nullptr);
  CHECK(rig.run_to_end(12));

  const StructurePtr gate = rig.stats("gate");
  CHECK_EQ(number(gate, "admitted"), rig.shown().size());
  CHECK_EQ(number(gate, "skipped"), 300 - rig.shown().size());
  CHECK_EQ(number(gate, "skipped-busy"), number(gate, "skipped"));
  CHECK_EQ(ms(gate, "bottleneck-time"), 110);

  const StructurePtr last = rig.stats("last");
  const Figures outside = rig.figures(rig.shown().back().second - 5);
  CHECK_LE(std::abs(real(last, "rate") - outside.fps), 0.05);
  CHECK_LE(std::abs(ms(last, "age-mean") - outside.mean_ms), 0.5);
  CHECK_LE(std::abs(ms(last, "age-p99") - outside.p99_ms), 0.5);
  CHECK_LE(std::abs(ms(last, "staleness") - outside.staleness_ms), 1);
  CHECK_LE(std::abs(ms(last, "staleness-p99") - outside.staleness_p99_ms), 2);
  CHECK_LE(std::abs(ms(last, "working-time") - 110), 0.01);
  CHECK_LE(std::abs(ms(last, "waiting-time") - (outside.mean_ms - 12 - 20 - 110)), 0.5);
  CHECK_EQ(posted_by(rig, "last").size(), 1U);
}

TEST_CASE(staleness_is_the_latency_and_half_a_gap_and_grows_in_a_stall) {
  Rig rig(camera(10) + " ! valve name=valve ! jitsrc name=gate ! identity name=work ! fakesink");
  rig.set_cost("work", 30);
  rig.run(6.05);
  CHECK_LE(std::abs(ms(rig.stats("gate"), "staleness") - (30 + 50)), 0.5);
  CHECK_LE(std::abs(ms(rig.stats("gate"), "staleness-p99") - (30 + 99)), 0.5);
  g_object_set(rig.element("valve").get(), "drop", TRUE, nullptr);
  rig.run(4.98);
  // Half of the 10 s are a rise from 30 to 5030 ms.
  CHECK_LE(std::abs(ms(rig.stats("gate"), "staleness") - (80 + 2530) / 2.0), 15);
  CHECK_LE(std::abs(ms(rig.stats("gate"), "staleness-p99") - 4930), 15);
}

TEST_CASE(meta_accounts_for_the_whole_age_across_codecs) {
  Rig rig(camera() +
          " ! identity name=driver ! jitsrc ! jpegenc ! identity name=prepare ! jitfilter ! "
          "jpegdec ! videoconvert ! video/x-raw,format=RGB ! identity name=detector ! fakesink");
  rig.set_cost("driver", 12);
  rig.set_cost("prepare", 20);
  guint64 sequence = 0;
  rig.on_buffer("detector", [&](GstBuffer* buffer) {
    const GstJitFrameMeta* meta = gst_jit_buffer_get_frame_meta(buffer);
    CHECK(meta != nullptr);
    CHECK_EQ(meta->sequence, ++sequence);
    CHECK_EQ(meta->working_time, 20 * GST_MSECOND);
    CHECK_EQ(gst_jit_frame_meta_get_age(meta), 32 * GST_MSECOND + meta->waiting_time);
    spend(110);
  });
  rig.run(3);
  rig.change_state(GST_STATE_NULL);
  CHECK_GE(sequence, 25U);
}

TEST_CASE(gate_posts_when_the_bottleneck_moves_and_only_then) {
  Rig rig(two_stages());
  rig.set_cost("prepare", [&] { return rig.second() < 6 ? 5 : 200; });
  rig.set_cost("detector", [&] { return rig.second() < 3 ? 10 : 100; });
  rig.run(12);
  CHECK(posted_by(rig, "gate") == std::vector<std::string>({"detector+sink", "prepare"}));
  CHECK(posted_by(rig, "last").empty());
  CHECK_EQ(std::string(gst_structure_get_string(rig.stats("last").get(), "bottleneck")), "prepare");
}

TEST_CASE(stats_are_posted_at_the_interval) {
  Rig rig(two_stages());
  for (const char* name : {"gate", "last"}) {
    g_object_set(rig.element(name).get(), "stats-interval", 500 * GST_MSECOND, nullptr);
  }
  rig.run(5.2);
  CHECK_EQ(posted_by(rig, "gate").size(), 10U);
  CHECK_EQ(posted_by(rig, "last").size(), 10U);
}

TEST_CASE(max_rate_is_a_reason_of_its_own) {
  Rig rig(camera() + " ! jitsrc name=gate max-rate=10 ! fakesink");
  rig.run(3.01);
  const StructurePtr stats = rig.stats("gate");
  CHECK_EQ(number(stats, "admitted"), 31U);
  CHECK_EQ(number(stats, "skipped-rate"), 60U);
  CHECK_EQ(number(stats, "skipped-busy"), 0U);
}

}  // namespace
}  // namespace jit::test
