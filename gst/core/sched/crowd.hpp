// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>

#include "gst/core/control/messages.hpp"
#include "gst/core/sched/overload.hpp"

namespace jit {

/// Has live streams take turns when their threads together want more than the processors have.
///
/// Eight threads on two processors each take four times their work. If only two streams are let in
/// at a time, the rate is the same and every frame runs straight through. Only gates wait, so the
/// frame that waits is still in its slot, and is replaced by fresher ones.
///
/// There is a seat for each processor. A stage of a stream that takes turns sits while it has an
/// item, even if that makes too many, and its gate admits a frame only while a seat is free.
class Crowd {
 public:
  using StageId = Overload::StageId;

  /// Decides which streams take turns.
  [[nodiscard]] Overload& overload() { return overload_; }

  /// It sits until it stands, or counts as hung at `until`.
  void sit(StageId stage, Time until) { seated_[stage] = until; }
  void stand(StageId stage) { seated_.erase(stage); }

  /// The gate has a frame, captured then, that would otherwise go in. It waits until it withdraws.
  bool may_admit(Time now, UnitId gate, Time captured);
  void admitted(UnitId gate);
  void withdraw(UnitId gate) { waiting_.erase(gate); }
  void leave(UnitId gate);
  /// The waiting gate that may admit its frame now.
  [[nodiscard]] std::optional<UnitId> next(Time now) const;

 private:
  struct Waiter {
    Time captured;
    double served;
    double charge;
  };

  Overload overload_;
  std::map<StageId, Time> seated_;
  std::map<UnitId, Waiter> waiting_;
  std::map<UnitId, double> served_;  ///< Seconds of turns, each of which lasts the stream's period.
  double floor_ = 0;                 ///< A stream saves up nothing while it does not wait.
};

}  // namespace jit
