// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// Follows the pushes and pulls of each thread. They nest: an element's work is the time in its own
// call, less that in the calls that it makes.

#include <gst/gst.h>

namespace jit::trace {

/// `buffer` is the first of a list, or null for an empty one.
void begin_push(GstPad* pad, GstBuffer* buffer);
void end_push(GstPad* pad, GstFlowReturn flow);
void begin_pull(GstPad* pad);
/// `buffer` is null if the pull has failed.
void end_pull(GstPad* pad, GstBuffer* buffer);
/// A sink says that it will not show the frame that it is handling.
void note_late(GstElement* sink);

}  // namespace jit::trace
