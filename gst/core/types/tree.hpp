// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "gst/core/types/type_map.hpp"

namespace jit::types {

/// Conversions that turn one source's frames into what each of several consumers wishes.
struct Tree {
  struct Vertex {
    std::size_t parent = 0;
    const Transform* transform = nullptr;  ///< Null at the root.
    FamilyId family = 0;
    Type type;        ///< The family's attributes, and the scales that are not paced.
    double cost = 0;  ///< For one frame.
  };

  struct End {
    std::size_t vertex = 0;
    std::optional<Value>
        rate;  ///< If the map has a paced scale, and the wish differs from the source on it.
    bool stretched = false;  ///< On some scale it is higher than the source.
  };

  std::vector<Vertex> vertices;          ///< The source first, and parents before their children.
  std::vector<std::optional<End>> ends;  ///< For each wish. Nothing if it cannot be met.
  double cost = 0;                       ///< For one second, if the rates are known.
};

/// Up to this many different wishes get the cheapest tree there is. More are taken that many at a
/// time, from the largest down, and each group builds on the tree so far.
constexpr std::size_t kWishesAtOnce = 6;

/// The cheapest tree in which no frame passes through a type that is worse than both the source's
/// and its consumer's, unless there is no other way. It points into `map`.
Tree plan_tree(const TypeMap& map, const Type& source, std::span<const Pattern> wishes);

}  // namespace jit::types
