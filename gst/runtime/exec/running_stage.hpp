// SPDX-License-Identifier: LGPL-2.1-or-later

#pragma once

#include <memory>

namespace jit {

class PooledExecutor;

/// What times a stage's work, and so must hear of its waits.
class WorkTimer {
 public:
  virtual ~WorkTimer() = default;
  virtual void begin_backpressure() = 0;
  virtual void end_wait() = 0;
};

/// The stage that a thread is running.
struct RunningStage {
  /// Weak, because a stock queue's thread runs its stage from one probe to the next, and the watch
  /// on that queue may end in between.
  std::weak_ptr<WorkTimer> timer;
  PooledExecutor* worker = nullptr;  ///< Null unless the thread is a pool's.
};

/// The calling thread's.
RunningStage& running_stage();

/// The scope of every wait of ours for room or for an answer. If the thread is running a stage, the
/// time is left out of that stage's cost, and a pool's worker gives up its place.
class Blocked {
 public:
  Blocked();
  ~Blocked();
  Blocked(const Blocked&) = delete;
  Blocked& operator=(const Blocked&) = delete;

 private:
  std::shared_ptr<WorkTimer> timer_;
  PooledExecutor* worker_;
};

}  // namespace jit
