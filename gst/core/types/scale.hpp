// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gst/core/types/type.hpp"

namespace jit::types {

/// Attributes whose values are ordered, and which change together, as width and height do. Each
/// type of a map stands for a whole family, which differ only on its scales.
struct Scale {
  std::string name;
  std::vector<std::string> attributes;
  std::vector<std::string> values;  ///< From the lowest up, if they are words and not numbers.
  bool paced = false;               ///< Frames a second. A broker meets it by choosing frames.
  int line = 0;
  /// Of a wish that has a structure for each value, the one with the source's counts.
  bool kept = false;

  /// Higher is better. Nothing for a value that has no place on the scale, such as a rate of zero.
  [[nodiscard]] std::optional<double> rank(const Value& value) const;
  /// The lowest value that is allowed and no lower than `wanted`, or else the highest.
  [[nodiscard]] Value nearest(const Allowed& allowed, const Value& wanted) const;
  [[nodiscard]] Value lowest(const Allowed& allowed) const;
  [[nodiscard]] Value highest(const Allowed& allowed) const;
};

}  // namespace jit::types
