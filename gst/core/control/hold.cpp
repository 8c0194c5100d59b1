// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/core/control/hold.hpp"

#include <algorithm>

namespace jit {
namespace {

// A healthy domain takes a frame each period, so several without one mean that it is stuck.
constexpr int kPatientPeriods = 4;
constexpr Duration kLeastPatience = 1500ms;
// Grants of 4, 16, 64 and 256 frames reach the limits of any queue within four time-outs.
constexpr unsigned kGrantGrowth = 4;
constexpr unsigned kLargestGrant = 256;
// Setting a timer costs about as much as such a packet. A gate asks for frames a millisecond early,
// and half of that is left for the timer's error.
constexpr Duration kPacketPeriod = 50us;
constexpr Duration kGathering = 500us;

}  // namespace

void Hold::begin(Time now) {
  if (released_) production_.add(now - *released_);
  began_ = now;
}

Time Hold::release_at(Time wanted, Duration period) const {
  if (free_frames_ > 0) return began_;
  const Time patience_ends = began_ + std::max(kPatientPeriods * period, kLeastPatience);
  return std::min(wanted - production_.mean(), patience_ends);
}

Duration Hold::gathering(Duration period) { return period < kPacketPeriod ? kGathering : 0ns; }

void Hold::end(Time now, Time wanted) {
  released_ = now;
  if (free_frames_ > 0) {
    --free_frames_;
  } else if (now < wanted - production_.mean()) {
    last_grant_ = std::min(std::max(last_grant_, 1U) * kGrantGrowth, kLargestGrant);
    free_frames_ = last_grant_;
  } else {
    last_grant_ = 0;
  }
}

void Hold::flush() {
  released_.reset();
  free_frames_ = 0;
  last_grant_ = 0;
}

}  // namespace jit
