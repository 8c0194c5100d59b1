// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/exec/own_thread.hpp"

#include <utility>

#include "gst/base/clock.hpp"
#include "gst/base/guard.hpp"
#include "gst/base/object_lock.hpp"
#include "gst/base/thread.hpp"
#include "gst/core/sched/scheduler.hpp"

namespace jit {
namespace {

// Timing a cheap item would double its cost, so this many are timed as one. Few are then miscounted
// when items stop being cheap.
constexpr int kLargestBatch = 8;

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

OwnThread::OwnThread(GstPad* pad, Work work) : pad_(pad), work_(std::move(work)) {
  sem_init(&wake_up_, 0, 0);
}

OwnThread::~OwnThread() { sem_destroy(&wake_up_); }

bool OwnThread::start() {
  interrupted_ = false;
  wake();
  const auto loop = [](gpointer given) {
    auto* self = static_cast<OwnThread*>(given);
    guarded(self->pad_, [self] { self->run(); });
  };
  if (gst_pad_start_task(pad_, loop, this, nullptr)) return true;
  disown_task(pad_);
  no_thread();
}

void OwnThread::publish(const Backlog& backlog) {
  backlog_.store(backlog.next == Next::kData ? backlog.data_items : 0, std::memory_order_relaxed);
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
  while (!interrupted_ && (backlog_ > 1 && work_.end_batch ? work_off_backlog() : work_.step())) {
  }
  if (interrupted_) gst_pad_pause_task(pad_);
}

bool OwnThread::work_off_backlog() {
  const Time began = now();
  in_batch_ = Scheduler::is_cheap(pace_);
  const int most = in_batch_ ? kLargestBatch : 1;
  int items = 0;
  while (items < most && backlog_ > 0 && !interrupted_ && work_.step()) ++items;
  if (std::exchange(in_batch_, false)) work_.end_batch();
  if (items > 0) pace_.add((now() - began) / items);
  return true;
}

void OwnThread::interrupt() {
  interrupted_ = true;
  wake();
}

}  // namespace jit
