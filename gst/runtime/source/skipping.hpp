// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <optional>

#include "gst/core/control/slot.hpp"
#include "gst/runtime/source/gate_settings.hpp"
#include "gst/runtime/stream/media.hpp"

namespace jit {

/// Tells which frames of a live stream may be skipped, and warns the user when skipping hurts. It
/// is for the source's thread.
class Skipping {
 public:
  /// The frame has come through `pad`.
  Skip choose(SkipSetting setting, const FrameTraits& traits, GstPad* pad);
  /// Call after choose(). Under `interlace-mode=alternate`, each buffer is one field.
  [[nodiscard]] bool is_second_field(const GstBuffer* buffer) const;
  /// `branch` is the pad of a broker's consumer, and otherwise null.
  void warn(GstElement* owner, GstPad* branch, const Losses& losses, Skip skip, Time now);
  /// Call after choose(). True for a picture that a change of mode has dated before the last.
  bool steps_back(const FrameTraits& traits);
  void forget_caps() {
    media_.reset();
    switched_ = true;
  }
  void forget_timestamps() { last_stamp_.reset(); }

 private:
  std::optional<Media> media_;
  std::optional<guint> second_field_;  ///< The flags of such a buffer, if fields come alone.
  std::optional<Duration> last_stamp_;
  bool switched_ = false;  ///< No frame has been taken since the source changed its mode.
  bool saw_delta_ = false;
  bool advised_ = false;
  std::optional<Time> overflow_warned_;
};

}  // namespace jit
