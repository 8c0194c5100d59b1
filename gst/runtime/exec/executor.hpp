// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <cstddef>
#include <functional>

#include "gst/core/control/unit.hpp"
#include "gst/core/sched/task.hpp"

namespace jit {

/// Runs a stage's steps, one at a time: on a thread of its own, or on a pool's workers.
class Executor {
 public:
  struct Work {
    /// Handles at most one item, and returns false if it found none.
    std::function<bool()> step;
    /// If set, a pool calls it before a step whenever the stream's predicted turn has changed.
    std::function<void(const Turn&)> plan = {};
  };

  /// What waits for the stage.
  struct Backlog {
    Next next = Next::kNothing;
    std::size_t data_items = 0;
    Time captured = {};  ///< Of a frame on offer.
  };

  virtual ~Executor() = default;

  virtual bool start() = 0;
  /// These two return once no step is running, and none runs until the next start.
  virtual void pause() = 0;
  virtual bool stop() = 0;

  /// Call whenever the backlog has changed, under the lock that guards it...
  virtual void publish(const Backlog& /*backlog*/) {}
  /// ...and this after that, without the lock, if there may be more to do.
  virtual void wake() = 0;
  /// Data has come, `pushed` by the calling thread or let in by a gate or a join. Call it under
  /// the backlog's lock.
  virtual void note_arrival(bool /*pushed*/) {}
  virtual void set_weight(double /*weight*/) {}
  /// What the stage feeds may have changed.
  virtual void forget_outputs() {}
};

}  // namespace jit
