// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "gst/core/control/consensus.hpp"
#include "gst/core/control/forecaster.hpp"
#include "gst/core/control/unit.hpp"

namespace jit {

/// What a broker tells the stage that feeds it: that a frame is wanted when any one branch wants
/// it, and that the bottleneck is that of the quickest branch. Nothing passes from branch to
/// branch.
class BrokerControl {
 public:
  using BranchId = unsigned;

  explicit BrokerControl(UnitId id) : id_(id), forecaster_(id), consensus_(id) {}

  /// Nothing if the branch takes no frames.
  void update(BranchId branch, const std::optional<Wish>& wish);
  /// The branch that the next frame has been asked for, and the one with the shortest period.
  [[nodiscard]] std::optional<BranchId> earliest() const;
  [[nodiscard]] std::optional<BranchId> quickest() const;

  /// A frame has been offered to the branches. `period` is its camera's, and `name` that of the
  /// quickest branch's bottleneck, unless that branch's own claims go upstream.
  Outbox arrive(Time now, Duration period, const std::optional<std::string>& name);
  std::optional<Sync> progress(Time now) {
    return forecast(now, Forecaster::Occasion::kOwnProgress);
  }
  void receive(Time now, const Bottleneck& claim) { consensus_.receive(now, claim); }

 private:
  std::optional<Sync> forecast(Time now, Forecaster::Occasion occasion);

  UnitId id_;
  std::map<BranchId, Wish> wishes_;
  std::set<std::pair<Time, BranchId>> by_time_;
  std::set<std::pair<Duration, BranchId>> by_period_;
  Duration source_period_{};
  Forecaster forecaster_;
  Consensus consensus_;
};

}  // namespace jit
