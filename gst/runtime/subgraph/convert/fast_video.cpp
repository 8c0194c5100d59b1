// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/runtime/subgraph/convert/fast_video.hpp"

#include <libyuv.h>

#include <algorithm>
#include <cstdint>
#include <tuple>

#include "gst/runtime/subgraph/convert/plane_scaler.hpp"
#include "gst/runtime/subgraph/convert/yuv_matrix.hpp"

namespace jit {
namespace {

using Frame = GstVideoFrame;

// What libyuv's fixed-point scalers can address.
constexpr int kMaxSide = 16384;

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
  switch (info.finfo->format) {
    case GST_VIDEO_FORMAT_I420:
    case GST_VIDEO_FORMAT_YV12:
      return Kind::k420;
    case GST_VIDEO_FORMAT_Y42B:
      return Kind::k422;
    case GST_VIDEO_FORMAT_Y444:
      return Kind::k444;
    case GST_VIDEO_FORMAT_NV12:
      return Kind::kNv12;
    case GST_VIDEO_FORMAT_NV21:
      return Kind::kNv21;
    case GST_VIDEO_FORMAT_YUY2:
      return Kind::kYuy2;
    case GST_VIDEO_FORMAT_UYVY:
      return Kind::kUyvy;
    case GST_VIDEO_FORMAT_GRAY8:
      return Kind::kGray;
    case GST_VIDEO_FORMAT_BGR:
    case GST_VIDEO_FORMAT_RGB:
      return Kind::kThreeBytes;
    case GST_VIDEO_FORMAT_BGRx:
    case GST_VIDEO_FORMAT_BGRA:
    case GST_VIDEO_FORMAT_RGBx:
    case GST_VIDEO_FORMAT_RGBA:
      return Kind::kFourBytes;
    default:
      return Kind::kOther;
  }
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
  if (to == Kind::k420) {
    switch (from) {
      case Kind::k420:
        return call(libyuv::I420Copy, yuv, yuv);
      case Kind::k422:
        return call(libyuv::I422ToI420, yuv, yuv);
      case Kind::k444:
        return call(libyuv::I444ToI420, yuv, yuv);
      case Kind::kNv12:
        return call(libyuv::NV12ToI420, semi, yuv);
      case Kind::kNv21:
        return call(libyuv::NV21ToI420, semi, yuv);
      case Kind::kYuy2:
        return call(libyuv::YUY2ToI420, packed, yuv);
      case Kind::kUyvy:
        return call(libyuv::UYVYToI420, packed, yuv);
      default:
        return {};
    }
  }
  if (to == Kind::k422 && from == Kind::kYuy2) return call(libyuv::YUY2ToI422, packed, yuv);
  if (to == Kind::k422 && from == Kind::kUyvy) return call(libyuv::UYVYToI422, packed, yuv);
  switch (from == Kind::k420 ? to : Kind::kOther) {
    case Kind::kNv12:
      return call(libyuv::I420ToNV12, yuv, semi);
    case Kind::kNv21:
      return call(libyuv::I420ToNV21, yuv, semi);
    case Kind::kYuy2:
      return call(libyuv::I420ToYUY2, yuv, packed);
    case Kind::kUyvy:
      return call(libyuv::I420ToUYVY, yuv, packed);
    default:
      return {};
  }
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
