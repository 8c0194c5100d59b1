// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/runtime/broker/wish.hpp"

#include <algorithm>

namespace jit {
namespace {

// An encoder has a structure for each number of channels, and mono comes first without being a
// wish.
const types::Pattern* keeping_channels(const types::Pattern& first,
                                       const std::vector<types::Pattern>& all,
                                       const types::Type& source) {
  const auto channels_of = [](const types::Pattern& pattern) {
    const types::Allowed* allowed = types::find(pattern.attributes, "channels");
    return allowed != nullptr ? types::only_value(*allowed) : nullptr;
  };
  const types::Value* own = types::find(source.attributes, "channels");
  if (own == nullptr || channels_of(first) == nullptr) return &first;
  const auto found = std::ranges::find_if(all, [&](const types::Pattern& each) {
    const types::Value* channels = channels_of(each);
    return each.domain == first.domain && channels != nullptr && *channels == *own;
  });
  return found != all.end() ? &*found : &first;
}

}  // namespace

const types::Pattern* ConsumerWish::within(const types::TypeMap& map,
                                           const types::Type* source) const {
  const std::optional<types::FamilyId> from =
      source != nullptr ? map.classify(*source) : std::nullopt;
  const types::FamilySet possible = from ? map.reachable_from(*from) : ~types::FamilySet();
  const types::Pattern* first = nullptr;
  for (const types::Pattern& pattern : patterns) {
    if ((map.families_of(pattern) & possible).none()) continue;
    if (source == nullptr) return &pattern;
    if (pattern.domain == source->domain) return keeping_channels(pattern, patterns, *source);
    if (first == nullptr) first = &pattern;
  }
  return first;
}

}  // namespace jit
