// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <condition_variable>
#include <cstddef>
#include <mutex>

#include "gst/runtime/exec/executor.hpp"

namespace jit {

/// The thread is the src pad's task, so applications get the usual stream-status messages.
class OwnThread : public Executor {
 public:
  OwnThread(GstPad* pad, Work work) : pad_(pad), work_(std::move(work)) {}

  bool start() override;
  void pause() override;
  bool stop() override;
  void wake() override;

 private:
  void run();
  void interrupt();

  GstPad* pad_;
  Work work_;
  std::mutex mutex_;
  std::condition_variable woken_;
  bool has_work_ = false;
  bool interrupted_ = false;
};

}  // namespace jit
