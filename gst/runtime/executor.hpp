// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>
#include <semaphore.h>

#include <atomic>
#include <functional>

namespace jit {

/// Runs a stage's steps, one at a time, on a thread of its own.
///
/// The thread is the source pad's task, so applications get the usual stream-status messages.
class Executor {
 public:
  /// `step` handles at most one item, and returns false if it found none.
  Executor(GstPad* pad, std::function<bool()> step);
  ~Executor();
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;

  bool start();
  /// There may be an item now.
  void wake();
  /// These two return once no step is running, and none runs until the next start.
  void pause();
  bool stop();

 private:
  void run();
  void interrupt();

  GstPad* pad_;
  std::function<bool()> step_;

  // A condition variable takes a third system call for each wake-up, and std::semaphore spins.
  sem_t wake_up_{};
  std::atomic<bool> woken_ = false;
  std::atomic<bool> interrupted_ = false;
};

}  // namespace jit
