// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/core/types/scale.hpp"

#include <algorithm>
#include <cstdint>

namespace jit::types {

std::optional<double> Scale::rank(const Value& value) const {
  if (values.empty()) return magnitude(value) > 0 ? magnitude(value) : std::nullopt;
  const auto* word = std::get_if<std::string>(&value);
  const auto found = word != nullptr ? std::ranges::find(values, *word) : values.end();
  if (found == values.end()) return std::nullopt;
  return found - values.begin() + 1;
}

Value Scale::nearest(const Allowed& allowed, const Value& wanted) const {
  if (allows(allowed, wanted)) return wanted;
  if (rank(wanted) <= rank(lowest(allowed))) return lowest(allowed);
  Value best = highest(allowed);
  if (const auto* range = std::get_if<Range>(&allowed)) {
    const auto* whole = std::get_if<int>(&wanted);
    if (whole == nullptr || !std::holds_alternative<int>(best) || rank(wanted) >= rank(best))
      return best;
    return static_cast<int>((std::int64_t{*whole} / range->step + 1) * range->step);
  }
  for (const Value& value : std::get<0>(allowed)) {
    if (rank(value) >= rank(wanted) && rank(value) < rank(best)) best = value;
  }
  return best;
}

Value Scale::lowest(const Allowed& allowed) const {
  if (const auto* range = std::get_if<Range>(&allowed)) return range->least;
  return std::ranges::min(std::get<0>(allowed), {},
                          [this](const Value& value) { return rank(value); });
}

Value Scale::highest(const Allowed& allowed) const {
  if (const auto* range = std::get_if<Range>(&allowed)) return range->most;
  return std::ranges::max(std::get<0>(allowed), {},
                          [this](const Value& value) { return rank(value); });
}

}  // namespace jit::types
