// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/own_thread.hpp"

#include <utility>

#include "gst/runtime/clock.hpp"

namespace jit {

OwnThread::OwnThread(GstPad* pad, std::function<bool()> step) : pad_(pad), step_(std::move(step)) {
  sem_init(&wake_up_, 0, 0);
}

OwnThread::~OwnThread() { sem_destroy(&wake_up_); }

bool OwnThread::start() {
  interrupted_ = false;
  wake();
  const auto loop = [](gpointer self) { static_cast<OwnThread*>(self)->run(); };
  return gst_pad_start_task(pad_, loop, this, nullptr) != FALSE;
}

void OwnThread::wake() {
  if (!woken_.exchange(true)) sem_post(&wake_up_);
}

void OwnThread::pause() {
  interrupt();
  gst_pad_pause_task(pad_);
}

bool OwnThread::stop() {
  interrupt();
  return gst_pad_stop_task(pad_) != FALSE;
}

void OwnThread::run() {
  if (sem_wait(&wake_up_) != 0) return;  // A signal. The task calls again.
  woken_ = false;
  const PinnedClock pinned;
  while (!interrupted_ && step_()) {
  }
  if (interrupted_) gst_pad_pause_task(pad_);
}

void OwnThread::interrupt() {
  interrupted_ = true;
  wake();
}

}  // namespace jit
