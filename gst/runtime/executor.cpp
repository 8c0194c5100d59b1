// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/executor.hpp"

#include <utility>

namespace jit {

Executor::Executor(GstPad* pad, std::function<bool()> step) : pad_(pad), step_(std::move(step)) {
  sem_init(&wake_up_, 0, 0);
}

Executor::~Executor() { sem_destroy(&wake_up_); }

bool Executor::start() {
  interrupted_ = false;
  wake();
  const auto loop = [](gpointer self) { static_cast<Executor*>(self)->run(); };
  return gst_pad_start_task(pad_, loop, this, nullptr) != FALSE;
}

void Executor::wake() {
  if (!woken_.exchange(true)) sem_post(&wake_up_);
}

void Executor::pause() {
  interrupt();
  gst_pad_pause_task(pad_);
}

bool Executor::stop() {
  interrupt();
  return gst_pad_stop_task(pad_) != FALSE;
}

void Executor::run() {
  if (sem_wait(&wake_up_) != 0) return;  // A signal. The task calls again.
  woken_ = false;
  while (!interrupted_ && step_()) {
  }
  if (interrupted_) gst_pad_pause_task(pad_);
}

void Executor::interrupt() {
  interrupted_ = true;
  wake();
}

}  // namespace jit
