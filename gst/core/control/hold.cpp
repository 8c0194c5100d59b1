// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/core/control/hold.hpp"

#include <algorithm>

namespace jit {
namespace {

// A healthy domain takes a frame each period, so several without one mean that it is stuck.
constexpr int kPatientPeriods = 4;
constexpr Duration kMinHoldPatience = 1500ms;
// A message that asks for a very long wait may be the last that got through, so a source is
// prompted after this long at the latest.
constexpr Duration kPromptPatience = 5s;
// While the last frame is in the way: retry = 1 ms + 5% of the time since that frame was made.
constexpr Duration kSoonestRetry = 1ms;
constexpr double kRetryShare = 0.05;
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
  const Time began = began_.value_or(Time{});
  if (free_frames_ > 0) return began;
  const Time patience_ends = began + std::max(kPatientPeriods * period, kMinHoldPatience);
  return std::min(wanted - production_.mean(), patience_ends);
}

Duration Hold::gathering(Duration period) { return period < kPacketPeriod ? kGathering : 0ns; }

void Hold::end(Time now, Time wanted) {
  began_.reset();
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

Time Hold::prompt(Time now, Time wanted, Duration period, const LastFrame& last) {
  using Place = LastFrame::Place;
  if (last.place == Place::kBeforeGate) wanted = std::max(wanted, now) + period;
  const Time start = wanted - production();
  if (last.place != Place::kGone)
    return std::max(start, now + kSoonestRetry + scale(now - last.made, kRetryShare));
  const Time patience_ends = last.made + std::max(kPatientPeriods * period, kPromptPatience);
  if (std::min(start, patience_ends) <= now) released_ = now;
  return std::min(start, patience_ends);
}

void Hold::flush() {
  began_.reset();
  released_.reset();
  free_frames_ = 0;
  last_grant_ = 0;
}

}  // namespace jit
