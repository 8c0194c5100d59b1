// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <algorithm>
#include <cstddef>
#include <deque>
#include <optional>

#include "gst/core/time.hpp"

namespace jit {

/// The instants at which a gate and those aligned with it admit frames.
///
/// No gate is chosen to lead. Whichever first finds a frame due admits it and says so, and each of
/// the others admits its own frame nearest to that instant. `period` is this gate's camera's.
class Instants {
 public:
  void hear(Time instant, Duration period) {
    if (latest_ && instant <= *latest_ + reach(period)) return;  // An echo, or a tie.
    latest_ = instant;
    if (pending_.size() == kMostPending) pending_.pop_front();
    pending_.push_back(instant);
  }

  /// The instant that this frame is the nearest to, if another gate waits for it.
  [[nodiscard]] std::optional<Time> answered_by(Time captured, Duration period) const {
    const auto found = std::ranges::find_if(
        pending_, [&](Time instant) { return abs(instant - captured) <= reach(period); });
    return found != pending_.end() ? std::optional(*found) : std::nullopt;
  }

  /// Instants are about a period apart at least, or every camera would need a frame for two.
  [[nodiscard]] bool may_lead(Time captured, Duration period) const {
    return !latest_ || captured >= *latest_ + scale(period, kLeastSpacing);
  }

  /// Returns the instant that the frame stands for.
  Time admit(Time captured, Duration period) {
    const Time instant = answered_by(captured, period).value_or(captured);
    latest_ = std::max(latest_.value_or(instant), instant);
    std::erase_if(pending_, [instant](Time each) { return each <= instant; });
    return instant;
  }

 private:
  // Enough for a source that is seconds behind the others.
  static constexpr std::size_t kMostPending = 256;
  // Both leave room for jitter in the timestamps.
  static constexpr double kLeastSpacing = 0.8;
  static constexpr double kReach = 0.51;

  static Duration reach(Duration period) { return scale(period, kReach); }

  std::deque<Time> pending_;
  std::optional<Time> latest_;
};

}  // namespace jit
