// SPDX-License-Identifier: LGPL-2.1-or-later

// Video in GL memory, in real time, since Mesa's threads know nothing of a test clock.

#include <gst/app/gstappsrc.h>

#include <atomic>
#include <list>

#include "tests/buffers/frames.hpp"

// Mesa unloads its driver with the last display. What the driver's globals hold would then look
// like a leak, and no suppression could name it.
extern "C" __attribute__((visibility("default"))) int dlclose(void* /*library*/) noexcept {
  return 0;
}

namespace jit::test {
namespace {

constexpr double kLevels = 4;
constexpr const char* kGl = "video/x-raw(memory:GLMemory)";

std::string in_gl(const std::string& fields) { return "\"" + (kGl + fields) + "\""; }

std::string wish(const std::string& caps, const std::string& sink) {
  return " b. ! capsfilter caps=" + caps + " ! fakesink name=" + sink;
}

bool is_gl(const Sample& frame) { return to_type(frame.caps.get()).domain == kGl; }

// The width of each frame that enters a gldownload, in whichever bin.
class Downloads {
 public:
  Downloads()
      : bins_(g_type_class_ref(GST_TYPE_BIN)),
        signal_(g_signal_lookup("element-added", GST_TYPE_BIN)),
        hook_(g_signal_add_emission_hook(signal_, 0, watch, this, nullptr)) {}
  ~Downloads() {
    g_signal_remove_emission_hook(signal_, hook_);
    g_type_class_unref(bins_);
  }
  Downloads(const Downloads&) = delete;
  Downloads& operator=(const Downloads&) = delete;

  /// For when the stream is at rest.
  [[nodiscard]] const std::string& widths() const { return widths_; }

 private:
  static gboolean watch(GSignalInvocationHint* /*hint*/, guint /*count*/, const GValue* arguments,
                        gpointer data) {
    GstElement* element = GST_ELEMENT(g_value_get_object(&arguments[1]));
    if (!g_str_has_prefix(GST_ELEMENT_NAME(element), "gldownload")) return TRUE;
    add_probe(GST_PAD(element->sinkpads->data), GST_PAD_PROBE_TYPE_BUFFER,
              [self = static_cast<Downloads*>(data)](GstPad* pad, GstPadProbeInfo*) {
                const std::scoped_lock lock(self->mutex_);
                self->widths_ +=
                    std::to_string(info_of(CapsPtr(gst_pad_get_current_caps(pad))).width) + " ";
                return GST_PAD_PROBE_OK;
              });
    return TRUE;
  }

  gpointer bins_;
  guint signal_;
  gulong hook_;
  std::mutex mutex_;
  std::string widths_;
};

void play_to_end(Pipeline& pipeline) {
  pipeline.set_state(GST_STATE_PLAYING);
  while (!pipeline.serve_bus(GST_SECOND)) {
  }
  CHECK(pipeline.messages(GST_MESSAGE_ERROR).empty());
  CHECK_EQ(warnings(pipeline), "");
}

// Plays the picture into GL memory, `count` times at 30 frames a second, and on through `rest`.
class Upload : public Pipeline {
 public:
  explicit Upload(const std::string& rest)
      : Pipeline("appsrc name=source format=time ! glupload ! capsfilter caps=" +
                 in_gl(",texture-target=2D") + " ! identity name=uploaded ! " + rest) {}

  void play(const Sample& picture, int count = 1) {
    GstAppSrc* source = GST_APP_SRC(element("source").get());
    gst_app_src_set_caps(source, picture.caps.get());
    set_state(GST_STATE_PAUSED);
    for (int i = 0; i < count; ++i) {
      GstBuffer* frame = gst_buffer_copy(picture.buffer.get());
      frame->pts = i * GST_SECOND / 30;
      gst_app_src_push_buffer(source, frame);
    }
    gst_app_src_end_of_stream(source);
    play_to_end(*this);
  }
};

// What consumers of those caps get of the picture.
Samples results_of(const Sample& picture, const std::vector<std::string>& wishes,
                   const std::function<void(GstBuffer*)>& mark = {}) {
  std::string rest = "typebroker name=b";
  for (std::size_t i = 0; i < wishes.size(); ++i)
    rest += wish(wishes[i], "sink" + std::to_string(i));
  Upload pipeline(rest);
  if (mark) pipeline.on_buffer("uploaded", mark);
  std::list<Kept> kept;
  for (std::size_t i = 0; i < wishes.size(); ++i)
    kept.emplace_back(pipeline, "sink" + std::to_string(i));
  pipeline.play(picture);
  Samples results;
  for (const Kept& each : kept) {
    CHECK_EQ(each.frames().size(), 1U);
    results.push_back({share(each.frames()[0].buffer), share(each.frames()[0].caps)});
  }
  return results;
}

std::string box_of(const Sample& frame) {
  CHECK_EQ(gst_buffer_get_n_meta(frame.buffer.get(), GST_VIDEO_REGION_OF_INTEREST_META_API_TYPE),
           1U);
  const auto* box = reinterpret_cast<GstVideoRegionOfInterestMeta*>(
      gst_buffer_get_meta(frame.buffer.get(), GST_VIDEO_REGION_OF_INTEREST_META_API_TYPE));
  return StringPtr(g_strdup_printf("%u,%u %ux%u", box->x, box->y, box->w, box->h)).get();
}

TEST_CASE_WITH("glshader", only_the_frames_that_are_taken_are_downloaded_and_after_scaling) {
  const Downloads downloads;
  Upload pipeline("jitsrc ! typebroker name=b" +
                  wish(in_gl(",format=RGBA,width=128,height=96"), "gl") +
                  wish("video/x-raw,format=RGB,width=64,height=48,framerate=10/1", "rgb") +
                  wish("video/x-raw,format=GRAY8,width=64,height=48,framerate=10/1", "grey"));
  const Kept gl(pipeline, "gl");
  const Kept rgb(pipeline, "rgb");
  const Kept grey(pipeline, "grey");
  pipeline.play(paint(video("NV12", 256, 192), corner(256, 192)), 12);
  CHECK_EQ(gl.frames().size(), 12U);
  CHECK_EQ(rgb.frames().size(), 4U);
  CHECK_EQ(downloads.widths(), "64 64 64 64 ");
  CHECK(is_gl(gl.frames().back()) && !is_gl(rgb.frames().back()));
  CHECK_LE(error_of(gl.frames().back(), corner(128, 96, 1)), kLevels);
  CHECK_LE(error_of(rgb.frames().back(), corner(64, 48, 1)), kLevels);
  CHECK_LE(error_of(grey.frames().back(), corner(64, 48, 1)), kLevels);
  CHECK_EQ(rgb.frames().back().buffer->pts, 9 * GST_SECOND / 30);
}

TEST_CASE_WITH("glshader", gl_source_is_asked_for_the_largest_size_that_is_wished) {
  Pipeline pipeline("gltestsrc pattern=red num-buffers=2 ! identity name=made ! typebroker name=b" +
                    wish("video/x-raw,format=I420,width=200,height=100", "small") +
                    wish(in_gl(",width=400,height=200"), "large") +
                    " b. ! videorate ! fakesink name=any");
  const Kept made(pipeline, "made");
  const Kept small(pipeline, "small");
  const Kept any(pipeline, "any");
  play_to_end(pipeline);
  CHECK_GE(info_of(made.frames().at(0).caps).width, 400);
  CHECK_LE(error_of(small.frames().at(1), flat({255, 0, 0})), kLevels);
  CHECK(is_gl(any.frames().at(0)));
}

TEST_CASE_WITH("glshader", source_with_system_memory_too_sends_gl_only_if_a_consumer_needs_that) {
  for (const bool needed : {false, true}) {
    Pipeline pipeline(
        "gltestsrc pattern=red num-buffers=1 ! gldownload ! identity name=made ! "
        "typebroker name=b" +
        wish("video/x-raw,format=RGB,width=32,height=24", "rgb") +
        wish(needed ? kGl : "\"" + (kGl + std::string(";video/x-raw\"")), "other"));
    const Kept made(pipeline, "made");
    const Kept rgb(pipeline, "rgb");
    play_to_end(pipeline);
    CHECK_EQ(is_gl(made.frames().at(0)), needed);
    CHECK_LE(error_of(rgb.frames().at(0), flat({255, 0, 0})), kLevels);
  }
}

TEST_CASE_WITH("glshader", colours_are_right_from_each_format_and_colorimetry) {
  for (const auto& [format, colorimetry] : {std::pair("RGB", "sRGB"),
                                            {"BGRx", "sRGB"},
                                            {"I420", "bt601"},
                                            {"NV12", "bt709"},
                                            {"NV21", "2:3:7:1"},
                                            {"YUY2", "bt601"},
                                            {"UYVY", "bt709"},
                                            {"P010_10LE", "bt709"},
                                            {"I420", "1:4:0:0"},
                                            {"NV12", "bt2020"}}) {
    const Sample picture =
        paint(video(format, 96, 64, std::string(",colorimetry=") + colorimetry), corner(96, 64));
    for (const Sample& each : results_of(picture, {"video/x-raw,format=RGB,width=48,height=32"}))
      CHECK_LE(error_of(each, corner(48, 32, 2)), kLevels);
  }
}

TEST_CASE_WITH("glshader", colours_are_right_in_each_format_and_at_odd_sizes) {
  std::vector<std::string> wishes;
  for (const std::string format : {"BGRx", "I420", "NV12", "NV12,colorimetry=bt709", "GRAY8"})
    wishes.push_back("video/x-raw,width=45,height=31,format=" + format);
  for (const std::string format :
       {"BGRA", "xRGB", "I420", "YUY2", "NV12,colorimetry=bt709", "GRAY8"})
    wishes.push_back(in_gl(",width=45,height=31,format=" + format));
  std::string wrong;
  for (const Sample& each : results_of(paint(video("RGBA", 90, 62), corner(90, 62)), wishes)) {
    if (error_of(each, corner(45, 31, 4)) > kLevels) wrong += to_text(each.caps.get()) + "; ";
  }
  CHECK_EQ(wrong, "");
}

TEST_CASE_WITH("glshader", gles_serves_consumers_of_three_bytes_a_pixel) {
  g_setenv("GST_GL_API", STRICTEST_GL_API, TRUE);
  Pipeline pipeline("gltestsrc pattern=red num-buffers=1 ! glcolorconvert ! capsfilter caps=" +
                    in_gl(",format=RGB,width=64,height=48") + " ! typebroker name=b" +
                    wish("video/x-raw,format=RGB", "whole") +
                    wish("video/x-raw,format=BGR,width=16", "small"));
  const Kept whole(pipeline, "whole");
  const Kept small(pipeline, "small");
  play_to_end(pipeline);
  CHECK_LE(error_of(whole.frames().at(0), flat({255, 0, 0})), 1);
  CHECK_LE(error_of(small.frames().at(0), flat({255, 0, 0})), 1);
}

TEST_CASE_WITH("glshader", thin_lines_are_averaged_and_sixteen_bits_are_kept) {
  const Sample lines = paint(video("RGBA", 256, 256), [](int x, int y) {
    return x % 8 == 0 || y % 8 == 0 ? Colour{255, 255, 255} : kBlack;
  });
  constexpr double kMean = 255 * 15.0 / 64;
  CHECK_LE(error_of(results_of(lines, {"video/x-raw,format=RGB,width=32,height=32"}).at(0),
                    flat({kMean, kMean, kMean})),
           1);
  const Scene fine = flat({100.4, 100.4, 100.4});
  for (const Sample& each : results_of(
           paint(video("GRAY16_LE", 64, 64), fine),
           {"video/x-raw,format=GRAY16_LE,width=32,height=32", in_gl(",width=16,height=16")}))
    CHECK_LE(error_of(each, fine), 0.05);
}

TEST_CASE_WITH("glshader", borders_crops_and_boxes_stay_right) {
  // The picture is the 64 by 32 at 16, 8.
  const Scene scene = [](int x, int y) {
    return x < 16 || x >= 80 || y < 8 || y >= 40 ? Colour{255, 0, 255}
                                                 : corner(64, 32)(x - 16, y - 8);
  };
  const Sample picture = paint(video("RGBA", 96, 48), scene);
  const auto mark = [](GstBuffer* frame) {
    GstVideoCropMeta* crop = gst_buffer_add_video_crop_meta(frame);
    *crop = {crop->meta, 16, 8, 64, 32};
    gst_buffer_add_video_region_of_interest_meta(frame, "orange", 16, 8, 32, 16);
  };
  const std::string square = ",width=32,height=32,pixel-aspect-ratio=1/1";
  const Scene boxed = [](int x, int y) {
    return y < 8 || y >= 24 ? kBlack : corner(32, 16, 1)(x, y - 8);
  };
  for (const Sample& each : results_of(
           picture, {"video/x-raw,format=RGB" + square, in_gl(",format=RGBA" + square)}, mark)) {
    CHECK_LE(error_of(each, boxed), kLevels);
    CHECK_EQ(box_of(each), "0,8 16x8");
  }
  for (const std::string format : {"RGBA", "RGB", "NV12"}) {
    const Samples whole =
        results_of(paint(video(format, 96, 48), scene), {"video/x-raw,format=" + format}, mark);
    const GstVideoInfo info = info_of(whole.at(0).caps);
    CHECK(gst_buffer_get_video_crop_meta(whole[0].buffer.get()) == nullptr);
    CHECK_LE(error_of(whole[0], corner(info.width, info.height, 4)), kLevels);
  }
}

#ifdef HAVE_LINKS
TEST_CASE(detectors_of_jitattach_and_jitcall_get_their_own_type) {
  const std::string detector =
      "element=\"video/x-raw,format=RGB,width=32,height=24 ! identity name=detector\"";
  for (const std::string& way :
       {"jitattach mode=delayed " + detector + " ! fakesink name=sink",
        "jitcall service=gl ! fakesink name=sink  jitserve service=gl " + detector}) {
    Upload pipeline(way);
    const Kept sink(pipeline, "sink");
    pipeline.on_buffer("detector", [](GstBuffer* frame) {
      CHECK_LE(
          error_of({BufferPtr(gst_buffer_ref(frame)), video("RGB", 32, 24)}, corner(32, 24, 1)),
          kLevels);
      gst_buffer_add_video_region_of_interest_meta(frame, "orange", 0, 0, 16, 12);
    });
    pipeline.play(paint(video("NV12", 128, 96), corner(128, 96)));
    CHECK(is_gl(sink.frames().at(0)));
    CHECK_EQ(box_of(sink.frames().at(0)), "0,0 64x48");
  }
}

// An element that finds no display makes one, and says so.
TEST_CASE(all_descriptions_share_the_display_of_the_pipeline) {
  const std::string gl = "element=\"glcolorconvert ! gleffects_identity\"";
  Upload pipeline("jitfilter replicas=2 " + gl + " ! jitattach " + gl +
                  " ! jitcall service=gl ! typebroker ! video/x-raw,width=16 ! fakesink  "
                  "jitserve service=gl " +
                  gl);
  std::atomic<int> displays = 0;
  const ObjectPtr<GstBus> bus(gst_element_get_bus(pipeline.get()));
  gst_bus_enable_sync_message_emission(bus.get());
  g_signal_connect(bus.get(), "sync-message::have-context",
                   G_CALLBACK(+[](GstBus*, GstMessage*, std::atomic<int>* count) { ++*count; }),
                   &displays);
  pipeline.play(paint(video("RGBA", 32, 32), flat(kTeal)), 2);
  CHECK_EQ(displays.load(), 1);
}
#endif

}  // namespace
}  // namespace jit::test
