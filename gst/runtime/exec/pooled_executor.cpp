// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/exec/pooled_executor.hpp"

#include <mutex>
#include <utility>

#include "gst/base/log.hpp"
#include "gst/runtime/exec/running_stage.hpp"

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

PooledExecutor::PooledExecutor(const std::string& pool, GstPad* pad, Work work)
    : membership_(std::in_place, pool, 0),
      pool_(membership_->pool()),
      pad_(pad),
      path_(gst_object_get_path_string(GST_OBJECT(pad))),
      work_(std::move(work)) {}

PooledExecutor* PooledExecutor::current() { return running_stage().worker; }

bool PooledExecutor::start() {
  const std::scoped_lock lock(pool_->mutex_);
  state_.halted = false;
  update_load();
  pool_->dispatch();
  return true;
}

bool PooledExecutor::stop() {
  pause();
  membership_.reset();
  return true;
}

void PooledExecutor::pause() {
  Pool::Lock lock(pool_->mutex_);
  state_.halted = true;
  if (current() != this && running()) {
    GST_CAT_DEBUG(pool_log(), "%s: halting, waits for the running step", path_.get());
    pool_->changed_.wait(lock, [this] { return !running() || !state_.halted; });
    GST_CAT_DEBUG(pool_log(), "%s: the wait for the running step is over", path_.get());
  }
  update_load();
}

void PooledExecutor::publish(const Backlog& backlog) {
  const std::scoped_lock lock(pool_->mutex_);
  state_.backlog = backlog;
  update_load();
}

void PooledExecutor::wake() {
  const std::scoped_lock lock(pool_->mutex_);
  if (queued()) pool_->dispatch();
}

void PooledExecutor::note_arrival(bool pushed) {
  const PooledExecutor* feeder = current();
  const bool inside = pushed && feeder != nullptr && feeder->pool_ == pool_;
  const std::scoped_lock lock(pool_->mutex_);
  payer = inside ? feeder->payer : own;
  depth = inside ? feeder->depth + 1 : 0;
}

void PooledExecutor::set_weight(double weight) {
  const std::scoped_lock lock(pool_->mutex_);
  pool_->scheduler_.set_weight(*this, weight);
}

void PooledExecutor::forget_outputs() {
  const std::scoped_lock lock(pool_->mutex_);
  state_.relinked = true;
  update_load();
  pool_->dispatch();
}

void PooledExecutor::begin_wait() {
  begin_sync_wait(std::nullopt);
  ++waits_;
}

void PooledExecutor::end_wait() {
  --waits_;
  end_sync_wait();
}

void PooledExecutor::begin_sync_wait(std::optional<Time> until) {
  if (waits_ > 0) return;
  GST_CAT_LOG(pool_log(), "%s: gives up its place for a wait", path_.get());
  stepped_aside_ = true;
  const std::scoped_lock lock(pool_->mutex_);
  Scheduler::step_aside(*this, now(), until);
  pool_->dispatch();
}

void PooledExecutor::end_sync_wait() {
  if (waits_ > 0 || !stepped_aside_) return;
  GST_CAT_LOG(pool_log(), "%s: takes its place back", path_.get());
  const std::scoped_lock lock(pool_->mutex_);
  pool_->scheduler_.resume(*this, now());
}

void PooledExecutor::update_load() {
  if (state_.halted) {
    if (!running()) pool_->scheduler_.forget(*this, now());
    return;
  }
  const Backlog& backlog = state_.backlog;
  const Load fresh{backlog.next, static_cast<std::uint32_t>(backlog.data_items),
                   static_cast<std::uint32_t>(state_.output),
                   state_.full_outputs > 0 && !state_.relinked, backlog.captured};
  if (fresh.output_full != load.output_full) {
    GST_CAT_DEBUG(pool_log(), "%s: %s", path_.get(),
                  fresh.output_full ? "output is full, waits for room" : "output has room");
  }
  const bool was_queued = queued();
  pool_->scheduler_.update(*this, fresh, now());
  if (queued() && !was_queued) GST_CAT_LOG(pool_log(), "%s: waits for a worker", path_.get());
}

void PooledExecutor::run(Pool::Lock& lock) {
  const Next first = load.next;
  if (first != Next::kEvent) state_.relinked = false;
  lock.unlock();

  GST_CAT_LOG(pool_log(), "%s: has a worker", path_.get());
  const Time quantum_ends = now() + Scheduler::kQuantum;
  running_stage().worker = this;
  stepped_aside_ = false;
  GST_PAD_STREAM_LOCK(pad_);
  if (work_.plan && std::exchange(planned_, turn()) != turn()) work_.plan(planned_);
  std::size_t items = 0;
  while (work_.step()) {
    if (++items == max_items() || now() >= quantum_ends) break;
    const std::scoped_lock relock(pool_->mutex_);
    if (!can_go_on(first)) break;
  }
  GST_PAD_STREAM_UNLOCK(pad_);
  running_stage().worker = nullptr;
  GST_CAT_LOG(pool_log(), "%s: frees its worker after %zu items", path_.get(), items);

  lock.lock();
  pool_->scheduler_.finish(*this, items, now());
  update_load();
}

// Data and events are ranked apart, so a quantum is for one kind.
bool PooledExecutor::can_go_on(Next first) const {
  if (state_.halted || stepped_aside_) return false;
  const Next next = state_.backlog.next;
  return first == Next::kEvent ? next == first : next == Next::kData && state_.full_outputs == 0;
}

void PooledExecutor::Feedback::note_feeder() {
  PooledExecutor* feeder = current();
  if (feeder == feeder_.get()) return;
  reset();
  if (feeder != nullptr) feeder_ = feeder->shared_from_this();
}

void PooledExecutor::Feedback::report(std::size_t items, bool full) {
  const auto count = static_cast<std::int32_t>(items);
  if (!feeder_ || (count == items_ && full == full_)) return;
  const std::scoped_lock lock(feeder_->pool_->mutex_);
  feeder_->state_.output += count - std::exchange(items_, count);
  if (std::exchange(full_, full) != full) feeder_->state_.full_outputs += full ? 1 : -1;
  feeder_->update_load();
  if (feeder_->queued()) feeder_->pool_->dispatch();
}

void PooledExecutor::Feedback::reset() {
  report(0, false);
  feeder_.reset();
}

}  // namespace jit
