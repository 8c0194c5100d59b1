// SPDX-License-Identifier: LGPL-2.1-or-later

// Whole graphs: several sources, joins and sinks under one pace.

#include <atomic>
#include "gst/base/probe.hpp"
#include "tests/support/check.hpp"
#include "tests/support/reference_graph.hpp"
#include "tests/support/virtual_time.hpp"

namespace jit::test {
namespace {

std::string bottleneck_at(const Rig& rig, const char* element) {
  return gst_structure_get_string(rig.stats(element).get(), "bottleneck");
}

TEST_CASE(published_graph_runs_at_its_floors) {
  Rig rig(ReferenceGraph::description("predictive", 25));
  const ReferenceGraph graph(rig, [](double) { return 8; });
  rig.run(16);
  rig.change_state(GST_STATE_NULL);
  CHECK_LE(graph.mean(8, 1, 9, 16), 0.35);
  CHECK_LE(graph.mean(8, 2, 9, 16), 0.35);
  CHECK_LE(graph.mean(8, 3, 9, 16), 1.45);
  CHECK_LE(graph.mean(10, 3, 9, 16), 1.45);
  CHECK_EQ(graph.delays(8, 1, 8.5, 15.5).size(), 7U);
}

TEST_CASE(bottleneck_reaches_a_source_that_does_not_feed_it) {
  for (const std::string policy : {"predictive", "reactive"}) {
    Rig rig(
        "jitfuse name=join ! fakesink name=sink " + camera() + " ! jitsrc name=far policy=" +
        policy + " ! join. " + camera(30, "other") + " ! jitsrc policy=" + policy +
        " ! tee name=fork ! join.  fork. ! jitfilter ! identity name=slow ! fakesink async=false");
    rig.set_cost("slow", 200);
    rig.run(5);
    const guint64 before = number(rig.stats("far"), "admitted");
    rig.run(6);
    const guint64 admitted = number(rig.stats("far"), "admitted") - before;
    CHECK_GE(admitted, 28U);
    CHECK_LE(admitted, 31U);
    CHECK_CONTAINS(bottleneck_at(rig, "far"), "slow");
  }
}

TEST_CASE(picture_waits_for_its_deep_analysis_without_holding_the_camera_back) {
  for (const std::string policy : {"predictive", "reactive"}) {
    Rig rig("jitfuse name=join align=timestamp ! fakesink name=sink " + camera() +
            " ! jitsrc policy=" + policy + " ! tee name=fork ! join. fork." +
            " ! jitfilter ! identity name=a ! jitfilter ! identity name=b ! jitfilter ! identity "
            "name=c ! join.");
    for (const char* stage : {"a", "b", "c"}) rig.set_cost(stage, 100);
    rig.meter("sink");
    rig.run(10);
    CHECK_GE(rig.figures(5).fps, 9.5);
    CHECK_LE(rig.figures(5).mean_ms, policy == "reactive" ? 500 : 334);
    const StructurePtr stats = rig.stats("join");
    CHECK_EQ(number(stats, "discarded") + number(stats, "partial-sets") + number(stats, "skew-p99"),
             0U);
  }
}

TEST_CASE(branch_sets_the_pace_only_while_it_is_linked) {
  Rig rig("jitfuse name=join ! fakesink name=sink " + camera() + " ! jitsrc ! join. " +
          camera(30, "other") +
          " ! jitsrc ! tee name=fork ! join.  jitfilter name=branch ! identity name=slow ! "
          "fakesink async=false");
  rig.set_cost("slow", 200);
  rig.meter("sink");
  rig.run(3);
  CHECK(gst_element_link(rig.element("fork").get(), rig.element("branch").get()));
  rig.run(5);
  const ObjectPtr<GstPad> pad(gst_element_get_static_pad(rig.element("fork").get(), "src_1"));
  gst_element_release_request_pad(rig.element("fork").get(), pad.get());
  rig.run(6);
  CHECK_GE(rig.figures(1, 3).fps, 29.5);
  CHECK_LE(rig.figures(5, 8).fps, 5.2);
  CHECK_LE(rig.figures(5, 8).mean_ms, 40);
  CHECK_GE(rig.figures(11).fps, 29.5);
}

TEST_CASE(events_and_queries_do_not_multiply_with_the_paths) {
  constexpr int kDiamonds = 30;
  std::string description = camera(10) + " ! jitsrc name=gate";
  for (int i = 0; i < kDiamonds; ++i) {
    const std::string number = std::to_string(i);
    description += " ! tee name=fork" + number + " ! join" + number + ".  fork" + number +
                   ". ! jitfuse align=timestamp merge=largest name=join" + number;
  }
  std::atomic<int> events = 0;
  Rig rig(description + " ! identity name=slow ! fakesink name=sink sync=true qos=true");
  rig.set_cost("slow", 200);
  rig.meter("sink");
  const ObjectPtr<GstPad> pad(gst_element_get_static_pad(rig.element("gate").get(), "src"));
  const Probe counter(pad.get(), GST_PAD_PROBE_TYPE_EVENT_BOTH, [&](GstPad*, GstPadProbeInfo*) {
    ++events;
    return GST_PAD_PROBE_OK;
  });
  rig.run(4);
  events = 0;
  rig.run(4);
  CHECK_GE(rig.figures(4).fps, 4.8);
  CHECK_LE(events.load(), 20 * 20);
  CHECK(!gst_element_query(rig.get(), QueryPtr(gst_query_new_uri()).get()));
}

TEST_CASE(cycle_is_an_error) {
  gst_check_add_log_filter("GStreamer", G_LOG_LEVEL_WARNING,
                           g_regex_new("loop detected", {}, {}, nullptr), nullptr, nullptr,
                           nullptr);
  Rig rig("jitfuse name=join ! tee name=fork ! fakesink " + camera() +
          " ! jitsrc ! join.  fork. ! jitfilter ! join.");
  CHECK(rig.run_to_end(2));
  CHECK_CONTAINS(text_of(rig.messages(GST_MESSAGE_ERROR).at(0)), "Cycles are not supported");
}

}  // namespace
}  // namespace jit::test
