// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>
#include <semaphore.h>

#include <atomic>
#include <functional>

#include "gst/runtime/executor.hpp"

namespace jit {

/// The thread is the source pad's task, so applications get the usual stream-status messages.
class OwnThread : public Executor {
 public:
  OwnThread(GstPad* pad, std::function<bool()> step);
  ~OwnThread() override;
  OwnThread(const OwnThread&) = delete;
  OwnThread& operator=(const OwnThread&) = delete;

  bool start() override;
  void pause() override;
  bool stop() override;
  void wake() override;
  [[nodiscard]] bool is_woken() const override { return woken_; }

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
