// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// Elements that hold a frame because it is early, not because they are slow: sinks that preroll or
// wait for the clock, `clocksync`, mixers, and muxers that interleave. The time that a push takes
// cannot tell that from work, so a probe at their input tells the stage.

#include <gst/gst.h>

#include <vector>

#include "gst/base/probe.hpp"

namespace jit {

/// Probes that report waits behind `input` to whichever stage's thread passes them. With
/// `drop_qos`, a sink's QoS events also end there.
std::vector<Probe> watch_sync_waits(GstPad* input, bool drop_qos);

/// Has a pool's worker give up its place where it may have to wait for a stock element's thread,
/// which may itself be waiting for the pool.
std::vector<Probe> watch_crossing(GstPad* input);

/// A QoS event that asks upstream to drop frames because some were late.
bool asks_to_drop(GstEvent* event);

}  // namespace jit
