// SPDX-License-Identifier: LGPL-2.1-or-later

// The lattice and the planner on seeded random maps, against brute force.

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <random>

#include "gst/core/control/cadence.hpp"
#include "gst/core/types/bounds.hpp"
#include "gst/core/types/tree.hpp"

namespace jit::types {
namespace {

Type type_of(FamilyId id, std::optional<int> size = {}) {
  Type type{"test", {{"id", static_cast<int>(id)}}};
  if (size) type.attributes["size"] = *size;
  return type;
}

struct Builder {
  explicit Builder(std::size_t count) {
    for (FamilyId id = 0; id < count; ++id)
      parts.families.push_back({std::to_string(id), type_of(id), 0, static_cast<int>(id) + 1});
  }

  std::size_t transform(double cost) {
    parts.transforms.push_back(
        {"", "f", cost, false, true, 100 + static_cast<int>(parts.transforms.size())});
    return parts.transforms.size() - 1;
  }
  Builder& edge(FamilyId from, FamilyId to, std::optional<Kinship> kinship = Kinship::kChild,
                double cost = 1) {
    parts.edges.push_back({from, to, transform(cost), kinship});
    return *this;
  }
  Builder& with_sizes() {
    parts.scales.push_back({"size", {"size"}, {}, false, 0});
    for (FamilyId id = 0; id < parts.families.size(); ++id)
      parts.adjustments.push_back({id, 0, transform(1)});
    return *this;
  }
  [[nodiscard]] std::string refusal() const try {
    return TypeMap(parts).family(0).name;
  } catch (const MapError& error) {
    return std::to_string(error.line) + ": " + error.what();
  }

  MapParts parts;
};

// Types have levels. Edges of the order go down a level or stay on it, and other edges go anywhere.
struct RandomMap {
  RandomMap(unsigned seed, std::size_t count)
      : random(seed), builder(count), above(count, std::vector<bool>(count)) {
    std::vector<std::size_t> levels(count, count);
    levels[0] = 0;
    for (FamilyId id = 1; id + 1 < count; ++id)
      levels[id] = std::max<std::size_t>(1, levels[id - 1] + random() % 2);
    const auto link = [&](FamilyId high, FamilyId low) {
      const bool level = levels[high] == levels[low];
      builder.edge(high, low, level ? Kinship::kSibling : Kinship::kChild, cost());
      above[high][low] = true;
      above[low][high] = level;
    };
    for (FamilyId id = 1; id < count; ++id) link(random() % id, id);
    for (FamilyId id = 0; id + 1 < count; ++id)
      link(id, random() % 2 == 0 ? count - 1 : id + 1 + random() % (count - id - 1));
    for (std::size_t i = 0; i < count; ++i)
      builder.edge(random() % count, random() % count, std::nullopt, cost());
  }

  double cost() { return 1 + static_cast<double>(random() % 9); }

  // By search, where the map uses a closure.
  [[nodiscard]] bool covers(FamilyId high, FamilyId low) const {
    std::vector<FamilyId> seen{high};
    for (std::size_t next = 0; next < seen.size(); ++next) {
      for (FamilyId id = 0; id < above.size(); ++id) {
        if (above[seen[next]][id] && std::ranges::count(seen, id) == 0) seen.push_back(id);
      }
    }
    return std::ranges::count(seen, low) > 0;
  }

  std::mt19937 random;
  Builder builder;
  std::vector<std::vector<bool>> above;
};

std::optional<Type> lub(const TypeMap& map, const std::vector<Type>& types) {
  std::vector<Pattern> wishes;
  std::ranges::transform(types, std::back_inserter(wishes), Pattern::of);
  return least_upper_bound(map, wishes);
}

TEST(Lattice, OrderIsThatOfItsEdges) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    const std::size_t count = 2 + seed % 14;
    const RandomMap made(seed, count);
    const TypeMap map(made.builder.parts);
    for (FamilyId a = 0; a < count; ++a) {
      ASSERT_TRUE(map.covers(map.highest(), a) && map.covers(a, map.lowest()));
      for (FamilyId b = 0; b < count; ++b) ASSERT_EQ(map.covers(a, b), made.covers(a, b)) << seed;
    }
  }
}

void check_bound(const RandomMap& made, const TypeMap& map, const std::vector<FamilyId>& ids,
                 const std::vector<Type>& types) {
  const std::size_t count = map.parts().families.size();
  const auto is_bound = [&](FamilyId id) {
    return std::ranges::all_of(ids, [&](FamilyId each) { return made.covers(id, each); });
  };
  std::vector<Pattern> wishes;
  std::ranges::transform(types, std::back_inserter(wishes), Pattern::of);
  int largest = 0;
  for (const Type& type : types)
    largest = std::max(largest, std::get<int>(type.attributes.at("size")));

  // Every minimal bound, by the wishes that it leaves unmet and then by its cost.
  std::vector<std::tuple<std::ptrdiff_t, double, std::ptrdiff_t, FamilyId>> minimal;
  for (FamilyId id = 0; id < count; ++id) {
    bool least = is_bound(id);
    for (FamilyId other = 0; other < count; ++other)
      least = least && (!is_bound(other) || !made.covers(id, other) || made.covers(other, id));
    if (!least) continue;
    const Tree tree = plan_tree(map, type_of(id, largest), wishes);
    minimal.emplace_back(std::ranges::count_if(tree.ends, [](const auto& end) { return !end; }),
                         tree.cost, -std::ranges::count(types, type_of(id, largest)), id);
  }
  EXPECT_EQ(lub(map, types), type_of(std::get<3>(std::ranges::min(minimal)), largest));
}

TEST(Lattice, BoundIsTheCheapestMinimalOneAndObeysTheLaws) {
  for (unsigned seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE(seed);
    const std::size_t count = 2 + seed % 11;
    RandomMap made(seed, count);
    const TypeMap map(made.builder.with_sizes().parts);
    std::vector<FamilyId> ids;
    std::vector<Type> types(2 + seed % 3);
    for (Type& type : types)
      type = type_of(ids.emplace_back(made.random() % count), 1 + made.random() % 5);
    check_bound(made, map, ids, types);

    const Type bound = lub(map, types).value_or(Type{});
    std::ranges::reverse(types);
    EXPECT_EQ(lub(map, types), bound);
    EXPECT_EQ(lub(map, {types[0], types[0]}), types[0]);
    EXPECT_EQ(map.compare(lub(map, {bound, types[0]}).value_or(Type{}), bound), Order::kEqual);
    for (const Type& type : types) EXPECT_TRUE(map.covers(bound, type));
  }
}

// Tries every choice of an edge into each type.
double cheapest_tree(const MapParts& parts, const std::vector<FamilyId>& wished,
                     const std::function<bool(FamilyId, FamilyId)>& may_pass) {
  const std::size_t count = parts.families.size();
  std::vector<const Edge*> into(count);
  double best = INFINITY;
  const std::function<void(FamilyId)> choose = [&](FamilyId id) {
    if (id < count) {
      for (const Edge& edge : parts.edges) {
        into[id] = &edge;
        if (edge.to == id) choose(id + 1);
      }
      return;
    }
    std::vector<bool> used(count);
    for (const FamilyId goal : wished) {
      std::size_t steps = 0;
      for (FamilyId at = goal; at != 0; at = into[at]->from) {
        if (++steps > count || !may_pass(at, goal)) return;
        used[at] = true;
      }
    }
    double cost = 0;
    for (FamilyId at = 1; at < count; ++at)
      cost += used[at] ? parts.transforms[into[at]->transform].cost : 0;
    best = std::min(best, cost);
  };
  choose(1);
  return best;
}

TEST(Trees, AreTheCheapestThatNeverDipBelowAWish) {
  for (unsigned seed = 0; seed < 300; ++seed) {
    const std::size_t count = 3 + seed % 6;
    RandomMap made(seed, count);
    const TypeMap map(made.builder.parts);
    std::vector<FamilyId> wished;
    std::vector<Pattern> wishes(1 + seed % 5);
    for (Pattern& wish : wishes)
      wish = Pattern::of(type_of(wished.emplace_back(made.random() % count)));
    const Tree tree = plan_tree(map, type_of(0), wishes);
    const double best = cheapest_tree(
        map.parts(), wished, [&](FamilyId at, FamilyId goal) { return made.covers(at, goal); });
    ASSERT_NEAR(tree.cost, best, 1e-6) << seed;
    for (std::size_t i = 0; i < wished.size(); ++i)
      ASSERT_EQ(tree.vertices[tree.ends[i].value_or(Tree::End{}).vertex].family, wished[i]);
  }
}

TEST(Trees, CascadeManySizes) {
  const TypeMap map(Builder(2).edge(0, 1).with_sizes().parts);
  std::vector<Pattern> wishes;
  for (int size = 1; size <= 256; ++size) wishes.push_back(Pattern::of(type_of(1, size)));
  const Tree tree = plan_tree(map, type_of(0, 1000), wishes);
  EXPECT_EQ(tree.vertices.size(), 258U);
  // From the source, each would cost over 500.
  EXPECT_LT(tree.cost, 256 * 140);
  EXPECT_TRUE(
      std::ranges::all_of(tree.ends, [](const auto& end) { return end && !end->stretched; }));
}

TEST(Maps, IllFormedOnesAreRefusedWithLineAndCause) {
  EXPECT_EQ(Builder(3).edge(0, 1).edge(1, 2).edge(2, 1).refusal(),
            "101: there is a cycle: '1' is both above and below '2'");
  EXPECT_EQ(Builder(3).edge(0, 2).edge(1, 2).refusal(),
            "2: there are two highest types, '0' and '1'");
  EXPECT_EQ(Builder(3).edge(0, 1).edge(0, 2).refusal(),
            "3: there are two lowest types, '1' and '2'");
  EXPECT_EQ(Builder(3).edge(0, 1).refusal(), "3: '2' is unreachable: it has no edge");
  EXPECT_EQ(Builder(2).edge(1, 0, Kinship::kParent).refusal(),
            "2: '1' is unreachable: no edges lead to it from the highest type, '0'");
  EXPECT_EQ(Builder(257).refusal(), "257: a map may have at most 256 types");
}

TEST(Scales, GiveTheNearestValueThatIsEnough) {
  const Scale size{"size", {"size"}, {}, false, 0};
  EXPECT_EQ(size.nearest(Range{16, 64, 16}, 17), Value(32));
  EXPECT_EQ(size.nearest(Range{16, 64, 16}, 100), Value(64));
  EXPECT_EQ(size.nearest(std::vector<Value>{30, 5, 15}, 10), Value(15));
  const Scale depth{"depth", {"format"}, {"low", "middle", "high"}, false, 0};
  EXPECT_EQ(depth.nearest(std::vector<Value>{"high", "low"}, "middle"), Value("high"));
}

TEST(Cadences, KeepTheirRatesAndShareFrames) {
  const Duration period = 33'333'333ns;
  Cadence five;
  Cadence ten;
  Cadence twenty;
  int taken = 0;
  int copies = 0;
  for (int frame = 0; frame < 3000; ++frame) {
    const Duration elapsed = frame * Duration(1s) / 30;
    EXPECT_EQ(five.take(elapsed, period, 5), frame % 6 == 0);
    EXPECT_EQ(ten.take(elapsed, period, 10), frame % 3 == 0);
    taken += twenty.take(elapsed, period, 20) ? 1 : 0;
    copies += Cadence::copies(elapsed, period, 50);
  }
  EXPECT_EQ(taken, 2000);
  EXPECT_EQ(copies, 5000);
}

}  // namespace
}  // namespace jit::types
