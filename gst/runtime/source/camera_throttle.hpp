// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <atomic>
#include <mutex>
#include <optional>
#include <vector>

#include "gst/core/control/capture_rate.hpp"
#include "gst/runtime/source/frame_rates.hpp"
#include "gst/runtime/stage/stage_element.hpp"

namespace jit {

/// Stands before a gate, and renegotiates the camera's frame rate as `CaptureRate` says.
///
/// Downstream keeps the caps of the full rate, as it does when frames are skipped: new ones would
/// force keyframes and stop muxers. When downstream or the source wants to negotiate, the throttle
/// lets go, and what they agree on is the new full rate.
///
/// Its lock is a leaf.
class CameraThrottle {
 public:
  /// It must last as long as data flows through `parts`.
  explicit CameraThrottle(StageElement& parts);

  void enable(bool enabled);
  [[nodiscard]] bool enabled() const { return enabled_; }
  /// After the element has stopped.
  void stop();

 private:
  struct Rates {
    std::optional<FrameRate> asked;   ///< What the camera is held to.
    std::optional<FrameRate> hidden;  ///< What it runs at, if downstream's caps say otherwise.
    std::vector<FrameRate> own;  ///< All that it has been asked for, which may be on their way.
    bool surveyed = false;       ///< Whether `Stream::steps` still holds.
  };

  // Only the source's thread uses this.
  struct Stream {
    CaptureRate law;
    std::vector<FrameRate> steps;
  };

  GstPadProbeReturn intercept(GstPadProbeInfo* info);
  GstPadProbeReturn on_event(GstPadProbeInfo* info);
  GstPadProbeReturn on_caps(GstPadProbeInfo* info);
  /// These have no result for a query that can go downstream as it is.
  std::optional<bool> answer(GstQuery* query);
  std::optional<bool> answer_caps(GstQuery* query);
  std::optional<bool> answer_allocation(GstQuery* query);

  void steer();
  [[nodiscard]] std::optional<CaptureRate::Need> need(Time now) const;
  /// What downstream is told in place of the camera's caps. Null if it is told the truth.
  [[nodiscard]] CapsPtr disguise(GstCaps* caps) const;
  void renegotiate();
  void let_go();
  [[nodiscard]] Rates rates() const;

  StageElement& parts_;
  ObjectPtr<GstPad> input_;
  std::atomic<bool> enabled_ = false;
  std::once_flag probed_;
  std::atomic<guint32> own_event_ = GST_SEQNUM_INVALID;
  Stream stream_;

  mutable std::mutex mutex_;
  Rates rates_;
};

}  // namespace jit
