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

// The value that `first` fixes, with those that the other structures of its domain fix.
std::vector<types::Value> listed_values(const std::string& name, const types::Pattern& first,
                                        const std::vector<types::Pattern>& all) {
  std::vector<types::Value> values;
  if (!first.fixed_part().attributes.contains(name)) return values;
  for (const types::Pattern& each : all) {
    const types::Allowed* allowed = types::find(each.attributes, name);
    const types::Value* value = allowed != nullptr ? types::only_value(*allowed) : nullptr;
    if (each.domain == first.domain && value != nullptr && std::ranges::count(values, *value) == 0)
      values.push_back(*value);
  }
  return values;
}

// No conversion changes the interlacing. `deinterlace` lists progressive video first.
bool takes_interlacing(const types::Pattern& pattern, const types::Type& source) {
  const types::Value* mode = types::find(source.attributes, "interlace-mode");
  return mode == nullptr || pattern.admits({source.domain, {{"interlace-mode", *mode}}});
}

// Whether the wish is for a smaller size or rate than the source's.
bool wants_less(const types::Pattern& wish, const types::TypeMap& map, const types::Type& source) {
  return std::ranges::any_of(map.parts().scales, [&](const types::Scale& scale) {
    return scale.values.empty() && !scale.kept &&
           std::ranges::any_of(scale.attributes, [&](const std::string& name) {
             const types::Allowed* allowed = types::find(wish.attributes, name);
             const types::Value* has = types::find(source.attributes, name);
             return allowed != nullptr && has != nullptr &&
                    scale.rank(scale.highest(*allowed)) < scale.rank(*has);
           });
  });
}

// The first structure that admits the source, and if possible states nothing beyond its caps.
// `videoscale` and other brokers list the size that they are asked for, and then any size. Scaling
// down for them here is shared among consumers, and spares a link the pixels.
const types::Pattern* taking_as_it_is(const std::vector<types::Pattern>& all,
                                      const types::TypeMap& map, const types::Type& source) {
  const bool scales_down =
      !all.empty() && all.front().domain == source.domain && wants_less(all.front(), map, source);
  const types::Pattern* best = nullptr;
  for (const types::Pattern& pattern : all) {
    if (!pattern.admits(source) || (scales_down && pattern.admits(all.front().fixed_part())))
      continue;
    const auto is_known = [&](const auto& each) { return source.attributes.contains(each.first); };
    if (std::ranges::all_of(pattern.attributes, is_known)) return &pattern;
    if (best == nullptr) best = &pattern;
  }
  return best;
}

}  // namespace

const types::Pattern* ConsumerWish::within(const types::TypeMap& map,
                                           const types::Type* source) const {
  const std::optional<types::FamilyId> from =
      source != nullptr ? map.classify(*source) : std::nullopt;
  const types::FamilySet possible = from ? map.reachable_from(*from) : ~types::FamilySet();
  if (const types::Pattern* own = from ? taking_as_it_is(patterns, map, *source) : nullptr)
    return own;
  const types::Pattern* first = nullptr;
  for (const types::Pattern& pattern : patterns) {
    if ((map.families_of(pattern) & possible).none()) continue;
    // A muxer lists coded video first, which is no reason to ask a camera for it.
    if (source == nullptr && !map.is_coded(pattern)) return &pattern;
    if (source != nullptr && pattern.domain == source->domain &&
        takes_interlacing(pattern, *source))
      return keeping_scales(pattern, patterns, map, *source);
    if (first == nullptr) first = &pattern;
  }
  return first;
}

bool ConsumerWish::takes_any_memory(const GstCaps* source) const {
  for (guint i = 0; i < gst_caps_get_size(caps.get()); ++i) {
    if (gst_caps_features_is_any(gst_caps_get_features(caps.get(), i)) &&
        gst_caps_can_intersect(CapsPtr(gst_caps_copy_nth(caps.get(), i)).get(), source))
      return true;
  }
  return false;
}

std::optional<types::Want> ConsumerWish::of_source(const types::TypeMap& map) const {
  if (gst_caps_is_any(caps.get())) return types::Want{};
  const types::Pattern* first = within(map);
  if (first == nullptr) return std::nullopt;
  types::Want want{*first, settled};
  for (const types::Scale& scale : map.parts().scales) {
    if (!scale.kept) continue;
    for (const std::string& name : scale.attributes) {
      if (std::vector<types::Value> values = listed_values(name, *first, patterns);
          values.size() > 1)
        want.pattern.attributes[name] = std::move(values);
    }
  }
  return want;
}

}  // namespace jit
