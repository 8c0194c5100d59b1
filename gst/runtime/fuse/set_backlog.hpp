// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <cstdint>
#include <optional>

#include "gst/core/control/consensus.hpp"
#include "gst/core/control/gate_control.hpp"
#include "gst/core/control/join.hpp"
#include "gst/runtime/source/memory_share.hpp"
#include "gst/runtime/stage/stage.hpp"

namespace jit {

/// Stands between a join and its stage. Sets go straight through, unless they lead to a recorder.
/// Then a GateControl treats them as it does a camera's frames.
///
/// While that queues them, the join sees a stage that is always free, so its gates go on admitting
/// frames through a stall. Once the recorder is found too slow, the join sees the real stage again.
/// The join's lock guards it.
class SetBacklog {
 public:
  struct Outcome {
    bool changes_mode = false;  ///< queues() has changed.
    bool is_lost = false;       ///< The set has found no room.
    bool warns = false;         ///< The recording has begun to lose frames.
  };
  /// The members of sets.
  struct Frames {
    std::uint64_t waiting = 0;
    std::uint64_t lost = 0;
  };

  explicit SetBacklog(Stage& stage) : stage_(stage) {}

  /// Forgets the stream and the counts.
  void reset();
  /// Drops the sets. The stage is flushed too, and knows which events must survive that.
  void flush();
  void set_destinations(const Destinations& destinations) { state_.destinations = destinations; }

  /// Takes a set's carrier. `policy` is that of the join's gates. Call pump() afterwards.
  Outcome admit(BufferPtr carrier, Policy policy, const JoinInputs& inputs);
  void admit(EventPtr event);
  /// Moves all that may go in now to the stage. Returns when to call again if nothing else happens.
  std::optional<Time> pump(Time now) { return release(now, GateControl::Occasion::kNews); }
  /// Moves everything to the stage.
  void settle();

  void hear_from_input(Time now, const Bottleneck& claim);
  /// Whether the inputs are to hear a claim that the stage passes up. A stalled recorder's would
  /// have the gates stretch their frames, and slow their cameras down.
  bool lets_up(Time now, const Bottleneck& claim, const JoinInputs& inputs);

  /// What the join takes its stage for.
  [[nodiscard]] Outlet outlet(Time now) const;
  [[nodiscard]] bool queues() const {
    return state_.records && state_.control.mode() == GateControl::Mode::kQueue;
  }
  /// Whether the next set may have long to wait.
  [[nodiscard]] bool backs_up() const { return state_.control.backs_up(); }
  [[nodiscard]] Frames frames() const { return frames_; }

 private:
  struct Held;
  struct State {
    GateControl control;
    Destinations destinations;
    bool records = false;  ///< The last set has gone through `control`.
    bool warned = false;
    Time last_set;
    /// Every claim comes back from the other side, so it belongs to the one where it was new.
    Repeats claims;
    Consensus before_join{0};
  };

  std::optional<Time> release(Time now, GateControl::Occasion occasion);
  [[nodiscard]] bool stage_has_room() const;
  [[nodiscard]] Duration bottleneck_before_join(Time now) const;
  /// The time between sets, if the stage took none.
  [[nodiscard]] Duration period(Time now, const JoinInputs& inputs) const;

  Stage& stage_;
  Frames frames_;  ///< It outlasts the sets, which count themselves in it.
  State state_;
  MemoryShare memory_;
};

}  // namespace jit
