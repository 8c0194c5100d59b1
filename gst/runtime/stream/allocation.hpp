// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// Answers to the ALLOCATION query, and the care of a source's buffer pool.

#include <gst/gst.h>

#include <memory>
#include <span>

#include "gst/base/handles.hpp"

namespace jit {

/// In a stage, one buffer waits and one is pushed.
constexpr guint kBuffersInStage = 2;

/// Adds `held` to the min of each pool in an answer. An answer with no pool gets one only for a
/// device's memory, which no copy can relieve: any entry would turn off v4l2src's copying.
void reserve_buffers(GstQuery* answer, guint held = kBuffersInStage);

/// Answers `query` for several consumers of the same buffers: with the metas that all of `answers`
/// list, and no consumer's pool. Their mins add up, since each may hold other buffers.
void merge_allocation(GstQuery* query, std::span<const QueryPtr> answers);

/// Whether that structure of the caps, which may be null, names a memory such as GL or DMABuf.
bool is_device_memory(const GstCaps* caps, guint index = 0);

/// The buffer, or a copy if it belongs to a pool and is in system memory. It came through `pad`,
/// which is null for a buffer that is known to be readable.
BufferPtr out_of_pool(GstBuffer* buffer, GstPad* pad);

/// Leaves a pool of fixed size 2 buffers to capture into, however long downstream keeps the others.
/// libcamerasrc has 4, ignores a larger min, and loses a frame when none is free. Not
/// thread-safe.
class PoolGuard {
 public:
  /// The buffer that came through `sink_pad`, or a copy if downstream has all that can be spared.
  BufferPtr lend(BufferPtr buffer, GstPad* sink_pad);

 private:
  /// Each buffer that is out holds a reference.
  std::shared_ptr<const void> loans_ = std::make_shared<char>();
};

}  // namespace jit
