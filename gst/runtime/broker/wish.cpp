// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/runtime/broker/wish.hpp"

#include <algorithm>

namespace jit {
namespace {

// The order of structures that only list the values of a kept scale is no wish.
const types::Pattern* keeping_scales(const types::Pattern& first,
                                     const std::vector<types::Pattern>& all,
                                     const types::TypeMap& map, const types::Type& source) {
  const auto only_value = [](const types::Pattern& pattern, const std::string& name) {
    const types::Allowed* allowed = types::find(pattern.attributes, name);
    return allowed != nullptr ? types::only_value(*allowed) : nullptr;
  };
  types::Attributes kept;
  for (const types::Scale& scale : map.parts().scales) {
    for (const std::string& name : scale.attributes) {
      const types::Value* own = types::find(source.attributes, name);
      if (scale.kept && own != nullptr && only_value(first, name) != nullptr)
        kept.emplace(name, *own);
    }
  }
  if (kept.empty()) return &first;
  const auto found = std::ranges::find_if(all, [&](const types::Pattern& each) {
    return each.domain == first.domain && std::ranges::all_of(kept, [&](const auto& own) {
             const types::Value* value = only_value(each, own.first);
             return value != nullptr && *value == own.second;
           });
  });
  return found != all.end() ? &*found : &first;
}

}  // namespace

const types::Pattern* ConsumerWish::within(const types::TypeMap& map,
                                           const types::Type* source) const {
  const std::optional<types::FamilyId> from =
      source != nullptr ? map.classify(*source) : std::nullopt;
  const types::FamilySet possible = from ? map.reachable_from(*from) : ~types::FamilySet();
  const types::Pattern* first = nullptr;
  for (const types::Pattern& pattern : patterns) {
    if ((map.families_of(pattern) & possible).none()) continue;
    if (source == nullptr) return &pattern;
    if (pattern.domain == source->domain) return keeping_scales(pattern, patterns, map, *source);
    if (first == nullptr) first = &pattern;
  }
  return first;
}

}  // namespace jit
