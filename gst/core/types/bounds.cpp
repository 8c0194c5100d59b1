// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/core/types/bounds.hpp"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>
#include <vector>

#include "gst/core/types/tree.hpp"

namespace jit::types {
namespace {

// The highest wished value of each attribute on a scale, if some wish fixes that attribute.
Attributes highest_wished(const TypeMap& map, std::span<const Pattern> wishes) {
  Attributes values;
  for (const Scale& scale : map.parts().scales) {
    for (const std::string& name : scale.attributes) {
      std::vector<Value> least;
      bool fixed = false;
      for (const Pattern& wish : wishes) {
        const Allowed* allowed = find(wish.attributes, name);
        if (allowed == nullptr || !scale.rank(scale.lowest(*allowed))) continue;
        least.push_back(scale.lowest(*allowed));
        fixed |= only_value(*allowed) != nullptr;
      }
      if (fixed) values.emplace(name, scale.highest(least));
    }
  }
  return values;
}

// All that a tree's cost depends on.
Attributes family_and_scales(const TypeMap& map, const Type& type) {
  Attributes key = map.family(map.classify(type).value_or(0)).type.attributes;
  for (const Scale& scale : map.parts().scales) {
    for (const std::string& name : scale.attributes) {
      if (const Value* value = find(type.attributes, name)) key[name] = *value;
    }
  }
  return key;
}

}  // namespace

std::size_t cheapest_source(const TypeMap& map, std::span<const Type> sources,
                            std::span<const Pattern> wishes) {
  if (sources.size() == 1) return 0;
  std::map<std::pair<std::string, Attributes>, Tree> trees;
  std::vector<std::tuple<std::ptrdiff_t, double, std::ptrdiff_t>> costs;
  for (const Type& source : sources) {
    const auto [entry, added] = trees.try_emplace({source.domain, family_and_scales(map, source)});
    Tree& tree = entry->second;
    if (added) tree = plan_tree(map, {source.domain, entry->first.second}, wishes);
    costs.emplace_back(
        std::ranges::count_if(tree.ends, [](const auto& end) { return !end; }), tree.cost,
        std::ranges::count_if(wishes, [&](const Pattern& wish) { return !wish.admits(source); }));
  }
  return std::ranges::min_element(costs) - costs.begin();
}

std::optional<Type> least_upper_bound(const TypeMap& map, std::span<const Pattern> wishes) {
  const std::size_t count = map.parts().families.size();
  std::vector<Pattern> mapped;
  FamilySet bounds = ~FamilySet();
  for (const Pattern& wish : wishes) {
    const FamilySet families = map.families_of(wish);
    if (families.none()) continue;
    mapped.push_back(wish);
    for (FamilyId id = 0; id < count; ++id)
      bounds[id] = bounds[id] && (map.covered_by(id) & families).any();
  }
  if (mapped.empty()) return std::nullopt;

  const Attributes scales = highest_wished(map, mapped);
  std::vector<Type> minimal;
  for (FamilyId id = 0; id < count; ++id) {
    bool lowest = bounds[id];
    for (FamilyId other = 0; other < count; ++other)
      lowest = lowest && (!bounds[other] || !map.covers(id, other) || map.covers(other, id));
    if (lowest)
      minimal.emplace_back(map.family(id).type).attributes.insert(scales.begin(), scales.end());
  }
  if (minimal.empty()) return std::nullopt;  // No source has two coded types.
  return minimal[cheapest_source(map, minimal, mapped)];
}

}  // namespace jit::types
