// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "gst/core/control/messages.hpp"
#include "gst/core/control/repeats.hpp"

namespace jit {

/// One unit's view of which stage is its domain's bottleneck.
///
/// This is max-consensus with two additions that let the maximum fall: the owner's newer word
/// replaces its older one whatever the value, and a claim lapses unless its owner renews it. Only
/// owners renew, so a stale maximum cannot keep itself alive.
class Consensus {
 public:
  explicit Consensus(UnitId self) : self_(self) {}

  /// Offers this stage's own time per admitted frame, after each item. True if `current()` is then
  /// news for the neighbours.
  bool offer(Time now, Duration time, const std::string& name);
  /// True if the claim was adopted, and so is news for the neighbours.
  bool receive(Time now, const Bottleneck& claim);

  /// Null if no claim is alive.
  [[nodiscard]] const Bottleneck* current(Time now) const;

 private:
  UnitId self_;
  std::uint64_t sequence_ = 0;
  std::optional<Bottleneck> best_;
  Time heard_;
  std::int64_t offers_since_heard_ = 0;
  std::optional<Time> last_offer_;
  Repeats repeats_;
};

}  // namespace jit
