// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/runtime/subgraph/convert/video_conversion.hpp"

#include <algorithm>
#include <array>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "gst/base/log.hpp"
#include "gst/runtime/stream/caps_types.hpp"
#include "gst/runtime/stream/frame_allocator.hpp"
#include "gst/runtime/stream/results.hpp"
#include "gst/runtime/subgraph/convert/converter.hpp"
#include "gst/runtime/subgraph/convert/video_caps.hpp"

namespace jit {
namespace {

using picture::Rect;
using picture::Size;

// A frame of 16384 by 16384 in four bytes a pixel.
constexpr gsize kMaxFrameBytes = gsize{1} << 30U;
// The width of the widest filter that GStreamer scales with by default.
constexpr int kMaxTaps = 128;

// The info with another format and size, and the default strides for those. Its colours are kept,
// and what it leaves unknown of them is filled in. Throws CannotConvert if a frame is too large.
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

// Whether the same numbers mean the same colours.
bool have_same_levels(const GstVideoInfo& a, const GstVideoInfo& b) {
  return a.colorimetry.matrix == b.colorimetry.matrix && a.colorimetry.range == b.colorimetry.range;
}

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

FastConversion conversion_for(const GstVideoInfo& from, const GstVideoInfo& to, const Rect& area,
                              bool is_first_pass) {
  if (area != Rect::of(size_of(to))) return general_conversion(from, to, area);
  if (from.finfo == to.finfo && size_of(from) == size_of(to) && have_same_levels(from, to)) {
    return [](const GstVideoFrame& source, GstVideoFrame& target) {
      gst_video_frame_copy(&target, &source);
    };
  }
  const FastConversion fast =
      is_first_pass || !darkens_on_libyuv(from, to) ? find_fast_conversion(from, to) : nullptr;
  return fast ? fast : general_conversion(from, to, area);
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

class VideoConverter : public Converter {
 public:
  VideoConverter(CapsPtr target, GstElement* owner)
      : target_(std::move(target)), allocator_(frame_allocator(owner)) {}

  void convert(const Sample& input, Samples& outputs) override {
    outputs.push_back(run(input, nullptr));
  }

  void convert_into(FrameSupply& supply, const Sample& input, Samples& outputs) override {
    outputs.push_back(run(input, &supply));
  }

 private:
  Sample run(const Sample& input, FrameSupply* supply) {
    if (!are_equal(input_caps_.get(), input.caps.get())) {
      conversion_.reset();
      from_ = raw_video_info(input.caps.get());
      input_caps_ = share(input.caps);
    }
    const Cropping cropping = Cropping::of(input.buffer.get(), from_);
    if (!conversion_ || conversion_->cropping() != cropping) {
      const CapsPtr visible(gst_caps_copy(input.caps.get()));
      gst_caps_set_simple(visible.get(), "width", G_TYPE_INT, cropping.visible.width, "height",
                          G_TYPE_INT, cropping.visible.height, nullptr);
      output_caps_ = settle_video_caps(visible.get(), target_.get());
      GST_CAT_DEBUG(subgraph_log(), "jit-video turns %" GST_PTR_FORMAT " into %" GST_PTR_FORMAT,
                    visible.get(), output_caps_.get());
      conversion_.emplace(from_, cropping, raw_video_info(output_caps_.get()), allocator_.get());
    }
    if (conversion_->changes_nothing()) return {share(input.buffer), share(output_caps_)};
    BufferPtr output = supply != nullptr ? supply->take(output_caps_) : nullptr;
    return {conversion_->run(input.buffer.get(), std::move(output)), share(output_caps_)};
  }

  CapsPtr target_;
  ObjectPtr<GstAllocator> allocator_;
  CapsPtr input_caps_;
  CapsPtr output_caps_;
  GstVideoInfo from_{};
  std::optional<VideoConversion> conversion_;
};

}  // namespace

std::unique_ptr<Converter> make_video_converter(CapsPtr target, GstElement* owner) {
  return std::make_unique<VideoConverter>(std::move(target), owner);
}

void copy_plain_metadata(GstBuffer* to, GstBuffer* from) {
  gst_buffer_copy_into(
      to, from, static_cast<GstBufferCopyFlags>(GST_BUFFER_COPY_FLAGS | GST_BUFFER_COPY_TIMESTAMPS),
      0, -1);
  constexpr std::array kOtherTags{GST_META_TAG_MEMORY_STR, GST_META_TAG_MEMORY_REFERENCE_STR,
                                  GST_META_TAG_VIDEO_COLORSPACE_STR, GST_META_TAG_VIDEO_SIZE_STR};
  copy_metas(to, from, [&](GType api) {
    return std::ranges::none_of(kOtherTags, [api](const char* tag) {
      return gst_meta_api_type_has_tag(api, g_quark_from_static_string(tag));
    });
  });
}

VideoConversion::VideoConversion(const GstVideoInfo& from, const Cropping& cropping,
                                 const GstVideoInfo& to, GstAllocator* allocator)
    : cropping_(cropping),
      from_(resized(from, cropping.stored)),
      to_(resized(to, size_of(to))),
      placement_{cropping.visible, area_in(to, from, cropping.visible.size())},
      pool_(to_.size, allocator) {
  // What the next pass will read.
  GstVideoInfo input = from_;
  Rect source = Rect::of(size_of(input));
  const auto add = [&](const GstVideoInfo& result, std::optional<Rect> area = std::nullopt) {
    const Rect whole = Rect::of(size_of(result));
    passes_.push_back(
        {source, result, conversion_for(input, result, area.value_or(whole), passes_.empty()), {}});
    input = result;
    source = whole;
  };

  if (!is_addressable(input, placement_.from)) add(unpacked(input, size_of(input)));
  source = placement_.from;
  input = resized(input, source.size());

  // No scaler averages a large area. libyuv's box filter weighs each pixel by the integer 65536 /
  // area, its packed formats take 2 by 2 pixels, and GStreamer's weights are 64ths.
  for (const Size size : picture::reduction_steps(source.size(), placement_.to.size())) {
    const GstVideoInfo alike = resized(input, size);
    add(find_fast_conversion(input, alike) ? alike : unpacked(input, size));
  }
  const std::optional<GstVideoInfo> between = detour(input, to_, placement_.to);
  add(between.value_or(to_), placement_.to);
  if (between) add(to_);
}

bool VideoConversion::changes_nothing() const {
  const auto whole = Rect::of(size_of(to_));
  return placement_.from == whole && placement_.to == whole && size_of(from_) == size_of(to_) &&
         from_.finfo == to_.finfo && have_same_levels(from_, to_);
}

BufferPtr VideoConversion::run(GstBuffer* input, BufferPtr output) {
  if (!output) output = pool_.acquire();
  {
    const MappedFrame from(from_, input, GST_MAP_READ);
    const MappedFrame to(to_, output.get(), GST_MAP_WRITE);
    GstVideoFrame source = static_cast<const GstVideoFrame&>(from);
    for (Pass& pass : passes_) {
      GstVideoFrame target = &pass == &passes_.back()
                                 ? static_cast<const GstVideoFrame&>(to)
                                 : frame_in(pass.pixels, pass.result, from.flags);
      pass.convert(part_of(source, pass.source), target);
      source = target;
    }
  }
  copy_plain_metadata(output.get(), input);
  copy_results(output.get(), to_, input, from_, placement_);
  return output;
}

}  // namespace jit
