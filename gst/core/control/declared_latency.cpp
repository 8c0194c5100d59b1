// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/core/control/declared_latency.hpp"

#include <algorithm>
#include <utility>

namespace jit {
namespace {

// A peak is remembered for one to two of these spans, each of which also holds this many results.
constexpr Duration kSpan = 600ms;
constexpr std::size_t kSpanResults = 12;
// The dead band: the value stays while the peak is between 12% under it and a little over it. With
// a tenth of jitter in the costs, the peak stays within that.
constexpr double kHeadroom = 0.04;
constexpr double kFallShare = 0.08;
constexpr Duration kLeastChange = 5ms;
// Results that a sink holds become late by as much as the latency falls. So it falls by no more
// than they are forgiven, and again only after the sink has had this many results to catch up.
constexpr std::size_t kResultsPerStep = 2;

}  // namespace

void DeclaredLatency::Peaks::add(Duration sample) {
  second = std::max(second, std::min(sample, first));
  first = std::max(first, sample);
}

bool DeclaredLatency::observe(Time now, Duration needed, Duration grace) {
  if (now - recent_since_ >= kSpan && recent_count_ >= kSpanResults) {
    earlier_ = std::exchange(recent_, {});
    recent_count_ = 0;
  }
  if (recent_count_++ == 0) recent_since_ = now;
  recent_.add(needed);
  ++since_change_;

  Peaks peaks = recent_;
  peaks.add(earlier_.first);
  peaks.add(earlier_.second);
  const Duration peak = std::min(peaks.second, kLongest);
  const Duration target = std::min(peak + scale(peak, kHeadroom), kLongest);

  Duration next = value_;
  if (peak > value_ + kLeastChange) {
    next = target;
    falling_ = false;
  } else {
    const Duration excess = value_ - target;
    falling_ = excess > kLeastChange && (falling_ || excess > scale(value_, kFallShare));
    if (falling_ && since_change_ >= kResultsPerStep) {
      next -= std::min(excess, std::max(grace, kLeastChange));
    }
  }
  if (next == value_) return false;
  value_ = next;
  since_change_ = 0;
  return true;
}

}  // namespace jit
