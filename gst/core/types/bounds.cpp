// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/core/types/bounds.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>
#include <vector>

#include "gst/core/types/tree.hpp"

namespace jit::types {
namespace {

// 29.97 frames a second are enough for a wish of 30.
constexpr double kRateSlack = 0.002;

// What the wishes ask for, taken together.
class Needs {
 public:
  Needs(const TypeMap& map, std::span<const Pattern> wishes) : map_(map) {
    for (const Pattern& wish : wishes) {
      const FamilySet families = map.families_of(wish);
      if (families.none()) continue;
      wishes_.push_back(wish);
      families_.push_back(families);
      for (const Scale& scale : map.parts().scales) {
        for (const std::string& name : scale.attributes) {
          if (const Allowed* allowed = find(wish.attributes, name)) add(scale, name, *allowed);
        }
      }
    }
  }

  [[nodiscard]] bool empty() const { return wishes_.empty(); }

  [[nodiscard]] int uncovered(FamilyId family) const {
    return static_cast<int>(std::ranges::count_if(families_, [&](const FamilySet& wished) {
      return (map_.covered_by(family) & wished).none();
    }));
  }

  [[nodiscard]] Mode narrow(FamilyId family, Pattern offer) const {
    Fit fit;
    fit.uncovered = uncovered(family);
    fit.height = fit.uncovered == 0 ? map_.covered_by(family).count() : 0;
    const bool wished_by_all = std::ranges::all_of(
        families_, [&](const FamilySet& wished) { return wished[family] && wished.count() == 1; });
    fit.avoided = wished_by_all ? 0 : map_.family(family).avoid;

    for (const auto& [name, need] : needs_) {
      const Scale& scale = *need.scale;
      const Allowed* allowed = find(offer.attributes, name);
      Value value = need.least;
      if (allowed != nullptr)
        value = need.fixed ? scale.nearest(*allowed, need.least) : scale.highest(*allowed);
      const double wanted = scale.rank(need.least).value_or(1);
      double surplus = std::log(scale.rank(value).value_or(wanted) / wanted);
      if (scale.paced && std::abs(surplus) < kRateSlack) surplus = 0;
      fit.shortfall += std::max(0.0, -surplus);
      if (need.fixed) (scale.paced ? fit.excess_rate : fit.excess) += std::max(0.0, surplus);

      if (need.fixed || surplus < 0) {
        offer.attributes[name] = std::vector{value};
      } else if (allowed != nullptr) {
        offer.attributes[name] = at_least(scale, *allowed, need.least);
      }
    }
    return {std::move(offer), fit};
  }

  // First the wishes that cannot be met, then the tree, then the wishes that need some adjustment.
  using Cost = std::tuple<std::ptrdiff_t, double, std::ptrdiff_t>;
  [[nodiscard]] Cost cost(FamilyId family, const Type& type) {
    Attributes key = map_.family(family).type.attributes;
    for (const auto& [name, need] : needs_) {
      if (const Value* value = find(type.attributes, name)) key[name] = *value;
    }
    const auto [entry, added] = costs_.try_emplace({family, key});
    if (added) {
      const Tree tree = plan_tree(map_, {type.domain, key}, wishes_);
      entry->second = {std::ranges::count_if(tree.ends, [](const auto& end) { return !end; }),
                       tree.cost};
    }
    return {
        entry->second.first, entry->second.second,
        std::ranges::count_if(wishes_, [&](const Pattern& wish) { return !wish.admits(type); })};
  }

 private:
  struct Need {
    const Scale* scale;
    Value least;
    bool fixed;  ///< Some wish names one value, so more than enough is waste.
  };

  void add(const Scale& scale, const std::string& name, const Allowed& allowed) {
    const Value least = scale.lowest(allowed);
    if (!scale.rank(least)) return;
    Need& need = needs_.try_emplace(name, Need{&scale, least, false}).first->second;
    if (scale.rank(least) > scale.rank(need.least)) need.least = least;
    need.fixed |= only_value(allowed) != nullptr;
  }

  static Allowed at_least(const Scale& scale, Allowed allowed, const Value& least) {
    const Value first = scale.nearest(allowed, least);
    if (auto* range = std::get_if<Range>(&allowed)) {
      range->least = first;
      return first == range->most ? Allowed(std::vector{first}) : allowed;
    }
    std::erase_if(std::get<0>(allowed),
                  [&](const Value& value) { return scale.rank(value) < scale.rank(first); });
    return allowed;
  }

  const TypeMap& map_;
  std::vector<Pattern> wishes_;
  std::vector<FamilySet> families_;
  std::map<std::string, Need> needs_;
  std::map<std::pair<FamilyId, Attributes>, std::pair<std::ptrdiff_t, double>> costs_;
};

using Candidates = std::vector<std::pair<FamilyId, Mode>>;

std::optional<Mode> cheapest(Needs& needs, Candidates candidates) {
  if (candidates.empty()) return std::nullopt;
  return std::ranges::min_element(candidates, {},
                                  [&](const auto& each) {
                                    return needs.cost(each.first, each.second.pattern.fixed_part());
                                  })
      ->second;
}

}  // namespace

std::optional<Type> least_upper_bound(const TypeMap& map, std::span<const Pattern> wishes) {
  Needs needs(map, wishes);
  if (needs.empty()) return std::nullopt;
  const std::size_t count = map.parts().families.size();
  FamilySet bounds;
  for (FamilyId id = 0; id < count; ++id) bounds[id] = needs.uncovered(id) == 0;

  Candidates minimal;
  for (FamilyId id = 0; id < count; ++id) {
    bool lowest = bounds[id];
    for (FamilyId other = 0; other < count; ++other)
      lowest = lowest && (!bounds[other] || !map.covers(id, other) || map.covers(other, id));
    if (lowest) minimal.emplace_back(id, needs.narrow(id, Pattern::of(map.family(id).type)));
  }
  const std::optional<Mode> best = cheapest(needs, std::move(minimal));
  return best ? std::optional(best->pattern.fixed_part()) : std::nullopt;
}

bool Fit::lacks(const Fit& other) const {
  return shortfall > other.shortfall || (uncovered > other.uncovered && avoided >= other.avoided);
}

std::optional<Mode> choose_mode(const TypeMap& map, std::span<const Pattern> offers,
                                std::span<const Pattern> wishes) {
  Needs needs(map, wishes);
  if (needs.empty()) return std::nullopt;
  Candidates best;
  for (const Pattern& offer : offers) {
    for (auto& [family, kind] : map.split(offer)) {
      Mode mode = needs.narrow(family, std::move(kind));
      if (!best.empty() && mode.fit < best.front().second.fit) best.clear();
      if (best.empty() || mode.fit == best.front().second.fit)
        best.emplace_back(family, std::move(mode));
    }
  }
  return cheapest(needs, std::move(best));
}

}  // namespace jit::types
