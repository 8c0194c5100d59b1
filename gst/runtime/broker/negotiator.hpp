// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <map>
#include <optional>

#include "gst/core/time.hpp"
#include "gst/runtime/broker/broker_maps.hpp"

namespace jit {

/// Decides when a source is asked to change its mode: at once for a better one, but for a smaller
/// one only when the wishes have stood for a while, since a change stops a camera. For the source's
/// thread.
class Negotiator {
 public:
  static constexpr Duration kStepDownDelay = 2s;

  /// Call with each frame. It sends RECONFIGURE from `input` when the time has come.
  void review(GstPad* input, const BrokerMaps& maps, const CapsPtr& caps, const Wishes& wishes,
              Time now);
  /// A better mode has just been asked for, and its frames should be here soon.
  [[nodiscard]] bool stepping_up() const { return frames_of_grace_ > 0; }
  /// What that consumer misses in the present mode, for the others' sake.
  [[nodiscard]] types::Lack lack_of(const WishPtr& wish) const;

 private:
  void plan(GstPad* input, const BrokerMaps& maps, const CapsPtr& caps, const Wishes& wishes,
            Time now);

  std::map<WishPtr, types::Lack> lacks_;
  CapsPtr caps_;
  Wishes wishes_;
  CapsPtr asked_;    ///< A source that will not give it is not asked again for these wishes.
  CapsPtr granted_;  ///< The choice by which the source has last negotiated.
  std::optional<Time> change_at_;
  int frames_of_grace_ = 0;
};

}  // namespace jit
