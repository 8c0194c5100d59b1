// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// What the elements read from caps and buffers, and the little that they write to buffers.

#include <gst/gst.h>

#include "gst/base/handles.hpp"
#include "gst/core/control/slot.hpp"

namespace jit {

/// From the caps and the segment that are current on the pad.
Media classify(GstPad* pad);

/// The array of buffers that a stream of these caps begins with, or null. The caps may be null.
const GValue* stream_headers(const GstCaps* caps);

FrameTraits traits_of(GstBuffer* buffer, GstPad* pad, Time arrived);

/// Whether the pad has a sticky event that is equal to this one.
bool is_announced(GstPad* pad, GstEvent* event);

/// Makes flags, times and metas writable, sharing the memory. False, with the buffer untouched, if
/// that would take a copy of the data.
bool make_editable(BufferPtr& buffer);

/// Adds the time since the previous stage began to the buffer's frame meta, if it has one.
void account_for_stage(BufferPtr& buffer, Time arrived, Time started);

/// Gives a writable result the frame meta of the empty buffer that has stood for it in a stage.
void inherit_frame_meta(GstBuffer* result, GstBuffer* carrier);

}  // namespace jit
