// SPDX-License-Identifier: LGPL-2.1-or-later

// Keeps the sinks behind a source that is away from holding anything up.

#pragma once

#include <gst/gst.h>

namespace jit {

/// Completes the change of state of the elements that wait for a first buffer from the bin
/// `source`.
///
/// A pipeline reaches PLAYING only when all of its sinks have prerolled, and until then each sink
/// holds its first buffer. So one camera that is away would stop all the others.
void preroll_without_data(GstElement* source);

/// Keeps DRAIN queries from those sinks behind it that would answer only after more frames.
void spare_sinks_the_drain(GstElement* source);

}  // namespace jit
