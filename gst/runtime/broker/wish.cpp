// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/runtime/broker/wish.hpp"

namespace jit {

const types::Pattern* ConsumerWish::within(const types::TypeMap& map,
                                           const types::Type* source) const {
  const std::optional<types::FamilyId> from =
      source != nullptr ? map.classify(*source) : std::nullopt;
  const types::FamilySet possible = from ? map.reachable_from(*from) : ~types::FamilySet();
  const types::Pattern* first = nullptr;
  for (const types::Pattern& pattern : patterns) {
    if ((map.families_of(pattern) & possible).none()) continue;
    if (source == nullptr || pattern.domain == source->domain) return &pattern;
    if (first == nullptr) first = &pattern;
  }
  return first;
}

}  // namespace jit
