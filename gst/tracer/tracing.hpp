// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// Traces all pipelines of this process, for the tracer and for gst-jit-1.0.

#include <cstdint>

#include "gst/core/analysis/trace.hpp"

namespace jit::trace {

/// Begins a new trace, of the elements that have yet to see a buffer. The first call must come
/// while no pipeline runs, since GStreamer does not lock its hooks. There is no way to remove them.
void start();

/// See Recording.
Trace whole();
Trace take_recent();
std::uint64_t revision();

}  // namespace jit::trace
