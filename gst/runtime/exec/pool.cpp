// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/exec/pool.hpp"

#include <algorithm>
#include <map>
#include <system_error>
#include <utility>

#include "gst/base/guard.hpp"
#include "gst/base/thread.hpp"
#include "gst/runtime/exec/pooled_executor.hpp"
#include "gst/runtime/exec/processors.hpp"

namespace jit {
namespace {

// Sinks that wait for the clock need spare threads for every frame, so those are kept for a while.
constexpr Duration kSpareLifetime = 2s;
constexpr Duration kThreadRetry = 100ms;

std::shared_ptr<Pool> named(const std::string& name) {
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
    : pool_(named(name)), states_workers_(workers > 0) {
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
  // Without one worker and the clock's thread, nobody would be left to report a failure.
  if (threads_ == 0) {
    alarm_.set(now());
    start_worker();
  }
  if (workers > 0 || members_ == 0)
    scheduler_.set_places(workers > 0 ? workers : usable_processors());
  stating_members_ += workers > 0 ? 1 : 0;
  ++members_;
  dispatch(now());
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

void Pool::start(PooledExecutor& executor) {
  const std::scoped_lock lock(mutex_);
  executor.halted_ = false;
  if (executor.running()) return;
  const Time time = now();
  refresh(executor, time);
  dispatch(time);
}

void Pool::halt(PooledExecutor& executor) {
  Lock lock(mutex_);
  executor.halted_ = true;
  if (PooledExecutor::current() != &executor)
    changed_.wait(lock, [&] { return !executor.running() || !executor.halted_; });
  if (executor.running()) return;
  std::erase(noted_, &executor);
  refresh(executor, now());
}

void Pool::note(PooledExecutor& executor) {
  const std::scoped_lock lock(mutex_);
  if (executor.halted_ || executor.running()) return;
  noted_.push_back(&executor);
  // While all places are taken, changes gather until a worker chooses again.
  if (scheduler_.free_places() > 0) {
    dispatch(now());
  } else {
    ring_by(scheduler_.next_review());
  }
}

void Pool::step_aside(PooledExecutor& executor, std::optional<Time> until) {
  const std::scoped_lock lock(mutex_);
  const Time time = now();
  scheduler_.step_aside(executor, time, until);
  dispatch(time);
}

void Pool::resume(PooledExecutor& executor) {
  const std::scoped_lock lock(mutex_);
  scheduler_.resume(executor, now());
}

void Pool::work() {
  Lock lock(mutex_);
  --called_;
  for (bool wanted = true; wanted;) {
    Time time = now();
    catch_up(time);
    while (auto* executor = static_cast<PooledExecutor*>(scheduler_.take(time))) {
      std::shared_ptr<PooledExecutor> kept = executor->begin_run();
      dispatch(time);
      lock.unlock();
      const std::size_t items = executor->run(time);
      lock.lock();
      scheduler_.finish(*executor, items, time);
      refresh(*executor, time);
      if (executor->halted_) {
        changed_.notify_all();
        // This may be the last reference, and the executor's end takes the lock.
        lock.unlock();
        kept.reset();
        lock.lock();
      }
      catch_up(time);
    }
    if (scheduler_.ready() > 0) ring_by(scheduler_.next_review());
    wanted = sleep(lock, time);
  }
  changed_.notify_all();
}

// False if the thread is to end.
bool Pool::sleep(Lock& lock, Time time) {
  if (members_ == 0) {
    --threads_;
    return false;
  }
  Sleeper self{.since = time};
  sem_init(&self.wake_up, 0, 0);
  sleepers_.push_back(&self);
  if (threads_ > scheduler_.places()) ring_by(sleepers_.front()->since + kSpareLifetime);
  lock.unlock();
  while (sem_wait(&self.wake_up) != 0) {
  }
  lock.lock();
  sem_destroy(&self.wake_up);
  --(self.retires ? retiring_ : called_);
  return !self.retires;
}

void Pool::ring() {
  const std::scoped_lock lock(mutex_);
  ringing_ = Time::max();
  const Time time = now();
  dispatch(time);
  while (threads_ > scheduler_.places() && !sleepers_.empty()) {
    if (const Time ends = sleepers_.front()->since + kSpareLifetime; ends > time) {
      ring_by(ends);
      break;
    }
    retire_oldest();
  }
}

void Pool::catch_up(Time time) {
  scheduler_.review(time);
  for (PooledExecutor* executor : noted_) {
    if (!executor->running()) refresh(*executor, time);
  }
  noted_.clear();
}

void Pool::refresh(PooledExecutor& executor, Time time) {
  scheduler_.update(executor, executor.halted_ ? Load{} : executor.read_load(), time);
  if (executor.halted_) scheduler_.forget(executor, time);
}

void Pool::dispatch(Time time) {
  catch_up(time);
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
    // The last to have worked has the warmest cache, and lets the spare ones grow old.
    sem_post(&sleepers_.back()->wake_up);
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
}

void Pool::retire_oldest() {
  sleepers_.front()->retires = true;
  sem_post(&sleepers_.front()->wake_up);
  sleepers_.pop_front();
  --threads_;
  ++retiring_;
}

void Pool::ring_by(Time time) {
  if (time >= ringing_ || members_ == 0) return;
  ringing_ = time;
  alarm_.set(time);
}

}  // namespace jit
