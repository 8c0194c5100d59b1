// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/runtime/subgraph/convert/fast_video.hpp"

#include <libyuv.h>
#include <libyuv/row.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

namespace jit {
namespace {

using Frame = GstVideoFrame;

// What libyuv's fixed-point scalers can address.
constexpr int kMaxSide = 16384;

// One byte a pixel.
struct Plane {
  std::uint8_t* data;
  int stride;
  int width;
  int height;
};

class PlaneScaler {
 public:
  void scale(const Plane& from, const Plane& to) {
    if (2 * from.width == 3 * to.width && 2 * from.height == 3 * to.height) {
      scale_to_two_thirds(from, to);
      return;
    }
    libyuv::ScalePlane(from.data, from.stride, from.width, from.height, to.data, to.stride,
                       to.width, to.height, libyuv::kFilterBox);
  }

 private:
  // libyuv has no special case for 1080p to 720p, and its general one takes two pixels at a time.
  // Its wide routines do the job if each three pixels are taken for one of RGB, and each two for
  // one of UV.
  void scale_to_two_thirds(const Plane& from, const Plane& to) {
    constexpr int kOneThird = 85;  // Of 256.
    const int groups = from.width / 3;
    scratch_.resize(2 * static_cast<std::size_t>(from.width));
    std::uint8_t* const row = scratch_.data();
    std::uint8_t* const left = row + from.width;
    std::uint8_t* const middle = left + groups;
    std::uint8_t* const right = middle + groups;
    const auto blend = [](const std::uint8_t* outer, const std::uint8_t* inner,
                          std::uint8_t* result, int width) {
      libyuv::InterpolatePlane(outer, 0, inner, 0, result, 0, width, 1, kOneThird);
    };
    for (std::ptrdiff_t y = 0; y < to.height; ++y) {
      const std::uint8_t* inner = from.data + (y / 2 * 3 + 1) * from.stride;
      blend(y % 2 == 0 ? inner - from.stride : inner + from.stride, inner, row, from.width);
      libyuv::SplitRGBPlane(row, 0, left, 0, middle, 0, right, 0, groups, 1);
      blend(left, middle, row, groups);
      blend(right, middle, row + groups, groups);
      libyuv::MergeUVPlane(row, 0, row + groups, 0, to.data + y * to.stride, 0, groups, 1);
    }
  }

  std::vector<std::uint8_t> scratch_;
};

using Constants = libyuv::YuvConstants;

// libyuv caps the weight of U in blue at 2, which leaves a full blue up to 14 levels short in
// limited-range BT.709 and BT.2020. Its x86 and ARM code take the true weight, in 64ths, just as
// well.
template <const Constants& kCapped, std::uint8_t kWeight, bool kMirrored>
const Constants* uncapped() {
#if defined(__x86_64__) || defined(__i386__)
  alignas(sizeof(Constants::kUVToB)) static const Constants kConstants = [] {
    Constants constants = kCapped;
    // Each pair holds the weights of the first and the second chroma plane.
    const std::span<std::uint8_t> weights = kMirrored ? constants.kUVToR : constants.kUVToB;
    for (std::size_t i = kMirrored ? 1 : 0; i < weights.size(); i += 2) weights[i] = kWeight;
    return constants;
  }();
  return &kConstants;
#elif defined(__ARM_NEON)
  static const Constants kConstants = [] {
    Constants constants = kCapped;
    // The weights begin with those of the first plane in blue and of the second in red. Chroma is
    // unsigned here, so that colour's bias holds the weight times the 128 of grey.
    constexpr int kWeightAt = kMirrored ? 1 : 0;
    constexpr int kBiasAt = kMirrored ? 3 : 1;
    constants.kRGBCoeffBias[kBiasAt] += 128 * (kWeight - constants.kUVCoeff[kWeightAt]);
    constants.kUVCoeff[kWeightAt] = kWeight;
    return constants;
  }();
  return &kConstants;
#else
  // As on Debian's 32-bit ARM, libyuv then has plain C, which is slower than GStreamer's converter.
  return nullptr;
#endif
}

// 64 * 2 * (1 - Kb) * 255 / 224
constexpr std::uint8_t kBlueIn709 = 135;
constexpr std::uint8_t kBlueIn2020 = 137;

// libyuv's constants from that YUV to RGB. With `mirrored` they are for swapped chroma planes,
// which swaps red and blue. Null if there are none that are right.
const Constants* yuv_matrix(const GstVideoColorimetry& colorimetry, bool mirrored) {
  using namespace libyuv;
  const bool full = colorimetry.range == GST_VIDEO_COLOR_RANGE_0_255;
  switch (colorimetry.matrix) {
    case GST_VIDEO_COLOR_MATRIX_BT601:
      if (full) return mirrored ? &kYvuJPEGConstants : &kYuvJPEGConstants;
      return mirrored ? &kYvuI601Constants : &kYuvI601Constants;
    case GST_VIDEO_COLOR_MATRIX_BT709:
      if (full) return mirrored ? &kYvuF709Constants : &kYuvF709Constants;
      return mirrored ? uncapped<kYvuH709Constants, kBlueIn709, true>()
                      : uncapped<kYuvH709Constants, kBlueIn709, false>();
    case GST_VIDEO_COLOR_MATRIX_BT2020:
      if (full) return mirrored ? &kYvuV2020Constants : &kYuvV2020Constants;
      return mirrored ? uncapped<kYvu2020Constants, kBlueIn2020, true>()
                      : uncapped<kYuv2020Constants, kBlueIn2020, false>();
    default:
      return nullptr;
  }
}

// The formats, as far as libyuv's functions tell them apart. YV12 is I420 with its planes swapped.
enum class Kind : std::uint8_t {
  kOther,
  k420,
  k422,
  k444,
  kNv12,
  kNv21,
  kYuy2,
  kUyvy,
  kGray,
  kThreeBytes,
  kFourBytes
};

Kind kind_of(const GstVideoInfo& info) {
  using enum Kind;
  constexpr auto kKinds =
      std::to_array<std::pair<GstVideoFormat, Kind>>({{GST_VIDEO_FORMAT_I420, k420},
                                                      {GST_VIDEO_FORMAT_YV12, k420},
                                                      {GST_VIDEO_FORMAT_Y42B, k422},
                                                      {GST_VIDEO_FORMAT_Y444, k444},
                                                      {GST_VIDEO_FORMAT_NV12, kNv12},
                                                      {GST_VIDEO_FORMAT_NV21, kNv21},
                                                      {GST_VIDEO_FORMAT_YUY2, kYuy2},
                                                      {GST_VIDEO_FORMAT_UYVY, kUyvy},
                                                      {GST_VIDEO_FORMAT_GRAY8, kGray},
                                                      {GST_VIDEO_FORMAT_BGR, kThreeBytes},
                                                      {GST_VIDEO_FORMAT_RGB, kThreeBytes},
                                                      {GST_VIDEO_FORMAT_BGRx, kFourBytes},
                                                      {GST_VIDEO_FORMAT_BGRA, kFourBytes},
                                                      {GST_VIDEO_FORMAT_RGBx, kFourBytes},
                                                      {GST_VIDEO_FORMAT_RGBA, kFourBytes}});
  for (const auto& [format, kind] : kKinds) {
    if (format == info.finfo->format) return kind;
  }
  return kOther;
}

// libyuv names formats by a little-endian word, so its "ARGB" and "RGB24" begin with blue.
bool blue_first(const GstVideoInfo& info) {
  return GST_VIDEO_INFO_COMP_POFFSET(&info, GST_VIDEO_COMP_B) == 0;
}

bool is_full_range(const GstVideoInfo& info) {
  return info.colorimetry.range == GST_VIDEO_COLOR_RANGE_0_255;
}

// libyuv's arguments for a frame: a pointer and a stride for each plane.
auto plane(const Frame& frame, int index) {
  return std::tuple(static_cast<std::uint8_t*>(GST_VIDEO_FRAME_PLANE_DATA(&frame, index)),
                    GST_VIDEO_FRAME_PLANE_STRIDE(&frame, index));
}
auto component(const Frame& frame, int index) {
  return plane(frame, static_cast<int>(GST_VIDEO_FRAME_COMP_PLANE(&frame, index)));
}
auto packed(const Frame& frame) { return plane(frame, 0); }
auto semi(const Frame& frame) { return std::tuple_cat(plane(frame, 0), plane(frame, 1)); }
auto yuv(const Frame& frame) {
  return std::tuple_cat(component(frame, 0), component(frame, 1), component(frame, 2));
}
auto yvu(const Frame& frame) {
  return std::tuple_cat(component(frame, 0), component(frame, 2), component(frame, 1));
}
auto size(const Frame& frame) { return std::tuple(frame.info.width, frame.info.height); }

template <class Function, class From, class To, class... Extra>
FastConversion call(Function* function, From from_planes, To to_planes, Extra... extra) {
  return [=](const Frame& from, Frame& to) {
    std::apply(function,
               std::tuple_cat(from_planes(from), to_planes(to), std::tuple(extra...), size(from)));
  };
}

template <class Function, class Planes>
FastConversion scale(Function* function, Planes planes) {
  // The box filter averages all that a pixel covers, and is bilinear for small steps.
  return [=](const Frame& from, Frame& to) {
    std::apply(function, std::tuple_cat(planes(from), size(from), planes(to), size(to),
                                        std::tuple(libyuv::kFilterBox)));
  };
}

bool is_planar_yuv(Kind kind) {
  return kind == Kind::k420 || kind == Kind::k422 || kind == Kind::k444;
}

// Planes are scaled one by one, so their subsampling can change on the way.
FastConversion resize(const GstVideoInfo& input, const GstVideoInfo& output) {
  const Kind kind = kind_of(input);
  if (input.finfo != output.finfo && !(is_planar_yuv(kind) && is_planar_yuv(kind_of(output))))
    return {};
  if (kind == Kind::kNv12 || kind == Kind::kNv21) return scale(libyuv::NV12Scale, semi);
  if (kind == Kind::kFourBytes) return scale(libyuv::ARGBScale, packed);
  if (!is_planar_yuv(kind) && kind != Kind::kGray) return {};
  return [scaler = PlaneScaler()](const Frame& from, Frame& to) mutable {
    for (guint index = 0; index < GST_VIDEO_FRAME_N_COMPONENTS(&from); ++index) {
      const auto plane_of = [index](const Frame& frame) {
        const auto [data, stride] = component(frame, static_cast<int>(index));
        return Plane{data, stride, GST_VIDEO_FRAME_COMP_WIDTH(&frame, index),
                     GST_VIDEO_FRAME_COMP_HEIGHT(&frame, index)};
      };
      scaler.scale(plane_of(from), plane_of(to));
    }
  };
}

FastConversion yuv_to_yuv(Kind from, Kind to) {
  using enum Kind;
  if (to == k420) {
    if (from == k420) return call(libyuv::I420Copy, yuv, yuv);
    if (from == k422) return call(libyuv::I422ToI420, yuv, yuv);
    if (from == k444) return call(libyuv::I444ToI420, yuv, yuv);
    if (from == kNv12) return call(libyuv::NV12ToI420, semi, yuv);
    if (from == kNv21) return call(libyuv::NV21ToI420, semi, yuv);
    if (from == kYuy2) return call(libyuv::YUY2ToI420, packed, yuv);
    if (from == kUyvy) return call(libyuv::UYVYToI420, packed, yuv);
  }
  if (from == kYuy2 && to == k422) return call(libyuv::YUY2ToI422, packed, yuv);
  if (from == kUyvy && to == k422) return call(libyuv::UYVYToI422, packed, yuv);
  if (from != k420) return {};
  if (to == kNv12) return call(libyuv::I420ToNV12, yuv, semi);
  if (to == kNv21) return call(libyuv::I420ToNV21, yuv, semi);
  if (to == kYuy2) return call(libyuv::I420ToYUY2, yuv, packed);
  if (to == kUyvy) return call(libyuv::I420ToUYVY, yuv, packed);
  return {};
}

FastConversion yuv_to_rgb(const GstVideoInfo& from, const GstVideoInfo& to) {
  const bool mirrored = !blue_first(to);
  const libyuv::YuvConstants* matrix = yuv_matrix(from.colorimetry, mirrored);
  if (matrix == nullptr) return {};
  const bool four = kind_of(to) == Kind::kFourBytes;
  const auto planes = mirrored ? yvu : yuv;
  switch (kind_of(from)) {
    case Kind::k420:
      return call(four ? libyuv::I420ToARGBMatrix : libyuv::I420ToRGB24Matrix, planes, packed,
                  matrix);
    case Kind::k422:
      return call(four ? libyuv::I422ToARGBMatrix : libyuv::I422ToRGB24Matrix, planes, packed,
                  matrix);
    case Kind::k444:
      return call(four ? libyuv::I444ToARGBMatrix : libyuv::I444ToRGB24Matrix, planes, packed,
                  matrix);
    case Kind::kNv12:
    case Kind::kNv21:
      if ((kind_of(from) == Kind::kNv12) != mirrored)
        return call(four ? libyuv::NV12ToARGBMatrix : libyuv::NV12ToRGB24Matrix, semi, packed,
                    matrix);
      return call(four ? libyuv::NV21ToARGBMatrix : libyuv::NV21ToRGB24Matrix, semi, packed,
                  matrix);
    default:
      return {};
  }
}

FastConversion rgb_to_gray(const GstVideoInfo& from, const GstVideoInfo& to) {
  if (to.colorimetry.matrix != GST_VIDEO_COLOR_MATRIX_BT601 || !is_full_range(to)) return {};
  if (kind_of(from) == Kind::kThreeBytes)
    return call(blue_first(from) ? libyuv::RGB24ToJ400 : libyuv::RAWToJ400, packed, packed);
  return call(blue_first(from) ? libyuv::ARGBToJ400 : libyuv::ABGRToJ400, packed, packed);
}

FastConversion rgb_to_rgb(const GstVideoInfo& from, const GstVideoInfo& to) {
  const bool swaps = blue_first(from) != blue_first(to);
  if (kind_of(from) == Kind::kThreeBytes) {
    if (kind_of(to) == Kind::kThreeBytes)
      return swaps ? call(libyuv::RAWToRGB24, packed, packed) : FastConversion();
    return call(swaps ? libyuv::RAWToARGB : libyuv::RGB24ToARGB, packed, packed);
  }
  if (kind_of(to) == Kind::kThreeBytes)
    return call(swaps ? libyuv::ARGBToRAW : libyuv::ARGBToRGB24, packed, packed);
  // Padding may hold anything, and must not become alpha.
  if (GST_VIDEO_INFO_HAS_ALPHA(&to) && !GST_VIDEO_INFO_HAS_ALPHA(&from)) return {};
  return call(swaps ? libyuv::ARGBToABGR : libyuv::ARGBCopy, packed, packed);
}

// libyuv has only BT.601 this way round.
FastConversion rgb_to_yuv(const GstVideoInfo& from, const GstVideoInfo& to) {
  if (kind_of(to) != Kind::k420 || to.colorimetry.matrix != GST_VIDEO_COLOR_MATRIX_BT601) return {};
  if (is_full_range(to) && kind_of(from) == Kind::kThreeBytes)
    return call(blue_first(from) ? libyuv::RGB24ToJ420 : libyuv::RAWToJ420, packed, yuv);
  if (is_full_range(to))
    return call(blue_first(from) ? libyuv::ARGBToJ420 : libyuv::ABGRToJ420, packed, yuv);
  if (kind_of(from) == Kind::kThreeBytes)
    return call(blue_first(from) ? libyuv::RGB24ToI420 : libyuv::RAWToI420, packed, yuv);
  return call(blue_first(from) ? libyuv::ARGBToI420 : libyuv::ABGRToI420, packed, yuv);
}

bool is_plain(const GstVideoInfo& info) {
  return kind_of(info) != Kind::kOther && !GST_VIDEO_INFO_IS_INTERLACED(&info) &&
         std::max(info.width, info.height) <= kMaxSide &&
         (!GST_VIDEO_INFO_IS_RGB(&info) || is_full_range(info));
}

}  // namespace

FastConversion find_fast_conversion(const GstVideoInfo& from, const GstVideoInfo& to) {
  if (!is_plain(from) || !is_plain(to)) return {};
  const bool same_colours = from.colorimetry.matrix == to.colorimetry.matrix &&
                            from.colorimetry.range == to.colorimetry.range;
  if (from.width != to.width || from.height != to.height)
    return same_colours ? resize(from, to) : FastConversion();
  if (GST_VIDEO_INFO_IS_RGB(&from) && GST_VIDEO_INFO_IS_GRAY(&to)) return rgb_to_gray(from, to);
  if (GST_VIDEO_INFO_IS_RGB(&from))
    return GST_VIDEO_INFO_IS_RGB(&to) ? rgb_to_rgb(from, to) : rgb_to_yuv(from, to);
  if (GST_VIDEO_INFO_IS_RGB(&to)) return yuv_to_rgb(from, to);
  if (!same_colours) return {};
  if (GST_VIDEO_INFO_IS_GRAY(&to) && GST_VIDEO_INFO_N_PLANES(&from) > 1)
    return call(libyuv::CopyPlane, packed, packed);
  return yuv_to_yuv(kind_of(from), kind_of(to));
}

}  // namespace jit
