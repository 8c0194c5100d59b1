// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/video/video.h>

#include <cstdint>
#include <vector>

#include "gst/runtime/subgraph/convert/fast_video.hpp"
#include "gst/runtime/subgraph/convert/video_frame.hpp"

namespace jit {

/// Copies flags, timestamps, and the metas that hold for any picture in any memory.
void copy_plain_metadata(GstBuffer* to, GstBuffer* from);

/// Makes new buffers, pixels and metas, from raw frames of one format and cropping. They have
/// default strides and no crop. Borders make up for another display aspect.
///
/// That is one pass of libyuv or of GStreamer's converter, or several where a single one would give
/// wrong levels.
class VideoConversion {
 public:
  /// Throws CannotConvert.
  VideoConversion(const GstVideoInfo& from, const Cropping& cropping, const GstVideoInfo& to,
                  GstAllocator* allocator = nullptr);

  /// Whether a frame would do as it is.
  [[nodiscard]] bool changes_nothing() const;
  [[nodiscard]] const Cropping& cropping() const { return cropping_; }
  /// Writes to `output`, with the strides of its GstVideoMeta, unless that is null. Throws
  /// BadFrame.
  BufferPtr run(GstBuffer* input, BufferPtr output = nullptr);

 private:
  struct Pass {
    picture::Rect source;  ///< The part of the frame before that it reads.
    GstVideoInfo result;
    FastConversion convert;
    std::vector<std::uint8_t> pixels;  ///< Of the result, unless it is the last.
  };

  Cropping cropping_;
  GstVideoInfo from_;
  GstVideoInfo to_;
  picture::Placement placement_;
  std::vector<Pass> passes_;
  FramePool pool_;
};

}  // namespace jit
