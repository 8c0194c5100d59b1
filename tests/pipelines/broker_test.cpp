// SPDX-License-Identifier: LGPL-2.1-or-later

// Consumers of one typebroker: what each gets, and that none disturbs another.

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <map>

#include "gst/base/probe.hpp"
#include "gst/jit/jit.h"
#include "tests/support/consumers.hpp"

namespace jit::test {
namespace {

std::string gated() {
  return camera() + " ! jitsrc name=gate ! identity name=decoder ! typebroker name=b";
}

TEST_CASE(display_and_detector_each_run_at_their_own_pace) {
  for (const std::string& source : {camera() + " ! typebroker name=b", gated()}) {
    Rig rig(source +
            " b. ! fakesink name=display  b. ! identity name=first ! jitfilter ! identity "
            "name=detector ! fakesink name=result");
    rig.set_cost("first", 40);
    rig.set_cost("detector", 100);
    rig.meter("display");
    rig.meter("result");
    rig.run(6);
    CHECK_GE(rig.figures(2, 6, "display").fps, 29.9);
    CHECK_LE(rig.figures(2, 6, "display").worst_ms, 1);
    CHECK_GE(rig.figures(2, 6, "result").fps, 9.7);
    CHECK_LE(rig.figures(2, 6, "result").worst_ms, 140 + 34);
  }
}

TEST_CASE(gate_upstream_admits_only_what_some_branch_wants) {
  for (const auto& [branches, most_a_second] :
       {std::pair<std::string, double>("", 0),
        {" b. ! identity name=other ! fakesink", 1000.0 / 250},
        {" b. ! video/x-raw,framerate=2/1 ! fakesink", 2}}) {
    Rig rig(gated() + " b. ! identity name=detector ! fakesink name=result" + branches);
    rig.set_cost("decoder", 20);
    rig.set_cost("detector", 110);
    if (branches.find("other") != std::string::npos) rig.set_cost("other", 250);
    rig.meter("result");
    rig.run(3);
    const guint64 before = number(rig.stats("gate"), "admitted");
    rig.run(10);
    CHECK_LE(static_cast<double>(number(rig.stats("gate"), "admitted") - before),
             10 * (1000.0 / 110 + most_a_second) + 1);
    CHECK_GE(rig.figures(3).fps, 0.95 * 1000 / 110);
    CHECK_LE(rig.figures(3).mean_ms, 130 + 25);
    CHECK_CONTAINS(std::string(gst_structure_get_string(rig.stats("gate").get(), "bottleneck")),
                   "detector");
  }
}

TEST_CASE(broker_skips_for_itself_behind_a_gate_that_cannot) {
  for (const std::string gate :
       {"jitsrc skip=never", "typebroker src_0::skip=never",
        "x264enc tune=zerolatency threads=1 ! jitsrc ! avdec_h264 max-threads=1"}) {
    Rig rig(camera() + " ! " + gate +
            " ! typebroker ! identity name=detector ! fakesink name=sink");
    rig.set_cost("detector", 100);
    rig.meter("sink");
    rig.run(5);
    CHECK_GE(rig.figures(1).fps, 9.7);
    CHECK_LE(rig.figures(1).worst_ms, 100 + 34);
    CHECK_EQ(warnings(rig), "");
  }
}

TEST_CASE(allow_not_linked_has_tees_meaning) {
  for (const std::string live : {"true", "false"}) {
    const std::string source = "videotestsrc name=source num-buffers=5 is-live=" + live +
                               " ! identity name=sent ! typebroker allow-not-linked=";
    for (const std::string allowed : {"true", "false"}) {
      Rig rig(source + allowed);
      rig.meter("sent");
      rig.run(1);
      CHECK_EQ(rig.shown().size(), allowed == "true" ? 5U : 1U);
      CHECK_EQ(rig.messages(GST_MESSAGE_ERROR).size(), allowed == "true" ? 0U : 1U);
    }
    Rig linked(source + "false ! fakesink");
    CHECK(linked.run_to_end(1));
    CHECK(linked.messages(GST_MESSAGE_ERROR).empty());
  }
}

TEST_CASE(frames_are_converted_once_and_only_if_they_are_taken) {
  Rig rig(camera() +
          " ! typebroker name=b  b. ! video/x-raw,format=RGB,framerate=10/1 ! fakesink name=ten"
          "  b. ! video/x-raw,format=RGB,framerate=5/1 ! fakesink name=five"
          "  b. ! video/x-raw,format=NV12 ! identity name=slow ! fakesink name=few");
  std::mutex mutex;
  std::map<GstClockTime, std::vector<BufferPtr>> frames;
  for (const char* sink : {"ten", "five"}) {
    rig.on_buffer(sink, [&](GstBuffer* frame) {
      const std::scoped_lock lock(mutex);
      frames[frame->pts].emplace_back(gst_buffer_ref(frame));
    });
  }
  rig.set_cost("slow", 500);
  rig.run(3.98);
  CHECK_EQ(number(rig.stats("b"), "conversions"), 40U + 8U);
  CHECK_EQ(std::ranges::count_if(frames,
                                 [](const auto& each) {
                                   const std::vector<BufferPtr>& same = each.second;
                                   return same.size() == 2 &&
                                          gst_buffer_peek_memory(same[0].get(), 0) ==
                                              gst_buffer_peek_memory(same[1].get(), 0);
                                 }),
           20);
  CHECK_CONTAINS(caps_at(rig, "five"), "framerate=(fraction)5/1");
  rig.change_state(GST_STATE_NULL);
}

TEST_CASE(consumers_join_and_leave_while_another_hangs) {
  Rig rig(camera() +
          " ! typebroker name=b  b. ! fakesink name=display  b.src_1 ! identity name=hung ! "
          "fakesink async=false");
  rig.set_cost("hung", 8000);
  rig.meter("display");
  rig.run(1);
  const Consumer joiner(
      rig, "video/x-raw,format=GRAY8,width=32,height=24 ! fakesink name=joiner async=false");
  rig.meter("joiner");
  rig.run(1);
  release(rig, "src_1");
  rig.run(1);
  joiner.leave();
  rig.run(1.01);
  CHECK_EQ(rig.shown("display").size(), 121U);
  CHECK_LE(rig.figures(0, 5, "display").worst_ms, 1);
  CHECK_GE(rig.shown("joiner").size(), 59U);
  CHECK(rig.messages(GST_MESSAGE_WARNING).empty());
  rig.advance(5);
}

TEST_CASE(recording_that_is_removed_has_every_frame_and_plays) {
  const StringPtr folder(g_dir_make_tmp(nullptr, nullptr));
  const std::string path = std::string(folder.get()) + "/clip.mp4";
  {
    Rig rig(camera() + " ! typebroker name=b  b. ! fakesink name=display");
    rig.meter("display");
    rig.run(1.01);
    const Consumer recording(
        rig,
        "identity name=encoder ! x264enc threads=1 ! mp4mux ! filesink async=false location=" +
            path,
        "never");
    rig.set_cost("encoder", 45);
    rig.run(2);
    release(rig, "src_1");
    rig.run(2);
    CHECK_EQ(rig.element("b")->numsrcpads, 1);
    CHECK_EQ(rig.shown().size(), 151U);
    CHECK(rig.messages(GST_MESSAGE_EOS).empty());
  }
  Rig player("filesrc location=" + path + " ! qtdemux ! avdec_h264 ! fakesink name=sink");
  player.meter("sink");
  CHECK(player.run_to_end(5));
  CHECK_EQ(player.shown().size(), 60U);
  std::filesystem::remove_all(folder.get());
}

TEST_CASE(pad_can_be_released_from_its_own_thread) {
  Rig rig(camera() +
          " ! typebroker name=b  b. ! fakesink name=display  b.src_1 ! fakesink name=leaver");
  rig.meter("display");
  rig.on_buffer("leaver", [&](GstBuffer* frame) {
    if (frame->offset == 5) release(rig, "src_1");
  });
  rig.run(1.01);
  CHECK_EQ(rig.element("b")->numsrcpads, 1);
  CHECK_EQ(rig.shown().size(), 31U);
}

TEST_CASE(consumer_that_fails_or_wants_the_impossible_is_named_and_the_others_go_on) {
  for (const std::string& source :
       {camera() + " ! identity eos-after=21", std::string("videotestsrc num-buffers=20")}) {
    Rig rig(source +
            " ! typebroker name=b  b. ! fakesink name=display  b.src_1 ! audio/x-raw ! fakesink "
            "name=odd  b.src_2 ! fakesink name=broken");
    rig.meter("display");
    const ObjectPtr<GstPad> pad(gst_element_get_static_pad(rig.element("broken").get(), "sink"));
    const Probe breaker(pad.get(), GST_PAD_PROBE_TYPE_BUFFER, [](GstPad*, GstPadProbeInfo* info) {
      gst_buffer_unref(GST_PAD_PROBE_INFO_BUFFER(info));
      GST_PAD_PROBE_INFO_FLOW_RETURN(info) = GST_FLOW_ERROR;
      return GST_PAD_PROBE_HANDLED;
    });
    CHECK(rig.run_to_end(3));
    CHECK(rig.messages(GST_MESSAGE_ERROR).empty());
    CHECK_EQ(rig.shown().size(), 20U);
    CHECK_EQ(rig.messages(GST_MESSAGE_WARNING).size(), 2U);
    CHECK_CONTAINS(warnings(rig), "src_1 (odd) gets no frames: it wants audio/x-raw");
    CHECK_CONTAINS(warnings(rig), "src_2 (broken) gets no frames: it has failed");
  }
}

TEST_CASE(consumer_that_has_failed_or_ended_does_not_keep_the_others_from_resuming) {
  for (const std::string quitter : {"identity eos-after=5", "capsfilter name=wish"}) {
    Rig rig(camera() + " ! typebroker name=b  b. ! fakesink name=display  b. ! " + quitter +
            " ! fakesink");
    rig.meter("display");
    rig.run(0.5);
    if (quitter.ends_with("wish"))
      gst_util_set_object_arg(G_OBJECT(rig.element("wish").get()), "caps", "audio/x-raw");
    rig.run(0.5);
    rig.change_state(GST_STATE_PAUSED);
    rig.change_state(GST_STATE_PLAYING);
    rig.run(1);
    CHECK_GE(rig.shown().size(), 58U);
  }
}

TEST_CASE(camera_outlives_a_sole_consumer_that_has_had_enough) {
  Rig rig(camera() + " ! typebroker name=b ! identity eos-after=5 ! fakesink");
  CHECK(rig.run_to_end(1));
  const Consumer next(rig, "fakesink name=next async=false");
  rig.meter("next");
  rig.run(1);
  CHECK_GE(rig.shown().size(), 29U);
}

TEST_CASE(new_wish_behind_a_blocked_pad_stops_nobody_else) {
  Rig rig(camera() +
          " ! typebroker name=b  b. ! fakesink name=display  b.src_1 ! fakesink name=other");
  rig.meter("display");
  rig.run(0.51);
  {
    const ObjectPtr<GstPad> pad(gst_element_get_static_pad(rig.element("b").get(), "src_1"));
    const Probe block(pad.get(), GST_PAD_PROBE_TYPE_BLOCK,
                      [](GstPad*, GstPadProbeInfo*) { return GST_PAD_PROBE_OK; });
    gst_util_set_object_arg(G_OBJECT(pad.get()), "caps", "video/x-raw,format=RGB");
    rig.run(1);
  }
  rig.run(0.5);
  CHECK_EQ(rig.shown().size(), 61U);
  CHECK_CONTAINS(caps_at(rig, "other"), "RGB");
}

TEST_CASE(recording_keeps_its_caps_when_another_consumer_changes_the_source) {
  Rig rig(
      "videotestsrc is-live=true ! video/x-raw,width=[1,64],height=[1,48] ! typebroker name=b ! "
      "x264enc name=encoder tune=zerolatency threads=1 ! matroskamux ! fakesink");
  rig.run(0.5);
  const std::string before = caps_at(rig, "encoder");
  const Consumer joiner(rig,
                        "video/x-raw,width=16,height=12,framerate=60/1 ! fakesink async=false");
  rig.run(3);
  CHECK_CONTAINS(caps_at(rig, "b"), "60/1");
  CHECK_EQ(caps_at(rig, "encoder"), before);
  CHECK(rig.messages(GST_MESSAGE_ERROR).empty());
}

TEST_CASE(file_starts_beside_an_encoder_with_lookahead) {
  Rig rig(
      "videotestsrc num-buffers=90 ! video/x-raw,width=64,height=48 ! typebroker name=b  b. ! "
      "fakesink name=sink  b. ! x264enc threads=1 ! matroskamux ! fakesink");
  rig.meter("sink");
  CHECK(rig.run_to_end(1));
  CHECK_EQ(rig.shown().size(), 90U);
}

TEST_CASE(with_no_consumer_that_can_be_served_it_is_an_error) {
  for (const auto& [description, cause] :
       {std::pair(camera() + " ! typebroker ! text/x-raw ! fakesink", "it wants text/x-raw"),
        {camera() + " ! typebroker typemap=nosuch ! fakesink", "no map of that name"},
        {"fakesrc ! sensor/x-temperature,unit=celsius ! typebroker ! sensor/x-frost-alarm ! "
         "fakesink",
         "no transform named 'to-frost-alarm'"}}) {
    Rig rig(description);
    CHECK(rig.run_to_end(1));
    CHECK_CONTAINS(text_of(rig.messages(GST_MESSAGE_ERROR).at(0)), cause);
  }
}

TEST_CASE(file_waits_while_only_a_refused_consumer_is_left) {
  Rig rig(
      "videotestsrc num-buffers=400 ! video/x-raw,width=64,height=48 ! typebroker name=b "
      "b.src_0 ! identity name=slow ! fakesink b.src_1 ! capsfilter name=wish caps=audio/x-raw ! "
      "fakesink name=sink");
  rig.set_cost("slow", 100);
  rig.meter("sink");
  rig.run(1);
  const auto broker = rig.element("b");
  gst_element_release_request_pad(
      broker.get(), ObjectPtr<GstPad>(gst_element_get_static_pad(broker.get(), "src_0")).get());
  rig.run(1);
  const guint64 received = number(rig.stats("b"), "received");
  CHECK_LE(received, 250U);
  gst_util_set_object_arg(G_OBJECT(rig.element("wish").get()), "caps", "video/x-raw");
  rig.run(1);
  CHECK_EQ(rig.shown().size(), 400 - received);
}

TEST_CASE(branches_that_rejoin_take_the_same_frames) {
  Rig rig("jitfuse name=join align=timestamp ! fakesink name=sink " + camera() +
          " ! typebroker name=b  b. ! video/x-raw,format=RGB ! identity name=left ! join.  b. ! "
          "identity name=right ! join.");
  rig.set_cost("left", 70);
  rig.set_cost("right", 110);
  rig.meter("sink");
  rig.run(2);
  const guint64 discarded = number(rig.stats("join"), "discarded");
  rig.run(6);
  CHECK_GE(rig.figures(2).fps, 8.6);
  CHECK_LE(rig.figures(2).mean_ms, 135);
  CHECK_EQ(number(rig.stats("join"), "discarded"), discarded);
  CHECK_EQ(number(rig.stats("join"), "skew-p99"), 0U);
}

TEST_CASE(file_reaches_every_consumer_whole_across_a_seek_and_a_restart) {
  Rig rig(
      "videotestsrc ! video/x-raw,format=I420,width=64,height=48,framerate=10/1 ! typebroker name=b"
      "  b. ! video/x-raw,format=RGB ! fakesink name=fast sync=true  b. ! identity name=work ! "
      "fakesink name=slow");
  rig.set_cost("work", 150);
  rig.meter("fast");
  rig.meter("slow");
  for (const std::size_t runs : {1, 2}) {
    rig.change_state(GST_STATE_PLAYING);
    rig.run(1);
    rig.complete([&] {
      CHECK(gst_element_seek(rig.get(), 1, GST_FORMAT_TIME, GST_SEEK_FLAG_FLUSH, GST_SEEK_TYPE_SET,
                             50 * GST_SECOND, GST_SEEK_TYPE_SET, 52 * GST_SECOND - 1));
    });
    rig.run(5);
    CHECK_EQ(rig.messages(GST_MESSAGE_EOS).size(), runs);
    for (const char* sink : {"fast", "slow"}) {
      CHECK_EQ(
          std::ranges::count_if(rig.shown(sink),
                                [](const Shown& frame) { return frame.pts >= 50 * GST_SECOND; }),
          static_cast<long>(20 * runs));
    }
    rig.change_state(GST_STATE_READY);
  }
}

TEST_CASE(late_joiner_of_coded_video_starts_at_a_keyframe) {
  Rig rig(camera() + " ! x264enc tune=zerolatency threads=1 ! typebroker name=b ! fakesink");
  rig.run(1.01);
  const Consumer joiner(rig, "fakesink name=joiner async=false");
  rig.meter("joiner");
  rig.run(1);
  CHECK_GE(rig.shown().size(), 28U);
  CHECK_EQ(rig.shown().front().flags & GST_BUFFER_FLAG_DELTA_UNIT, 0U);
}

TEST_CASE(late_joiner_of_a_stream_with_no_more_keyframes_starts_at_a_recovery_point) {
  Rig rig(camera(10) +
          " ! x264enc name=encoder tune=zerolatency threads=1 intra-refresh=true key-int-max=10 ! "
          "typebroker name=b ! fakesink");
  const ObjectPtr<GstPad> pad(gst_element_get_static_pad(rig.element("encoder").get(), "src"));
  const Probe deaf(
      pad.get(), GST_PAD_PROBE_TYPE_EVENT_UPSTREAM, [](GstPad*, GstPadProbeInfo* info) {
        return GST_EVENT_TYPE(info->data) == GST_EVENT_CUSTOM_UPSTREAM ? GST_PAD_PROBE_DROP
                                                                       : GST_PAD_PROBE_OK;
      });
  rig.run(1.01);
  const Consumer joiner(rig, "fakesink name=joiner async=false");
  rig.meter("joiner");
  rig.run(9.9);
  CHECK(rig.shown().empty());
  rig.run(3);
  CHECK_GE(rig.shown().size(), 10U);
}

}  // namespace
}  // namespace jit::test
