// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/core/types/tree.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <tuple>

#include "gst/core/types/steiner.hpp"

namespace jit::types {
namespace {

// Of ways that cost the same, the one with the fewest steps wins.
constexpr double kLeastCost = 1e-6;
// A later group may start each of its wishes from this many of the tree's vertices.
constexpr std::size_t kRootsPerGoal = 3;

struct Goal {
  FamilySet families;
  Attributes point;  ///< On the scales that are not paced.
  double rate = 0;
  bool lenient = false;  ///< It may pass through any type.
  std::optional<std::size_t> vertex;
};

// Of the families that a wish allows, those that keep the most of the source.
FamilySet best_families(const TypeMap& map, FamilyId source, const FamilySet& allowed) {
  if (allowed[source]) return FamilySet().set(source);
  FamilySet keeping;
  FamilySet highest = allowed;
  for (FamilyId id = 0; id < map.parts().families.size(); ++id) {
    if (!allowed[id]) continue;
    keeping[id] = map.covers(id, source);
    for (FamilyId other = 0; other < map.parts().families.size(); ++other) {
      if (map.covers(id, other) && !map.covers(other, id)) highest.reset(other);
    }
  }
  return keeping.any() ? keeping : highest;
}

class Planner {
 public:
  Planner(const TypeMap& map, const Type& source, FamilyId family) : map_(map), source_(source) {
    const std::size_t point = intern(aim({}).first.point);
    places_.emplace_back(family, point);
    tree_.vertices.push_back({0, nullptr, family, source, 0});
  }

  Tree run(std::span<const Pattern> wishes) {
    std::vector<std::pair<std::size_t, Tree::End>> aims;
    std::multimap<std::size_t, std::size_t> by_point;
    for (const Pattern& wish : wishes) {
      auto [goal, end] = aim(wish);
      const std::size_t point = intern(goal.point);
      const auto [first, last] = by_point.equal_range(point);
      auto same = std::find_if(first, last, [&, &goal = goal](const auto& each) {
        return goals_[each.second].families == goal.families;
      });
      if (same == last) {
        same = by_point.emplace(point, goals_.size());
        goals_.push_back(goal);
      }
      goals_[same->second].rate = std::max(goals_[same->second].rate, goal.rate);
      aims.emplace_back(same->second, end);
    }
    meet_all();

    std::vector<double> rates(tree_.vertices.size());
    for (auto& [index, end] : aims) {
      const Goal& goal = goals_[index];
      end.vertex = goal.vertex.value_or(0);
      tree_.ends.push_back(goal.vertex ? std::optional(end) : std::nullopt);
      rates[end.vertex] = std::max(rates[end.vertex], goal.rate);
    }
    for (std::size_t at = rates.size() - 1; at > 0; --at) {
      const Tree::Vertex& vertex = tree_.vertices[at];
      rates[vertex.parent] = std::max(rates[vertex.parent], rates[at]);
      tree_.cost += vertex.cost * rates[at];
    }
    return std::move(tree_);
  }

 private:
  using Place = std::pair<FamilyId, std::size_t>;  ///< A family, and the index of a point.
  using Group = std::span<Goal* const>;

  // The search space of one group.
  struct Space {
    SteinerProblem problem;
    std::vector<Place> places;
    std::map<Place, std::size_t> states;
    std::vector<const Transform*> transforms;  ///< For each arc.
    std::vector<std::size_t> vertices;         ///< For each root.
  };

  // Whatever the wish leaves open stays as near to the source as it can.
  [[nodiscard]] std::pair<Goal, Tree::End> aim(const Pattern& wish) const {
    Goal goal{{}, {}, 1, false, {}};
    Tree::End end;
    for (const Scale& scale : map_.parts().scales) {
      for (const std::string& name : scale.attributes) {
        const Value* has = find(source_.attributes, name);
        const Allowed* allowed = find(wish.attributes, name);
        const Value* fixed = allowed != nullptr ? only_value(*allowed) : nullptr;
        if (has == nullptr && fixed == nullptr) continue;
        const Value& start = has != nullptr ? *has : *fixed;
        const Value value = allowed != nullptr ? scale.nearest(*allowed, start) : start;
        end.stretched |=
            scale.values.empty() && scale.rank(start) && scale.rank(value) > scale.rank(start);
        if (!scale.paced) {
          goal.point.emplace(name, value);
          continue;
        }
        goal.rate = std::min(scale.rank(value).value_or(1),
                             scale.rank(start).value_or(scale.rank(value).value_or(1)));
        if (has == nullptr || value != *has) end.rate = value;
      }
    }
    if (!places_.empty()) {
      const FamilyId from = places_[0].first;
      goal.families = best_families(map_, from, map_.families_of(wish) & map_.reachable_from(from));
    }
    return {goal, end};
  }

  std::size_t intern(const Attributes& point) {
    const auto [entry, added] = point_ids_.try_emplace(point, points_.size());
    if (added) points_.push_back(point);
    return entry->second;
  }

  // A scale that the source does not state is taken to be at the largest wish.
  [[nodiscard]] double volume(const Attributes& point) const {
    double product = 1;
    for (const Scale& scale : map_.parts().scales) {
      if (scale.paced || !scale.values.empty()) continue;
      for (const std::string& name : scale.attributes) {
        const Value* value = find(point, name);
        if (value == nullptr && largest_ != nullptr) value = find(largest_->point, name);
        if (value != nullptr) product *= scale.rank(*value).value_or(1);
      }
    }
    return product;
  }

  [[nodiscard]] bool is_good(Place place, const Goal& goal) const {
    const auto [family, point] = place;
    const bool keeps =
        map_.covers(family, places_[0].first) || (map_.covered_by(family) & goal.families).any();
    if (!keeps && !goal.lenient) return false;
    return std::ranges::all_of(map_.parts().scales, [&, point = point](const Scale& scale) {
      return std::ranges::all_of(scale.attributes, [&](const std::string& name) {
        const Value* here = find(points_[point], name);
        if (here == nullptr) return true;
        const Value* from = find(source_.attributes, name);
        const Value* to = find(goal.point, name);
        if (from == nullptr || to == nullptr)
          return to != nullptr && scale.rank(*here) >= scale.rank(*to);
        const auto [low, high] = std::minmax({scale.rank(*from), scale.rank(*to)});
        return scale.rank(*here) >= low && scale.rank(*here) <= high;
      });
    });
  }

  [[nodiscard]] bool meets(Place place, const Goal& goal) const {
    return goal.families[place.first] && points_[place.second] == goal.point;
  }

  void meet_all() {
    std::vector<Goal*> pending;
    for (Goal& goal : goals_) {
      if (meets(places_[0], goal)) goal.vertex = 0;
      if (!goal.vertex && goal.families.any()) pending.push_back(&goal);
    }
    std::ranges::sort(pending, {},
                      [this](const Goal* goal) { return std::pair(-volume(goal->point), goal); });
    if (!pending.empty()) largest_ = pending.front();
    for (const bool lenient : {false, true}) {
      for (Goal* goal : pending) goal->lenient = lenient;
      for (std::size_t first = 0; first < pending.size(); first += kWishesAtOnce) {
        meet(Group(pending).subspan(first, std::min(kWishesAtOnce, pending.size() - first)));
      }
      std::erase_if(pending, [](const Goal* goal) { return goal->vertex.has_value(); });
    }
  }

  void meet(Group group) {
    Space space;
    for (const Goal* goal : group) space.problem.rates.push_back(goal->rate);
    add_roots(space, group);
    for (std::size_t state = 0; state < space.places.size(); ++state) add_arcs(space, group, state);

    const std::vector<SteinerPath> paths = solve(space.problem);
    for (std::size_t i = 0; i < group.size(); ++i) {
      if (!paths[i].found) continue;
      std::size_t vertex = space.vertices[paths[i].root];
      for (const std::size_t arc : paths[i].arcs) {
        const auto& [from, to, cost] = space.problem.arcs[arc];
        vertex = grow(vertex, space.places[to], space.transforms[arc], cost - kLeastCost);
      }
      group[i]->vertex = vertex;
    }
  }

  // The source, and for each goal the smallest vertices that are good enough, with all above them.
  void add_roots(Space& space, Group group) {
    std::vector<Goals> good(places_.size());
    std::vector<std::size_t> chosen{0};
    for (std::size_t i = 0; i < group.size(); ++i) {
      std::vector<std::tuple<bool, double, std::size_t>> ranked;
      good[0] |= 1U << i;
      for (std::size_t at = 1; at < places_.size(); ++at) {
        if ((good[tree_.vertices[at].parent] >> i & 1U) == 0 || !is_good(places_[at], *group[i]))
          continue;
        good[at] |= 1U << i;
        ranked.emplace_back(!meets(places_[at], *group[i]), volume(points_[places_[at].second]),
                            at);
      }
      std::ranges::sort(ranked);
      ranked.resize(std::min(ranked.size(), kRootsPerGoal));
      for (const auto& each : ranked) chosen.push_back(std::get<2>(each));
    }
    for (const std::size_t at : chosen) {
      space.problem.roots.push_back({state_of(space, group, places_[at]), good[at]});
      space.vertices.push_back(at);
    }
  }

  std::size_t state_of(Space& space, Group group, Place place) const {
    const auto [entry, added] = space.states.try_emplace(place, space.places.size());
    if (added) {
      space.places.push_back(place);
      SteinerProblem::State& state = space.problem.states.emplace_back();
      for (std::size_t i = 0; i < group.size(); ++i) {
        if (is_good(place, *group[i])) state.good_for |= 1U << i;
        if (meets(place, *group[i])) state.meets |= 1U << i;
      }
    }
    return entry->second;
  }

  void add_arcs(Space& space, Group group, std::size_t state) {
    if (space.problem.states[state].good_for == 0) return;
    const auto add = [&](Place place, const Transform* transform, double units) {
      const std::size_t to = state_of(space, group, place);
      space.problem.arcs.push_back({state, to, transform->cost * units + kLeastCost});
      space.transforms.push_back(transform);
    };
    const auto [family, point] = space.places[state];
    const double units = volume(points_[point]);
    for (const Edge& edge : map_.ways_from(family))
      add({edge.to, point}, &map_.parts().transforms[edge.transform], units);

    for (const Adjustment& move : map_.moves_from(family)) {
      const Transform* transform = &map_.parts().transforms[move.transform];
      for (const Goal* goal : group) {
        Attributes moved = points_[point];
        for (const std::string& name : map_.parts().scales[move.scale.value_or(0)].attributes) {
          if (const Value* value = find(goal->point, name)) moved[name] = *value;
        }
        if (moved != points_[point])
          add({move.to, intern(moved)}, transform, std::midpoint(units, volume(moved)));
      }
    }
  }

  std::size_t grow(std::size_t parent, Place place, const Transform* transform, double cost) {
    const auto [entry, added] = children_.try_emplace({parent, place}, places_.size());
    if (added) {
      Type type = map_.family(place.first).type;
      type.attributes.insert(points_[place.second].begin(), points_[place.second].end());
      tree_.vertices.push_back({parent, transform, place.first, std::move(type), cost});
      places_.push_back(place);
    }
    return entry->second;
  }

  const TypeMap& map_;
  const Type& source_;
  std::vector<Attributes> points_;
  std::map<Attributes, std::size_t> point_ids_;
  std::vector<Goal> goals_;
  const Goal* largest_ = nullptr;
  Tree tree_;
  std::vector<Place> places_;  ///< Of the tree's vertices.
  std::map<std::pair<std::size_t, Place>, std::size_t> children_;
};

}  // namespace

Tree plan_tree(const TypeMap& map, const Type& source, std::span<const Pattern> wishes) {
  if (const std::optional<FamilyId> family = map.classify(source))
    return Planner(map, source, *family).run(wishes);
  return {{{0, nullptr, 0, source, 0}}, std::vector<std::optional<Tree::End>>(wishes.size()), 0};
}

}  // namespace jit::types
