// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <memory>

#include "gst/runtime/exec/pooled_executor.hpp"
#include "gst/runtime/stage/control.hpp"

namespace jit {

/// The scope of every wait of ours for room or for an answer. If the thread is running a stage, the
/// time is left out of that stage's cost, and a pool's worker gives up its place.
class Blocked {
 public:
  Blocked() : control_(Control::current()), worker_(PooledExecutor::current()) {
    if (control_) control_->begin_backpressure();
    if (worker_ != nullptr) worker_->begin_wait();
  }
  ~Blocked() {
    if (worker_ != nullptr) worker_->end_wait();
    if (control_) control_->end_wait();
  }
  Blocked(const Blocked&) = delete;
  Blocked& operator=(const Blocked&) = delete;

 private:
  std::shared_ptr<Control> control_;
  PooledExecutor* worker_;
};

}  // namespace jit
