// SPDX-License-Identifier: LGPL-2.1-or-later

// Sources that are not live are held back, and lose nothing.

#include <glib/gstdio.h>

#include <cmath>

#include "tests/support/check.hpp"
#include "tests/support/virtual_time.hpp"

namespace jit::test {
namespace {

constexpr std::size_t kFrames = 50;
constexpr GstClockTime kFrameTime = 40 * GST_MSECOND;

// Two seconds of video, with sound that comes in long pieces.
class Clip {
 public:
  Clip() : folder_(g_dir_make_tmp(nullptr, nullptr)), path_(std::string(folder_.get()) + "/clip") {
    Pipeline pipeline(
        "videotestsrc num-buffers=50 ! video/x-raw,width=64,height=48,framerate=25/1 ! jpegenc ! "
        "matroskamux name=mux ! filesink name=file  audiotestsrc num-buffers=4 timestamp-offset="
        "300000000 samplesperbuffer=22050 ! mux.");
    attach(pipeline);
    pipeline.play_until(INFINITY);
  }
  ~Clip() {
    g_remove(path_.c_str());
    g_rmdir(folder_.get());
  }
  Clip(const Clip&) = delete;
  Clip& operator=(const Clip&) = delete;

  void attach(const Pipeline& pipeline) const {
    g_object_set(pipeline.element("file").get(), "location", path_.c_str(), nullptr);
  }

 private:
  StringPtr folder_;
  std::string path_;
};

std::string player(const std::string& gate_settings = "") {
  return "filesrc name=file ! matroskademux name=demux  demux.video_0 ! jitsrc " + gate_settings +
         " ! jpegdec ! jitfilter ! identity name=detector ! fakesink name=sink";
}

void check_every_frame(Rig& rig, std::size_t skipped_results, std::size_t first_frame) {
  CHECK(rig.run_to_end(30));
  CHECK(rig.messages(GST_MESSAGE_ERROR).empty());
  const std::vector<Shown> shown = rig.shown();
  CHECK_EQ(shown.size() - skipped_results, kFrames - first_frame);
  for (std::size_t i = skipped_results; i < shown.size(); ++i) {
    CHECK_EQ(shown[i].pts, (first_frame + i - skipped_results) * kFrameTime);
    CHECK_EQ(shown[i].duration, kFrameTime);
  }
}

TEST_CASE(every_frame_arrives_in_order_under_every_setting) {
  const Clip clip;
  for (const char* settings : {"", "policy=reactive", "policy=off", "skip=any tune=latency"}) {
    Rig rig(player(settings));
    clip.attach(rig);
    rig.set_cost("detector", 100);
    rig.meter("sink");
    check_every_frame(rig, 0, 0);
    // The reactive policy drains its opening flood in whole periods, which can cost it one.
    CHECK_GE(rig.figures(1).fps, 9.8);
  }
}

TEST_CASE(seeks_lose_and_repeat_nothing) {
  const Clip clip;
  Rig rig(player());
  clip.attach(rig);
  rig.set_cost("detector", 100);
  rig.meter("sink");
  const auto seek = [&](std::size_t frame) {
    rig.complete([&] {
      CHECK(gst_element_seek_simple(
          rig.get(), GST_FORMAT_TIME,
          static_cast<GstSeekFlags>(GST_SEEK_FLAG_FLUSH | GST_SEEK_FLAG_ACCURATE),
          static_cast<gint64>(frame * kFrameTime)));
    });
  };
  rig.run(1.05);
  seek(40);
  rig.run(0.55);
  rig.change_state(GST_STATE_PAUSED);
  rig.run(1);
  seek(10);
  const std::size_t before = rig.shown().size();
  rig.change_state(GST_STATE_PLAYING);
  check_every_frame(rig, before, 10);
}

TEST_CASE(demuxer_can_preroll_its_other_stream) {
  const Clip clip;
  Rig rig(player() + "  demux.audio_0 ! jitfilter ! fakesink sync=true");
  clip.attach(rig);
  rig.set_cost("detector", 20);
  rig.meter("sink");
  rig.run(0.5);
  CHECK_EQ(GST_STATE(rig.get()), GST_STATE_PLAYING);
  check_every_frame(rig, 0, 0);
}

TEST_CASE(hold_gives_way_when_the_stage_waits_for_the_same_source) {
  // The mixer wants the delayed branch's first frame, which only the held thread can bring.
  Rig rig(
      "videotestsrc num-buffers=50 ! video/x-raw,width=64,height=48,framerate=25/1 ! tee name=t "
      "! jitsrc ! compositor name=mix ! fakesink name=sink  "
      "t. ! queue min-threshold-buffers=12 ! mix.");
  rig.meter("sink");
  check_every_frame(rig, 0, 0);
}

TEST_CASE(source_makes_each_frame_just_in_time) {
  Rig rig(
      "videotestsrc num-buffers=50 ! identity name=make ! jitsrc ! jitfilter name=last ! "
      "identity name=detector ! fakesink name=sink");
  rig.set_cost("make", 30);
  rig.set_cost("detector", 100);
  rig.meter("sink");
  CHECK(rig.run_to_end(10));
  CHECK_GE(rig.figures(1).fps, 9.99);
  CHECK_LE(number(rig.stats("last"), "age-mean"), 135 * GST_MSECOND);
}

TEST_CASE(max_rate_slows_a_file_down) {
  const Clip clip;
  Rig rig(player("max-rate=20"));
  clip.attach(rig);
  rig.meter("sink");
  check_every_frame(rig, 0, 0);
  CHECK_GE(rig.figures(0.01).fps, 19.9);
  CHECK_LE(rig.figures(0.01).fps, 20.1);
}

}  // namespace
}  // namespace jit::test
