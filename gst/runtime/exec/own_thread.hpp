// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>
#include <semaphore.h>

#include <atomic>
#include <cstddef>

#include "gst/core/control/estimator.hpp"
#include "gst/runtime/exec/executor.hpp"

namespace jit {

/// The thread is the source pad's task, so applications get the usual stream-status messages.
class OwnThread : public Executor {
 public:
  OwnThread(GstPad* pad, Work work);
  ~OwnThread() override;
  OwnThread(const OwnThread&) = delete;
  OwnThread& operator=(const OwnThread&) = delete;

  bool start() override;
  void pause() override;
  bool stop() override;
  void publish(const Backlog& backlog) override;
  void wake() override;
  [[nodiscard]] bool is_woken() const override { return woken_; }
  [[nodiscard]] bool in_batch() const override { return in_batch_; }

 private:
  void run();
  bool work_off_backlog();
  void interrupt();

  GstPad* pad_;
  Work work_;
  std::atomic<std::size_t> backlog_ = 0;  ///< The data items that wait, if one of them is next.

  // Only its thread uses these.
  Estimator pace_;  ///< The time per item of a backlog, with any waits.
  bool in_batch_ = false;

  // A condition variable takes a third system call for each wake-up, and std::semaphore spins.
  sem_t wake_up_{};
  std::atomic<bool> woken_ = false;
  std::atomic<bool> interrupted_ = false;
};

}  // namespace jit
