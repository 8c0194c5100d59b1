// SPDX-License-Identifier: LGPL-2.1-or-later

// What a broker decodes of coded video, and what its consumers get.

#include <gst/video/gstvideodecoder.h>

#include <utility>

#include "gst/base/probe.hpp"
#include "tests/coded/streams.hpp"
#include "tests/support/consumers.hpp"

namespace jit::test {
namespace {

constexpr const char* kFile =
    "videotestsrc pattern=ball num-buffers=120 ! "
    "video/x-raw,format=I420,width=64,height=48,framerate=30/1";

std::string ends_in(const std::string& name) {
  return " ! fakesink async=false name=" + name + " ";
}

// The stream goes whole through a decoder, and also into the broker "b".
struct Decoded : Rig {
  Decoded(const Stream& stream, const std::string& branches, const std::string& source = camera())
      : Rig(source + " ! " + stream.encoder + " ! tee name=t ! " + stream.decoder +
            ends_in("whole") + "t. ! identity name=coded ! typebroker name=b " + branches),
        whole(*this, "whole") {}
  ~Decoded() { change_state(GST_STATE_NULL); }
  Decoded(const Decoded&) = delete;
  Decoded& operator=(const Decoded&) = delete;

  [[nodiscard]] guint64 decoded() const { return number(stats("b"), "decoded"); }
  /// After this the tee's pictures are complete.
  void end() {
    gst_element_send_event(get(), gst_event_new_eos());
    CHECK(run_to_end(2));
  }
  [[nodiscard]] std::string plan() const {
    return StringPtr(property_or<gchar*>(element("b").get(), "plan", G_TYPE_STRING, nullptr)).get();
  }

  Pictures whole;
};

std::vector<Stream> h264_streams() {
  return {h264(kNoBFrames), h264(kBFrames, "byte-stream"), h264(with_open_gops())};
}

void check_every_rate(const Stream& stream) {
  for (const std::string& source : {camera(), std::string(kFile)}) {
    for (const auto& [rate, count] : {std::pair(30, 120U), {7, 28U}, {2, 8U}, {1, 4U}}) {
      // The encoder ends with a burst, of which a viewer would get only the newest picture.
      Decoded rig(stream,
                  "src_0::skip=never ! video/x-raw,framerate=" + std::to_string(rate) + "/1" +
                      ends_in("sink"),
                  source);
      const Pictures got(rig, "sink");
      rig.run(3.98);
      if (source != kFile) rig.end();
      const std::string what = stream.encoder + " at " + std::to_string(rate) + ": ";
      CHECK_EQ(what + std::to_string(got.wrong(rig.whole)), what + "0");
      // The nearest to the tick at 4 s may be the last frame.
      CHECK_GE(got.size(), count);
      CHECK_LE(got.size(), count + 1);
      CHECK_EQ(warnings(rig), "");
    }
  }
}

TEST_CASE(h264_pictures_equal_those_of_the_whole_decode) {
  for (const Stream& stream : h264_streams()) check_every_rate(stream);
}

TEST_CASE_WITH("x265enc", h265_pictures_equal_those_of_the_whole_decode) {
  check_every_rate(h265("bframes=4:open-gop=1"));
  check_every_rate(h265("bframes=3:open-gop=0:temporal-layers=1", "hvc1"));
}

TEST_CASE(recorder_gets_the_cameras_frames_and_nothing_is_decoded) {
  Decoded rig(h264(kBFrames), "! identity name=muxed ! matroskamux" + ends_in("file"));
  const Pictures sent(rig, "coded");
  const Pictures muxed(rig, "muxed");
  rig.run(3);
  CHECK_GE(sent.size(), 80U);
  CHECK_EQ(muxed.numbers(sent), sent.numbers(sent));
  CHECK_EQ(muxed.wrong(sent), sent.wrong(sent));
  CHECK_EQ(rig.decoded(), 0U);
}

TEST_CASE(keyframes_alone_are_decoded_where_they_meet_the_rates) {
  for (const Stream& stream : h264_streams()) {
    Decoded rig(stream, "! video/x-raw,framerate=1/1" + ends_in("each") +
                            "b. ! video/x-raw,framerate=1/2" + ends_in("half"));
    const Pictures each(rig, "each");
    const Pictures half(rig, "half");
    rig.run(1.5);
    const guint64 before = rig.decoded();
    rig.run(4);
    CHECK_EQ(each.numbers(rig.whole), "0 30 60 90 120 150");
    CHECK_EQ(half.numbers(rig.whole), "0 60 120");
    // The first picture of an open GOP of H.264 takes a second try.
    CHECK_EQ(rig.decoded() - before,
             stream.encoder.find("open-gop") != std::string::npos ? 8U : 4U);
    CHECK_EQ(each.wrong(rig.whole), 0);
  }
}

TEST_CASE(gop_is_decoded_as_it_comes_and_only_up_to_its_last_wanted_picture) {
  Decoded rig(h264(kNoBFrames), "! video/x-raw,framerate=2/1" + ends_in("sink"));
  const Pictures got(rig, "sink");
  rig.run(1.99);
  const guint64 before = rig.decoded();
  rig.run(0.49);
  CHECK_EQ(rig.decoded() - before, 15U);
  rig.run(0.51);
  CHECK_EQ(rig.decoded() - before, 16U);
  CHECK_EQ(got.numbers(rig.whole), "0 15 30 45 60 75");
}

TEST_CASE(raw_consumers_share_one_decoder_which_stops_with_the_last) {
  Decoded rig(h264(kNoBFrames), "! video/x-h264" + ends_in("coded_end"));
  rig.run(1.51);
  const Consumer grey(rig, "video/x-raw,format=GRAY8,width=32" + ends_in("grey"));
  const Consumer jpeg(rig, "image/jpeg" + ends_in("jpeg"));
  const Consumer same(rig, "video/x-raw" + ends_in("same"));
  const Pictures got(rig, "same");
  rig.meter("grey");
  rig.meter("jpeg");
  rig.run(1);
  // They start with the next frame, for which its GOP is decoded.
  CHECK(got.numbers(rig.whole).starts_with("46 47 48"));
  CHECK_EQ(got.wrong(rig.whole), 0);
  CHECK_EQ(rig.shown("grey").size(), 30U);
  CHECK_EQ(rig.shown("jpeg").size(), 30U);
  CHECK_EQ(rig.decoded(), 16U + 30U);
  CHECK_CONTAINS(rig.plan(), "jit-decode: video/x-raw -> src_1, src_2, src_3");
  CHECK_CONTAINS(rig.plan(), "avdec_h264: video/x-raw");
  for (const Consumer* each : {&grey, &jpeg, &same}) each->leave();
  rig.run(1);
  CHECK_EQ(rig.decoded(), 16U + 30U);
}

// A depayloader may tell of each lost packet in this way.
TEST_CASE(gaps_cost_no_picture_and_no_work) {
  Decoded rig(h264(kBFrames), "src_0::skip=never ! video/x-raw" + ends_in("sink"));
  const Pictures got(rig, "sink");
  const ObjectPtr<GstPad> pad(gst_element_get_static_pad(rig.element("coded").get(), "src"));
  const Probe lose(pad.get(), GST_PAD_PROBE_TYPE_BUFFER, [](GstPad* at, GstPadProbeInfo* info) {
    gst_pad_push_event(at, gst_event_new_gap(GST_PAD_PROBE_INFO_BUFFER(info)->pts, 0));
    return GST_PAD_PROBE_OK;
  });
  rig.run(1.98);
  rig.end();
  CHECK_EQ(got.digests(), rig.whole.digests());
  CHECK_EQ(rig.decoded(), got.size());
}

TEST_CASE(timestamp_that_is_far_ahead_does_not_spread_to_later_pictures) {
  Decoded rig(h264(kNoBFrames), "! video/x-raw" + ends_in("sink"));
  rig.meter("sink");
  const ObjectPtr<GstPad> pad(gst_element_get_static_pad(rig.element("coded").get(), "src"));
  int frames = 0;
  const Probe shift(pad.get(), GST_PAD_PROBE_TYPE_BUFFER, [&](GstPad*, GstPadProbeInfo* info) {
    info->data = gst_buffer_make_writable(GST_PAD_PROBE_INFO_BUFFER(info));
    if (++frames == 10) GST_PAD_PROBE_INFO_BUFFER(info)->pts += 3600 * GST_SECOND;
    return GST_PAD_PROBE_OK;
  });
  rig.run(2.01);
  CHECK_EQ(rig.shown().size(), 61U);
  CHECK_EQ(rig.shown().back().pts - rig.shown().front().pts, 2 * GST_SECOND);
}

TEST_CASE(slow_detector_gets_pictures_as_fresh_as_behind_a_decoder) {
  for (const double cost : {100, 450, 2300}) {
    Decoded rig(h264(kNoBFrames), "! video/x-raw ! identity name=slow" + ends_in("sink") +
                                      "t. ! avdec_h264 ! typebroker ! identity name=other" +
                                      ends_in("rival"));
    const Pictures got(rig, "sink");
    rig.set_cost("slow", cost);
    rig.set_cost("other", cost);
    rig.meter("sink");
    rig.meter("rival");
    rig.run(12);
    CHECK_EQ(got.wrong(rig.whole), 0);
    CHECK_LE(rig.figures(3, 12, "sink").staleness_ms,
             1.02 * rig.figures(3, 12, "rival").staleness_ms);
    if (cost > 2000) CHECK_LE(rig.decoded(), 220U);
    CHECK_EQ(warnings(rig), "");
  }
}

TEST_CASE(display_shows_reordered_pictures) {
  Decoded rig(h264(kBFrames), "! video/x-raw ! fakesink name=sink sync=true max-lateness=5000000");
  rig.meter("sink");
  rig.run(5);
  CHECK_GE(rig.figures(2).fps, 29.9);
}

TEST_CASE(newcomer_to_a_stream_without_idr_pictures_gets_no_wrong_picture) {
  for (const Stream& stream :
       {h264(with_open_gops()), h264(kNoBFrames + std::string(" intra-refresh=true"))}) {
    Decoded rig(stream, "! video/x-h264" + ends_in("coded_end"));
    rig.run(5.51);
    const Consumer late(rig, "video/x-raw" + ends_in("late"), "never");
    const Pictures got(rig, "late");
    rig.run(1);
    CHECK_GE(got.size(), 24U);
    CHECK_EQ(got.wrong(rig.whole), 0);
    CHECK_LE(rig.decoded(), 80U);
  }
}

// Leaves the parameter sets in the first frame alone, as many cameras do.
TEST_CASE(decoder_that_starts_late_gets_the_parameter_sets) {
  Decoded rig(h264(kNoBFrames, "byte-stream"), "! video/x-h264" + ends_in("coded_end"));
  const ObjectPtr<GstPad> pad(gst_element_get_static_pad(rig.element("coded").get(), "src"));
  int stripped = 0;
  const Probe strip(pad.get(), GST_PAD_PROBE_TYPE_BUFFER, [&](GstPad*, GstPadProbeInfo* info) {
    GstBuffer* frame = GST_PAD_PROBE_INFO_BUFFER(info);
    if (GST_BUFFER_FLAG_IS_SET(frame, GST_BUFFER_FLAG_DELTA_UNIT) || rig.second() < 0.5)
      return GST_PAD_PROBE_OK;
    std::string bytes(gst_buffer_get_size(frame), 0);
    gst_buffer_extract(frame, 0, bytes.data(), bytes.size());
    info->data = gst_buffer_make_writable(frame);
    gst_buffer_resize(GST_PAD_PROBE_INFO_BUFFER(info),
                      static_cast<gssize>(bytes.find(std::string("\0\0\1\x65", 4))), -1);
    ++stripped;
    return GST_PAD_PROBE_OK;
  });
  rig.run(2.51);
  const Consumer late(rig, "video/x-raw" + ends_in("late"));
  const Pictures got(rig, "late");
  rig.run(1);
  CHECK_EQ(stripped, 3);
  CHECK_EQ(got.size(), 30U);
  CHECK_EQ(got.wrong(rig.whole), 0);
}

TEST_CASE(recorders_that_need_different_packings_are_both_served) {
  Decoded rig(h264(kNoBFrames, "avc,alignment=au ! h264parse"),
              "! identity ! mpegtsmux" + ends_in("ts"));
  rig.run(1.5);
  const std::string before = caps_at(rig, "coded");
  CHECK_CONTAINS(before, "byte-stream");
  const Consumer late(rig, "video/x-h264,stream-format=avc ! avdec_h264" + ends_in("late"));
  const Pictures got(rig, "late");
  rig.run(3);
  CHECK_EQ(caps_at(rig, "coded"), before);
  CHECK_GE(got.size(), 75U);
  CHECK_EQ(got.wrong(rig.whole), 0);
  CHECK_EQ(warnings(rig), "");
}

TEST_CASE(stream_in_parts_of_frames_or_without_times_is_decoded_whole) {
  for (const std::string way :
       {"h264parse ! video/x-h264,stream-format=byte-stream,alignment=nal", "identity"}) {
    Rig rig(kFile + (" ! " + h264(kBFrames, "byte-stream").encoder) + " ! " + way +
            " ! identity name=coded ! typebroker ! video/x-raw" + ends_in("sink"));
    const ObjectPtr<GstPad> pad(gst_element_get_static_pad(rig.element("coded").get(), "src"));
    const Probe untime(pad.get(), GST_PAD_PROBE_TYPE_BUFFER, [&](GstPad*, GstPadProbeInfo* info) {
      GstBuffer* frame = gst_buffer_make_writable(GST_PAD_PROBE_INFO_BUFFER(info));
      if (way == "identity") frame->pts = frame->dts = GST_CLOCK_TIME_NONE;
      info->data = frame;
      return GST_PAD_PROBE_OK;
    });
    const Pictures got(rig, "sink");
    CHECK(rig.run_to_end(5));
    CHECK_EQ(way + std::to_string(got.size()), way + "120");
  }
}

TEST_CASE(slow_decoder_costs_the_recording_nothing_and_stays_near_the_camera) {
  Decoded rig(h264(kNoBFrames), "! video/x-raw" + ends_in("sink") +
                                    "b. ! identity name=muxed ! matroskamux" + ends_in("file"));
  const Pictures got(rig, "sink");
  rig.meter("sink");
  rig.meter("muxed");
  // A meta's transform is called for each picture that the decoder makes.
  static GstClockTime last_slowed;
  last_slowed = GST_CLOCK_TIME_NONE;
  const gchar* tags[] = {nullptr};  // NOLINT(modernize-avoid-c-arrays)
  gst_meta_register_custom(
      "SlowToDecode", static_cast<const gchar**>(tags),
      [](GstBuffer* to, GstCustomMeta*, GstBuffer* from, GQuark, gpointer, gpointer) -> gboolean {
        if (gst_buffer_get_video_meta(to) != nullptr) {
          if (std::exchange(last_slowed, from->pts) != from->pts) spend(60);
        } else {
          gst_buffer_add_custom_meta(to, "SlowToDecode");
        }
        return TRUE;
      },
      nullptr, nullptr);
  const ObjectPtr<GstPad> pad(gst_element_get_static_pad(rig.element("coded").get(), "src"));
  const Probe mark(pad.get(), GST_PAD_PROBE_TYPE_BUFFER, [](GstPad*, GstPadProbeInfo* info) {
    info->data = gst_buffer_make_writable(GST_PAD_PROBE_INFO_BUFFER(info));
    gst_buffer_add_custom_meta(GST_PAD_PROBE_INFO_BUFFER(info), "SlowToDecode");
    return GST_PAD_PROBE_OK;
  });
  rig.run(8.01);
  CHECK_EQ(rig.shown("muxed").size(), 241U);
  CHECK_LE(rig.figures(0, 9, "muxed").worst_ms, 1);
  CHECK_GE(got.size(), 120U);
  CHECK_LE(got.size(), 135U);
  CHECK_LE(rig.figures(0, 9, "sink").worst_ms, 1000);
  CHECK_EQ(got.wrong(rig.whole), 0);
}

TEST_CASE(seek_in_a_file_gives_the_pictures_from_there_on) {
  const std::string folder = StringPtr(g_dir_make_tmp("jit-XXXXXX", nullptr)).get();
  const std::string file = folder + "/clip.mp4";
  CHECK(Rig(kFile + (" ! " + h264(kBFrames).encoder) + " ! mp4mux ! filesink location=" + file)
            .run_to_end(5));
  const auto pictures = [&](const std::string& decoder, double rate) {
    Rig rig("filesrc location=" + file + " ! qtdemux ! " + decoder +
            " ! video/x-raw ! fakesink name=sink");
    const Pictures got(rig, "sink");
    rig.change_state(GST_STATE_PAUSED);
    settle();
    CHECK(gst_element_seek(rig.get(), rate, GST_FORMAT_TIME,
                           GstSeekFlags(GST_SEEK_FLAG_FLUSH | GST_SEEK_FLAG_ACCURATE),
                           GST_SEEK_TYPE_SET, 1510 * GST_MSECOND, GST_SEEK_TYPE_SET,
                           3490 * GST_MSECOND));
    rig.change_state(GST_STATE_PLAYING);
    CHECK(rig.run_to_end(5));
    CHECK_GE(got.size(), 60U);
    return got.digests();
  };
  for (const double rate : {1.0, -1.0})
    CHECK_EQ(pictures("typebroker", rate), pictures("avdec_h264", rate));
  CHECK(std::remove(file.c_str()) == 0 && std::remove(folder.c_str()) == 0);
}

void describe_decoder(gpointer klass, gpointer /*data*/ = nullptr) {
  auto* element = GST_ELEMENT_CLASS(klass);
  gst_element_class_set_static_metadata(element, "Decoder", "Codec/Decoder/Video", "-", "-");
  for (const auto& [name, media] : {std::pair("sink", "video/x-h264"), {"src", "video/x-raw"}}) {
    gst_element_class_add_pad_template(
        element, gst_pad_template_new(name, name[1] == 'i' ? GST_PAD_SINK : GST_PAD_SRC,
                                      GST_PAD_ALWAYS, CapsPtr(gst_caps_from_string(media)).get()));
  }
}

// Takes no H.264 that is wider than 64, as hardware has its limits.
void register_small_decoder() {
  const auto init = [](GTypeInstance* self, gpointer) {
    GstElement* inner = gst_parse_bin_from_description(
        "capsfilter caps=video/x-h264,width=64 ! avdec_h264", TRUE, nullptr);
    gst_bin_add(GST_BIN(self), inner);
    for (const char* name : {"sink", "src"}) {
      const ObjectPtr<GstPad> pad(gst_element_get_static_pad(inner, name));
      gst_element_add_pad(GST_ELEMENT(self), gst_ghost_pad_new(name, pad.get()));
    }
  };
  gst_element_register(
      nullptr, "smalldec", GST_RANK_PRIMARY + 1,
      g_type_register_static_simple(GST_TYPE_BIN, "SmallDecoder", sizeof(GstBinClass),
                                    describe_decoder, sizeof(GstBin), init, {}));
}

TEST_CASE(stream_that_outgrows_its_decoder_goes_on_with_the_next_in_rank) {
  register_small_decoder();
  Rig rig(
      "videotestsrc num-buffers=80 ! identity name=counter ! capsfilter name=size "
      "caps-change-mode=delayed "
      "caps=video/x-raw,format=I420,width=64,height=48 ! " +
      h264(kBFrames).encoder + " ! typebroker name=b ! video/x-raw" + ends_in("sink"));
  rig.on_buffer("counter", [&, frames = std::make_shared<int>()](GstBuffer*) {
    if (++*frames == 40) {
      gst_util_set_object_arg(G_OBJECT(rig.element("size").get()), "caps",
                              "video/x-raw,format=I420,width=96,height=48");
    }
  });
  const Pictures got(rig, "sink");
  CHECK(rig.run_to_end(5));
  CHECK_EQ(got.size(), 80U);
  CHECK_EQ(number(rig.stats("b"), "decoded"), 80U);
  CHECK_EQ(warnings(rig), "");
}

// Takes any H.264, and fails at its first frame, as a decoder with no device may.
void register_broken_decoder() {
  const auto init = [](gpointer klass, gpointer) {
    describe_decoder(klass);
    GST_VIDEO_DECODER_CLASS(klass)->handle_frame = [](GstVideoDecoder* self,
                                                      GstVideoCodecFrame* frame) {
      gst_video_decoder_release_frame(self, frame);
      GST_ELEMENT_ERROR(self, RESOURCE, BUSY, ("The device is busy."), (nullptr));
      return GST_FLOW_ERROR;
    };
  };
  gst_element_register(nullptr, "brokendec", GST_RANK_PRIMARY + 1,
                       g_type_register_static_simple(GST_TYPE_VIDEO_DECODER, "BrokenDecoder",
                                                     sizeof(GstVideoDecoderClass), init,
                                                     sizeof(GstVideoDecoder), nullptr, {}));
}

TEST_CASE(decoder_that_fails_gives_way_to_the_next_in_rank) {
  register_broken_decoder();
  Decoded rig(h264(kNoBFrames), "! video/x-raw" + ends_in("sink"));
  const Pictures got(rig, "sink");
  rig.run(1.01);
  CHECK_EQ(got.size(), 31U);
  CHECK_EQ(rig.decoded(), 1U + 31U);
  CHECK_EQ(warnings(rig), "");
}

TEST_CASE(missing_decoder_is_named_and_the_recording_goes_on) {
  GList* all =
      gst_element_factory_list_get_elements(GST_ELEMENT_FACTORY_TYPE_DECODER, GST_RANK_NONE);
  for (const GList* each = all; each != nullptr; each = each->next)
    gst_plugin_feature_set_rank(GST_PLUGIN_FEATURE(each->data), GST_RANK_NONE);
  gst_plugin_feature_list_free(all);
  Decoded rig(h264(kNoBFrames), "! video/x-raw ! fakesink b. ! video/x-h264" + ends_in("sink"));
  rig.meter("sink");
  rig.run(1.01);
  CHECK_CONTAINS(warnings(rig), "gets no frames: no decoder for this video/x-h264 is installed");
  CHECK_EQ(rig.messages(GST_MESSAGE_WARNING).size(), 1U);
  CHECK_EQ(rig.shown().size(), 31U);
}

}  // namespace
}  // namespace jit::test
