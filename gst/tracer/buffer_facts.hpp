// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// What the tracer reads from a buffer as it leaves a pad. All of it calls GStreamer, and so is done
// before the session's lock is taken.

#include "gst/tracer/traced_element.hpp"

namespace jit::trace {

struct BufferFacts {
  Looks looks;
  Time capture;  ///< If the sender is a source.
  std::uint64_t lost = 0;
  std::optional<Time> by_meta{};
};

/// `output` must have an element.
BufferFacts inspect(TracedPad& output, GstPad* pad, GstBuffer* buffer, Time now);
/// A timestamp as a running time.
std::optional<Duration> stamp_of(GstPad* pad, GstClockTime timestamp);
/// When the sink behind `output` takes a frame of that running time. Nothing if it does not wait.
std::optional<Time> due_time(GstPad* output, std::optional<Duration> stamp, Time now);

}  // namespace jit::trace
