// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <map>
#include <optional>

#include "gst/core/types/modes.hpp"
#include "gst/runtime/broker/wish.hpp"
#include "gst/runtime/source/source_control.hpp"
#include "gst/runtime/stream/catalog.hpp"

namespace jit {

/// The mode to ask a source for.
struct ModeRequest : BestMode {
  std::map<WishPtr, types::Lack> lacks = {};  ///< Those that would be better served alone.
};

/// The maps that a broker works with. It never changes.
struct BrokerMaps {
  Catalog catalog;
  MapPtr source_map;  ///< The types that the source can make, if its caps do not tell. May be null.

  /// The map of the longest-standing wish that states anything. Null if that is in no map.
  [[nodiscard]] MapPtr map_for(const Wishes& wishes) const;
  /// The map of the device's memory that a source must send: it offers no other that is in a map,
  /// or a consumer takes nothing else. Null if it need send none.
  [[nodiscard]] MapPtr memory_map_for(const CapsPtr& offers, const Wishes& wishes) const;
  /// Null if the wishes have none.
  [[nodiscard]] CapsPtr least_upper_bound(const Wishes& wishes) const;
  /// `present` is null for a source that has not started.
  [[nodiscard]] ModeRequest request(const CapsPtr& offers, const Wishes& wishes,
                                    const GstCaps* present) const;
  [[nodiscard]] CapsPtr choose(const CapsPtr& offers, const Wishes& wishes) const {
    return request(offers, wishes, nullptr).caps;
  }
  /// The answer to the source's caps query. `filter` and `present` may be null.
  [[nodiscard]] CapsPtr preferences(const SourceControl& source, GstCaps* filter,
                                    const Wishes& wishes, const GstCaps* present) const;
  /// All that can be made of a source of these caps.
  [[nodiscard]] CapsPtr reachable(const CapsPtr& offers) const;
};

}  // namespace jit
