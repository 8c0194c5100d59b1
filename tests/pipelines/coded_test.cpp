// SPDX-License-Identifier: LGPL-2.1-or-later

// Live streams that cannot be skipped at will.

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>

#include "gst/base/probe.hpp"
#include "gst/runtime/stream/nal.hpp"
#include "tests/support/check.hpp"
#include "tests/support/consumers.hpp"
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
  Comparing(
      const std::string& encoder, const std::string& gate, const std::string& decoder,
      std::function<void(GstBuffer*)> parse = [](GstBuffer*) {})
      : Rig(camera() + " ! " + encoder + " ! identity name=parser ! tee name=t ! " + decoder +
            " ! fakesink name=whole async=false  t. ! " + gate + " name=gate ! " + decoder +
            " ! identity name=slow ! fakesink name=sink") {
    on_buffer("parser", std::move(parse));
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

TEST_CASE(h264_that_a_join_discards_from_stays_intact) {
  for (const std::string align : {"arrival", "timestamp"}) {
    const Comparing rig(kH264OverRtp,
                        "join.sink_0  " + camera(20, "other") +
                            " ! join.sink_1  jitfuse name=join align=" + align +
                            " ! video/x-h264 ! identity",
                        "avdec_h264 max-threads=1");
    CHECK_GE(number(rig.stats("join"), "discarded"), 100U);
    CHECK_GE(rig.shown().size(), 15U);
    CHECK_EQ(rig.damaged(), 0);
  }
}

TEST_CASE(whole_sets_resume_though_keyframes_never_coincide) {
  const std::string encoder =
      " ! x264enc tune=zerolatency threads=1 option-string=scenecut=0 key-int-max=";
  std::atomic<int> corrupted = 0;
  Rig rig("jitfuse name=join partial=drop ! identity name=slow ! fakesink name=sink  " +
          camera(30, "left") + encoder + "31 ! join.  " + camera(30, "right") + encoder +
          "47 ! join.");
  rig.set_cost("slow", [&] { return rig.second() > 1 && rig.second() < 2 ? 2500 : 1; });
  rig.on_buffer("slow", [&](GstBuffer* set) {
    corrupted +=
        GST_BUFFER_FLAG_IS_SET(member_of(set, "sink_1"), GST_BUFFER_FLAG_CORRUPTED) ? 1 : 0;
  });
  rig.meter("sink");
  rig.run(7);
  CHECK_GE(rig.figures(5).fps, 29);
  CHECK_GE(corrupted.load(), 1);
  CHECK_LE(corrupted.load(), 47);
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

// Each CRA picture has RASL pictures.
constexpr const char* kOpenH265 =
    "videoscale ! video/x-raw,height=64 ! x265enc key-int-max=24 option-string="
    "b-adapt=0:bframes=4:rc-lookahead=5:scenecut=0:log-level=none:pools=none:frame-threads=1 ! "
    "h265parse config-interval=-1";

TEST_CASE_WITH("x265enc", h265_is_cut_only_at_random_access_points) {
  for (const std::string format : {"byte-stream", "hvc1", "hev1"}) {
    const Comparing rig(kOpenH265 + (" ! video/x-h265,alignment=au,stream-format=" + format),
                        "jitsrc", "avdec_h265 max-threads=1",
                        [count = 0](GstBuffer* frame) mutable {
                          if (++count % 7 == 0)
                            GST_BUFFER_FLAG_UNSET(frame, GST_BUFFER_FLAG_DELTA_UNIT);
                        });
    CHECK_GE(rig.shown().size(), 80U);
    CHECK_EQ(rig.damaged(), 0);
  }
}

TEST_CASE_WITH("x265enc", late_joiner_of_h265_gets_only_what_it_can_decode) {
  std::atomic<GstClockTime> first = GST_CLOCK_TIME_NONE;
  Rig rig(camera() + " ! " + kOpenH265 + " ! identity name=parser ! typebroker name=b ! fakesink");
  // Like a camera, it sends no keyframe on request.
  const Probe deaf(
      ObjectPtr<GstPad>(gst_element_get_static_pad(rig.element("parser").get(), "src")).get(),
      GST_PAD_PROBE_TYPE_EVENT_UPSTREAM, [](GstPad*, GstPadProbeInfo* info) {
        return gst_event_has_name(GST_PAD_PROBE_INFO_EVENT(info), "GstForceKeyUnit")
                   ? GST_PAD_PROBE_DROP
                   : GST_PAD_PROBE_OK;
      });
  rig.on_buffer("parser", [&](GstBuffer* frame) {
    first = std::min<GstClockTime>(first, frame->pts);
    GST_BUFFER_FLAG_UNSET(frame, GST_BUFFER_FLAG_DELTA_UNIT);
  });
  rig.run(1.2);
  const Consumer joiner(rig, "fakesink name=joiner async=false");
  rig.meter("joiner");
  rig.run(2);
  const std::vector<Shown> shown = rig.shown();
  CHECK_GE(shown.size(), 30U);
  CHECK_EQ(std::ranges::min(shown, {}, &Shown::pts).pts, shown.front().pts);
  CHECK_EQ(gst_util_uint64_scale_round(shown.front().pts - first, 30, GST_SECOND), 48U);
}

TEST_CASE(every_h265_nal_type_is_read_in_each_stream_format) {
  const std::string hvcc = ",codec_data=(buffer)" + std::string(42, '0');
  for (const auto& [fields, prefix] :
       {std::pair<std::string, std::vector<guint8>>("byte-stream", {0, 0, 1}),
        {"hvc1" + hvcc + "0f00", {0, 0, 0, 3}},
        {"hev1" + hvcc + "0d00", {0, 3}}}) {
    const CapsPtr caps(gst_caps_from_string(("video/x-h265,stream-format=" + fields).c_str()));
    std::string kinds;
    for (unsigned type = 0; type < 34; ++type) {
      std::vector<guint8> bytes;
      for (const unsigned each : {35U, 39U, type}) {  // A delimiter and an SEI come first.
        bytes.insert(bytes.end(), prefix.begin(), prefix.end());
        bytes.insert(bytes.end(), {static_cast<guint8>(each << 1U), 1, 0x80});
      }
      const NalPicture picture = read_nal_picture(
          BufferPtr(gst_buffer_new_memdup(bytes.data(), bytes.size())).get(), caps.get());
      kinds += picture.dependent ? "pl"[picture.leading ? 1 : 0] : "-C"[picture.open_gop ? 1 : 0];
    }
    CHECK_EQ(kinds, "ppppppppllpppppp-----C--pppppppp--");
  }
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
