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
// Twelve results of a slow stream take many seconds. So the peaks also go once all results of this
// long have stayed under the value by 100 ms and a fifth.
constexpr Duration kLongestExcess = 700ms;
constexpr Duration kLeastExcess = 100ms;
constexpr double kExcessShare = 0.2;
// Steps would take too long over more than this, and a stage with no time to spare is late at each.
constexpr Duration kLongestDescent = 350ms;
// A camera's backlog passes within this time.
constexpr Duration kLongestBurst = 300ms;

Duration with_headroom(Duration needed) {
  const Duration peak = std::clamp(needed, 0ns, DeclaredLatency::kLongest);
  return std::min(peak + scale(peak, kHeadroom), DeclaredLatency::kLongest);
}

}  // namespace

void DeclaredLatency::Peaks::add(Duration sample) {
  second = std::max(second, std::min(sample, first));
  first = std::max(first, sample);
}

bool DeclaredLatency::anticipate(Time now, Duration needed) {
  if (value_ - with_headroom(needed) <= kLeap) return false;
  restart(now, needed);
  return true;
}

// All frames that are on their way during a stall come late, and are no more evidence than one.
bool DeclaredLatency::is_stall(Time now, Duration needed, Time entered) {
  // It takes two results to set the first value, and before that there is nothing to leap from.
  if (results_ < 2 || std::min(needed, kLongest) - value_ <= kLeap) {
    stalled_.reset();
    return false;
  }
  if (!stalled_) stalled_ = now;
  return entered < *stalled_ + kLongestBurst;
}

void DeclaredLatency::forget_peaks(Time now, Duration needed) {
  earlier_ = {needed, needed};
  recent_ = {};
  recent_count_ = 0;
  needed_at_ = now;
}

void DeclaredLatency::restart(Time now, Duration needed) {
  forget_peaks(now, needed);
  value_ = with_headroom(needed);
  since_change_ = 0;
  falling_ = false;
  stalled_.reset();
}

bool DeclaredLatency::observe(Time now, Duration needed, Duration grace, Time entered) {
  if (is_stall(now, needed, entered)) return false;
  ++results_;
  if (stalled_) return restart(now, needed), true;
  if (anticipate(now, needed)) return true;
  if (value_ - needed < std::max(kLeastExcess, scale(value_, kExcessShare))) {
    needed_at_ = now;
  } else if (now - needed_at_ >= kLongestExcess) {
    if (value_ - needed > kLongestDescent) return restart(now, needed), true;
    forget_peaks(now, needed);
  }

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
  const Duration target = with_headroom(peak);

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
