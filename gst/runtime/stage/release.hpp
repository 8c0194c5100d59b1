// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// Takes a failed source's frames back from the elements downstream that still keep them.

#include <gst/gst.h>

#include "gst/base/handles.hpp"

namespace jit {

/// It is serialized. A DRAIN query would make its sender wait, and would end at brokers and joins.
EventPtr new_release_event();
bool is_release_event(GstEvent* event);
/// For each event that a stage is about to push from `output`.
void release_frames_if_asked(GstPad* output, GstEvent* event);

}  // namespace jit
