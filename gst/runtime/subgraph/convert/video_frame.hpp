// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// How a raw frame lies in its buffer.

#include <gst/video/video.h>

#include <optional>

#include "gst/base/handles.hpp"
#include "gst/core/picture/geometry.hpp"

namespace jit {

inline picture::Size size_of(const GstVideoInfo& info) { return {info.width, info.height}; }

/// Nothing unless the caps, which may be null, are of pictures with a size. Those may be coded.
std::optional<GstVideoInfo> picture_info(const GstCaps* caps);
/// Where a picture of that many of `from`'s pixels lies in a frame of `to`, if it keeps its shape.
picture::Rect area_in(const GstVideoInfo& to, const GstVideoInfo& from, picture::Size size);

/// Which of a buffer's pixels are the picture. With no GstVideoCropMeta, both have the caps' size.
struct Cropping {
  picture::Size stored;
  picture::Rect visible;

  static Cropping of(GstBuffer* buffer, const GstVideoInfo& info);
  bool operator==(const Cropping&) const = default;
};

/// Whether a GstVideoMeta gives the buffer other strides or offsets than its caps imply.
bool has_own_strides(GstBuffer* buffer, const GstVideoInfo& info);

constexpr const char* kSmallerThanMeta = "a frame is smaller than its GstVideoMeta says";

class MappedFrame : public GstVideoFrame {
 public:
  /// Throws BadFrame unless the buffer holds a whole frame of that format and size.
  MappedFrame(const GstVideoInfo& format, GstBuffer* content, GstMapFlags access);
  ~MappedFrame() { gst_video_frame_unmap(this); }
  MappedFrame(const MappedFrame&) = delete;
  MappedFrame& operator=(const MappedFrame&) = delete;
};

/// Whether part_of() can point at the first pixel of that area in each plane.
bool is_addressable(const GstVideoInfo& info, const picture::Rect& area);
/// A frame that points into `whole`.
GstVideoFrame part_of(const GstVideoFrame& whole, const picture::Rect& area);

/// A pool throws away a buffer that comes back while a copy still shares its memory, as each
/// consumer's does. So results only borrow the pool's buffers, until their memory is freed.
class FramePool {
 public:
  /// A frame allocator recycles memory by itself, and then takes the pool's place.
  explicit FramePool(gsize size, GstAllocator* allocator = nullptr);
  ~FramePool() { gst_buffer_pool_set_active(pool_.get(), FALSE); }
  FramePool(const FramePool&) = delete;
  FramePool& operator=(const FramePool&) = delete;

  /// Throws BadFrame.
  BufferPtr acquire();

 private:
  gsize size_;
  ObjectPtr<GstAllocator> allocator_;
  ObjectPtr<GstBufferPool> pool_;
};

}  // namespace jit
