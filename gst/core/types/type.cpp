// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/core/types/type.hpp"

#include <algorithm>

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

}  // namespace jit::types
