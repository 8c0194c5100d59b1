// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <optional>

#include "gst/core/time.hpp"

namespace jit {

/// How far a peer's clock is ahead of ours, from questions and answers.
///
/// The peer has read its clock somewhere within each round trip. The best such bound is kept, and
/// loosens as the clocks may drift, so a link that is full for a while does not spoil it.
class ClockOffset {
 public:
  /// Twice what ordinary crystals are allowed.
  static constexpr double kDrift = 2e-4;

  /// We have asked at `asked`, the peer's clock has shown `theirs`, and the answer is here `now`.
  void observe(Time asked, Time theirs, Time now) {
    const Bound bound{theirs - (asked + (now - asked) / 2), (now - asked) / 2, now};
    const Duration doubt = best_ ? best_->error + scale(now - best_->at, kDrift) : 0ns;
    const bool stepped = best_ && abs(bound.offset - best_->offset) > bound.error + doubt;
    if (!best_ || bound.error <= doubt || stepped) best_ = bound;
  }

  /// Zero if that is possible, since processes on one host do share their clock.
  [[nodiscard]] Duration value() const {
    return best_ && abs(best_->offset) > best_->error ? best_->offset : 0ns;
  }
  /// Of the link when it is idle.
  [[nodiscard]] Duration round_trip() const { return best_ ? 2 * best_->error : 0ns; }

 private:
  struct Bound {
    Duration offset;
    Duration error;
    Time at;
  };

  std::optional<Bound> best_;
};

}  // namespace jit
