// SPDX-License-Identifier: LGPL-2.1-or-later

// jitfilter replicas=N.

#include <algorithm>
#include <atomic>
#include <mutex>
#include <random>

#include "gst/base/probe.hpp"
#include "tests/support/check.hpp"
#include "tests/support/virtual_time.hpp"

namespace jit::test {
namespace {

constexpr double kPeriod = 1000.0 / 30;
constexpr const char* kFile =
    "videotestsrc num-buffers=120 pattern=ball ! "
    "video/x-raw,format=I420,width=64,height=48,framerate=30/1";

// Every element named `work` takes what `ms` says for that buffer.
struct Replicated : Rig {
  Replicated(const std::string& description, std::function<double(GstBuffer*)> ms)
      : Rig(description), cost(std::move(ms)) {
    for (const auto& each : collect<GstElement>(gst_bin_iterate_recurse(GST_BIN(get())))) {
      if (g_strcmp0(GST_ELEMENT_NAME(each.get()), "work") != 0) continue;
      g_signal_connect_swapped(
          each.get(), "handoff",
          G_CALLBACK(+[](Replicated* rig, GstBuffer* buffer) { spend(rig->cost(buffer)); }), this);
    }
    meter("sink");
  }
  ~Replicated() { change_state(GST_STATE_NULL); }
  Replicated(const Replicated&) = delete;
  Replicated& operator=(const Replicated&) = delete;

  std::function<double(GstBuffer*)> cost;
};

std::string filter(int replicas, const std::string& more = "") {
  return " ! jitfilter name=f element=\"identity name=work\" replicas=" + std::to_string(replicas) +
         " " + more;
}

double uneven(GstBuffer* buffer) {
  std::mt19937 random(buffer->pts / GST_MSECOND);
  return std::uniform_real_distribution(10.0, 90.0)(random);
}

std::vector<std::string> checksums(const std::string& middle) {
  Rig rig(kFile + middle + " ! fakesink name=sink");
  std::vector<std::string> sums;
  rig.on_buffer("sink", [&](GstBuffer* buffer) {
    GstMapInfo map;
    CHECK(gst_buffer_map(buffer, &map, GST_MAP_READ));
    sums.emplace_back(
        StringPtr(g_compute_checksum_for_data(G_CHECKSUM_MD5, map.data, map.size)).get());
    gst_buffer_unmap(buffer, &map);
  });
  CHECK(rig.run_to_end(5));
  CHECK(rig.messages(GST_MESSAGE_ERROR).empty());
  return sums;
}

TEST_CASE(segment_precedes_frames_though_the_first_copy_is_silent) {
  Rig rig(kFile + filter(2) + " ! fakesink name=sink");
  const auto probe = [&](const char* name, GstPadProbeType type, GstPadProbeCallback callback) {
    const ObjectPtr<GstPad> pad(gst_element_get_static_pad(rig.element("replica0").get(), name));
    gst_pad_add_probe(pad.get(), type, callback, nullptr, nullptr);
  };
  probe("sink", GST_PAD_PROBE_TYPE_BUFFER, [](GstPad*, GstPadProbeInfo*, gpointer) {
    spend(10);
    return GST_PAD_PROBE_DROP;
  });
  probe("src", GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM, [](GstPad*, GstPadProbeInfo* info, gpointer) {
    const bool is_segment = GST_EVENT_TYPE(GST_PAD_PROBE_INFO_EVENT(info)) == GST_EVENT_SEGMENT;
    return is_segment ? GST_PAD_PROBE_DROP : GST_PAD_PROBE_OK;
  });
  const ObjectPtr<GstPad> end(gst_element_get_static_pad(rig.element("sink").get(), "sink"));
  int frames = 0;
  rig.on_buffer("sink", [&](GstBuffer*) {
    CHECK(EventPtr(gst_pad_get_sticky_event(end.get(), GST_EVENT_SEGMENT, 0)) != nullptr);
    ++frames;
  });
  CHECK(rig.run_to_end(5));
  CHECK(frames > 0);
}

TEST_CASE(file_keeps_its_order_when_costs_are_uneven) {
  for (const char* pool : {"", "pool=p workers=3"}) {
    for (const char* gate : {"", " ! jitsrc"}) {
      Replicated rig(kFile + std::string(gate) + filter(3, pool) + " ! fakesink name=sink", uneven);
      CHECK(rig.run_to_end(120 * 0.050 / 2.2));
      const std::vector<Shown> shown = rig.shown();
      CHECK_EQ(shown.size(), 120U);
      CHECK(std::ranges::is_sorted(shown, {}, &Shown::pts));
      CHECK_EQ(number(rig.stats("f"), "processed"), 120U);
    }
  }
}

TEST_CASE(camera_is_paced_by_the_real_capacity) {
  for (const char* pool : {"", "pool=p workers=4"}) {
    for (const int replicas : {2, 3, 4}) {
      Replicated rig(camera() + " ! jitsrc name=gate ! identity name=prepare" +
                         filter(replicas, pool) + " ! fakesink name=sink",
                     [](GstBuffer*) { return 220; });
      rig.set_cost("prepare", 20);
      rig.run(10);
      CHECK_GE(rig.figures(3).fps, 0.95 * replicas * 1000 / 220);
      CHECK_LE(rig.figures(3).worst_ms, 240 + kPeriod + 0.1);
      const StructurePtr stats = rig.stats("gate");
      CHECK_EQ(std::string(gst_structure_get_string(stats.get(), "bottleneck")), "work");
      CHECK_EQ(number(stats, "bottleneck-time") / GST_MSECOND, 220U / replicas);
      CHECK_EQ((number(rig.stats("f"), "working-time") + 500) / GST_USECOND, 220'000U);
    }
  }
}

TEST_CASE(fewer_workers_or_a_slower_sequel_limit_the_capacity) {
  for (const auto& [pool, sequel_ms] : {std::pair("pool=p workers=2", 0), {"", 100}}) {
    Replicated rig(
        camera() + " ! jitsrc" + filter(4, pool) + " ! identity name=sequel ! fakesink name=sink",
        [](GstBuffer*) { return 200; });
    rig.set_cost("sequel", sequel_ms);
    rig.run(10);
    CHECK_GE(rig.figures(4).fps, 9.4);
    CHECK_LE(rig.figures(4).mean_ms, 200 + sequel_ms + 1.5 * kPeriod);
  }
}

TEST_CASE(codecs_and_converters_give_what_one_copy_does) {
  const std::vector<std::string> alone =
      checksums(" ! jpegenc ! jpegdec ! videoconvert ! video/x-raw,format=RGB");
  CHECK_EQ(alone.size(), 120U);
  CHECK(alone == checksums(" ! jitfilter element=jpegenc replicas=2 ! jitfilter replicas=3 "
                           "element=\"jpegdec ! videoconvert\" ! video/x-raw,format=RGB"));
}

TEST_CASE(copies_with_a_thread_keep_the_order) {
  Replicated rig(kFile + std::string(" ! jitfilter element=\"queue ! identity name=work\" "
                                     "replicas=3 ! fakesink name=sink"),
                 uneven);
  CHECK(rig.run_to_end(120 * 0.050 / 2.2));
  CHECK_EQ(rig.shown().size(), 120U);
  CHECK(std::ranges::is_sorted(rig.shown(), {}, &Shown::pts));
}

TEST_CASE(events_come_out_once_and_in_their_place) {
  const VirtualTime time;
  const HarnessPtr harness(gst_harness_new_parse("jitfilter element=identity replicas=3"));
  gst_harness_set_src_caps_str(harness.get(), "test/x-a");
  settle();
  std::mutex mutex;
  std::string seen;
  const Probe recorder(
      harness->sinkpad, GST_PAD_PROBE_TYPE_DATA_DOWNSTREAM, [&](GstPad*, GstPadProbeInfo* info) {
        const bool buffer = (info->type & GST_PAD_PROBE_TYPE_BUFFER) != 0;
        const std::scoped_lock lock(mutex);
        if (buffer || GST_EVENT_IS_SERIALIZED(info->data))
          seen += std::string(" ") + (buffer ? "buffer" : GST_EVENT_TYPE_NAME(info->data));
        return GST_PAD_PROBE_OK;
      });
  gst_harness_push(harness.get(), gst_buffer_new());
  gst_harness_push_event(harness.get(), gst_event_new_gap(0, 1));
  gst_harness_push(harness.get(), gst_buffer_new());
  gst_harness_push_event(harness.get(),
                         gst_event_new_caps(CapsPtr(gst_caps_from_string("test/x-b")).get()));
  for (int i = 0; i < 3; ++i) gst_harness_push(harness.get(), gst_buffer_new());
  gst_harness_push_event(harness.get(), gst_event_new_eos());
  settle();
  const std::scoped_lock lock(mutex);
  CHECK_EQ(seen, " buffer gap buffer caps buffer buffer buffer eos");
}

TEST_CASE(seek_and_restart_leave_no_old_frame) {
  for (const char* pool : {"", "pool=p workers=1"}) {
    Replicated rig(kFile + filter(3, pool) + " ! fakesink name=sink", uneven);
    for (int round = 0; round < 2; ++round) {
      rig.run(0.5);
      rig.complete([&] {
        CHECK(gst_element_seek_simple(rig.get(), GST_FORMAT_TIME, GST_SEEK_FLAG_FLUSH,
                                      60 * GST_SECOND));
      });
      const std::size_t before = rig.shown().size();
      rig.run(0.5);
      CHECK_GE(rig.shown().size(), before + 3);
      CHECK_EQ(rig.shown()[before].pts, 60 * GST_SECOND);
      rig.change_state(GST_STATE_READY);
    }
  }
}

TEST_CASE(refusal_downstream_ends_with_its_cause) {
  for (const GstFlowReturn refusal : {GST_FLOW_EOS, GST_FLOW_NOT_LINKED}) {
    const VirtualTime time;
    const HarnessPtr harness(gst_harness_new_parse("jitfilter element=identity replicas=2"));
    gst_harness_set_src_caps_str(harness.get(), "test/x-a");
    {
      const Probe refuse(harness->sinkpad, kProbeData, [&](GstPad*, GstPadProbeInfo* info) {
        gst_buffer_unref(first_buffer(info));
        GST_PAD_PROBE_INFO_FLOW_RETURN(info) = refusal;
        return GST_PAD_PROBE_HANDLED;
      });
      for (int i = 0; i < 2; ++i, settle()) gst_harness_push(harness.get(), gst_buffer_new());
    }
    if (refusal == GST_FLOW_EOS) {
      GstSegment segment;
      gst_segment_init(&segment, GST_FORMAT_TIME);
      gst_harness_push_event(harness.get(), gst_event_new_segment(&segment));
    } else {
      gst_harness_push_upstream_event(harness.get(), gst_event_new_reconfigure());
    }
    for (int i = 0; i < 3; ++i) {
      settle();
      CHECK_EQ(gst_harness_push(harness.get(), gst_buffer_new()), GST_FLOW_OK);
    }
    settle();
    CHECK_GE(gst_harness_buffers_received(harness.get()), 3U);
  }
}

TEST_CASE(latency_covers_the_copies_with_no_gate_upstream) {
  Replicated rig(camera() + filter(2) + " ! fakesink name=sink", [](GstBuffer*) { return 50; });
  rig.run(2);
  CHECK_GE(number(rig.stats("f"), "processing-latency"), 49 * GST_MSECOND);
  CHECK_LE(number(rig.stats("f"), "overall-latency"), 51 * GST_MSECOND);
}

TEST_CASE(failures_are_errors) {
  for (const auto& [middle, cause] :
       {std::pair("jitfilter replicas=2", "needs something to copy"),
        {"jitfilter replicas=2 element=nosuch", "nosuch"},
        {"jitfilter replicas=2 element=videorate", "out of order"},
        {"jitfilter replicas=2 element=\"x264enc threads=1 bframes=0 rc-lookahead=5\"",
         "out of order"},
        {"jitfilter replicas=2 element=\"identity error-after=5\"", "Failed after iterations"}}) {
    Rig rig(std::string(kFile) + " ! " + middle + " ! fakesink");
    CHECK(rig.run_to_end(1));
    CHECK_CONTAINS(text_of(rig.messages(GST_MESSAGE_ERROR).at(0)), cause);
  }
}

}  // namespace
}  // namespace jit::test
