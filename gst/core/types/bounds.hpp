// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// The one type from which all wishes can be met. Wishes that are not in the map count for nothing.

#include <cstddef>
#include <optional>
#include <span>

#include "gst/core/types/type_map.hpp"

namespace jit::types {

/// The lowest type that is at least as good as every wish. Of several, the one with the cheapest
/// tree, and of those the first in the map. A scale on which no wish is fixed is left open.
std::optional<Type> least_upper_bound(const TypeMap& map, std::span<const Pattern> wishes);

/// The index of the first source that leaves the fewest wishes unmet, then has the cheapest tree,
/// and then suits the most wishes as it is. There must be one.
std::size_t cheapest_source(const TypeMap& map, std::span<const Type> sources,
                            std::span<const Pattern> wishes);

}  // namespace jit::types
