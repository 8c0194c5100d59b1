// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/runtime/convert/video_caps.hpp"

#include <gst/video/video.h>

#include <algorithm>
#include <cmath>

#include "gst/jit/internal/caps_types.hpp"
#include "gst/runtime/convert/converter.hpp"

namespace jit {
namespace {

constexpr const char* kPixelAspect = "pixel-aspect-ratio";

double number_or(const types::Attributes& attributes, const char* name, double fallback) {
  const types::Value* value = types::find(attributes, name);
  return value != nullptr ? types::magnitude(*value).value_or(fallback) : fallback;
}

bool is_raw_video(const GstCaps* caps, GstVideoInfo& info) {
  return caps != nullptr &&
         gst_structure_has_name(gst_caps_get_structure(caps, 0), "video/x-raw") &&
         gst_video_info_from_caps(&info, caps);
}

GstVideoInfo info_of(const GstCaps* caps) {
  GstVideoInfo info;
  if (!is_raw_video(caps, info))
    throw CannotConvert(to_text(caps) + " is not raw video of a size that GStreamer can handle");
  return info;
}

bool same_colour_model(const GstVideoInfo& a, const GstVideoInfo& b) {
  constexpr unsigned kModels =
      GST_VIDEO_FORMAT_FLAG_YUV | GST_VIDEO_FORMAT_FLAG_RGB | GST_VIDEO_FORMAT_FLAG_GRAY;
  return (a.finfo->flags & kModels) == (b.finfo->flags & kModels);
}

// What the output would be if the wish left everything open but its format and size.
GstVideoInfo natural_output(const GstVideoInfo& input, const GstVideoInfo& shape) {
  GstVideoInfo output;
  gst_video_info_set_interlaced_format(&output, shape.finfo->format, input.interlace_mode,
                                       shape.width, shape.height);
  output.fps_n = input.fps_n;
  output.fps_d = input.fps_d;
  output.flags = input.flags;
  output.views = input.views;
  output.ABI = input.ABI;
  gint aspect_n = 1;
  gint aspect_d = 1;
  if (!gst_util_fraction_multiply(input.width, input.height, input.par_n, input.par_d, &aspect_n,
                                  &aspect_d) ||
      !gst_util_fraction_multiply(aspect_n, aspect_d, shape.height, shape.width, &output.par_n,
                                  &output.par_d)) {
    throw CannotConvert("the pixel aspect ratio overflows");
  }
  if (same_colour_model(input, shape)) {
    output.colorimetry = input.colorimetry;
    if (input.chroma_site != GST_VIDEO_CHROMA_SITE_UNKNOWN) output.chroma_site = input.chroma_site;
  } else {
    output.colorimetry.primaries = input.colorimetry.primaries;
    output.colorimetry.transfer = input.colorimetry.transfer;
    // Grey is then the luma as it is, which is what videoconvert gives, under caps that say so.
    if (GST_VIDEO_INFO_IS_GRAY(&output) && output.colorimetry.matrix == input.colorimetry.matrix)
      output.colorimetry.range = input.colorimetry.range;
  }
  return output;
}

void keep_display_aspect(types::Pattern& wish, const types::Type& source) {
  const double source_width = number_or(source.attributes, "width", 0);
  const double source_height = number_or(source.attributes, "height", 0);
  if (source_width <= 0 || source_height <= 0) return;
  const types::Attributes fixed = wish.fixed_part().attributes;
  const double source_pixel = number_or(source.attributes, kPixelAspect, 1);
  const double pixel = number_or(fixed, kPixelAspect, source_pixel);
  if (pixel <= 0 || source_pixel <= 0) return;
  const double shape = source_width / source_height * source_pixel / pixel;

  const auto fix = [&wish](const char* side, double length) {
    const int rounded = static_cast<int>(std::clamp<double>(std::round(length), 1, G_MAXINT));
    const types::Allowed* allowed = types::find(wish.attributes, side);
    if (allowed == nullptr || types::allows(*allowed, rounded))
      wish.attributes[side] = std::vector<types::Value>{rounded};
  };
  if (!fixed.contains("width")) {
    if (fixed.contains("height") || pixel != source_pixel)
      fix("width", number_or(fixed, "height", source_height) * shape);
  } else if (!fixed.contains("height")) {
    fix("height", number_or(fixed, "width", source_width) / shape);
  }
}

}  // namespace

void settle_video_wish(types::Pattern& wish, const types::Type& source, const GstCaps* given) {
  const types::Attributes fixed = wish.fixed_part().attributes;
  GstVideoInfo info;
  if (!fixed.contains("width") || !fixed.contains("height") || !is_raw_video(given, info)) {
    keep_display_aspect(wish, source);
    return;
  }
  const types::Type earlier = to_type(CapsPtr(gst_video_info_to_caps(&info)).get());
  for (const char* name : {"format", "colorimetry", kPixelAspect}) {
    const types::Value* value = types::find(earlier.attributes, name);
    const types::Allowed* allowed = types::find(wish.attributes, name);
    if (value != nullptr && wish.domain == earlier.domain &&
        (allowed == nullptr || types::allows(*allowed, *value)))
      wish.attributes[name] = std::vector{*value};
  }
}

bool look_the_same(const GstCaps* a, const GstCaps* b) {
  GstVideoInfo first;
  GstVideoInfo second;
  if (are_equal(a, b)) return true;
  if (!is_raw_video(a, first) || !is_raw_video(b, second)) return false;
  first.chroma_site = second.chroma_site;
  return gst_video_info_is_equal(&first, &second) &&
         gst_caps_features_is_equal(gst_caps_get_features(a, 0), gst_caps_get_features(b, 0));
}

CapsPtr settle_video_caps(const GstCaps* input, const GstCaps* wished) {
  const GstVideoInfo from = info_of(input);
  // The plan could not do this if the source's caps have no size.
  types::Pattern pattern = to_patterns(wished).front();
  keep_display_aspect(pattern, to_type(input));
  const CapsPtr shaped = to_caps(pattern);
  const GstCaps* target = shaped.get();
  // Only the format and the size are taken from this, so nothing else must make it invalid.
  const CapsPtr nearest = nearest_caps(input, target);
  gst_structure_remove_fields(gst_caps_get_structure(nearest.get(), 0), "colorimetry",
                              "chroma-site", nullptr);
  const GstVideoInfo natural = natural_output(from, info_of(nearest.get()));
  CapsPtr caps = nearest_caps(CapsPtr(gst_video_info_to_caps(&natural)).get(), target);
  if (info_of(caps.get()).interlace_mode != from.interlace_mode)
    throw CannotConvert("the interlace-mode differs. Put deinterlace before the broker");
  return caps;
}

}  // namespace jit
