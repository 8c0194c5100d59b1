// SPDX-License-Identifier: LGPL-2.1-or-later

// The pace and the wishes of graphs that are cut by links.

#include <array>

#include "tests/support/check.hpp"
#include "tests/support/linked.hpp"
#include "tests/support/reference_graph.hpp"
#include "tests/support/stalls.hpp"

namespace jit::test {
namespace {

TEST_CASE(chain_that_is_cut_behaves_as_it_does_whole) {
  for (const char* policy : {"predictive", "reactive"}) {
    std::vector<Figures> seen;
    for (const bool cut : {false, true}) {
      Linked rig(camera() + " ! jitsrc name=gate policy=" + policy + " ! identity name=w0" +
                 (cut ? link("a") : " ! jitfilter") + " ! identity name=w1" +
                 (cut ? link("b") : " ! jitfilter") + " ! identity name=w2 ! fakesink name=sink");
      for (const auto& [name, ms] : {std::pair("w0", 45), {"w1", 70}, {"w2", 110}})
        rig.set_cost(name, ms);
      rig.meter("w0");
      rig.meter("sink");
      rig.connect(cut ? 2 : 0);
      rig.run(12);
      seen.push_back(rig.figures(5, 12, "sink"));
      CHECK_LE(rig.figures(5, 12, "w0").count, seen.back().count + 1);
      CHECK_EQ(rig.bottleneck("gate"), "w2+sink");
    }
    CHECK_GE(seen[1].fps, 0.98 * seen[0].fps);
    // The reactive policy keeps whatever the start has left waiting: up to a frame in each slot.
    const double limit = policy == std::string("reactive") ? 225 + 2 * 110 : seen[0].mean_ms + 3;
    CHECK_LE(seen[1].mean_ms, limit);
  }
}

TEST_CASE(a_subscribers_display_is_fresh_soon_after_a_stall) {
  // A stop of both ends, and a stall on each side of the link.
  for (const Stall& stall : {kStalls[0], kStalls[3], kStalls[7]}) {
    Linked rig(camera() + " ! identity name=lens ! jitsrc ! identity name=first" + link("a") +
               " ! identity name=second" + stall.sink());
    rig.connect(1);
    check_recovery(rig, stall);
  }
}

TEST_CASE(published_graph_behaves_over_seventeen_links_as_it_does_whole) {
  const auto ends = [](int, int number) {
    const std::string uri = " uri=jit:///" + std::to_string(number);
    return std::pair("brokersink" + uri, "brokersrc" + uri);
  };
  std::vector<std::array<double, 3>> delays;
  for (const bool cut : {false, true}) {
    Linked rig(cut ? ReferenceGraph::description("predictive", 25, 64, ends)
                   : ReferenceGraph::description("predictive", 25));
    const ReferenceGraph graph(rig, [](double) { return 9; });
    rig.connect(cut ? 17 : 0);
    rig.run(20);
    rig.change_state(GST_STATE_NULL);
    CHECK_EQ(graph.delays(8, 3, 13.5, 19.5).size(), 6U);
    delays.push_back(
        {graph.mean(8, 1, 13, 20), graph.mean(8, 2, 13, 20), graph.mean(8, 3, 13, 20)});
  }
  // One period of the cameras.
  for (std::size_t source = 0; source < 3; ++source)
    CHECK_LE(delays[1].at(source), delays[0].at(source) + 0.04);
}

TEST_CASE(branches_that_rejoin_behind_links_pair_each_frame_with_itself) {
  Linked rig(camera() + " ! jitsrc ! tee name=t ! jitfilter ! identity name=quick" + link("a") +
             " ! f. t. ! jitfilter ! identity name=slow" + link("b") +
             " ! f. jitfuse name=f ! identity name=last ! fakesink name=sink");
  for (const auto& [name, ms] : {std::pair("quick", 20), {"slow", 70}, {"last", 110}})
    rig.set_cost(name, ms);
  rig.meter("slow");
  rig.meter("sink");
  int mismatched = 0;
  rig.on_buffer("sink", [&](GstBuffer* set) {
    const GstBuffer* a = member_of(set, "sink_0");
    const GstBuffer* b = member_of(set, "sink_1");
    mismatched += rig.second() > 3 && (a == nullptr || b == nullptr || a->pts != b->pts) ? 1 : 0;
  });
  rig.connect(2);
  rig.run(9);
  rig.change_state(GST_STATE_NULL);
  CHECK_EQ(mismatched, 0);
  CHECK_GE(rig.figures(3, 9, "sink").fps, 8.7);
  CHECK_LE(rig.figures(3, 9, "sink").mean_ms, 180 + kPeriod);
  CHECK_LE(rig.figures(3, 9, "slow").fps, 9.2);
}

TEST_CASE(cameras_behind_links_admit_the_same_instants) {
  Linked rig(camera(30, "left") + " ! jitsrc name=gate" + link("a") + " ! f. " +
             camera(30, "right") + " ! jitsrc" + link("b") +
             " ! f. jitfuse name=f align=timestamp ! identity name=work ! fakesink name=sink");
  rig.set_cost("work", 110);
  rig.meter("sink");
  rig.connect(2);
  rig.run(3);
  const guint64 partial = number(rig.stats("f"), "partial-sets");
  const guint64 admitted = number(rig.stats("gate"), "admitted");
  rig.run(5);
  CHECK_EQ(number(rig.stats("f"), "partial-sets"), partial);
  CHECK_GE(rig.figures(3).fps, 8.6);
  CHECK_LE(rig.figures(3).mean_ms, 110 + kPeriod);
  CHECK_LE(number(rig.stats("gate"), "admitted") - admitted, 47U);
}

TEST_CASE(subscribers_have_their_own_caps_and_pace_and_the_source_follows_them) {
  Linked rig(kModes + std::string(" ! jitsrc name=gate ! identity name=work") + sink("door"));
  Pipeline quick(src("door") + " ! video/x-raw,format=RGB,width=32,height=24 ! fakesink name=sink");
  Pipeline slow(src("door") +
                " ! video/x-raw,format=GRAY8,width=320,height=180 ! identity name=work ! "
                "fakesink name=sink");
  slow.set_cost("work", 200);
  quick.meter("sink");
  slow.meter("sink");
  rig.run(1);
  const guint64 alone = number(rig.stats("gate"), "admitted");
  rig.run(4);
  CHECK_LE(number(rig.stats("gate"), "admitted"), alone + 1);

  rig.join(quick);
  rig.join(slow);
  rig.run(6);
  CHECK_GE(quick.figures(1).fps, 29.5);
  CHECK_LE(quick.figures(1).worst_ms, 1);
  CHECK_GE(slow.figures(1).fps, 4.8);
  CHECK_LE(slow.figures(1).mean_ms, 200 + kPeriod);
  CHECK_CONTAINS(caps_at(quick, "sink"), "width=(int)32");
  CHECK_CONTAINS(caps_at(rig, "work"), "width=(int)320");

  rig.leave(slow);
  rig.run(3);
  CHECK_CONTAINS(caps_at(rig, "work"), "width=(int)64,");
  CHECK_GE(quick.figures(6).fps, 29.5);
  rig.leave(quick);
  CHECK(rig.messages(GST_MESSAGE_WARNING).size() <= 1);
}

TEST_CASE(wishes_and_pace_carry_through_stacked_brokers) {
  Linked rig(
      kModes + std::string(" ! jitsrc name=gate ! identity name=work") + link("a") +
      " ! videoflip method=rotate-180" + link("b") +
      " ! video/x-raw,format=GRAY8,width=64,height=48 ! identity name=slow ! fakesink name=sink");
  rig.set_cost("slow", 200);
  rig.meter("work");
  rig.meter("sink");
  rig.connect(2);
  rig.run(10);
  CHECK_CONTAINS(caps_at(rig, "work"), "width=(int)64,");
  CHECK_LE(rig.figures(6, 10, "work").fps, 5.1);
  CHECK_GE(rig.figures(6, 10, "sink").fps, 4.8);
  CHECK_LE(rig.figures(6, 10, "sink").mean_ms, 200 + kPeriod);
}

TEST_CASE(wish_and_rate_can_change_while_frames_are_on_their_way) {
  Linked rig(camera() + link("a") +
             " name=src ! capsfilter name=wish caps=video/x-raw,width=32 ! identity name=work ! "
             "fakesink name=sink");
  rig.set_cost("work", 60);
  rig.meter("sink");
  rig.connect(1);
  for (const std::string width : {"16", "48", "24"}) {
    rig.run(0.51);
    gst_util_set_object_arg(G_OBJECT(rig.element("wish").get()), "caps",
                            ("video/x-raw,width=" + width).c_str());
    rig.run(0.5);
    CHECK_CONTAINS(caps_at(rig, "sink"), "width=(int)" + width);
  }
  g_object_set(rig.element("src").get(), "max-rate", 2.0, nullptr);
  rig.run(4);
  CHECK_LE(std::abs(rig.figures(3.5).fps - 2), 0.1);
  CHECK(rig.messages(GST_MESSAGE_ERROR).empty());
}

}  // namespace
}  // namespace jit::test
