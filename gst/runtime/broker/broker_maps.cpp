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

}  // namespace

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
  if (const MapPtr map = map_for(wishes)) {
    if (ModeRequest mode = request_in(*map, possible, wishes, present); mode.caps) return mode;
  }
  // Media that cannot be converted must suit as many as it can, as behind a tee.
  CapsPtr common = share(possible);
  for (const WishPtr& each : *wishes) {
    if (CapsPtr narrower = intersection(each->caps, common); !gst_caps_is_empty(narrower.get()))
      common = std::move(narrower);
  }
  return {{gst_caps_is_empty(common.get()) ? nullptr : std::move(common)}};
}

CapsPtr BrokerMaps::preferences(const SourceControl& source, GstCaps* filter,
                                const Wishes& wishes) const {
  const CapsPtr offers = source.offers(filter);
  CapsPtr chosen = choose(offers, wishes);
  if (!chosen) return CapsPtr(filter != nullptr ? gst_caps_ref(filter) : gst_caps_new_any());
  // A capsfilter would put a list of preferences in its own order. But a decoder offers sizes that
  // it cannot make, so it must be left free to ignore ours.
  if (!gst_caps_is_any(offers.get()) && source.steerable()) return chosen;
  CapsPtr rest = filter != nullptr ? CapsPtr(gst_caps_copy(filter)) : without_fields(offers);
  // ANY would swallow the preference.
  if (gst_caps_is_any(rest.get())) rest = reachable(chosen);
  return CapsPtr(gst_caps_merge(chosen.release(), rest.release()));
}

CapsPtr BrokerMaps::reachable(const CapsPtr& offers) const {
  CapsPtr all(gst_caps_copy(offers.get()));
  const std::vector<types::Pattern> patterns = to_patterns(offers.get());
  for (const MapPtr& map : catalog.maps()) {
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
