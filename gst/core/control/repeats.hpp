// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <utility>

#include "gst/core/control/messages.hpp"

namespace jit {

/// Recognises messages that have come before, by another path, or after a newer one.
class Repeats {
 public:
  /// True once for each message that is the newest from its origin.
  bool is_new(UnitId origin, std::uint64_t sequence) {
    const auto known = std::ranges::find(latest_, origin, &Entry::first);
    if (known != latest_.end()) {
      if (sequence <= known->second) return false;
      latest_.erase(known);
    } else if (latest_.size() == kOrigins) {
      latest_.pop_back();
    }
    latest_.emplace_front(origin, sequence);
    return true;
  }

 private:
  // Repeats follow closely, so the origins heard last are all that matter.
  static constexpr std::size_t kOrigins = 256;

  using Entry = std::pair<UnitId, std::uint64_t>;
  std::deque<Entry> latest_;
};

}  // namespace jit
