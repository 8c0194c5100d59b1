// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// GStreamer's own metas and tags, as the plain values that cross a link.

#include <gst/video/video.h>

#include <cstdint>
#include <string>
#include <vector>

#include "gst/runtime/stream/results.hpp"

namespace jit::net {

constexpr std::size_t kMaxMetasOfKind = 16;
constexpr std::size_t kMaxParams = 64;  ///< Of one region.

struct Metas {
  struct Timestamp {
    CapsPtr reference;
    GstClockTime time = 0;
    GstClockTime duration = 0;
  };
  struct Timecode {
    std::uint32_t rate_numerator = 0;
    std::uint32_t rate_denominator = 1;
    std::uint32_t flags = 0;
    std::uint32_t hours = 0;
    std::uint32_t minutes = 0;
    std::uint32_t seconds = 0;
    std::uint32_t frames = 0;
    std::uint32_t field = 0;
    std::string daily_jam;  ///< In ISO 8601, or empty.
  };
  struct Caption {
    GstVideoCaptionType type = GST_VIDEO_CAPTION_TYPE_UNKNOWN;
    std::string data;
  };

  Results results;
  std::vector<Timestamp> timestamps;
  std::vector<Timecode> timecodes;
  std::vector<Caption> captions;

  [[nodiscard]] bool empty() const {
    return results.empty() && timestamps.empty() && timecodes.empty() && captions.empty();
  }
  /// Leaves out what is beyond the limits on their numbers. False if that is nothing.
  bool keep_to_limits();
};

Metas read_metas(GstBuffer* buffer);
void add_metas(GstBuffer* buffer, const Metas& metas);

/// An array for each tag. Pictures are left out, as are the tags beyond 64 KiB.
StructurePtr to_fields(const GstTagList* tags);
/// Of the tags that this process knows, and that have their right type. Null if there are none.
EventPtr to_tag_event(const GstStructure* fields, bool global);

}  // namespace jit::net
