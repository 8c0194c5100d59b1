// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// The cheapest tree that leads from given roots to each of a few goals, by Dreyfus and Wagner's
// method. It is exact, and takes time that grows as 3 to the power of the goals.

#include <cstddef>
#include <cstdint>
#include <vector>

namespace jit::types {

/// One bit for each goal.
using Goals = std::uint32_t;

struct SteinerProblem {
  struct State {
    Goals good_for = 0;  ///< The goals that may be reached through it.
    Goals meets = 0;
  };
  struct Arc {
    std::size_t from;
    std::size_t to;
    double cost;  ///< Above zero. It is paid at the highest rate of the goals behind it.
  };
  struct Root {
    std::size_t state;
    Goals good_for;
  };

  std::vector<State> states;
  std::vector<Arc> arcs;
  std::vector<Root> roots;
  std::vector<double> rates;  ///< One for each goal.
};

/// The way to one goal.
struct SteinerPath {
  bool found = false;
  std::size_t root = 0;
  std::vector<std::size_t> arcs;
};

/// A path for each goal. Paths that share a part of the tree begin alike.
std::vector<SteinerPath> solve(const SteinerProblem& problem);

}  // namespace jit::types
