// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/core/control/forecaster.hpp"

#include <algorithm>

namespace jit {
namespace {

// A forecast is worth correcting when it is off by this share of the period, or at least by the
// accuracy of a timer.
constexpr double kToleranceShare = 1.0 / 64;
constexpr Duration kLeastTolerance = 500us;
// While items come, a stage is heard from at least this often.
constexpr Duration kKeepAlive = 500ms;
// Each relayed correction doubles the tolerance until the stage's next item. Large news always gets
// through, yet the messages per item on one edge stay bounded however large the graph is.
constexpr int kMostRelays = 16;

}  // namespace

void Forecaster::count_arrival() {
  ++received_;
  relayed_ = 0;
}

std::optional<Sync> Forecaster::forecast(Time now, const Wish& wish, Occasion occasion) {
  // Upstream learns from arrivals how its inputs turn into ours. That hardly matters if ours cost
  // next to nothing, and a message for each would then cost more than they do.
  const bool arrival_matters = wish.period > kLeastTolerance || now - sent_at_ >= kKeepAlive;
  if ((occasion != Occasion::kArrival || !arrival_matters) && wish.aligned == sent_.aligned) {
    Duration tolerance = std::max(scale(wish.period, kToleranceShare), kLeastTolerance);
    if (occasion == Occasion::kHearsay) {
      if (relayed_ == kMostRelays) return std::nullopt;
      tolerance *= 1 << relayed_;
    }
    // All times in the past mean the same: ready now.
    const Duration moved = abs(std::max(wish.wanted, now) - std::max(sent_.wanted, now));
    if (std::max(moved, abs(wish.period - sent_.period)) <= tolerance) return std::nullopt;
    if (occasion == Occasion::kHearsay) ++relayed_;
  }

  sent_at_ = now;
  sent_ = wish;
  return Sync{id_,
              ++sequence_,
              bounded(wish.period, 1),
              bounded(wish.delay, 1),
              std::min(wish.frames, kMostFramesOnTheWay),
              Forecast{bounded(wish.wanted - now, 1), received_, wish.aligned}};
}

Sync Forecaster::congestion(Duration bottleneck_time, Duration cost, std::uint32_t frames) {
  return {id_, ++sequence_, bounded(bottleneck_time, 1), bounded(cost, 1), frames, std::nullopt};
}

std::optional<Sync> Forecaster::relay(Sync congestion, Duration cost, std::uint32_t frames) {
  if (relayed_ == kMostRelays) return std::nullopt;
  ++relayed_;
  congestion.delay = bounded(congestion.delay + cost, 1);
  congestion.frames = std::min(congestion.frames, kMostFramesOnTheWay) + frames;
  return congestion;
}

}  // namespace jit
