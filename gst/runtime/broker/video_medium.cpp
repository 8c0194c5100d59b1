// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/runtime/broker/video_medium.hpp"

#include <gst/video/video.h>

#include <algorithm>
#include <charconv>

#include "gst/runtime/subgraph/convert/video_caps.hpp"

namespace jit {
namespace {

using types::Quality;

// A mosaic such as "rggb" or "rggb12le". No camera's processor has balanced it, so it does not
// count as colour.
Quality of_mosaic(const std::string& format) {
  Quality quality{Quality::kUsualDepth, false};
  const std::size_t digits = std::min(format.find_first_of("0123456789"), format.size());
  std::from_chars(format.data() + digits, format.data() + format.size(), quality.depth);
  return quality;
}

Quality of_raw(const std::string& format) {
  const GstVideoFormatInfo* info =
      gst_video_format_get_info(gst_video_format_from_string(format.c_str()));
  return {static_cast<int>(info->depth[0]), !GST_VIDEO_FORMAT_INFO_IS_GRAY(info)};
}

std::optional<Quality> quality_of(const types::Pattern& pattern) {
  const bool mosaic = pattern.domain == "video/x-bayer";
  const types::Allowed* allowed = types::find(pattern.attributes, "format");
  const auto* formats = allowed != nullptr ? std::get_if<0>(allowed) : nullptr;
  if (formats == nullptr) return mosaic ? std::optional(of_mosaic("")) : std::nullopt;
  if (!mosaic && !pattern.domain.starts_with("video/x-raw")) return std::nullopt;
  std::optional<Quality> least;
  for (const types::Value& value : *formats) {
    const auto* format = std::get_if<std::string>(&value);
    if (format == nullptr) continue;
    const Quality each = mosaic ? of_mosaic(*format) : of_raw(*format);
    least =
        least ? Quality{std::min(least->depth, each.depth), least->colour && each.colour} : each;
  }
  return least;
}

}  // namespace

types::Medium video_medium() { return {quality_of, without_borders}; }

void keep_to_depth(types::Pattern& wish, const types::Type& source) {
  const std::optional<Quality> least = quality_of(wish);
  const int has = quality_of(types::Pattern::of(source)).value_or(Quality{}).depth;
  if (wish.domain != "video/x-raw" || !least || std::max(least->depth, has) > Quality::kUsualDepth)
    return;
  std::erase_if(std::get<0>(wish.attributes.at("format")), [](const types::Value& value) {
    const auto* format = std::get_if<std::string>(&value);
    return format != nullptr && of_raw(*format).depth > Quality::kUsualDepth;
  });
}

}  // namespace jit
