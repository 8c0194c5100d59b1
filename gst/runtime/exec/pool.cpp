// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/exec/pool.hpp"

#include <algorithm>
#include <map>
#include <system_error>
#include <utility>

#include "gst/base/guard.hpp"
#include "gst/base/log.hpp"
#include "gst/base/thread.hpp"
#include "gst/runtime/exec/pooled_executor.hpp"
#include "gst/runtime/exec/processors.hpp"

namespace jit {
namespace {

// Sinks that wait for the clock need spare threads for every frame, so those are kept for a while.
constexpr Duration kSpareLifetime = 2s;
constexpr Duration kThreadRetry = 100ms;

std::shared_ptr<Pool> pool_named(const std::string& name) {
  static std::mutex mutex;
  static std::map<std::string, std::weak_ptr<Pool>> pools;
  const std::scoped_lock lock(mutex);
  if (std::shared_ptr<Pool> known = pools[name].lock()) return known;
  std::erase_if(pools, [](const auto& each) { return each.second.expired(); });
  auto pool = std::make_shared<Pool>(name);
  pools[name] = pool;
  return pool;
}

}  // namespace

Pool::Membership::Membership(const std::string& name, std::size_t workers)
    : pool_(pool_named(name)), states_workers_(workers > 0) {
  pool_->join(workers);
}

Pool::Membership::~Membership() { pool_->leave(states_workers_); }

Pool::Pool(std::string name) : name_(std::move(name)), alarm_([this] { ring(); }) {}

std::size_t Pool::workers() const {
  const std::scoped_lock lock(mutex_);
  return scheduler_.places();
}

void Pool::set_order(Order order) {
  const std::scoped_lock lock(mutex_);
  scheduler_.set_order(order);
}

void Pool::join(std::size_t workers) {
  const std::scoped_lock lock(mutex_);
  if (workers > 0 && stating_members_ > 0 && workers != scheduler_.places())
    throw WorkersConflict(std::to_string(scheduler_.places()));
  // Without one worker and the timer's thread, nobody would be left to report a failure.
  if (threads_ == 0) {
    alarm_.set(now());
    start_worker();
  }
  if (workers > 0 || members_ == 0)
    scheduler_.set_places(workers > 0 ? workers : usable_processors());
  stating_members_ += workers > 0 ? 1 : 0;
  ++members_;
  GST_CAT_INFO(pool_log(), "pool %s has %zu members and %zu workers", name_.c_str(), members_,
               scheduler_.places());
  dispatch();
}

void Pool::leave(bool stated_workers) {
  Lock lock(mutex_);
  stating_members_ -= stated_workers ? 1 : 0;
  if (--members_ > 0) return;
  alarm_.cancel();
  ringing_ = Time::max();
  while (!sleepers_.empty()) retire_oldest();
  // No thread of ours may be left when the application goes on to unload GStreamer.
  const PooledExecutor* own = PooledExecutor::current();
  const std::size_t this_one = own != nullptr && own->pool_.get() == this ? 1 : 0;
  changed_.wait(lock, [&] { return members_ > 0 || threads_ + retiring_ <= this_one; });
}

void Pool::work() {
  Lock lock(mutex_);
  --called_;
  for (bool wanted = true; wanted; wanted = sleep(lock)) {
    while (PooledExecutor* executor = take()) {
      std::shared_ptr<PooledExecutor> kept = executor->shared_from_this();
      executor->run(lock);
      if (!executor->state_.halted) continue;
      changed_.notify_all();
      // This may be the last reference, and the executor's destructor takes the lock.
      lock.unlock();
      kept.reset();
      lock.lock();
    }
  }
  changed_.notify_all();
}

PooledExecutor* Pool::take() {
  const Time time = now();
  review(time);
  auto* executor = static_cast<PooledExecutor*>(scheduler_.take(time));
  dispatch();
  return executor;
}

// False if the thread is to end.
bool Pool::sleep(Lock& lock) {
  if (members_ == 0) {
    --threads_;
    return false;
  }
  Sleeper self{now()};
  sleepers_.push_back(&self);
  if (threads_ > scheduler_.places()) ring_by(sleepers_.front()->since + kSpareLifetime);
  self.woken.wait(lock, [&] { return self.has_work.has_value(); });
  const bool has_work = self.has_work == true;
  --(has_work ? called_ : retiring_);
  return has_work;
}

void Pool::ring() {
  const std::scoped_lock lock(mutex_);
  ringing_ = Time::max();
  dispatch();
  while (threads_ > scheduler_.places() && !sleepers_.empty()) {
    if (const Time ends = sleepers_.front()->since + kSpareLifetime; ends > now()) {
      ring_by(ends);
      break;
    }
    retire_oldest();
  }
}

void Pool::review(Time time) {
  for (const Scheduler::Task* task : scheduler_.review(time)) {
    GST_CAT_INFO(pool_log(), "%s: has hung, and loses its place in pool %s",
                 static_cast<const PooledExecutor*>(task)->path_.get(), name_.c_str());
  }
}

void Pool::dispatch() {
  const Time time = now();
  review(time);
  const std::size_t startable = std::min(scheduler_.ready(), scheduler_.free_places());
  while (called_ < startable && call_worker()) {
  }
  if (called_ < startable) ring_by(time + kThreadRetry);
  if (scheduler_.ready() > startable) ring_by(scheduler_.next_review());
}

bool Pool::call_worker() try {
  if (sleepers_.empty()) {
    start_worker();
  } else {
    // The last thread to have worked has the warmest cache, and spare threads are left to retire.
    sleepers_.back()->wake(true);
    sleepers_.pop_back();
    ++called_;
  }
  return true;
} catch (const std::system_error&) {
  // The pool goes on with the threads that it has, and tries again.
  if (!std::exchange(short_of_threads_, true)) report_exception(nullptr);
  return false;
}

void Pool::start_worker() {
  start_thread("jit:" + name_, [self = shared_from_this()] { self->work(); });
  ++threads_;
  ++called_;
  short_of_threads_ = false;
  GST_CAT_DEBUG(pool_log(), "pool %s starts a thread, and has %zu", name_.c_str(), threads_);
}

void Pool::retire_oldest() {
  sleepers_.front()->wake(false);
  sleepers_.pop_front();
  --threads_;
  ++retiring_;
  GST_CAT_DEBUG(pool_log(), "pool %s ends a thread, and has %zu", name_.c_str(), threads_);
}

void Pool::ring_by(Time time) {
  if (time >= ringing_ || members_ == 0) return;
  ringing_ = time;
  alarm_.set(time);
}

}  // namespace jit
