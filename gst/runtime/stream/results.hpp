// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// Results are the metas that a detector has put on a frame. This moves them between pictures of
// different size, borders and crop. Their coordinates are those of the frame as it is stored,
// before any GstVideoCropMeta is applied.

#include <gst/video/video.h>

#include "gst/core/picture/geometry.hpp"

namespace jit {

/// Adds the GstVideoRegionOfInterestMetas of `from` to `to`, which must be writable, with their
/// ids, parents and parameters. One that lies outside `placement.from` is left out.
void copy_boxes(GstBuffer* to, GstBuffer* from, const picture::Placement& placement);
void remove_boxes(GstBuffer* buffer);

/// Adds the boxes, and every other meta with coordinates that can follow the placement. Before
/// GStreamer 1.28 those follow only a scaling of the whole frame.
void copy_results(GstBuffer* to, const GstVideoInfo& to_info, GstBuffer* from,
                  const GstVideoInfo& from_info, const picture::Placement& placement);

}  // namespace jit
