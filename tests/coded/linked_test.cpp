// SPDX-License-Identifier: LGPL-2.1-or-later

// Coded video and history for subscribers.

#include <algorithm>

#include "tests/coded/streams.hpp"
#include "tests/support/check.hpp"
#include "tests/support/linked.hpp"

namespace jit::test {
namespace {

std::string coded_camera() { return camera() + " ! " + h264(kNoBFrames).encoder; }

// The running times of what passes an element.
struct RunningTimes {
  RunningTimes(Pipeline& pipeline, const char* name)
      : pad(gst_element_get_static_pad(pipeline.element(name).get(), "sink")) {
    pipeline.on_buffer(name, [this](GstBuffer* buffer) {
      const GstSegment* segment = nullptr;
      const EventPtr event(gst_pad_get_sticky_event(pad.get(), GST_EVENT_SEGMENT, 0));
      gst_event_parse_segment(event.get(), &segment);
      const std::scoped_lock lock(mutex);
      seconds.push_back(
          static_cast<double>(gst_segment_to_running_time(segment, GST_FORMAT_TIME, buffer->pts)) /
          GST_SECOND);
    });
  }

  ObjectPtr<GstPad> pad;
  std::mutex mutex;
  std::vector<double> seconds;
};

TEST_CASE(subscriber_gets_the_coded_stream_if_it_takes_it_and_else_pictures) {
  Linked rig(coded_camera() + sink("door"));
  rig.run(0.5);
  Pipeline recorder(src("door") + " ! identity name=muxed ! matroskamux ! fakesink");
  recorder.meter("muxed");
  rig.join(recorder);
  rig.run(2);
  CHECK_CONTAINS(caps_at(recorder, "muxed"), "video/x-h264");
  CHECK_GE(recorder.shown().size(), 45U);
  CHECK_EQ(number(rig.stats("door_sink"), "decoded"), 0U);

  Pipeline detector(src("door") +
                    " ! video/x-raw,format=RGB,width=32,framerate=1/1 ! fakesink name=end");
  detector.meter("end");
  rig.join(detector);
  rig.run(4);
  CHECK_CONTAINS(caps_at(detector, "end"), "height=(int)24");
  CHECK_GE(detector.shown().size(), 4U);
  CHECK_LE(number(rig.stats("door_sink"), "decoded"), 30U + 4U);
  rig.leave(detector);
  rig.leave(recorder);
}

TEST_CASE(new_pipeline_records_the_history_with_its_audio_in_step) {
  const std::string history = " history=2000000000 ";
  Linked rig(coded_camera() + sink("video") + history +
             "audiotestsrc is-live=true samplesperbuffer=800 ! audio/x-raw,rate=8000,channels=1" +
             sink("audio") + history);
  rig.run(5.45);
  Pipeline clip(src("video") + " ! identity name=video ! matroskamux name=mux ! fakesink " +
                src("audio") + " ! audio/x-raw ! identity name=audio ! mux.");
  clip.meter("video");
  clip.meter("audio");
  RunningTimes video(clip, "video");
  RunningTimes audio(clip, "audio");
  clip.set_state(GST_STATE_PLAYING);
  await_posted(clip, "jit-peer-connected", 2);
  await_posted(rig, "jit-peer-connected", 2);
  rig.run(1);
  rig.complete([&] { clip.set_state(GST_STATE_NULL); });
  CHECK_EQ(clip.shown("video").at(0).pts % (3600 * GST_SECOND), 3 * GST_SECOND);
  CHECK_EQ(clip.shown("audio").at(0).pts, 3 * GST_SECOND);
  CHECK_GE(video.seconds.size(), 100U);
  CHECK_LE(video.seconds.at(0), 0.05);
  CHECK_LE(std::abs(video.seconds.at(0) - audio.seconds.at(0)), 0.001);
  CHECK_LE(std::abs(video.seconds.at(90) - audio.seconds.at(30)), 0.001);
  CHECK(clip.messages(GST_MESSAGE_WARNING).empty());
}

TEST_CASE(recorder_that_comes_back_gets_no_frame_twice) {
  Linked rig(coded_camera() + sink("door") + " history=3000000000");
  rig.run(1.5);
  Pipeline recorder(src("door") + " ! identity name=muxed ! matroskamux ! fakesink");
  RunningTimes muxed(recorder, "muxed");
  rig.join(recorder);
  rig.run(2);
  // A live subscriber leaves while it is paused. Its clock is made to go on, as in an outage.
  gst_element_set_start_time(recorder.get(), GST_CLOCK_TIME_NONE);
  rig.complete([&] { recorder.set_state(GST_STATE_PAUSED); });
  await_posted(rig, "jit-peer-lost");
  rig.run(1);
  recorder.set_state(GST_STATE_PLAYING);
  await_posted(rig, "jit-peer-connected", 2);
  rig.run(1.01);
  rig.complete([&] { recorder.set_state(GST_STATE_NULL); });
  CHECK(std::ranges::adjacent_find(muxed.seconds, std::greater_equal()) == muxed.seconds.end());
  // From 0 to 3.5 s, and from the keyframe at 4 s to 5.5 s.
  CHECK_EQ(muxed.seconds.size(), 106U + 46U);
}

TEST_CASE(source_that_is_held_for_want_of_a_subscriber_is_told_of_once) {
  Linked rig("videotestsrc ! video/x-raw,width=64,height=48" + sink("file"));
  rig.run(1.9);
  CHECK(rig.messages(GST_MESSAGE_WARNING).empty());
  rig.run(10);
  CHECK_EQ(rig.messages(GST_MESSAGE_WARNING).size(), 1U);
  CHECK_CONTAINS(text_of(rig.messages(GST_MESSAGE_WARNING)[0]), "live=true");
}

}  // namespace
}  // namespace jit::test
