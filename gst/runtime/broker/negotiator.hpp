// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <optional>

#include "gst/core/time.hpp"
#include "gst/core/types/bounds.hpp"
#include "gst/jit/internal/catalog.hpp"
#include "gst/runtime/broker/wish.hpp"

namespace jit {

/// The maps that a broker works with. It never changes.
struct BrokerMaps {
  Catalog catalog;
  MapPtr source_map;  ///< The types that the source can make, if its caps do not tell. May be null.

  /// The map of the longest-standing wish that states anything. Null if that is in no map.
  [[nodiscard]] MapPtr map_for(const Wishes& wishes) const;
  /// Null if the wishes have none.
  [[nodiscard]] CapsPtr least_upper_bound(const Wishes& wishes) const;
  /// The one of the source's modes to ask for. Null if the wishes leave the choice to the source.
  [[nodiscard]] CapsPtr choose(const CapsPtr& offers, const Wishes& wishes) const;
  /// The answer to a caps query at `input`.
  [[nodiscard]] CapsPtr preferences(GstPad* input, GstCaps* filter, const Wishes& wishes) const;
  /// All that can be made of a source of these caps.
  [[nodiscard]] CapsPtr reachable(const CapsPtr& offers) const;
};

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

 private:
  CapsPtr caps_;
  Wishes wishes_;
  CapsPtr asked_;    ///< A source that will not give it is not asked again for these wishes.
  CapsPtr granted_;  ///< The choice by which the source has last negotiated.
  std::optional<Time> change_at_;
  int frames_of_grace_ = 0;
};

}  // namespace jit
