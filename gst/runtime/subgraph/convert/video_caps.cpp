// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/runtime/subgraph/convert/video_caps.hpp"

#include <gst/video/video.h>

#include <algorithm>
#include <cmath>

#include "gst/core/picture/geometry.hpp"
#include "gst/runtime/stream/caps_types.hpp"
#include "gst/runtime/subgraph/convert/converter.hpp"

namespace jit {
namespace {

double number_or(const types::Attributes& attributes, const char* name, double fallback) {
  const types::Value* value = types::find(attributes, name);
  return value != nullptr ? types::magnitude(*value).value_or(fallback) : fallback;
}

bool is_raw_video(const GstCaps* caps, GstVideoInfo& info) {
  return caps != nullptr &&
         gst_structure_has_name(gst_caps_get_structure(caps, 0), "video/x-raw") &&
         gst_video_info_from_caps(&info, caps);
}

// The fields that a conversion of pixels leaves as they are, such as those of HDR and multiview.
CapsPtr untouched_fields(const GstCaps* caps) {
  CapsPtr rest(gst_caps_copy(caps));
  gst_structure_remove_fields(gst_caps_get_structure(rest.get(), 0), "format", "width", "height",
                              kPixelAspect, "colorimetry", "chroma-site", nullptr);
  return rest;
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

types::Pattern without_borders(const types::Pattern& wish, const types::Type& source) {
  const types::Attributes fixed = wish.fixed_part().attributes;
  const double width = number_or(fixed, "width", 0);
  const double height = number_or(fixed, "height", 0);
  const double pixel = number_or(fixed, kPixelAspect, 0);
  const double source_width = number_or(source.attributes, "width", 0);
  const double source_height = number_or(source.attributes, "height", 0);
  const double source_pixel = number_or(source.attributes, kPixelAspect, 1);
  if (std::min({pixel, source_pixel}) <= 0 ||
      std::min({width, height, source_width, source_height}) < 1 ||
      std::max(width, height) > G_MAXINT)
    return wish;
  const picture::Rect area =
      picture::letterbox(source_width * source_pixel / source_height / pixel,
                         {static_cast<int>(width), static_cast<int>(height)});
  types::Pattern content = wish;
  content.attributes["width"] = std::vector<types::Value>{area.width};
  content.attributes["height"] = std::vector<types::Value>{area.height};
  return content;
}

GstVideoInfo raw_video_info(const GstCaps* caps) {
  GstVideoInfo info;
  if (!is_raw_video(caps, info) || info.width <= 0 || info.height <= 0)
    throw CannotConvert(to_text(caps) + " is not raw video of a size that GStreamer can handle");
  return info;
}

CapsPtr caps_to_encode_as_jpeg(const GstCaps* raw) {
  const GstVideoInfo info = raw_video_info(raw);
  GstVideoColorimetry colours = info.colorimetry;
  colours.range = GST_VIDEO_COLOR_RANGE_0_255;
  colours.matrix = GST_VIDEO_COLOR_MATRIX_BT601;
  CapsPtr caps(gst_caps_copy(raw));
  gst_caps_set_simple(caps.get(), "format", G_TYPE_STRING,
                      GST_VIDEO_INFO_IS_RGB(&info) ? "I420" : info.finfo->name, "colorimetry",
                      G_TYPE_STRING, StringPtr(gst_video_colorimetry_to_string(&colours)).get(),
                      nullptr);
  return caps;
}

CapsPtr in_system_memory(const GstCaps* caps) {
  GstStructure* fields = gst_structure_copy(gst_caps_get_structure(caps, 0));
  gst_structure_remove_fields(fields, "texture-target", "drm-format", nullptr);
  return CapsPtr(gst_caps_new_full(fields, nullptr));
}

bool look_the_same(const GstCaps* a, const GstCaps* b) {
  GstVideoInfo first;
  GstVideoInfo second;
  if (are_equal(a, b)) return true;
  if (!is_raw_video(a, first) || !is_raw_video(b, second)) return false;
  first.chroma_site = second.chroma_site;
  return gst_video_info_is_equal(&first, &second) &&
         gst_caps_can_intersect(untouched_fields(a).get(), untouched_fields(b).get());
}

CapsPtr settle_video_caps(const GstCaps* input, const GstCaps* wished) {
  const GstVideoInfo from = raw_video_info(input);
  // The plan could not do this if the source's caps have no size.
  types::Pattern pattern = to_patterns(wished).front();
  keep_display_aspect(pattern, to_type(input));
  const CapsPtr shaped = to_caps(pattern);
  const GstCaps* target = shaped.get();
  // Only the format and the size are taken from this, so nothing else must make it invalid.
  const CapsPtr nearest = nearest_caps(input, target);
  gst_structure_remove_fields(gst_caps_get_structure(nearest.get(), 0), "colorimetry",
                              "chroma-site", nullptr);
  const GstVideoInfo natural = natural_output(from, raw_video_info(nearest.get()));
  const CapsPtr plain(gst_video_info_to_caps(&natural));
  CapsPtr caps =
      nearest_caps(nearest_caps(plain.get(), untouched_fields(input).get()).get(), target);
  if (raw_video_info(caps.get()).interlace_mode != from.interlace_mode)
    throw CannotConvert("the interlace-mode differs. Put deinterlace in its branch");
  return caps;
}

}  // namespace jit
