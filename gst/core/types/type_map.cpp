// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/core/types/type_map.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>
#include <utility>

namespace jit::types {
namespace {

// A pattern with long lists for several attributes is split no further than this.
constexpr std::size_t kMostSplits = 1024;

std::string quoted(const Family& family) { return "'" + family.name + "'"; }

// Makes the relation reflexive and transitive.
void close(std::vector<FamilySet>& relation) {
  for (FamilyId via = 0; via < relation.size(); ++via) {
    relation[via].set(via);
    for (FamilySet& row : relation) {
      if (row[via]) row |= relation[via];
    }
  }
}

}  // namespace

void add_twins(MapParts& parts, const std::string& plain, const Family& memory,
               std::size_t transform) {
  parts.memory = memory.type.domain;
  for (FamilyId id = 0, count = parts.families.size(); id < count; ++id) {
    Family twin = parts.families[id];
    if (twin.type.domain != plain) continue;
    twin.name = memory.name + " " + twin.name;
    twin.type.domain = parts.memory;
    twin.line = memory.line;
    parts.edges.push_back({parts.families.size(), id, transform, Kinship::kSibling});
    parts.families.push_back(std::move(twin));
  }
}

TypeMap::TypeMap(MapParts parts) : parts_(std::move(parts)) {
  check_parts();
  find_order();
  find_ways();
}

void TypeMap::check_parts() const {
  const std::vector<Family>& families = parts_.families;
  const std::vector<Scale>& scales = parts_.scales;
  if (families.empty()) throw MapError(1, "the map has no type");
  if (families.size() > kMostFamilies) {
    throw MapError(families[kMostFamilies].line,
                   "a map may have at most " + std::to_string(kMostFamilies) + " types");
  }
  if (scales.size() > kMostScales) {
    throw MapError(scales[kMostScales].line,
                   "a map may have at most " + std::to_string(kMostScales) + " scales");
  }
  std::set<std::string> ordered;
  for (const Scale& scale : scales) {
    for (const std::string& attribute : scale.attributes) {
      if (!ordered.insert(attribute).second)
        throw MapError(scale.line, "'" + attribute + "' is on a scale already");
    }
  }
  for (const Family& family : families) {
    const Family& first = *std::ranges::find(families, family.type, &Family::type);
    if (&first != &family)
      throw MapError(family.line, quoted(family) + " has the same caps as " + quoted(first));
    for (const auto& [name, value] : family.type.attributes) {
      if (ordered.contains(name))
        throw MapError(family.line,
                       quoted(family) + " must leave '" + name + "' open, as it is on a scale");
    }
  }
}

void TypeMap::find_order() {
  const std::size_t count = parts_.families.size();
  covered_.resize(count);
  std::vector<FamilySet> linked(count);
  FamilySet connected;
  for (const Edge& edge : parts_.edges) {
    linked[edge.from].set(edge.to);
    connected.set(edge.from).set(edge.to);
    if (parts_.transforms[edge.transform].function == kDecodeFunction) coded_.set(edge.from);
    if (edge.kinship && edge.kinship != Kinship::kParent) covered_[edge.from].set(edge.to);
    if (edge.kinship && edge.kinship != Kinship::kChild) covered_[edge.to].set(edge.from);
  }
  close(covered_);
  close(linked);

  for (FamilyId id = 0; id < count; ++id) {
    if (count > 1 && !connected[id])
      throw MapError(family(id).line, quoted(family(id)) + " is unreachable: it has no edge");
  }
  for (const Edge& edge : parts_.edges) {
    if (edge.kinship && edge.kinship != Kinship::kSibling && covers(edge.from, edge.to) &&
        covers(edge.to, edge.from)) {
      throw MapError(parts_.transforms[edge.transform].line,
                     "there is a cycle: " + quoted(family(edge.from)) +
                         " is both above and below " + quoted(family(edge.to)));
    }
  }
  highest_ = only_extreme(true);
  lowest_ = only_extreme(false);
  for (FamilyId id = 0; id < count; ++id) {
    if (!linked[highest_][id] && !coded_[id] && !adds(family(id).type.domain)) {
      throw MapError(family(id).line,
                     quoted(family(id)) +
                         " is unreachable: no edges lead to it from the highest type, " +
                         quoted(family(highest_)));
    }
  }
}

// The first of the one class of siblings that has nothing beyond it.
FamilyId TypeMap::only_extreme(bool top) const {
  const auto beyond = [&](FamilyId a, FamilyId b) { return top ? covers(a, b) : covers(b, a); };
  std::optional<FamilyId> found;
  for (FamilyId id = 0; id < covered_.size(); ++id) {
    bool extreme = !coded_[id];
    for (FamilyId other = 0; other < covered_.size(); ++other)
      extreme = extreme && (coded_[other] || !beyond(other, id) || beyond(id, other));
    if (!extreme) continue;
    if (!found) found = id;
    if (!covers(*found, id)) {
      throw MapError(family(id).line, std::string("there are two ") + (top ? "highest" : "lowest") +
                                          " types, " + quoted(family(*found)) + " and " +
                                          quoted(family(id)));
    }
  }
  return found.value_or(0);
}

void TypeMap::find_ways() {
  const std::size_t count = parts_.families.size();
  const auto offer = [this](std::optional<std::size_t>& best, std::size_t transform) {
    const Transform& candidate = parts_.transforms[transform];
    if (candidate.available && (!best || candidate.cost < parts_.transforms[*best].cost))
      best = transform;
  };
  std::vector<std::optional<std::size_t>> cheapest(count * count);
  for (const Edge& edge : parts_.edges)
    offer(cheapest[edge.from * count + edge.to], edge.transform);
  ways_.resize(count);
  reachable_.resize(count);
  for (FamilyId from = 0; from < count; ++from) {
    for (FamilyId to = 0; to < count; ++to) {
      const std::optional<std::size_t> transform = cheapest[from * count + to];
      if (!transform || from == to) continue;
      ways_[from].push_back({from, to, *transform, std::nullopt});
      reachable_[from].set(to);
    }
  }
  close(reachable_);

  finishers_.resize(count);
  std::map<std::tuple<FamilyId, std::size_t, FamilyId>, std::optional<std::size_t>> moves;
  for (const Adjustment& each : parts_.adjustments) {
    offer(each.scale ? moves[{each.family, *each.scale, each.to}] : finishers_[each.family],
          each.transform);
  }
  moves_.resize(count);
  for (const auto& [key, transform] : moves) {
    const auto [from, scale, to] = key;
    if (transform) moves_[from].push_back({from, scale, *transform, to});
  }
}

std::optional<FamilyId> TypeMap::classify(const Type& type) const {
  std::optional<FamilyId> best;
  for (FamilyId id = 0; id < parts_.families.size(); ++id) {
    const Type& own = family(id).type;
    const bool member =
        own.domain == type.domain && std::ranges::all_of(own.attributes, [&](const auto& each) {
          const Value* value = find(type.attributes, each.first);
          return value != nullptr && *value == each.second;
        });
    if (member && (!best || own.attributes.size() > family(*best).type.attributes.size()))
      best = id;
  }
  return best;
}

std::vector<std::pair<FamilyId, Pattern>> TypeMap::split(const Pattern& pattern) const {
  std::vector<Pattern> pieces{pattern};
  for (const auto& [name, allowed] : pattern.attributes) {
    const auto* list = std::get_if<0>(&allowed);
    const bool tells_apart = std::ranges::any_of(
        parts_.families,
        [&, &name = name](const Family& each) { return each.type.attributes.contains(name); });
    if (!tells_apart || list == nullptr || list->size() == 1) continue;
    for (Pattern& piece : std::exchange(pieces, {})) {
      for (std::size_t i = 0; i < list->size() && pieces.size() < kMostSplits; ++i) {
        piece.attributes[name] = std::vector{(*list)[i]};
        pieces.push_back(piece);
      }
    }
  }

  std::vector<std::pair<FamilyId, Pattern>> kinds;
  for (const Pattern& piece : pieces) {
    for (FamilyId id = 0; id < parts_.families.size(); ++id) {
      if (!piece.admits(family(id).type)) continue;
      Pattern narrowed = piece;
      for (const auto& [name, value] : family(id).type.attributes)
        narrowed.attributes[name] = std::vector{value};
      if (classify(narrowed.fixed_part()) == id) kinds.emplace_back(id, std::move(narrowed));
    }
  }
  return kinds;
}

FamilySet TypeMap::families_of(const Pattern& pattern) const {
  FamilySet families;
  for (const auto& [id, kind] : split(pattern)) families.set(id);
  return families;
}

bool TypeMap::covers(const Type& high, const Type& low) const {
  const std::optional<FamilyId> above = classify(high);
  const std::optional<FamilyId> below = classify(low);
  if (!above || !below || !covers(*above, *below)) return false;
  return std::ranges::all_of(parts_.scales, [&](const Scale& scale) {
    return std::ranges::all_of(scale.attributes, [&](const std::string& name) {
      const Value* has = find(high.attributes, name);
      const Value* needs = find(low.attributes, name);
      return has == nullptr || needs == nullptr || scale.rank(*has) >= scale.rank(*needs);
    });
  });
}

Order TypeMap::compare(const Type& first, const Type& second) const {
  if (covers(first, second)) return covers(second, first) ? Order::kEqual : Order::kHigher;
  return covers(second, first) ? Order::kLower : Order::kUnrelated;
}

FamilySet TypeMap::neighbours(FamilyId from, Kinship kinship) const {
  FamilySet ends;
  for (const Edge& edge : parts_.edges) {
    if (edge.from == from && edge.to != from &&
        covers(from, edge.to) == (kinship != Kinship::kParent) &&
        covers(edge.to, from) == (kinship != Kinship::kChild)) {
      ends.set(edge.to);
    }
  }
  return ends;
}

const Transform* TypeMap::finisher(FamilyId family) const {
  const std::optional<std::size_t>& transform = finishers_[family];
  return transform ? &parts_.transforms[*transform] : nullptr;
}

}  // namespace jit::types
