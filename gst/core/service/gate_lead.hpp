// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <algorithm>

#include "gst/core/time.hpp"

namespace jit::service {

/// Learns how long before its turn a frame must be asked for.
///
/// A gate admits the one frame that falls into a span as long as the camera's period, and chooses
/// for itself where that lies around the wanted time. A frame that comes after its turn has missed
/// it, so the span should end there.
class GateLead {
 public:
  /// The next frame is wanted at that time.
  void ask(Time now, Time wanted, Duration period) {
    if (wanted < wanted_ - kJitter || has_arrived_) {
      asked_ = now;
    } else if (wanted > wanted_ + kJitter && had_notice(period)) {
      // A frame that has missed its turn is asked for anew, so its arrival will not show that.
      lead_ = std::max(lead_, std::min(now - wanted_, period));
    }
    has_arrived_ = false;
    wanted_ = wanted;
  }

  /// The frame has a turn among `others`, or has its server to itself.
  void arrive(Time now, Duration period, bool others) {
    const Duration late = now - wanted_;
    if (!others) {
      // Its gate may do better by leaving the server idle for a fresher frame.
      lead_ = 0ns;
    } else if (late <= period && had_notice(period)) {
      lead_ = non_negative(std::clamp(lead_, late, late + period));
    }
    has_arrived_ = true;
  }

  [[nodiscard]] Duration value() const { return lead_; }

  /// A time that moves by less is the same one.
  static constexpr Duration kJitter = 2ms;

 private:
  [[nodiscard]] bool had_notice(Duration period) const {
    return wanted_ + lead_ >= asked_ + period;
  }

  Time wanted_;
  Time asked_;  ///< Since when no earlier time has been asked for.
  bool has_arrived_ = true;
  Duration lead_{};
};

}  // namespace jit::service
