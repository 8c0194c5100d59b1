// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// What to expect of an item, from the costs of those before it.

#include <algorithm>
#include <optional>

#include "gst/core/control/estimator.hpp"

namespace jit {

/// What is unmeasured is taken to be this slow, which keeps one frame in flight at the start.
constexpr Duration kUnknownCost = 1s;
/// An item that is past all ordinary jitter is expected to take as long again. This backs
/// admissions off from a hung stage; the limit is the longest that a lost report of its recovery
/// can cost.
constexpr Duration kLongestOverrun = 4s;

inline Duration expected_cost(const Estimator& cost) {
  return cost.known() ? cost.cautious() : kUnknownCost;
}

/// The cost to expect of an item that has worked for longer than jitter explains.
inline std::optional<Duration> overrun(const Estimator& cost, Duration worked) {
  const Duration expected = expected_cost(cost);
  if (worked <= std::max(expected, cost.ceiling())) return std::nullopt;
  return std::min(worked, std::max(expected, kLongestOverrun));
}

}  // namespace jit
