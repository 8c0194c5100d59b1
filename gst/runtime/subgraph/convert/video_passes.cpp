// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/runtime/subgraph/convert/video_passes.hpp"

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "gst/runtime/subgraph/convert/converter.hpp"
#include "gst/runtime/subgraph/convert/video_frame.hpp"

namespace jit {
namespace {

using picture::Rect;
using picture::Size;

// A frame of 16384 by 16384 in four bytes a pixel.
constexpr gsize kMaxFrameBytes = gsize{1} << 30U;
// The width of the widest filter that GStreamer scales with by default.
constexpr int kMaxTaps = 128;

GstVideoInfo resized(const GstVideoInfo& info, Size size) {
  return reshaped(info, info.finfo->format, size);
}

// In a format that has all components of a pixel side by side, and loses nothing.
GstVideoInfo unpacked(const GstVideoInfo& info, Size size) {
  return reshaped(info, info.finfo->unpack_format, size);
}

// With the default colours of another colour model.
GstVideoInfo in_other_model(GstVideoInfo info, GstVideoFormat format) {
  info.colorimetry = {};
  return reshaped(info, format, size_of(info));
}

// The frame of another colour model that the conversion must go by way of, if any.
std::optional<GstVideoInfo> detour(const GstVideoInfo& from, const GstVideoInfo& to,
                                   const Rect& area) {
  const bool borders = area != Rect::of(size_of(to));
  const bool to_rgb = GST_VIDEO_INFO_IS_RGB(&to);
  // libyuv changes the matrix or the range of YUV only on the way to RGB or back.
  if (!borders && !to_rgb && !GST_VIDEO_INFO_IS_RGB(&from) && !have_same_levels(from, to)) {
    const GstVideoInfo rgb = in_other_model(to, GST_VIDEO_FORMAT_BGRx);
    if (find_fast_conversion(from, rgb) && find_fast_conversion(rgb, to)) return rgb;
  }
  // GStreamer's converter changes the range only together with the matrix. Whatever the range, its
  // borders are 16 in YUV, and 0 in RGB and grey.
  const bool only_range =
      from.colorimetry.matrix == to.colorimetry.matrix && !have_same_levels(from, to);
  const bool full_range = to.colorimetry.range == GST_VIDEO_COLOR_RANGE_0_255;
  const bool wrong_black = borders && (GST_VIDEO_INFO_IS_YUV(&to) ? full_range : !full_range);
  // From UYVY to grey it takes the luma as it is, under any matrix.
  const bool wrong_grey = from.finfo->format == GST_VIDEO_FORMAT_UYVY &&
                          GST_VIDEO_INFO_IS_GRAY(&to) && !have_same_levels(from, to);
  if (!only_range && !wrong_black && !wrong_grey) return std::nullopt;
  return in_other_model(to, to_rgb ? GST_VIDEO_FORMAT_AYUV64 : GST_VIDEO_FORMAT_ARGB64);
}

// libyuv scales interleaved samples with weights that add up to 127/128, unless it only halves or
// quarters them. So each such pass takes 2 levels from white.
bool darkens_on_libyuv(const GstVideoInfo& from, const GstVideoInfo& to) {
  const auto is_ratio = [&](int ratio) {
    return from.width == ratio * to.width && from.height == ratio * to.height &&
           to.width % 2 == 0 && to.height % 2 == 0;
  };
  return from.finfo->n_planes < from.finfo->n_components && size_of(from) != size_of(to) &&
         !is_ratio(2) && !is_ratio(4);
}

FastConversion general_conversion(const GstVideoInfo& from, const GstVideoInfo& to,
                                  const Rect& area) {
  GstStructure* options = gst_structure_new(
      "options", GST_VIDEO_CONVERTER_OPT_RESAMPLER_METHOD, GST_TYPE_VIDEO_RESAMPLER_METHOD,
      GST_VIDEO_RESAMPLER_METHOD_LINEAR, GST_VIDEO_CONVERTER_OPT_DEST_X, G_TYPE_INT, area.x,
      GST_VIDEO_CONVERTER_OPT_DEST_Y, G_TYPE_INT, area.y, GST_VIDEO_CONVERTER_OPT_DEST_WIDTH,
      G_TYPE_INT, area.width, GST_VIDEO_CONVERTER_OPT_DEST_HEIGHT, G_TYPE_INT, area.height,
      nullptr);
  // It scales packed luma and chroma with one filter, and asserts if that is wider than the chroma.
  const int chroma = GST_VIDEO_INFO_COMP_WIDTH(&from, GST_VIDEO_COMP_U);
  if (GST_VIDEO_INFO_N_PLANES(&from) == 1 && chroma < std::min(from.width, kMaxTaps))
    gst_structure_set(options, GST_VIDEO_RESAMPLER_OPT_MAX_TAPS, G_TYPE_INT, chroma, nullptr);
  GstVideoConverter* made = gst_video_converter_new(&from, &to, options);
  if (made == nullptr) {
    throw CannotConvert(std::string("GStreamer has no conversion from ") + from.finfo->name +
                        " to " + to.finfo->name);
  }
  return [converter = std::shared_ptr<GstVideoConverter>(made, gst_video_converter_free)](
             const GstVideoFrame& source, GstVideoFrame& target) {
    gst_video_converter_frame(converter.get(), &source, &target);
  };
}

GstVideoFrame frame_in(std::vector<std::uint8_t>& pixels, const GstVideoInfo& info,
                       GstVideoFrameFlags flags) {
  pixels.resize(info.size);
  GstVideoFrame frame{};
  frame.info = info;
  frame.flags = flags;
  for (guint plane = 0; plane < GST_VIDEO_INFO_N_PLANES(&info); ++plane)
    frame.data[plane] = pixels.data() + info.offset[plane];
  return frame;
}

}  // namespace

GstVideoInfo reshaped(const GstVideoInfo& info, GstVideoFormat format, Size size) {
  GstVideoInfo result;
  if (!gst_video_info_set_interlaced_format(&result, format, info.interlace_mode, size.width,
                                            size.height) ||
      result.size > kMaxFrameBytes)
    throw CannotConvert("a frame would be larger than 1 GiB");
  if (info.colorimetry.range != GST_VIDEO_COLOR_RANGE_UNKNOWN)
    result.colorimetry.range = info.colorimetry.range;
  if (info.colorimetry.matrix != GST_VIDEO_COLOR_MATRIX_UNKNOWN)
    result.colorimetry.matrix = info.colorimetry.matrix;
  result.chroma_site = info.chroma_site;
  GST_VIDEO_INFO_FIELD_ORDER(&result) = GST_VIDEO_INFO_FIELD_ORDER(&info);
  return result;
}

bool have_same_levels(const GstVideoInfo& a, const GstVideoInfo& b) {
  return a.colorimetry.matrix == b.colorimetry.matrix && a.colorimetry.range == b.colorimetry.range;
}

VideoPasses::VideoPasses(const GstVideoInfo& from, const GstVideoInfo& to,
                         const picture::Placement& placement)
    : input_(resized(from, size_of(from))), source_(Rect::of(size_of(from))) {
  if (!is_addressable(input_, placement.from)) add(unpacked(input_, size_of(input_)));
  source_ = placement.from;
  input_ = resized(input_, source_.size());

  // No scaler averages a large area. libyuv's box filter weighs each pixel by the integer 65536 /
  // area, its packed formats take 2 by 2 pixels, and GStreamer's weights are 64ths.
  for (const Size size : picture::reduction_steps(source_.size(), placement.to.size())) {
    const GstVideoInfo alike = resized(input_, size);
    add(find_fast_conversion(input_, alike) ? alike : unpacked(input_, size));
  }
  const GstVideoInfo output = resized(to, size_of(to));
  if (const std::optional<GstVideoInfo> between = detour(input_, output, placement.to)) {
    add(*between, placement.to);
    add(output);
  } else {
    add(output, placement.to);
  }
}

void VideoPasses::add(const GstVideoInfo& result, const Rect& area) {
  const Rect whole = Rect::of(size_of(result));
  FastConversion convert;
  if (area == whole && input_.finfo == result.finfo && size_of(input_) == size_of(result) &&
      have_same_levels(input_, result)) {
    convert = [](const GstVideoFrame& from, GstVideoFrame& to) {
      gst_video_frame_copy(&to, &from);
    };
  } else if (area == whole && (passes_.empty() || !darkens_on_libyuv(input_, result))) {
    convert = find_fast_conversion(input_, result);
  }
  if (!convert) convert = general_conversion(input_, result, area);
  passes_.push_back({source_, result, std::move(convert), {}});
  input_ = result;
  source_ = whole;
}

void VideoPasses::run(const GstVideoFrame& from, GstVideoFrame& to) {
  GstVideoFrame input = from;
  for (Pass& pass : passes_) {
    GstVideoFrame output =
        &pass == &passes_.back() ? to : frame_in(pass.pixels, pass.result, from.flags);
    pass.convert(part_of(input, pass.source), output);
    input = output;
  }
}

}  // namespace jit
