// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// What to ask of a source, given what its consumers wish. Wishes that are not in the map count for
// nothing.

#include <optional>
#include <span>

#include "gst/core/types/type_map.hpp"

namespace jit::types {

/// The lowest type that is at least as good as every wish. Of several, the one with the cheapest
/// tree, and of those the first in the map. A scale on which no wish is fixed is left open.
std::optional<Type> least_upper_bound(const TypeMap& map, std::span<const Pattern> wishes);

/// How well one of a source's modes serves the wishes. Lower is better, and earlier fields count
/// first.
struct Fit {
  double shortfall = 0;  ///< On the scales, as a sum of logarithms.
  int avoided = 0;
  double excess = 0;  ///< On the scales that are not paced.
  int uncovered = 0;  ///< Wishes for a better family.
  double excess_rate = 0;
  std::size_t height = 0;  ///< The families that it covers, if it covers every wish.

  /// Whether some consumer would be worse off with this than with `other`.
  [[nodiscard]] bool lacks(const Fit& other) const;
  auto operator<=>(const Fit&) const = default;
};

struct Mode {
  Pattern pattern;  ///< An offer, narrowed to what is wished.
  Fit fit;
};

/// The smallest sufficient mode among the offers, or else the one that falls least short. Ties go
/// to the cheapest tree, and then to the earliest offer.
std::optional<Mode> choose_mode(const TypeMap& map, std::span<const Pattern> offers,
                                std::span<const Pattern> wishes);

}  // namespace jit::types
