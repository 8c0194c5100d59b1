// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/exec/own_thread.hpp"

#include <utility>

#include "gst/base/guard.hpp"
#include "gst/base/object_lock.hpp"
#include "gst/base/thread.hpp"

namespace jit {
namespace {

// A task that got no thread stays queued until one is free, and its pad would wait for that at its
// end. So the task keeps the pad, whose lock it will take, and not the pad the task.
void disown_task(GstPad* pad) {
  ObjectPtr<GstTask> task;
  {
    const ObjectLock lock(pad);
    task.reset(std::exchange(GST_PAD_TASK(pad), nullptr));
  }
  if (!task) return;
  gst_task_stop(task.get());
  g_object_set_data_full(G_OBJECT(task.get()), "jit-pad", gst_object_ref(pad), gst_object_unref);
}

}  // namespace

bool OwnThread::start() {
  {
    const std::scoped_lock lock(mutex_);
    interrupted_ = false;
    has_work_ = true;
  }
  const auto loop = [](gpointer given) {
    auto* self = static_cast<OwnThread*>(given);
    guarded(self->pad_, [self] { self->run(); });
  };
  if (gst_pad_start_task(pad_, loop, this, nullptr)) return true;
  disown_task(pad_);
  no_thread();
}

void OwnThread::wake() {
  {
    const std::scoped_lock lock(mutex_);
    has_work_ = true;
  }
  woken_.notify_one();
}

void OwnThread::pause() {
  interrupt();
  gst_pad_pause_task(pad_);
}

bool OwnThread::stop() {
  interrupt();
  return gst_pad_stop_task(pad_) != FALSE;
}

// The pad's task calls this again and again.
void OwnThread::run() {
  std::unique_lock lock(mutex_);
  woken_.wait(lock, [this] { return has_work_ || interrupted_; });
  has_work_ = false;
  for (bool found = true; found && !interrupted_; lock.lock()) {
    lock.unlock();
    found = work_.step();
  }
  const bool pauses = interrupted_;
  lock.unlock();
  if (pauses) gst_pad_pause_task(pad_);
}

void OwnThread::interrupt() {
  const std::scoped_lock lock(mutex_);
  interrupted_ = true;
  woken_.notify_one();
}

}  // namespace jit
