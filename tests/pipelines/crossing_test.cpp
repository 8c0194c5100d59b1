// SPDX-License-Identifier: LGPL-2.1-or-later

// What crosses a link: files, coded video, sets and sound, through pauses, seeks and relays.

#include <gst/audio/audio.h>
#include <gst/video/video.h>

#include <algorithm>
#include <atomic>
#include <set>

#include "gst/jit/gstjitmeta.h"
#include "gst/runtime/fuse/set_meta.hpp"
#include "tests/support/check.hpp"
#include "tests/support/linked.hpp"

namespace jit::test {
namespace {

TEST_CASE(subscriber_that_never_skips_gets_every_frame) {
  Linked rig(camera() + " ! jitsrc" + link("a") +
             " skip=never ! identity name=work ! fakesink name=sink");
  rig.set_cost("work", [n = 0]() mutable { return ++n % 20 == 0 ? 400 : 1; });
  rig.meter("sink");
  rig.connect(1);
  rig.run(6);
  const std::vector<Shown> shown = rig.shown();
  CHECK_GE(shown.size(), 160U);
  for (std::size_t i = 2; i < shown.size(); ++i)
    CHECK_LE(shown[i].pts - shown[i - 1].pts, 34 * GST_MSECOND);
}

TEST_CASE(subscriber_that_records_loses_nothing_to_a_disk_that_stalls) {
  for (const bool relayed : {false, true}) {
    Linked rig(camera() + " ! jitsrc" + link("a") + (relayed ? link("b") : "") +
               " ! identity name=encoder ! jpegenc ! matroskamux ! identity name=disk ! fakesink");
    rig.set_cost("disk", [n = 0]() mutable { return ++n == 40 ? 5000 : 0; });
    rig.meter("encoder");
    rig.connect(relayed ? 2 : 1);
    rig.run(8);
    const std::vector<Shown> shown = rig.shown();
    CHECK_GE(shown.size(), 235U);
    for (std::size_t i = 2; i < shown.size(); ++i)
      CHECK_LE(shown[i].pts - shown[i - 1].pts, 34 * GST_MSECOND);
  }
}

TEST_CASE(subscriber_that_records_hears_once_if_it_cannot_keep_up) {
  for (const auto& [cost, warnings] : {std::pair(10, 0U), {110, 1U}}) {
    Linked rig(camera() + sink("a"));
    Pipeline recorder(src("a") + " ! identity name=encoder ! jpegenc ! matroskamux ! fakesink");
    recorder.set_cost("encoder", cost);
    rig.run(0.1);
    rig.join(recorder);
    rig.run(6);
    recorder.serve_bus();
    const auto heard = recorder.messages(GST_MESSAGE_WARNING);
    CHECK_EQ(heard.size(), warnings);
    for (GstMessage* each : heard) CHECK_CONTAINS(text_of(each), "cannot keep up");
    rig.leave(recorder);
  }
}

TEST_CASE(broker_behind_a_subscriber_that_never_skips_does_its_own_skipping) {
  Linked rig(camera() + link("a") +
             " skip=never ! typebroker ! identity name=work ! fakesink name=sink");
  rig.set_cost("work", 100);
  rig.meter("sink");
  rig.connect(1);
  rig.run(4);
  CHECK_LE(rig.figures(1).worst_ms, 100 + kPeriod + 1);
}

TEST_CASE(file_waits_for_its_subscriber_and_arrives_whole) {
  Linked rig("videotestsrc num-buffers=300 ! video/x-raw,width=64,height=48,framerate=30/1" +
             sink("a"));
  Pipeline reader(src("a") + " ! identity name=work ! fakesink name=sink");
  reader.set_cost("work", 10);
  reader.meter("sink");
  CHECK(!rig.run_to_end(1));
  rig.join(reader);
  CHECK(rig.run_to_end(4));
  rig.run(3);
  CHECK(reader.serve_bus() && reader.messages(GST_MESSAGE_ERROR).empty());
  const std::vector<Shown> shown = reader.shown();
  CHECK_EQ(shown.size(), 300U);
  for (std::size_t i = 0; i < shown.size(); ++i)
    CHECK_EQ(shown[i].pts, gst_util_uint64_scale(i, GST_SECOND, 30));
  rig.leave(reader);
  CHECK(reader.messages(GST_MESSAGE_WARNING).empty() && rig.messages(GST_MESSAGE_WARNING).empty());
}

TEST_CASE(late_joiner_of_coded_video_starts_at_a_keyframe_and_a_synced_sink_shows_all) {
  Linked rig(camera() + " ! x264enc tune=zerolatency threads=1 key-int-max=3000" + sink("a"));
  Pipeline late(src("a") +
                " ! identity name=coded ! avdec_h264 ! identity name=work ! fakesink name=sink "
                "sync=true max-lateness=5000000");
  late.set_cost("work", 20);
  late.meter("coded");
  late.meter("sink");
  rig.run(3.01);
  rig.join(late);
  rig.advance(3, [&] { late.serve_bus(); });
  const std::vector<Shown> coded = late.shown("coded");
  CHECK_EQ(coded.at(0).flags & GST_BUFFER_FLAG_DELTA_UNIT, 0U);
  CHECK_EQ(coded.at(1).flags & GST_BUFFER_FLAG_DELTA_UNIT, guint{GST_BUFFER_FLAG_DELTA_UNIT});
  CHECK_GE(late.figures(1, 3, "sink").fps, 29.5);
  CHECK_LE(late.figures(1, 3, "sink").worst_ms, 20 + kPeriod);
  rig.leave(late);
}

TEST_CASE(slow_subscriber_paces_the_camera_before_an_encoder) {
  Linked rig(camera() + " ! jitsrc ! x264enc tune=zerolatency threads=1 ! identity name=coded" +
             link("a") + " ! avdec_h264 ! identity name=work ! fakesink name=sink");
  rig.set_cost("work", 110);
  rig.meter("coded");
  rig.meter("sink");
  rig.connect(1);
  rig.run(10);
  CHECK_GE(rig.figures(5, 10, "sink").fps, 8.6);
  CHECK_LE(rig.figures(5, 10, "sink").mean_ms, 110 + kPeriod);
  CHECK_LE(rig.figures(5, 10, "coded").fps, 9.2);
}

TEST_CASE(sets_cross_with_their_members) {
  Linked rig(
      camera(30, "a") + " ! jitsrc ! f. " + camera(30, "b") +
      " ! videoconvert ! video/x-raw,format=GRAY8 ! jitsrc ! f. jitfuse name=f merge=concat" +
      link("a") + " ! fakesink name=sink");
  std::set<std::string> seen;
  rig.on_buffer("sink", [&](GstBuffer* buffer) {
    if (rig.second() < 1) return;
    for (const SetMeta::Input& input : read_set_meta(buffer).inputs) {
      seen.insert(input.pad + " " +
                  gst_structure_get_string(gst_caps_get_structure(input.caps.get(), 0), "format") +
                  " " + std::to_string(gst_buffer_get_size(input.buffer.get())));
      CHECK_EQ(gst_jit_buffer_get_frame_meta(input.buffer.get())->capture_time,
               gst_jit_buffer_get_frame_meta(buffer)->capture_time);
    }
  });
  rig.connect(1);
  rig.run(2);
  rig.change_state(GST_STATE_NULL);
  CHECK((seen == std::set<std::string>{"sink_0 I420 4608", "sink_1 GRAY8 3072"}));
}

TEST_CASE(both_ends_pause_restart_and_end_on_request) {
  Linked rig(camera() + " ! jitsrc" + link("a") + " name=src ! fakesink name=sink");
  rig.meter("sink");
  for (std::size_t round = 1; round <= 2; ++round) {
    rig.connect(2 * round - 1);
    rig.run(1);
    rig.change_state(GST_STATE_PAUSED);
    rig.advance(1);
    rig.connect(2 * round);
    rig.run(1);
    CHECK_GE(rig.shown().size(), 57 * round);
    if (round == 1) rig.change_state(GST_STATE_READY);
  }
  CHECK(gst_element_send_event(rig.get(), gst_event_new_eos()));
  CHECK(rig.run_to_end(6));
  CHECK(rig.messages(GST_MESSAGE_ERROR).empty());
}

TEST_CASE(paused_subscriber_costs_nothing_and_resumes_with_fresh_frames) {
  Linked rig(camera() + " ! jitsrc name=gate" + sink("a"));
  Pipeline viewer(src("a") + " ! fakesink name=sink sync=true");
  viewer.meter("sink");
  rig.run(0.1);
  rig.join(viewer);
  rig.run(1);
  rig.complete([&] { viewer.set_state(GST_STATE_PAUSED); });
  await_posted(rig, "jit-peer-lost", ++rig.left);
  const guint64 admitted = number(rig.stats("gate"), "admitted");
  rig.run(2);
  CHECK_LE(number(rig.stats("gate"), "admitted"), admitted + 1);
  rig.join(viewer);
  rig.run(1);
  CHECK_GE(viewer.figures(1.05).count, 27U);
  CHECK_LE(viewer.figures(1.05).worst_ms, kPeriod);
  rig.leave(viewer);
}

TEST_CASE(frames_after_a_seek_in_a_file_are_not_late) {
  Linked rig("videotestsrc ! video/x-raw,width=64,height=48,framerate=30/1" + sink("a"));
  Pipeline viewer(src("a") + " ! fakesink name=sink sync=true");
  viewer.meter("sink");
  rig.run(0.1);
  rig.join(viewer);
  rig.run(2);
  rig.complete([&] {
    CHECK(
        gst_element_seek_simple(rig.get(), GST_FORMAT_TIME, GST_SEEK_FLAG_FLUSH, 60 * GST_SECOND));
  });
  rig.run(3);
  CHECK_GE(viewer.shown().back().pts, 61 * GST_SECOND);
  CHECK_LE(viewer.figures(0).worst_ms, 1);
  rig.leave(viewer);
}

TEST_CASE(pause_of_a_file_makes_no_frame_late_and_leaves_no_gap_in_a_recording) {
  for (const std::string rest :
       {"", " ! tee name=t t. ! queue ! matroskamux ! fakesink async=false t."}) {
    Linked rig("videotestsrc ! video/x-raw,format=I420,width=64,height=48,framerate=30/1" +
               sink("a"));
    Pipeline reader(src("a") + rest + " ! fakesink name=sink sync=true async=false");
    reader.meter("sink");
    rig.run(0.1);
    rig.join(reader);
    rig.run(1);
    rig.change_state(GST_STATE_PAUSED);
    rig.advance(4);
    rig.change_state(GST_STATE_PLAYING);
    rig.run(1);
    // The recording catches up with the 6 s that have passed.
    const bool records = !rest.empty();
    CHECK_EQ(reader.shown().back().pts > 5 * GST_SECOND, records);
    if (!records) CHECK_LE(reader.figures(0).worst_ms, kPeriod);
    rig.leave(reader);
  }
}

TEST_CASE(late_joiner_of_a_container_gets_its_header) {
  Linked rig(camera() +
             " ! x264enc tune=zerolatency threads=1 key-int-max=15 ! matroskamux streamable=true" +
             sink("a"));
  Pipeline late(src("a") + " ! matroskademux ! avdec_h264 ! fakesink name=sink");
  late.meter("sink");
  rig.run(1.2);
  rig.join(late);
  rig.run(2);
  CHECK(!late.serve_bus());
  CHECK_GE(late.shown().size(), 40U);
  rig.leave(late);
}

TEST_CASE(recording_keeps_its_format_when_the_source_changes_its_mode) {
  const std::string mode = "video/x-raw,format=I420,framerate=30/1,width=";
  for (const auto& [before, after] : {std::pair("", " ! jpegenc"), {" ! jpegenc", ""}}) {
    Linked rig("videotestsrc is-live=true ! capsfilter name=mode caps=" + mode + "64,height=48" +
               before + " ! identity name=work" + sink("a"));
    Pipeline recorder(src("a") + after + " ! identity name=coded ! matroskamux ! fakesink");
    recorder.meter("coded");
    rig.run(0.1);
    rig.join(recorder);
    rig.run(1);
    gst_util_set_object_arg(G_OBJECT(rig.element("mode").get()), "caps",
                            (mode + "320,height=240").c_str());
    rig.run(2);
    CHECK_CONTAINS(caps_at(rig, "work"), "width=(int)320");
    CHECK(!recorder.serve_bus());
    CHECK_GE(recorder.figures(1.5).fps, 29.5);
    rig.leave(recorder);
  }
}

TEST_CASE(recording_of_coded_video_starts_at_a_keyframe_of_its_own_time) {
  Linked rig(camera() +
             " ! x264enc threads=1 bframes=0 rc-lookahead=15 key-int-max=12 ! "
             "video/x-h264,stream-format=avc" +
             sink("a"));
  Pipeline recorder(src("a") + " ! identity name=coded ! matroskamux ! fakesink async=false");
  recorder.meter("coded");
  rig.run(2);
  rig.join(recorder);
  rig.run(2);
  const Shown first = recorder.shown().at(0);
  CHECK_EQ(first.flags & GST_BUFFER_FLAG_DELTA_UNIT, 0U);
  CHECK_LE(first.age_ms, 1000 * first.second);
  rig.leave(recorder);
}

TEST_CASE(relay_outlives_a_subscriber_that_wishes_the_impossible) {
  Linked rig(camera() + link("a") + sink("b"));
  Pipeline absurd(src("b") + " ! audio/x-raw ! fakesink");
  Pipeline viewer(src("b") + " ! fakesink name=sink");
  viewer.meter("sink");
  rig.connect(1);
  const auto watch = [&] {
    const std::size_t enough = viewer.shown().size() + 10;
    while (viewer.shown().size() < enough && !rig.serve_bus(10 * GST_MSECOND)) rig.run(0.03);
  };
  const auto ask = [&](Pipeline& subscriber) {
    subscriber.set_state(GST_STATE_PLAYING);
    while (!subscriber.serve_bus(10 * GST_MSECOND)) rig.run(0.03);
  };
  ask(absurd);
  viewer.set_state(GST_STATE_PLAYING);
  watch();
  // Once frames flow, not even its link is lost.
  Pipeline later(src("b") + " ! audio/x-raw ! fakesink");
  ask(later);
  watch();
  const std::vector<Shown> shown = viewer.shown();
  CHECK(std::ranges::none_of(shown.begin() + 9, shown.end(), [](const Shown& each) {
    return (each.flags & GST_BUFFER_FLAG_DISCONT) != 0;
  }));
  CHECK_CONTAINS(text_of(absurd.messages(GST_MESSAGE_ERROR).at(0)), "no type map");
  CHECK(rig.messages(GST_MESSAGE_ERROR).empty());
  rig.complete([&] { viewer.set_state(GST_STATE_NULL); });
}

TEST_CASE(padded_and_cropped_frames_arrive_as_their_caps_say) {
  for (const std::string memory : {"SystemMemory", "DMABuf"}) {
    Linked rig(
        "appsrc name=camera is-live=true format=time do-timestamp=true caps=\"video/x-raw(memory:" +
        memory + "),format=GRAY8,width=4,height=2,framerate=30/1\"" + link("a") +
        " ! fakesink name=sink");
    std::atomic<bool> right = false;
    rig.on_buffer("sink", [&](GstBuffer* buffer) {
      right = gst_buffer_memcmp(buffer, 0, "abcdefgh", 8) == 0;
    });
    rig.connect(1);
    const BufferPtr frame(gst_buffer_new_memdup("........abcd...efgh..", 21));
    gst_buffer_add_video_meta(frame.get(), GST_VIDEO_FRAME_FLAG_NONE, GST_VIDEO_FORMAT_GRAY8, 5, 3)
        ->stride[0] = 7;
    GstVideoCropMeta* crop = gst_buffer_add_video_crop_meta(frame.get());
    crop->x = crop->y = 1;
    crop->width = 4;
    crop->height = 2;
    GstFlowReturn flow = GST_FLOW_OK;
    g_signal_emit_by_name(rig.element("camera").get(), "push-buffer", frame.get(), &flow);
    rig.run(0.2);
    CHECK(right);
  }
}

TEST_CASE(planar_sound_crosses_and_stays_stereo_before_an_encoder) {
  Linked rig(
      "audiotestsrc is-live=true ! "
      "audio/x-raw,format=F32LE,rate=48000,channels=2,layout=non-interleaved" +
      sink("a") + src("a") + " ! fakesink name=plain" + src("a") +
      " ! vorbisenc name=encoder ! fakesink");
  std::set<gsize> samples;
  rig.on_buffer("plain", [&](GstBuffer* buffer) {
    const GstAudioMeta* meta = gst_buffer_get_audio_meta(buffer);
    samples.insert(meta != nullptr ? meta->samples : 0);
  });
  rig.connect(2);
  rig.run(1);
  CHECK_CONTAINS(caps_at(rig, "encoder"), "channels=(int)2");
  rig.change_state(GST_STATE_NULL);
  CHECK(samples == std::set<gsize>{1024});
}

TEST_CASE(uri_makes_either_element_and_decodes) {
  Linked rig(camera() +
             " ! jpegenc ! jit:///a uridecodebin uri=jit:///a ! video/x-raw ! fakesink name=sink");
  rig.meter("sink");
  rig.connect(1);
  rig.run(2);
  CHECK_GE(rig.shown().size(), 50U);
}

}  // namespace
}  // namespace jit::test
