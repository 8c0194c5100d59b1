// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// An element that hands frames to other processes wants them made in memory that it can share. Its
// conversions and the elements upstream then write straight into that.

#include <gst/gst.h>

#include "gst/base/handles.hpp"

namespace jit {

/// Null is for system memory. The allocator must make memory that is used as system memory is, and
/// recycle it.
void set_frame_allocator(GstElement* element, ObjectPtr<GstAllocator> allocator);
/// Null if it has none, or `element` is null.
ObjectPtr<GstAllocator> frame_allocator(GstElement* element);

/// Adds the element's allocator to an ALLOCATION query for raw video, unless downstream has offered
/// memory of its own. It adds no pool, since that would turn off v4l2src's copying. False if it
/// has added nothing.
bool offer_frame_allocator(GstElement* element, GstQuery* query);

}  // namespace jit
