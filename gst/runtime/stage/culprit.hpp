// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// Finds the element at which a stream has stopped. An element may hang with its object lock held,
// so nothing here waits for that lock.

#include <gst/gst.h>

#include <functional>
#include <optional>
#include <string>

#include "gst/base/handles.hpp"

namespace jit {

struct Culprit {
  ObjectPtr<GstElement> element;  ///< As the user wrote it. Null for a hidden one of ours.
  std::string name;
};

/// Whether an element has a stage of its own, and so answers for what is behind it.
using IsWatched = std::function<bool(GstElement*)>;

/// Whether a thread is in the pad's chain function, or passes a serialized event or query.
bool is_streaming(GstPad* sink_pad);

/// The last element behind `src_pad` that a push has entered. Nothing if that is watched, or only
/// waits: for the clock, for its other inputs, or at a pad that the application has blocked.
std::optional<Culprit> holder_behind(GstPad* src_pad, const IsWatched& is_watched);

/// The source that feeds `sink_pad`. Nothing if a watched element lies in between.
std::optional<Culprit> source_before(GstPad* sink_pad, const IsWatched& is_watched);

/// Calls `enter` for the pads that are connected to `start`, upstream and downstream, and goes on
/// past those for which it returns true.
void flood(GstPad* start, const std::function<bool(GstPad*)>& enter);

}  // namespace jit
