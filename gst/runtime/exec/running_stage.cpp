// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/exec/running_stage.hpp"

#include "gst/runtime/exec/pooled_executor.hpp"

namespace jit {

RunningStage& running_stage() {
  thread_local RunningStage stage;
  return stage;
}

Blocked::Blocked() : timer_(running_stage().timer.lock()), worker_(running_stage().worker) {
  if (timer_) timer_->begin_backpressure();
  if (worker_ != nullptr) worker_->begin_wait();
}

Blocked::~Blocked() {
  if (worker_ != nullptr) worker_->end_wait();
  if (timer_) timer_->end_wait();
}

}  // namespace jit
