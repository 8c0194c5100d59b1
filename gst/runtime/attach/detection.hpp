// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// A detector's results, between the pixels of its own frame and those of the video's.

#include <gst/video/video.h>

#include <memory>
#include <vector>

#include "gst/core/picture/tracks.hpp"
#include "gst/runtime/attach/picture_path.hpp"
#include "gst/runtime/stream/results.hpp"

namespace jit {

struct Detection {
  picture::Tracks::Details details;
  /// One for each finding that has a box. They lie in the picture from which the detector's was
  /// made, so a crop that moves does not move them.
  std::vector<picture::Sighting> sightings;
  bool cut_short = false;  ///< There were more than kMaxFindings.
};

/// Reads a buffer that has come through `sink_pad`. If the caps there have no size, its boxes are
/// in pixels of `video`, the visible picture at the end of `video_path`.
Detection read_detection(GstBuffer* buffer, GstPad* sink_pad, const PicturePath& video_path,
                         const std::optional<GstVideoInfo>& video);

/// For a frame that has come by that path. The view is of a Detection's details and sightings.
Results place_results(const picture::Tracks::View& view, const PicturePath& path,
                      const GstVideoInfo& video, const picture::Rect& visible);

}  // namespace jit
