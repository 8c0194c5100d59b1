// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/video/video.h>

#include <optional>
#include <vector>

#include "gst/runtime/subgraph/convert/video_conversion.hpp"

namespace jit {

/// The metas that the peer of a src pad lists in an ALLOCATION query for these caps.
std::vector<GType> allocation_metas(GstPad* src_pad, GstCaps* caps);

/// Which layout metas the peer of a src pad has said that it reads. For the pad's streaming thread.
class LayoutSupport {
 public:
  explicit LayoutSupport(GstPad* src_pad, bool need_pool = false)
      : src_pad_(src_pad), need_pool_(need_pool) {}

  /// Sends an ALLOCATION query at the first call, and after a change of caps or a RECONFIGURE.
  /// Null if the peer has not answered.
  GstQuery* answer();
  /// How many queries it has sent.
  [[nodiscard]] unsigned queries() const { return queries_; }
  bool reads(GType meta_api);
  /// Lets go of the answer, and so of the peer's pool.
  void forget() { *this = LayoutSupport(src_pad_, need_pool_); }

 private:
  GstPad* src_pad_;
  bool need_pool_;
  CapsPtr asked_with_;
  QueryPtr answer_;
  unsigned queries_ = 0;
};

/// Some sources attach strides or a crop that nobody has asked for. This copies such a raw or Bayer
/// frame into the layout that its caps imply, for a reader that may not look at metas. Not
/// thread-safe.
class Packer {
 public:
  /// Copies are made with the frame allocator, if there is one.
  explicit Packer(ObjectPtr<GstAllocator> allocator = nullptr) : allocator_(std::move(allocator)) {}

  /// Any other frame or media is returned as it is, and so is a frame whose metas the `consumer`
  /// reads. Throws BadFrame.
  BufferPtr pack(BufferPtr buffer, const CapsPtr& caps, LayoutSupport* consumer = nullptr);

 private:
  ObjectPtr<GstAllocator> allocator_;
  CapsPtr caps_;
  std::optional<GstVideoInfo> info_;  ///< Nothing unless the caps are raw video.
  std::optional<VideoConversion> conversion_;
};

}  // namespace jit
