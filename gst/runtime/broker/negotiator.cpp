// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/runtime/broker/negotiator.hpp"

#include <algorithm>
#include <utility>

#include "gst/runtime/debug.hpp"
#include "gst/runtime/reach.hpp"

namespace jit {
namespace {

// Frames that were on their way when the source was asked.
constexpr int kFramesOfGrace = 4;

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

// Whether some consumer would be better off in the other mode, and else whether it is the smaller.
enum class Change : std::uint8_t { kNone, kUp, kDown };

Change change_from(const CapsPtr& current, const CapsPtr& chosen, const BrokerMaps& maps,
                   const Wishes& wishes) {
  if (!chosen || gst_caps_can_intersect(current.get(), chosen.get())) return Change::kNone;
  const MapPtr map = maps.map_for(wishes);
  if (!map) return Change::kUp;
  const std::vector<types::Pattern> patterns = patterns_in(*map, wishes);
  const std::optional<types::Mode> now =
      types::choose_mode(*map, to_patterns(current.get()), patterns);
  const std::optional<types::Mode> then =
      types::choose_mode(*map, to_patterns(chosen.get()), patterns);
  if (!now || !then || now->fit.lacks(then->fit)) return Change::kUp;
  return then->fit < now->fit ? Change::kDown : Change::kNone;
}

// Whether `chosen`, which may be null, leaves to the source something that `before` had fixed.
bool frees(const CapsPtr& before, const CapsPtr& chosen) {
  if (!before) return false;
  const types::Type fixed = chosen ? to_type(chosen.get()) : types::Type();
  return std::ranges::any_of(to_type(before.get()).attributes, [&](const auto& each) {
    return !fixed.attributes.contains(each.first);
  });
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

CapsPtr BrokerMaps::choose(const CapsPtr& offers, const Wishes& wishes) const {
  const ConsumerWish* wish = eldest(wishes);
  if (wish == nullptr || gst_caps_is_fixed(offers.get())) return nullptr;
  const CapsPtr possible =
      source_map ? intersection(offers, caps_of(*source_map, ~types::FamilySet())) : share(offers);
  if (const MapPtr map = map_for(wishes)) {
    if (gst_caps_is_any(possible.get())) return least_upper_bound(wishes);
    const auto mode =
        types::choose_mode(*map, to_patterns(possible.get()), patterns_in(*map, wishes));
    if (mode) return to_caps(mode->pattern);
  }
  // Media that cannot be converted must suit as many as it can, as behind a tee.
  CapsPtr common = share(possible);
  for (const WishPtr& each : *wishes) {
    if (CapsPtr narrower = intersection(each->caps, common); !gst_caps_is_empty(narrower.get()))
      common = std::move(narrower);
  }
  return gst_caps_is_empty(common.get()) ? nullptr : std::move(common);
}

CapsPtr BrokerMaps::preferences(GstPad* input, GstCaps* filter, const Wishes& wishes) const {
  const CapsPtr offers(gst_pad_peer_query_caps(input, filter));
  // Any link is possible, whatever is wished.
  CapsPtr chosen = gst_pad_is_active(input) ? choose(offers, wishes) : nullptr;
  if (!chosen) return CapsPtr(filter != nullptr ? gst_caps_ref(filter) : gst_caps_new_any());
  // A capsfilter would put a list of preferences in its own order. But a decoder offers sizes that
  // it cannot make, so it must be left free to ignore ours.
  if (!gst_caps_is_any(offers.get()) && negotiates_faithfully(input)) return chosen;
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

void Negotiator::review(GstPad* input, const BrokerMaps& maps, const CapsPtr& caps,
                        const Wishes& wishes, Time now) {
  frames_of_grace_ = std::max(frames_of_grace_ - 1, 0);
  if (caps && (caps != caps_ || wishes != wishes_)) {
    if (std::exchange(wishes_, wishes) != wishes) asked_.reset();
    const bool first = !caps_;
    if (std::exchange(caps_, share(caps)) != caps) frames_of_grace_ = 0;
    CapsPtr chosen = maps.choose(CapsPtr(gst_pad_peer_query_caps(input, nullptr)), wishes);
    if (first) granted_ = share(chosen);
    Change change = are_equal(chosen.get(), asked_.get()) ? Change::kNone
                                                          : change_from(caps, chosen, maps, wishes);
    // Otherwise those who do not care would keep the 1 fps of a consumer that has long gone.
    if (change == Change::kNone && !wishes->empty() && frees(granted_, chosen))
      change = Change::kDown;
    change_at_.reset();
    if (change != Change::kNone) {
      change_at_ = change == Change::kUp ? now : now + kStepDownDelay;
      asked_ = std::move(chosen);
    }
    if (change == Change::kUp) frames_of_grace_ = kFramesOfGrace;
  }
  if (!change_at_ || now < *change_at_) return;
  change_at_.reset();
  granted_ = share(asked_);
  GST_CAT_INFO_OBJECT(debug_category(), input, "asking for %" GST_PTR_FORMAT, asked_.get());
  gst_pad_push_event(input, gst_event_new_reconfigure());
}

}  // namespace jit
