// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "gst/base/handles.hpp"
#include "gst/runtime/exec/executor.hpp"
#include "gst/runtime/exec/pool.hpp"

namespace jit {

/// Runs a stage on a pool's workers. The pool's mutex guards the task and its State, so the
/// scheduler hears of each change at once.
class PooledExecutor : public Executor,
                       public Scheduler::Task,
                       public std::enable_shared_from_this<PooledExecutor> {
 public:
  /// Steps run under the stream lock of `pad`, as a pad's task does.
  PooledExecutor(const std::string& pool, GstPad* pad, Work work);
  ~PooledExecutor() override { pause(); }
  PooledExecutor(const PooledExecutor&) = delete;
  PooledExecutor& operator=(const PooledExecutor&) = delete;

  /// The executor whose step the calling thread is running, if any.
  static PooledExecutor* current();

  bool start() override;
  void pause() final;
  bool stop() override;
  void publish(const Backlog& backlog) override;
  void wake() override;
  void note_arrival(bool pushed) override;
  void set_weight(double weight) override;
  void forget_outputs() override;

  // For the executor's own steps. A worker that waits gives up its place.
  /// These two nest.
  void begin_wait();
  void end_wait();
  /// The wait ends at the latest with the step.
  void begin_sync_wait(std::optional<Time> until);
  void end_sync_wait();

  /// What a queue tells the pooled stage that feeds it. The queue's lock guards it.
  class Feedback {
   public:
    /// Data has come from the calling thread.
    void note_feeder();
    void report(std::size_t items, bool full);
    void reset();

   private:
    std::shared_ptr<PooledExecutor> feeder_;
    std::int32_t items_ = 0;
    bool full_ = false;
  };

 private:
  friend Pool;

  struct State {
    Backlog backlog;
    std::int32_t output = 0;  ///< Items in the queues that the stage feeds.
    int full_outputs = 0;
    bool relinked = false;  ///< The stage may no longer feed those full queues.
    bool halted = true;
  };

  // These need the pool's lock.
  void update_load();
  /// Runs one quantum, for which it releases the lock.
  void run(Pool::Lock& lock);
  [[nodiscard]] bool can_go_on(Next first) const;

  std::optional<Pool::Membership> membership_;  ///< Until it is stopped.
  std::shared_ptr<Pool> pool_;
  GstPad* pad_;
  StringPtr path_;  ///< For the log, where every stage in a bin would be "jit-stage:src".
  Work work_;
  State state_;

  // Only the worker that runs the stage uses these.
  Turn planned_;
  bool stepped_aside_ = false;
  int waits_ = 0;
};

}  // namespace jit
