// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// A detector's results, between the pixels of its own frame and those of the video's.

#include <gst/video/video.h>

#include <memory>
#include <vector>

#include "gst/core/picture/tracks.hpp"
#include "gst/runtime/stream/results.hpp"

namespace jit {

struct Detection {
  std::shared_ptr<const Results> results;
  std::vector<picture::Sighting> sightings;  ///< One for each finding that has a box.
  bool cut_short = false;                    ///< There were more than kMaxFindings.
};

/// Reads a buffer that has come through `sink_pad`. `video` has the size of the visible picture.
/// If that is not known yet, it is taken to have the shape of the detector's.
Detection read_detection(GstBuffer* buffer, GstPad* sink_pad, GstPad* video_pad,
                         const std::optional<GstVideoInfo>& video);

/// For a frame whose picture is that area. The view is of a Detection's results and sightings.
Results place_results(const picture::Tracks::View& view, const picture::Rect& visible);

}  // namespace jit
