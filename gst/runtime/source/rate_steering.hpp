// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <mutex>
#include <optional>
#include <vector>

#include "gst/base/handles.hpp"
#include "gst/core/control/capture_rate.hpp"

namespace jit {

class SourceControl;

struct FrameRate {
  int frames = 0;
  int seconds = 1;

  [[nodiscard]] double value() const { return static_cast<double>(frames) / seconds; }
  bool operator==(const FrameRate& other) const {
    return gst_util_fraction_compare(frames, seconds, other.frames, other.seconds) == 0;
  }
};

/// Holds a camera to the frame rate that CaptureRate chooses, for a SourceControl.
///
/// Downstream keeps the caps of the full rate, as it does when frames are skipped: new ones would
/// force keyframes and stop muxers. When downstream or the source wants to negotiate, the camera is
/// let go, and what they agree on is the new full rate. Its mutex is a leaf.
class RateSteering {
 public:
  RateSteering(SourceControl& source, GstPad* sink_pad) : source_(source), pad_(sink_pad) {}

  /// Only while no data flows.
  void reset();
  /// Call with each frame. Returns the rate that the camera must now negotiate, if that is news.
  std::optional<FrameRate> steer(Time now, const std::optional<CaptureRate::Need>& need);
  /// Returns whether the camera was held to a rate.
  bool let_go();
  /// For the probe of a CAPS event, which it may replace or drop.
  GstPadProbeReturn see_caps(GstPadProbeInfo* info, GstCaps* caps);
  /// No result for a query that can go downstream as it is.
  std::optional<bool> answer(GstQuery* query);

 private:
  struct Rates {
    std::optional<FrameRate> asked;   ///< What the camera is held to.
    std::optional<FrameRate> hidden;  ///< What it runs at, if downstream's caps say otherwise.
    std::vector<FrameRate> own;  ///< All that it has been asked for, which may be on their way.
    bool surveyed = false;       ///< Whether `steps_` still holds.
  };

  std::optional<bool> answer_caps(GstQuery* query);
  std::optional<bool> answer_allocation(GstQuery* query);
  /// What downstream is told in place of the camera's caps. Null if it is told the truth.
  [[nodiscard]] CapsPtr disguise(GstCaps* caps) const;
  [[nodiscard]] Rates rates() const;

  SourceControl& source_;
  GstPad* pad_;
  // Only the source's thread uses these two.
  CaptureRate law_;
  std::vector<FrameRate> steps_;

  mutable std::mutex mutex_;
  Rates rates_;
};

}  // namespace jit
