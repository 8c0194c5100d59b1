// SPDX-License-Identifier: LGPL-2.1-or-later

// Recordings that begin before they have joined.

#include <algorithm>
#include <cmath>

#include "tests/coded/streams.hpp"
#include "tests/support/consumers.hpp"

namespace jit::test {
namespace {

constexpr const char* kMuxer = " ! identity name=clip ! matroskamux ! fakesink async=false";
constexpr const char* kBroker = " ! typebroker name=b history=2000000000 ";

// Encoders put their timestamps far ahead, and make up for it in the segment.
double seconds_of(GstClockTime pts) {
  return static_cast<double>(pts % (GST_SECOND * 3600 * 1000)) / GST_SECOND;
}

double start_of(const Pipeline& rig, const std::string& meter = "clip") {
  return std::round(seconds_of(rig.shown(meter).at(0).pts) * 100) / 100;
}

TEST_CASE(clip_starts_at_the_keyframe_before_its_history_and_is_whole) {
  for (const Stream& stream : {h264(kNoBFrames), h264(kBFrames, "byte-stream")}) {
    Rig rig(camera() + " ! " + stream.encoder + " ! tee name=t ! " + stream.decoder +
            " ! fakesink name=whole async=false t. ! jitsrc" + kBroker);
    const Pictures whole(rig, "whole");
    rig.run(5.5);
    const Consumer clip(
        rig,
        "tee name=split ! video/x-h264 ! h264parse ! matroskamux ! fakesink async=false split. ! " +
            stream.decoder + " ! fakesink name=clip async=false");
    const Pictures got(rig, "clip");
    rig.run(1);
    rig.change_state(GST_STATE_NULL);
    CHECK_CONTAINS("(" + got.numbers(whole), "(90 91 92 ");
    CHECK_EQ(got.size(), whole.size() - 90);
    CHECK_EQ(got.wrong(whole), 0);
    CHECK_EQ(warnings(rig), "");
  }
}

TEST_CASE(clip_of_an_open_gop_has_no_picture_from_before_its_keyframe) {
  Rig rig(camera() + " ! " + h264(with_open_gops()).encoder + kBroker);
  rig.run(5.5);
  const Consumer clip(rig, "video/x-h264" + std::string(kMuxer));
  rig.meter("clip");
  rig.run(1);
  CHECK_EQ(start_of(rig), 3.0);
  const std::vector<Shown> frames = rig.shown();
  CHECK_GE(frames.size(), 98U);
  CHECK_EQ(std::ranges::min(frames, {}, &Shown::pts).pts, frames.front().pts);
}

TEST_CASE(consumer_that_does_not_record_gets_none_of_it) {
  Rig rig(camera() + kBroker);
  rig.run(5.51);
  const Consumer viewer(rig, "fakesink name=clip async=false");
  rig.meter("clip");
  rig.run(1);
  CHECK_EQ(start_of(rig), 5.53);
}

TEST_CASE(raw_video_has_every_frame_though_a_gate_and_a_slow_detector_want_few) {
  Rig rig(camera() + " ! jitsrc" + kBroker + "! identity name=slow ! fakesink");
  rig.set_cost("slow", 300);
  rig.run(5.51);
  const Consumer clip(rig, "identity name=encoder ! jpegenc" + std::string(kMuxer));
  rig.set_cost("encoder", 15);
  rig.meter("clip");
  rig.run(3.01);
  CHECK_EQ(start_of(rig), 3.53);
  CHECK_EQ(rig.shown().size(), 150U);
  CHECK_EQ(warnings(rig), "");
}

TEST_CASE(recording_of_pictures_begins_in_the_past_and_disturbs_nobody) {
  Rig rig(camera() + " ! " + h264(kNoBFrames).encoder + kBroker +
          "! video/x-raw ! fakesink name=viewer");
  rig.meter("viewer");
  rig.run(5.51);
  const Consumer clip(rig, "identity name=encoder ! jpegenc" + std::string(kMuxer));
  rig.set_cost("encoder", 15);
  rig.meter("clip");
  rig.run(3.01);
  CHECK_EQ(start_of(rig), 3.0);
  CHECK_EQ(rig.shown("clip").size(), 166U);
  CHECK_EQ(rig.shown("viewer").size(), 256U);
  CHECK_LE(rig.figures(0, 9, "viewer").worst_ms, 1);
  CHECK_EQ(warnings(rig), "");
}

TEST_CASE(recording_of_pictures_that_is_there_from_the_start_shares_the_decoder) {
  Rig rig(camera() + " ! " + h264(kBFrames).encoder + kBroker +
          "! video/x-raw ! fakesink async=false b. ! jpegenc" + kMuxer);
  rig.meter("clip");
  rig.run(3);
  CHECK_GE(rig.shown("clip").size(), 80U);
  CHECK_EQ(number(rig.stats("b"), "decoded"), number(rig.stats("b"), "received"));
}

// Its 15 s of pictures are 216 MB, and its gate has room for 144.
TEST_CASE(recording_of_pictures_has_all_of_a_long_history_though_it_is_released_early) {
  Rig rig(
      "videotestsrc is-live=true pattern=black ! "
      "video/x-raw,format=I420,width=1600,height=1200,framerate=5/1 ! "
      "x264enc tune=zerolatency speed-preset=ultrafast threads=1 key-int-max=5 ! "
      "typebroker name=b history=15000000000");
  rig.run(15.1);
  const Consumer clip(rig, "video/x-raw ! identity name=encoder ! fakesink name=clip async=false",
                      "never");
  rig.set_cost("encoder", 50);
  rig.meter("clip");
  rig.run(1);
  CHECK_LE(number(rig.stats("b"), "decoded"), 25U);
  release(rig, "src_0");
  rig.run(4);
  CHECK_EQ(start_of(rig), 0.0);
  CHECK_EQ(rig.shown().size(), 81U);
  CHECK_EQ(rig.messages(GST_MESSAGE_EOS).size(), 1U);
  CHECK_EQ(rig.element("b")->numsrcpads, 0);
  CHECK_EQ(warnings(rig), "");
}

TEST_CASE(pad_that_is_released_while_its_decoder_is_behind_goes_when_the_pipeline_stops) {
  Rig rig(camera() + " ! " + h264(kNoBFrames).encoder + kBroker);
  rig.run(2.5);
  const Consumer clip(rig, "video/x-raw ! identity name=encoder ! fakesink async=false", "never");
  rig.set_cost("encoder", 20);
  rig.run(0.2);
  release(rig, "src_0");
  rig.change_state(GST_STATE_READY);
  rig.run(0.1);
  CHECK_EQ(rig.element("b")->numsrcpads, 0);
}

// The clip joins just before the video's history moves on to the next keyframe, and its audio
// after.
TEST_CASE(audio_starts_with_the_videos_keyframe) {
  for (const std::string wish : {"audio/x-raw", "audio/x-raw,rate=4000"}) {
    Rig rig(camera() + " ! " + h264(kNoBFrames).encoder + kBroker +
            " audiotestsrc is-live=true samplesperbuffer=800 ! audio/x-raw,rate=8000,channels=1"
            " ! typebroker name=a history=2000000000 ! " +
            wish + " ! fakesink");
    rig.run(5.95);
    const ObjectPtr<GstElement> clip = adopt(gst_parse_bin_from_description(
        ("identity name=video ! matroskamux name=mux ! fakesink async=false "
         "identity name=audio ! " +
         wish + " ! mux.")
            .c_str(),
        FALSE, nullptr));
    gst_bin_add(GST_BIN(rig.get()), clip.get());
    gst_element_sync_state_with_parent(clip.get());
    CHECK(gst_element_link(rig.element("b").get(), rig.element("video").get()));
    CHECK(gst_element_link(rig.element("a").get(), rig.element("audio").get()));
    rig.meter("video");
    rig.meter("audio");
    rig.run(1);
    CHECK_EQ(start_of(rig, "video"), 3.0);
    CHECK_EQ(start_of(rig, "audio"), 3.0);
    const std::vector<Shown> audio = rig.shown("audio");
    CHECK_GE(audio.size(), 38U);
    for (std::size_t i = 1; i < audio.size(); ++i)
      CHECK_LE(std::abs(GST_CLOCK_DIFF(audio[i - 1].pts + audio[i - 1].duration, audio[i].pts)),
               1000);
    CHECK_EQ(warnings(rig), "");
  }
}

TEST_CASE(history_that_does_not_fit_is_cut_and_said_so_once) {
  Rig rig(
      "videotestsrc is-live=true pattern=black ! "
      "video/x-raw,format=GRAY8,width=4096,height=2048,framerate=2/1 ! "
      "typebroker name=b history=60000000000");
  rig.run(12.1);
  const Consumer clip(rig, "identity name=clip ! fakesink async=false", "never");
  rig.meter("clip");
  rig.run(0.5);
  CHECK_EQ(start_of(rig), 5.0);
  CHECK_EQ(rig.shown().size(), 16U);
  CHECK_CONTAINS(warnings(rig), "The history does not fit in 120 MiB");
  CHECK_EQ(rig.messages(GST_MESSAGE_WARNING).size(), 1U);
}

}  // namespace
}  // namespace jit::test
