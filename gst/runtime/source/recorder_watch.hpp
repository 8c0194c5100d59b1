// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <optional>

#include "gst/core/control/cadence.hpp"
#include "gst/core/control/recorder_pace.hpp"
#include "gst/core/control/slot.hpp"
#include "gst/runtime/graph/topology.hpp"
#include "gst/runtime/source/gate_settings.hpp"

namespace jit {

/// Finds out whether a gate's frames are being recorded. For the source's thread.
class RecorderWatch {
 public:
  /// For a live frame that has come through `input`.
  Patience patience(const GateSettings& settings, Skip skip, GstPad* input, GstPad* output,
                    Time now);
  /// Whether the frame is one of those that make up `max_rate`. A backlog must leave at full speed,
  /// so a recorder's frames are thinned as they come, and not as they are admitted.
  bool is_due(const FrameTraits& traits, const GstBuffer* frame, double max_rate);

 private:
  Destinations destinations_;
  std::optional<Time> looked_;
  Cadence cadence_;
  std::optional<Duration> origin_;
  bool last_was_due_ = true;
};

}  // namespace jit
