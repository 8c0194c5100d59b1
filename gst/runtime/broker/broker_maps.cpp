// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/runtime/broker/broker_maps.hpp"

#include <algorithm>
#include <utility>

#include "gst/core/types/bounds.hpp"
#include "gst/runtime/broker/video_medium.hpp"

namespace jit {
namespace {

const ConsumerWish* eldest(const Wishes& wishes) {
  const auto found =
      std::ranges::find_if(*wishes, [](const WishPtr& wish) { return !wish->patterns.empty(); });
  return found != wishes->end() ? found->get() : nullptr;
}

std::vector<types::Pattern> patterns_in(const types::TypeMap& map, const Wishes& wishes) {
  std::vector<types::Pattern> patterns;
  for (const WishPtr& wish : *wishes) {
    if (const types::Pattern* pattern = wish->within(map)) patterns.push_back(*pattern);
  }
  return patterns;
}

// The scales are left open.
CapsPtr caps_of(const types::TypeMap& map, const types::FamilySet& families) {
  CapsPtr caps(gst_caps_new_empty());
  for (types::FamilyId id = 0; id < map.parts().families.size(); ++id) {
    if (families[id])
      caps.reset(gst_caps_merge(caps.release(), to_caps(map.family(id).type).release()));
  }
  return caps;
}

CapsPtr intersection(const CapsPtr& first, const CapsPtr& second) {
  return CapsPtr(gst_caps_intersect_full(first.get(), second.get(), GST_CAPS_INTERSECT_FIRST));
}

CapsPtr without_fields(const CapsPtr& caps) {
  CapsPtr bare(gst_caps_copy(caps.get()));
  for (guint i = 0; i < gst_caps_get_size(bare.get()); ++i)
    gst_structure_remove_all_fields(gst_caps_get_structure(bare.get(), i));
  return bare;
}

// libcamerasrc's caps have no fields. Behind a filter for the format they are fixed, yet any size
// is to be had.
bool has_one_mode(const CapsPtr& offers, const GstCaps* present) {
  const auto has_size = [](const GstCaps* caps) {
    return gst_structure_has_field(gst_caps_get_structure(caps, 0), "width") != FALSE;
  };
  return gst_caps_is_fixed(offers.get()) &&
         (present == nullptr || has_size(offers.get()) || !has_size(present));
}

// A source with ANY caps is taken to have the family of the least upper bound, at any size.
std::vector<types::Pattern> modes_in(const CapsPtr& offers, const types::TypeMap& map,
                                     const Wishes& wishes) {
  if (!gst_caps_is_any(offers.get())) return to_patterns(offers.get());
  const std::optional<types::Type> bound = least_upper_bound(map, patterns_in(map, wishes));
  const std::optional<types::FamilyId> family = bound ? map.classify(*bound) : std::nullopt;
  if (!family) return {};
  return {types::Pattern::of(map.family(*family).type)};
}

ModeRequest request_in(const types::TypeMap& map, const CapsPtr& offers, const Wishes& wishes,
                       const GstCaps* present) {
  std::vector<WishPtr> counted;
  std::vector<types::Want> wants;
  for (const WishPtr& wish : *wishes) {
    if (std::optional<types::Want> want = wish->of_source(map)) {
      counted.push_back(wish);
      wants.push_back(std::move(*want));
    }
  }
  const types::ModeChoice choice(map, modes_in(offers, map, wishes), wants, video_medium());
  const std::optional<types::Mode> mode = choice.best();
  if (!mode) return {};
  ModeRequest request{{to_caps(mode->pattern), mode->fit}};
  if (present != nullptr) request.present_fit = choice.fit_of(to_type(present));
  for (std::size_t i = 0; i < counted.size(); ++i) {
    if (mode->lacks[i] != types::Lack::kNone) request.lacks.emplace(counted[i], mode->lacks[i]);
  }
  return request;
}

// Those structures of `offers` that are coded video, or those that are not.
CapsPtr select_coded(const CapsPtr& offers, const Catalog& catalog, bool coded) {
  if (gst_caps_is_any(offers.get())) return share(offers);
  CapsPtr chosen(gst_caps_new_empty());
  for (guint i = 0; i < gst_caps_get_size(offers.get()); ++i) {
    CapsPtr each(gst_caps_copy_nth(offers.get(), i));
    const types::Type type = to_type(each.get());
    const MapPtr map = catalog.map_of(type);
    if ((map && map->is_coded(types::Pattern::of(type))) == coded)
      gst_caps_append(chosen.get(), each.release());
  }
  return chosen;
}

// The first consumer that takes only coded video, of a kind that is on offer. Null if there is
// none.
WishPtr coded_wish(const Wishes& wishes, const types::TypeMap& map, const CapsPtr& offers) {
  const auto found = std::ranges::find_if(*wishes, [&](const WishPtr& wish) {
    const types::Pattern* first = wish->within(map);
    return first != nullptr && map.is_coded(*first) &&
           gst_caps_can_intersect(without_packing(wish->caps.get()).get(), offers.get());
  });
  return found != wishes->end() ? *found : nullptr;
}

// Once coded video flows, the broker packs it anew for those who need that. New caps from a parser
// upstream would end the recordings that run.
CapsPtr keeping_packing(CapsPtr chosen, const GstCaps* present, const Catalog& catalog) {
  const types::Type type = present != nullptr ? to_type(present) : types::Type();
  const MapPtr map = catalog.map_of(type);
  if (!map || !map->is_coded(types::Pattern::of(type))) return chosen;
  CapsPtr packing = packing_of(present);
  if (!chosen) return packing;
  CapsPtr kept = intersection(without_packing(chosen.get()), packing);
  return std::move(gst_caps_is_empty(kept.get()) ? chosen : kept);
}

CapsPtr in_domain(const CapsPtr& offers, const std::string& domain) {
  return intersection(offers, to_caps(types::Type{domain, {}}));
}

// Where nothing converts within the memory, its consumers must agree as behind a tee.
ModeRequest request_in_memory(const types::TypeMap& map, const CapsPtr& offers,
                              const Wishes& wishes, const GstCaps* present) {
  CapsPtr common = in_domain(offers, map.parts().memory);
  const bool converts = std::ranges::any_of(map.parts().adjustments, [&](const auto& each) {
    return map.adds(map.family(each.family).type.domain);
  });
  for (const WishPtr& wish : *wishes) {
    CapsPtr narrower = intersection(common, wish->caps);
    if (!converts && !gst_caps_is_empty(narrower.get())) common = std::move(narrower);
  }
  return request_in(map, common, wishes, present);
}

}  // namespace

MapPtr BrokerMaps::memory_map_for(const CapsPtr& offers, const Wishes& wishes) const {
  const CapsPtr plain(gst_caps_new_empty());
  std::vector<MapPtr> memories;
  for (guint i = 0; i < gst_caps_get_size(offers.get()); ++i) {
    CapsPtr each(gst_caps_copy_nth(offers.get(), i));
    const std::string domain = to_type(each.get()).domain;
    const auto has_it = [&](const MapPtr& map) { return map->families_of({domain, {}}).any(); };
    if (std::ranges::any_of(catalog.maps(), has_it)) {
      gst_caps_append(plain.get(), each.release());
    } else if (MapPtr map = catalog.memory_map(domain)) {
      memories.push_back(std::move(map));
    }
  }
  if (memories.empty()) return nullptr;
  const CapsPtr made = reachable(plain);
  for (const MapPtr& map : memories) {
    const CapsPtr memory = to_caps(types::Type{map->parts().memory, {}});
    const auto needs_it = [&](const WishPtr& wish) {
      return !gst_caps_is_any(wish->caps.get()) &&
             gst_caps_can_intersect(wish->caps.get(), memory.get()) &&
             !gst_caps_can_intersect(wish->caps.get(), made.get());
    };
    if (std::ranges::any_of(*wishes, needs_it)) return map;
  }
  return gst_caps_is_empty(plain.get()) ? memories.front() : nullptr;
}

MapPtr BrokerMaps::map_for(const Wishes& wishes) const {
  const ConsumerWish* wish = eldest(wishes);
  if (wish == nullptr) return nullptr;
  for (const types::Pattern& pattern : wish->patterns) {
    for (const MapPtr& map : catalog.maps()) {
      if (map->families_of(pattern).any()) return map;
    }
  }
  return nullptr;
}

CapsPtr BrokerMaps::least_upper_bound(const Wishes& wishes) const {
  const MapPtr map = map_for(wishes);
  const std::optional<types::Type> bound =
      map ? types::least_upper_bound(*map, patterns_in(*map, wishes)) : std::nullopt;
  return bound ? to_caps(*bound) : nullptr;
}

ModeRequest BrokerMaps::request(const CapsPtr& offers, const Wishes& wishes,
                                const GstCaps* present) const {
  if (eldest(wishes) == nullptr || has_one_mode(offers, present)) return {};
  const CapsPtr possible =
      source_map ? intersection(offers, caps_of(*source_map, ~types::FamilySet())) : share(offers);
  if (const MapPtr memory = memory_map_for(possible, wishes)) {
    ModeRequest mode = request_in_memory(*memory, possible, wishes, present);
    if (mode.caps) return mode;
  }
  const MapPtr map = map_for(wishes);
  CapsPtr common = select_coded(possible, catalog, true);
  const auto narrow = [&common](const CapsPtr& wish) {
    if (CapsPtr narrower = intersection(wish, common); !gst_caps_is_empty(narrower.get()))
      common = std::move(narrower);
  };
  if (const WishPtr coded = map ? coded_wish(wishes, *map, common) : nullptr) {
    narrow(coded->caps);
  } else {
    ModeRequest mode;
    if (map) mode = request_in(*map, select_coded(possible, catalog, false), wishes, present);
    if (mode.caps) return mode;
    common = share(possible);
  }
  // Coded video, and media that cannot be converted, must suit as many as it can, as behind a tee.
  for (const WishPtr& each : *wishes) narrow(each->caps);
  if (gst_caps_is_empty(common.get())) return {};
  // Only whole frames can be left out.
  if (gst_caps_get_size(select_coded(common, catalog, false).get()) == 0 &&
      !gst_caps_is_any(common.get()))
    narrow(CapsPtr(gst_caps_from_string("video/x-h264,alignment=au; video/x-h265,alignment=au")));
  return {{keeping_packing(std::move(common), present, catalog)}};
}

CapsPtr BrokerMaps::preferences(const SourceControl& source, GstCaps* filter, const Wishes& wishes,
                                const GstCaps* present) const {
  const CapsPtr offers = source.offers(filter);
  CapsPtr chosen = choose(offers, wishes);
  if (CapsPtr kept = keeping_packing(share(chosen), present, catalog);
      kept && gst_caps_can_intersect(kept.get(), offers.get()))
    chosen = std::move(kept);
  if (!chosen) return CapsPtr(filter != nullptr ? gst_caps_ref(filter) : gst_caps_new_any());
  // A capsfilter would put a list of preferences in its own order. But a decoder offers sizes that
  // it cannot make, so it must be left free to ignore ours.
  if (!gst_caps_is_any(offers.get()) && source.steerable()) return chosen;
  CapsPtr rest = filter != nullptr ? CapsPtr(gst_caps_copy(filter)) : without_fields(offers);
  // ANY would swallow the preference.
  if (gst_caps_is_any(rest.get())) {
    rest = reachable(chosen);
    // A demuxer links its pad by this answer.
    if (const MapPtr map = map_for(wishes))
      rest.reset(gst_caps_merge(rest.release(), caps_of(*map, map->coded()).release()));
  }
  return CapsPtr(gst_caps_merge(chosen.release(), rest.release()));
}

CapsPtr BrokerMaps::reachable(const CapsPtr& offers) const {
  CapsPtr all(gst_caps_copy(offers.get()));
  const std::vector<types::Pattern> patterns = to_patterns(offers.get());
  std::vector<MapPtr> maps = catalog.maps();
  for (const types::Pattern& pattern : patterns) {
    MapPtr map = catalog.memory_map(pattern.domain);
    if (map && std::ranges::count(maps, map) == 0) maps.push_back(std::move(map));
  }
  for (const MapPtr& map : maps) {
    types::FamilySet offered;
    for (const types::Pattern& pattern : patterns) offered |= map->families_of(pattern);
    types::FamilySet families;
    for (types::FamilyId id = 0; id < map->parts().families.size(); ++id) {
      if (offered[id]) families |= map->reachable_from(id);
    }
    gst_caps_append(all.get(), caps_of(*map, families).release());
  }
  return all;
}

}  // namespace jit
