// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>

#include "gst/runtime/exec/executor.hpp"
#include "gst/runtime/exec/pool.hpp"

namespace jit {

/// Runs a stage on a pool's workers.
///
/// A stream's changes are kept in atomics, and the pool is told only of the first since it last
/// looked. So a hop takes the pool's lock once a batch, and priorities are exact when they are
/// used.
class PooledExecutor : public Executor,
                       public Scheduler::Task,
                       public std::enable_shared_from_this<PooledExecutor> {
 public:
  /// Steps run under the stream lock of `pad`, as a pad's task does.
  PooledExecutor(const std::string& pool, GstPad* pad, Work work);
  ~PooledExecutor() override;
  PooledExecutor(const PooledExecutor&) = delete;
  PooledExecutor& operator=(const PooledExecutor&) = delete;

  /// The one whose step the calling thread is running, if any.
  static PooledExecutor* current();

  bool start() override;
  void pause() override;
  bool stop() override;
  void publish(const Backlog& backlog) override;
  void wake() override;
  void note_arrival(bool pushed) override;
  void set_weight(double weight) override;
  void forget_outputs() override;

  // For its own steps. A worker that waits gives up its place.
  /// These two nest.
  void begin_wait();
  void end_wait();
  /// The wait ends at the latest with the step.
  void begin_appointment(std::optional<Time> until);
  void end_appointment();

  /// What a queue tells the pooled stage that feeds it. Its owner's lock guards it.
  class Feedback {
   public:
    /// Data has come from the calling thread.
    void note_feeder();
    void report(std::size_t items, bool full);
    void reset();
    [[nodiscard]] bool has_feeder() const { return feeder_ != nullptr; }

   private:
    std::shared_ptr<PooledExecutor> feeder_;
    std::int32_t items_ = 0;
    bool full_ = false;
  };

 private:
  friend Pool;

  /// True if the pool has to be told of a change.
  bool is_news() { return !touched_ && !touched_.exchange(true); }
  // The pool calls these, the first two with its lock.
  Load read_load();
  std::shared_ptr<PooledExecutor> begin_run();
  /// `time` is that of the start, and then of the end. Returns the number of items.
  std::size_t run(Time& time);
  [[nodiscard]] bool can_go_on(Next first) const;

  std::optional<Pool::Membership> membership_;  ///< Until it is stopped.
  std::shared_ptr<Pool> pool_;
  GstPad* pad_;
  Work work_;

  std::atomic<Next> next_ = Next::kNothing;
  std::atomic<std::uint32_t> input_ = 0;
  std::atomic<Time> captured_{};
  std::atomic<std::int32_t> output_ = 0;
  std::atomic<std::int32_t> full_outputs_ = 0;
  std::atomic<bool> relinked_ = false;  ///< A full output may no longer be its own.
  std::atomic<bool> touched_ = true;    ///< The pool will read its load without being told.
  std::atomic<bool> halted_ = true;
  std::atomic<const Account*> fed_by_ = nullptr;

  // Only the thread that runs it uses these.
  std::shared_ptr<Account> paying_;
  Turn planned_;
  bool stepped_aside_ = false;
  int waits_ = 0;
};

}  // namespace jit
