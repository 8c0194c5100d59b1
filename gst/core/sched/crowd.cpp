// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/core/sched/crowd.hpp"

#include <algorithm>
#include <limits>

namespace jit {

bool Crowd::may_admit(Time now, UnitId gate, Time captured) {
  overload_.note_frame(now, gate);
  const double charge = to_seconds(overload_.turn(gate));
  if (charge == 0) return true;
  double& served = served_[gate];
  served = std::max(served, floor_ - charge);
  waiting_[gate] = {captured, served, charge};
  return next(now) == gate;
}

void Crowd::admitted(UnitId gate) {
  const auto waiter = waiting_.find(gate);
  if (waiter == waiting_.end()) return;
  double least = waiter->second.served;
  for (const auto& [id, other] : waiting_) least = std::min(least, other.served);
  floor_ = std::max(floor_, least);
  served_[gate] = waiter->second.served += waiter->second.charge;
}

void Crowd::leave(UnitId gate) {
  withdraw(gate);
  served_.erase(gate);
  overload_.leave(gate);
}

// Of the streams within half a turn of the one that has had the least, that with the freshest
// frame.
std::optional<UnitId> Crowd::next(Time now) const {
  const auto seated =
      std::ranges::count_if(seated_, [now](auto seat) { return seat.second > now; });
  if (static_cast<std::size_t>(seated) >= overload_.processors()) return std::nullopt;
  double limit = std::numeric_limits<double>::max();
  for (const auto& [id, each] : waiting_) limit = std::min(limit, each.served + each.charge / 2);
  std::optional<UnitId> best;
  Time freshest = Time::min();
  for (const auto& [id, each] : waiting_) {
    if (each.served > limit || each.captured <= freshest) continue;
    best = id;
    freshest = each.captured;
  }
  return best;
}

}  // namespace jit
