// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <cstdint>
#include <optional>

#include "gst/base/handles.hpp"
#include "gst/core/time.hpp"
#include "gst/core/types/modes.hpp"

namespace jit {

/// The mode that would serve a source's consumers best.
struct BestMode {
  CapsPtr caps;  ///< Null if they leave the choice to the source.
  /// How well it serves them, and how well the present mode does. Nothing without a type map.
  std::optional<types::Fit> fit = {};
  std::optional<types::Fit> present_fit = {};

  [[nodiscard]] bool allows(const GstCaps* present) const {
    return !caps || gst_caps_can_intersect(present, caps.get());
  }
};

/// Decides when a source is asked to change its mode: at once for a better one, but for a smaller
/// one only after 2 s, since a change stops a camera.
class ModeSteering {
 public:
  /// What has become of the consumers' wishes since the last plan.
  enum class Wishes : std::uint8_t { kSame, kChanged, kOneMore, kNone };

  void plan(const BestMode& best, const CapsPtr& present, Wishes wishes, Time now);
  /// True once for each change, when its time has come.
  bool take_change(Time now);
  /// Null if the source is asked to choose for itself.
  [[nodiscard]] GstCaps* asked() const { return asked_.get(); }
  /// Call with each frame. True for the few that were on their way when a step up was asked for.
  bool count_frame() {
    if (old_frames_ == 0) return false;
    --old_frames_;
    return true;
  }

 private:
  CapsPtr present_;
  CapsPtr asked_;    ///< A source that will not give it is not asked again for these wishes.
  CapsPtr granted_;  ///< The choice by which the source has last negotiated.
  std::optional<Time> change_at_;
  int old_frames_ = 0;
};

}  // namespace jit
