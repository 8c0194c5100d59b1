// SPDX-License-Identifier: LGPL-2.1-or-later

// Live streams that cannot be skipped at will.

#include <algorithm>
#include <map>
#include <mutex>

#include "tests/support/check.hpp"
#include "tests/support/virtual_time.hpp"

namespace jit::test {
namespace {

std::string digest(GstBuffer* buffer) {
  std::vector<guint8> bytes(gst_buffer_get_size(buffer));
  gst_buffer_extract(buffer, 0, bytes.data(), bytes.size());
  return StringPtr(g_compute_checksum_for_data(G_CHECKSUM_MD5, bytes.data(), bytes.size())).get();
}

// Decodes one stream twice, with and without a gate, and compares the pictures.
class Comparing : public Rig {
 public:
  Comparing(const std::string& encoder, const std::string& gate, const std::string& decoder)
      : Rig(camera() + " ! " + encoder + " ! tee name=t ! " + decoder +
            " ! fakesink name=whole async=false  t. ! " + gate + " name=gate ! " + decoder +
            " ! identity name=slow ! fakesink name=sink") {
    on_buffer("whole", [this](GstBuffer* buffer) { whole_[buffer->pts] = digest(buffer); });
    on_buffer("sink", [this](GstBuffer* buffer) { paced_[buffer->pts] = digest(buffer); });
    set_cost("slow", 100);
    meter("sink");
    run(10);
    change_state(GST_STATE_NULL);
  }

  [[nodiscard]] long damaged() const {
    return std::ranges::count_if(
        paced_, [this](const auto& picture) { return whole_.at(picture.first) != picture.second; });
  }

 private:
  std::map<GstClockTime, std::string> whole_;
  std::map<GstClockTime, std::string> paced_;
};

constexpr const char* kH264OverRtp =
    "x264enc tune=zerolatency threads=1 key-int-max=15 ! rtph264pay config-interval=-1 ! "
    "rtph264depay ! video/x-h264,alignment=au";

TEST_CASE(slow_h264_decoder_stays_within_a_gop_and_intact) {
  const Comparing rig(kH264OverRtp, "jitsrc", "avdec_h264 max-threads=1");
  CHECK_EQ(rig.damaged(), 0);
  CHECK_GE(rig.figures(1).fps, 9.7);
  CHECK_LE(rig.figures(1).worst_ms, 500 + 100);
  const auto warnings = rig.messages(GST_MESSAGE_WARNING);
  CHECK_EQ(warnings.size(), 1U);
  CHECK_CONTAINS(text_of(warnings[0]), "after the decoder");
}

TEST_CASE(skipping_any_frame_does_damage_which_shows_that_it_is_seen) {
  CHECK_GE(Comparing(kH264OverRtp, "jitsrc skip=any", "avdec_h264 max-threads=1").damaged(), 10);
}

TEST_CASE_WITH("x265enc", open_gops_stay_intact) {
  const Comparing rig(
      "videoscale ! video/x-raw,height=64 ! x265enc key-int-max=12 option-string="
      "b-adapt=0:bframes=2:rc-lookahead=3:scenecut=0:log-level=none:pools=none:frame-threads=1",
      "jitsrc", "avdec_h265 max-threads=1");
  CHECK_GE(number(rig.stats("gate"), "skipped-undecodable"), 10U);
  CHECK_GE(rig.shown().size(), 90U);
  CHECK_EQ(rig.damaged(), 0);
}

TEST_CASE(h264_is_not_cut_at_keyframes_that_are_not_idr) {
  for (const std::string format : {"avc", "byte-stream"}) {
    const Comparing rig(
        "x264enc threads=1 key-int-max=16 bframes=3 b-adapt=false rc-lookahead=4 "
        "option-string=open-gop=1:scenecut=0 ! video/x-h264,stream-format=" +
            format,
        "jitsrc", "avdec_h264 max-threads=1");
    CHECK_GE(rig.shown().size(), 60U);
    CHECK_EQ(rig.damaged(), 0);
  }
}

TEST_CASE_WITH("theoraenc", theora_keeps_its_headers_and_stays_intact_past_a_long_gop) {
  const Comparing rig("theoraenc keyframe-force=120 keyframe-freq=120", "jitsrc", "theoradec");
  CHECK_GE(number(rig.stats("gate"), "skipped-overflow"), 1U);
  CHECK_GE(rig.shown().size(), 90U);
  CHECK_EQ(rig.damaged(), 0);
}

TEST_CASE(coded_video_reaches_a_synced_sink_within_a_gop) {
  Rig rig(camera() + " ! " + kH264OverRtp +
          " ! jitsrc ! avdec_h264 max-threads=1 ! jitfilter ! "
          "identity name=slow ! fakesink name=sink sync=true qos=true max-lateness=5000000");
  rig.set_cost("slow", 100);
  rig.meter("sink");
  rig.run(12);
  CHECK_GE(rig.figures(4).fps, 9);
  CHECK_LE(rig.figures(4).worst_ms, 500 + 100 + 50);
}

constexpr const char* kMicrophone =
    "audiotestsrc is-live=true samplesperbuffer=441 ! jitsrc name=gate ! identity name=work ! "
    "fakesink name=sink";

TEST_CASE(audio_rides_out_a_stall) {
  Rig rig(kMicrophone);
  rig.set_cost("work", [&] { return rig.second() > 1 && rig.second() < 2 ? 1500 : 2; });
  rig.meter("sink");
  rig.run(5);
  CHECK_EQ(number(rig.stats("gate"), "skipped"), 0U);
  CHECK_GE(rig.shown().size(), 498U);
}

TEST_CASE(overflow_is_counted_flagged_and_warned_of) {
  Rig rig(kMicrophone);
  rig.set_cost("work", [&] { return rig.second() > 1 && rig.second() < 2 ? 3000 : 2; });
  rig.meter("sink");
  rig.run(7);
  const std::vector<Shown> shown = rig.shown();
  guint64 missing = 0;
  for (std::size_t i = 1; i < shown.size(); ++i) {
    const guint64 gap = (shown[i].pts - shown[i - 1].pts) / (10 * GST_MSECOND) - 1;
    CHECK_EQ((shown[i].flags & GST_BUFFER_FLAG_DISCONT) != 0, gap > 0);
    missing += gap;
  }
  CHECK_GE(missing, 90U);
  CHECK_EQ(number(rig.stats("gate"), "skipped-overflow"), missing);
  CHECK_EQ(rig.messages(GST_MESSAGE_WARNING).size(), 1U);
}

}  // namespace
}  // namespace jit::test
