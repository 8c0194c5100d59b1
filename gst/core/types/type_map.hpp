// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <bitset>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "gst/core/types/type.hpp"

namespace jit::types {

/// A family's place in its map.
using FamilyId = std::size_t;
constexpr std::size_t kMostFamilies = 256;
constexpr std::size_t kMostScales = 4;
using FamilySet = std::bitset<kMostFamilies>;

/// The types that have these attributes, and belong to no family that has more.
struct Family {
  std::string name;
  Type type;
  int avoid = 0;  ///< A source is asked for it only if nothing that is less avoided will do.
  int line = 0;
};

struct Transform {
  std::string element;    ///< A launch description...
  std::string function;   ///< ...or the name of a registered function.
  double cost = 1;        ///< For each unit of the product of a type's numeric scales.
  bool stateful = false;  ///< It must see every frame, in order.
  bool available = true;
  int line = 0;
};

/// The function of an edge from coded video, of which only the needed frames are decoded.
constexpr std::string_view kDecodeFunction = "jit-decode";

/// What an edge's end is to its start.
enum class Kinship : std::uint8_t { kParent, kChild, kSibling };

struct Edge {
  FamilyId from;
  FamilyId to;
  std::size_t transform;
  std::optional<Kinship> kinship;  ///< With none, it says nothing of the order.
};

/// A transform along a scale or, with none, of whatever else a wish states.
struct Adjustment {
  FamilyId family;
  std::optional<std::size_t> scale;
  std::size_t transform;
  FamilyId to = family;  ///< One along a scale may change the family as it goes.
};

struct MapParts {
  std::vector<Family> families;
  std::vector<Scale> scales;
  std::vector<Transform> transforms;
  std::vector<Edge> edges;
  std::vector<Adjustment> adjustments;
  /// The domain of a device's memory, if the map only adds that to the types of another.
  std::string memory = {};
};

/// Gives each type of the domain `plain` a twin in `memory.type.domain`, which is its sibling and
/// which `transform` turns into it. A twin is named as `memory`, a space, and the type.
void add_twins(MapParts& parts, const std::string& plain, const Family& memory,
               std::size_t transform);

class MapError : public std::runtime_error {
 public:
  MapError(int at, const std::string& cause) : std::runtime_error(cause), line(at) {}
  int line;
};

enum class Order : std::uint8_t { kEqual, kHigher, kLower, kUnrelated };

/// Types in their order of quality, and the transforms between them.
class TypeMap {
 public:
  /// Throws MapError unless the map has one highest and one lowest class of siblings, no cycle, and
  /// transforms from the highest type to every other. Coded types stand apart from that, and
  /// nothing need lead into a device's memory.
  explicit TypeMap(MapParts parts);

  [[nodiscard]] const MapParts& parts() const { return parts_; }
  [[nodiscard]] const Family& family(FamilyId id) const { return parts_.families[id]; }
  [[nodiscard]] FamilyId highest() const { return highest_; }
  [[nodiscard]] FamilyId lowest() const { return lowest_; }

  [[nodiscard]] std::optional<FamilyId> classify(const Type& type) const;
  /// The pattern once for each kind of type that it may be, with the attributes that tell families
  /// apart fixed.
  [[nodiscard]] std::vector<std::pair<FamilyId, Pattern>> split(const Pattern& pattern) const;
  [[nodiscard]] FamilySet families_of(const Pattern& pattern) const;

  /// Whether `high` is at least as good as `low`.
  [[nodiscard]] bool covers(FamilyId high, FamilyId low) const { return covered_[high][low]; }
  [[nodiscard]] const FamilySet& covered_by(FamilyId high) const { return covered_[high]; }
  /// With the scales. One that either type leaves open does not count.
  [[nodiscard]] bool covers(const Type& high, const Type& low) const;
  [[nodiscard]] Order compare(const Type& first, const Type& second) const;
  /// Through the transforms that are available.
  [[nodiscard]] const FamilySet& reachable_from(FamilyId from) const { return reachable_[from]; }
  /// The ends of a family's edges that are that to it.
  [[nodiscard]] FamilySet neighbours(FamilyId from, Kinship kinship) const;

  /// The cheapest available transform to each other family.
  [[nodiscard]] const std::vector<Edge>& ways_from(FamilyId from) const { return ways_[from]; }
  /// The cheapest available transform along each scale, to each family.
  [[nodiscard]] const std::vector<Adjustment>& moves_from(FamilyId from) const {
    return moves_[from];
  }
  /// The families that have an edge of kDecodeFunction.
  [[nodiscard]] const FamilySet& coded() const { return coded_; }
  [[nodiscard]] bool is_coded(const Pattern& pattern) const {
    return (families_of(pattern) & coded_).any();
  }
  /// Whether the domain is that of the memory which the map adds.
  [[nodiscard]] bool adds(const std::string& domain) const {
    return !domain.empty() && domain == parts_.memory;
  }
  /// The one for all that is on no scale. Null if none is available.
  [[nodiscard]] const Transform* finisher(FamilyId family) const;

 private:
  void check_parts() const;
  void find_order();
  void find_ways();
  [[nodiscard]] FamilyId only_extreme(bool top) const;

  MapParts parts_;
  FamilySet coded_;
  std::vector<FamilySet> covered_;
  std::vector<FamilySet> reachable_;
  std::vector<std::vector<Edge>> ways_;
  std::vector<std::vector<Adjustment>> moves_;
  std::vector<std::optional<std::size_t>> finishers_;
  FamilyId highest_ = 0;
  FamilyId lowest_ = 0;
};

}  // namespace jit::types
