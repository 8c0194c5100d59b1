// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <cstdint>
#include <optional>

#include "gst/core/control/messages.hpp"

namespace jit {

/// What a stage and everything behind it ask of one of its inputs.
struct Wish {
  Time wanted;
  Duration period{};
  Duration delay{};
  std::uint32_t frames = 0;
  bool aligned = false;
};

/// Speaks for one input to the stage that feeds it, and keeps quiet when it has no news.
class Forecaster {
 public:
  enum class Occasion : std::uint8_t { kArrival, kOwnProgress, kHearsay };

  explicit Forecaster(UnitId id) : id_(id) {}

  /// Call for every arrival, under any policy, and whenever the stage finishes an item.
  void count_arrival();
  void count_progress() { relayed_ = 0; }

  std::optional<Sync> forecast(Time now, const Wish& wish, Occasion occasion);
  /// Algorithm 1 of the reactive policy.
  Sync congestion(Duration bottleneck_time, Duration cost, std::uint32_t frames);
  /// Algorithm 2, at a stage that is not the source.
  std::optional<Sync> relay(Sync congestion, Duration cost, std::uint32_t frames);

  [[nodiscard]] std::uint64_t received() const { return received_; }

 private:
  UnitId id_;
  std::uint64_t sequence_ = 0;
  std::uint64_t received_ = 0;
  Time sent_at_;
  Wish sent_;
  int relayed_ = 0;  ///< Messages sent on others' account since the last item came or went.
};

}  // namespace jit
