// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/core/control/consensus.hpp"

#include <algorithm>
#include <tuple>

namespace jit {
namespace {

// Smaller differences are jitter. Acting on them would flood the domain when stages are alike.
constexpr double kSignificantShare = 0.05;
constexpr Duration kSignificantTime = 200us;
// An owner renews this often, or with each item if they come more slowly...
constexpr Duration kRenewal = 250ms;
// ...and its claim outlives the loss of all but the last of this many renewals.
constexpr int kRenewalsPerLifetime = 5;
// The gap between two items may have been a pause. It must not keep a dead claim alive for long.
constexpr Duration kLongestGap = 10s;

Duration margin(Duration time) {
  return std::max(scale(time, kSignificantShare), kSignificantTime);
}

}  // namespace

bool Consensus::offer(Time now, Duration time, const std::string& name) {
  const Duration gap = std::min(now - last_offer_.value_or(now), kLongestGap);
  last_offer_ = now;

  if (++offers_since_heard_ > kRenewalsPerLifetime &&
      now - heard_ > kRenewalsPerLifetime * kLongestGap) {
    best_.reset();  // Frames flow and its owner is silent, whatever lifetime it has asked for.
  }

  if (const Bottleneck* best = current(now)) {
    const bool news = best->owner == self_
                          ? abs(time - best->time) > margin(best->time) || now - heard_ >= kRenewal
                          : time > best->time + margin(best->time);
    if (!news) return false;
  }
  const Duration lifetime = bounded(std::max({kRenewal, gap, time}), kRenewalsPerLifetime);
  best_ = Bottleneck{self_, ++sequence_, std::min(time, kLongestDuration), lifetime, name};
  heard_ = now;
  offers_since_heard_ = 0;
  return true;
}

bool Consensus::receive(Time now, const Bottleneck& claim) {
  if (claim.owner == self_ || !repeats_.is_new(claim.owner, claim.sequence)) return false;
  const Bottleneck* best = current(now);
  if (best != nullptr && claim.owner != best->owner &&
      std::tie(claim.time, claim.owner) < std::tie(best->time, best->owner)) {
    return false;
  }
  best_ = claim;
  heard_ = now;
  offers_since_heard_ = 0;
  return true;
}

const Bottleneck* Consensus::current(Time now) const {
  return best_ && now - heard_ <= best_->lifetime ? &*best_ : nullptr;
}

}  // namespace jit
