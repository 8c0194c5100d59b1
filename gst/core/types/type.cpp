// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/core/types/type.hpp"

#include <algorithm>
#include <cstdint>

namespace jit::types {

std::optional<double> magnitude(const Value& value) {
  if (const auto* whole = std::get_if<int>(&value)) return *whole;
  if (const auto* real = std::get_if<double>(&value)) return *real;
  const auto* fraction = std::get_if<Fraction>(&value);
  if (fraction == nullptr) return std::nullopt;
  return static_cast<double>(fraction->numerator) / fraction->denominator;
}

bool allows(const Allowed& allowed, const Value& value) {
  const auto* range = std::get_if<Range>(&allowed);
  if (range == nullptr) return std::ranges::count(std::get<0>(allowed), value) > 0;
  const auto* whole = std::get_if<int>(&value);
  return value.index() == range->least.index() && magnitude(range->least) <= magnitude(value) &&
         magnitude(value) <= magnitude(range->most) &&
         (whole == nullptr || *whole % range->step == 0);
}

const Value* only_value(const Allowed& allowed) {
  const auto* list = std::get_if<0>(&allowed);
  return list != nullptr && list->size() == 1 ? list->data() : nullptr;
}

Pattern Pattern::of(const Type& type) {
  Pattern pattern{type.domain, {}};
  for (const auto& [name, value] : type.attributes)
    pattern.attributes.emplace(name, std::vector{value});
  return pattern;
}

bool Pattern::admits(const Type& type) const {
  return domain == type.domain && std::ranges::all_of(type.attributes, [this](const auto& each) {
           const Allowed* allowed = find(attributes, each.first);
           return allowed == nullptr || allows(*allowed, each.second);
         });
}

Type Pattern::fixed_part() const {
  Type type{domain, {}};
  for (const auto& [name, allowed] : attributes) {
    if (const Value* value = only_value(allowed)) type.attributes.emplace(name, *value);
  }
  return type;
}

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
