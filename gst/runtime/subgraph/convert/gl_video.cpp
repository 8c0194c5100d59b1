// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/runtime/subgraph/convert/gl_video.hpp"

#include <algorithm>
#include <array>
#include <string>
#include <utility>
#include <vector>

#include "gst/base/log.hpp"
#include "gst/runtime/stream/caps_types.hpp"
#include "gst/runtime/stream/media.hpp"
#include "gst/runtime/stream/results.hpp"
#include "gst/runtime/subgraph/convert/video_caps.hpp"
#include "gst/runtime/subgraph/convert/video_conversion.hpp"

namespace jit {
namespace {

using picture::Placement;
using picture::Rect;
using picture::Size;

// Samples along one side of a result's pixel. Drivers limit how long a shader's loops may run.
constexpr int kMaxGlSamples = 32;
constexpr const char* kTextureTarget = "texture-target";

// Those that glcolorconvert turns into RGBA and back. To grey it would take the red alone.
constexpr std::array kGlFormats{
    GST_VIDEO_FORMAT_RGBA, GST_VIDEO_FORMAT_BGRA, GST_VIDEO_FORMAT_RGBx, GST_VIDEO_FORMAT_BGRx,
    GST_VIDEO_FORMAT_ARGB, GST_VIDEO_FORMAT_ABGR, GST_VIDEO_FORMAT_xRGB, GST_VIDEO_FORMAT_xBGR,
    GST_VIDEO_FORMAT_RGB,  GST_VIDEO_FORMAT_BGR,  GST_VIDEO_FORMAT_I420, GST_VIDEO_FORMAT_YV12,
    GST_VIDEO_FORMAT_NV12, GST_VIDEO_FORMAT_NV21, GST_VIDEO_FORMAT_Y42B, GST_VIDEO_FORMAT_Y444,
    GST_VIDEO_FORMAT_YUY2, GST_VIDEO_FORMAT_UYVY};

// The glcolorconvert of 1.22 reads YUV as limited BT.709 if the colorimetry is just "bt709", and
// else as limited BT.601. It always writes the latter.
bool gl_reads(const GstVideoInfo& info) {
  const GstVideoFormat format = GST_VIDEO_INFO_FORMAT(&info);
  const GstVideoColorimetry& colours = info.colorimetry;
  if (std::ranges::count(kGlFormats, format) == 0 && format != GST_VIDEO_FORMAT_GRAY8 &&
      format != GST_VIDEO_FORMAT_P010_10LE)
    return false;
  // It mixes up the pixels of a row that ends within a pair.
  if (GST_VIDEO_INFO_IS_YUV(&info) && GST_VIDEO_INFO_N_PLANES(&info) == 1 && info.width % 2 != 0)
    return false;
  if (!GST_VIDEO_INFO_IS_YUV(&info)) return colours.range != GST_VIDEO_COLOR_RANGE_16_235;
  return colours.range == GST_VIDEO_COLOR_RANGE_16_235 &&
         (colours.matrix == GST_VIDEO_COLOR_MATRIX_BT601 ||
          colours.matrix == GST_VIDEO_COLOR_MATRIX_BT709);
}

bool gl_writes(const GstVideoInfo& info) {
  return std::ranges::count(kGlFormats, GST_VIDEO_INFO_FORMAT(&info)) > 0 && gl_reads(info) &&
         (!GST_VIDEO_INFO_IS_YUV(&info) || info.colorimetry.matrix == GST_VIDEO_COLOR_MATRIX_BT601);
}

// The caps with the levels that GL writes, if the wish allows those.
CapsPtr in_gl_levels(CapsPtr caps, const GstCaps* wish) {
  const GstVideoInfo info = raw_video_info(caps.get());
  if (!GST_VIDEO_INFO_IS_YUV(&info) || gl_writes(info)) return caps;
  GstVideoColorimetry colours = info.colorimetry;
  colours.range = GST_VIDEO_COLOR_RANGE_16_235;
  colours.matrix = GST_VIDEO_COLOR_MATRIX_BT601;
  CapsPtr other(gst_caps_copy(caps.get()));
  gst_caps_set_simple(other.get(), "colorimetry", G_TYPE_STRING,
                      StringPtr(gst_video_colorimetry_to_string(&colours)).get(), nullptr);
  const bool helps =
      gl_writes(raw_video_info(other.get())) && gst_caps_can_intersect(other.get(), wish);
  return std::move(helps ? other : caps);
}

CapsPtr with_size(const GstCaps* caps, Size size) {
  CapsPtr copy(gst_caps_copy(caps));
  gst_caps_set_simple(copy.get(), "width", G_TYPE_INT, size.width, "height", G_TYPE_INT,
                      size.height, nullptr);
  return copy;
}

// Only what the GL elements must know, with a colorimetry that all versions take the same way.
CapsPtr for_gl_elements(const GstCaps* caps) {
  const GstVideoInfo info = raw_video_info(caps);
  CapsPtr bare(gst_caps_copy(caps));
  gst_structure_remove_fields(gst_caps_get_structure(bare.get(), 0), kPixelAspect, "chroma-site",
                              "colorimetry", nullptr);
  if (GST_VIDEO_INFO_IS_YUV(&info)) {
    const bool hd = info.colorimetry.matrix == GST_VIDEO_COLOR_MATRIX_BT709;
    gst_caps_set_simple(bare.get(), "colorimetry", G_TYPE_STRING, hd ? "bt709" : "bt601", nullptr);
  }
  return bare;
}

// Both stages of a shader must have one version, and that of glshader's own vertex stage varies.
constexpr const char* kGlslHead = "#version 100\nprecision highp float; varying vec2 place;";
constexpr const char* kVertexStage = R"(
  attribute vec4 a_position;
  attribute vec2 a_texcoord;
  void main() { gl_Position = a_position; place = a_texcoord; })";
// Crops, scales and adds borders in one pass. Each pixel is the mean of the area that it covers:
// glcolorscale takes one sample, and so loses thin lines when it shrinks by more than half.
constexpr const char* kFragmentStage = R"(
  uniform sampler2D tex;
  void main() {
    vec2 pixel = floor(place * out_size) - to_start;
    vec4 sum = vec4(0.0);
    for (int y = 0; y < int(samples.y); ++y) {
      for (int x = 0; x < int(samples.x); ++x) {
        vec2 at = (pixel + (vec2(x, y) + 0.5) / samples) * from_size / to_size;
        sum += texture2D(tex, (from_start + clamp(at, vec2(0.5), from_size - 0.5)) / in_size);
      }
    }
    bool inside = all(greaterThanEqual(pixel, vec2(0.0))) && all(lessThan(pixel, to_size));
    gl_FragColor = inside ? sum / (samples.x * samples.y) : vec4(0.0, 0.0, 0.0, 1.0);
  })";

std::string scaling_element(Size input, Size output, const Placement& placement) {
  std::string constants;
  const auto define = [&](const std::string& name, int x, int y) {
    constants +=
        "const vec2 " + name + " = vec2(" + std::to_string(x) + ", " + std::to_string(y) + ");";
  };
  const auto samples = [](int from, int to) {
    return std::clamp((from + to - 1) / to, 1, kMaxGlSamples);
  };
  const auto& [from, to] = placement;
  define("in_size", input.width, input.height);
  define("out_size", output.width, output.height);
  define("from_start", from.x, from.y);
  define("from_size", from.width, from.height);
  define("to_start", to.x, to.y);
  define("to_size", to.width, to.height);
  define("samples", samples(from.width, to.width), samples(from.height, to.height));
  return std::string("glshader vertex=\"") + kGlslHead + kVertexStage + "\" fragment=\"" +
         kGlslHead + constants + kFragmentStage + "\"";
}

// The elements would copy some metas and scale others, without regard to a crop or borders.
BufferPtr with_only_gl_metas(const BufferPtr& frame) {
  BufferPtr bare = share(frame);
  if (!make_editable(bare)) bare.reset(gst_buffer_make_writable(bare.release()));
  gst_buffer_foreach_meta(
      bare.get(),
      [](GstBuffer*, GstMeta** meta, gpointer) -> gboolean {
        const GType api = (*meta)->info->api;
        if (api != GST_VIDEO_META_API_TYPE && api != GST_PARENT_BUFFER_META_API_TYPE &&
            api != g_type_from_name("GstGLSyncMetaAPI"))
          *meta = nullptr;
        return TRUE;
      },
      nullptr);
  return bare;
}

// With no GstVideoMeta, glupload looks for the colours of an odd height a row too early.
void state_layout(BufferPtr& frame, const GstVideoInfo& info) {
  if (gst_buffer_get_video_meta(frame.get()) != nullptr) return;
  frame.reset(gst_buffer_make_writable(frame.release()));
  gst_buffer_add_video_meta(frame.get(), {}, GST_VIDEO_INFO_FORMAT(&info), info.width, info.height);
}

class GlConverter : public Converter {
 public:
  GlConverter(CapsPtr target, GstElement* owner) : target_(std::move(target)), owner_(owner) {}

  void convert(const Sample& input, Samples& outputs) override {
    if (!are_equal(input_caps_.get(), input.caps.get())) {
      plan_.reset();
      from_ = raw_video_info(input.caps.get());
      input_caps_ = share(input.caps);
    }
    const Cropping cropping = Cropping::of(input.buffer.get(), from_);
    if (!plan_ || plan_->cropping != cropping) plan_ = make_plan(cropping);

    const bool on_gpu = plan_->fed_caps != nullptr;
    Sample frame = on_gpu ? Sample{with_only_gl_metas(input.buffer), share(plan_->fed_caps)}
                          : Sample{share(input.buffer), share(input.caps)};
    for (const auto& pass : plan_->passes) {
      if (!on_gpu && pass == plan_->passes.back()) state_layout(frame.buffer, plan_->to);
      Samples made;
      pass->convert(frame, made);
      if (made.empty()) return;
      frame = std::move(made.front());
    }
    if (on_gpu) {
      frame.buffer.reset(gst_buffer_make_writable(frame.buffer.release()));
      copy_plain_metadata(frame.buffer.get(), input.buffer.get());
      copy_results(frame.buffer.get(), plan_->to, input.buffer.get(), from_, plan_->placement);
    }
    outputs.push_back({std::move(frame.buffer), share(plan_->caps)});
  }

 private:
  struct Plan {
    Cropping cropping;
    CapsPtr caps;
    GstVideoInfo to{};
    Placement placement = {};
    std::vector<std::unique_ptr<Converter>> passes = {};  ///< None if a frame will do as it is.
    CapsPtr fed_caps = {};                                ///< Null unless the GPU does the work.
  };

  [[nodiscard]] std::unique_ptr<Converter> elements(std::string description, CapsPtr caps) const {
    return make_converter({.element = std::move(description), .function = {}}, std::move(caps),
                          owner_);
  }

  [[nodiscard]] Plan make_plan(const Cropping& cropping) const {
    const CapsPtr visible = with_size(input_caps_.get(), cropping.visible.size());
    Plan plan{cropping, settle_video_caps(visible.get(), target_.get())};
    plan.to = raw_video_info(plan.caps.get());
    plan.placement = {cropping.visible, area_in(plan.to, from_, cropping.visible.size())};
    const Rect whole = Rect::of(cropping.stored);
    const bool moves = cropping.stored != size_of(plan.to) || plan.placement.from != whole ||
                       plan.placement.to != whole;
    if (!moves && from_.finfo == plan.to.finfo &&
        from_.colorimetry.matrix == plan.to.colorimetry.matrix &&
        from_.colorimetry.range == plan.to.colorimetry.range &&
        target_of(plan.caps) == target_of(input_caps_))
      return plan;

    // Such textures can only be read.
    if (target_of(plan.caps) == "external-oes")
      gst_caps_set_simple(plan.caps.get(), kTextureTarget, G_TYPE_STRING, "2D", nullptr);
    const bool readable = gl_reads(from_) && !GST_VIDEO_INFO_IS_INTERLACED(&from_);
    if (readable) plan.caps = in_gl_levels(std::move(plan.caps), target_.get());
    plan.to = raw_video_info(plan.caps.get());
    if (readable && gl_writes(plan.to)) {
      std::string description =
          "glcolorconvert ! video/x-raw(memory:GLMemory),format=RGBA,texture-target=2D ! ";
      if (moves)
        description += scaling_element(cropping.stored, size_of(plan.to), plan.placement) + " ! ";
      plan.fed_caps = for_gl_elements(with_size(input_caps_.get(), cropping.stored).get());
      plan.passes.push_back(
          elements(description + "glcolorconvert", for_gl_elements(plan.caps.get())));
    } else {
      plan.passes.push_back(elements("gldownload", CapsPtr(gst_caps_from_string("video/x-raw"))));
      plan.passes.push_back(make_video_converter(in_system_memory(plan.caps.get())));
      plan.passes.push_back(elements("glupload", share(plan.caps)));
    }
    GST_CAT_DEBUG(subgraph_log(),
                  "jit-gl has the %s turn %" GST_PTR_FORMAT " into %" GST_PTR_FORMAT,
                  plan.fed_caps ? "GPU" : "CPU", visible.get(), plan.caps.get());
    return plan;
  }

  static std::string target_of(const CapsPtr& caps) {
    const gchar* name =
        gst_structure_get_string(gst_caps_get_structure(caps.get(), 0), kTextureTarget);
    return name != nullptr ? name : "2D";
  }

  CapsPtr target_;
  GstElement* owner_;
  CapsPtr input_caps_;
  GstVideoInfo from_{};
  std::optional<Plan> plan_;
};

}  // namespace

std::unique_ptr<Converter> make_gl_converter(CapsPtr target, GstElement* owner) {
  return std::make_unique<GlConverter>(std::move(target), owner);
}

}  // namespace jit
