// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/video/video.h>

#include <cstdint>
#include <vector>

#include "gst/core/picture/geometry.hpp"
#include "gst/runtime/subgraph/convert/fast_video.hpp"

namespace jit {

/// The info with another format and size, and the default strides for those. Its colours are kept,
/// and what it leaves unknown of them is filled in. Throws CannotConvert if a frame is too large.
GstVideoInfo reshaped(const GstVideoInfo& info, GstVideoFormat format, picture::Size size);
/// Whether the same numbers mean the same colours.
bool have_same_levels(const GstVideoInfo& a, const GstVideoInfo& b);

/// Turns the pixels of one raw frame into another's. That is one pass of libyuv or of GStreamer's
/// converter, or several where a single one would give wrong levels.
class VideoPasses {
 public:
  /// All of `to` outside the placement is black. Throws CannotConvert.
  VideoPasses(const GstVideoInfo& from, const GstVideoInfo& to,
              const picture::Placement& placement);

  void run(const GstVideoFrame& from, GstVideoFrame& to);

 private:
  struct Pass {
    picture::Rect source;  ///< The part of the frame before that it reads.
    GstVideoInfo result;
    FastConversion convert;
    std::vector<std::uint8_t> pixels;  ///< Of the result, unless it is the last.
  };

  void add(const GstVideoInfo& result, const picture::Rect& area);
  void add(const GstVideoInfo& result) {
    add(result, picture::Rect::of({result.width, result.height}));
  }

  // What the next pass that is added will read.
  GstVideoInfo input_;
  picture::Rect source_;

  std::vector<Pass> passes_;
};

}  // namespace jit
