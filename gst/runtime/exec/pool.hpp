// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <string>

#include "gst/base/clock.hpp"
#include "gst/core/sched/scheduler.hpp"

namespace jit {

class PooledExecutor;

/// Two members of a pool ask for different numbers of workers.
class WorkersConflict : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A named set of workers, shared by the pipelines of a process. It gives a scheduler its threads.
///
/// It has as many threads as places, and one more for each task that waits or hangs. All but
/// the first start when they are needed, and all end with the last membership.
///
/// Under its lock only the alarm is set and threads are started. No stage is called.
class Pool : public std::enable_shared_from_this<Pool> {
 public:
  /// Keeps a pool running.
  class Membership {
   public:
    /// `workers` is zero to go along with the others. Throws WorkersConflict, or as no_thread().
    Membership(const std::string& name, std::size_t workers);
    ~Membership();
    Membership(const Membership&) = delete;
    Membership& operator=(const Membership&) = delete;

    [[nodiscard]] const std::shared_ptr<Pool>& pool() const { return pool_; }

   private:
    std::shared_ptr<Pool> pool_;
    bool states_workers_;
  };

  explicit Pool(std::string name);

  [[nodiscard]] std::size_t workers() const;
  /// Only before any of its stages has started.
  void set_order(Order order);

 private:
  friend PooledExecutor;
  using Lock = std::unique_lock<std::mutex>;

  struct Sleeper {
    void wake(bool for_work) {
      has_work = for_work;
      woken.notify_one();
    }

    Time since;
    std::condition_variable woken = {};
    std::optional<bool> has_work = {};  ///< False ends the thread.
  };

  void join(std::size_t workers);
  void leave(bool stated_workers);

  void work();
  void ring();

  // These need the lock.
  PooledExecutor* take();
  bool sleep(Lock& lock);
  void review(Time time);
  /// Calls a worker for each task that could start.
  void dispatch();
  bool call_worker();
  void start_worker();
  void retire_oldest();
  void ring_by(Time time);

  const std::string name_;

  mutable std::mutex mutex_;
  std::condition_variable changed_;  ///< A halted task has finished, or a thread has ended.
  Scheduler scheduler_;
  std::size_t members_ = 0;
  std::size_t stating_members_ = 0;
  std::size_t threads_ = 0;  ///< Without those that have been told to retire.
  std::size_t retiring_ = 0;
  std::size_t called_ = 0;  ///< Threads that are on their way to look for a task.
  std::deque<Sleeper*> sleepers_;
  bool short_of_threads_ = false;
  Time ringing_ = Time::max();
  Alarm alarm_;  // Last, so that it has stopped ringing before the rest goes.
};

}  // namespace jit
