// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/exec/pooled_executor.hpp"

#include <algorithm>
#include <utility>

#include "gst/runtime/exec/running_stage.hpp"

namespace jit {

PooledExecutor::PooledExecutor(const std::string& pool, GstPad* pad, Work work)
    : membership_(std::in_place, pool, 0),
      pool_(membership_->pool()),
      pad_(pad),
      work_(std::move(work)) {}

PooledExecutor::~PooledExecutor() { pool_->halt(*this); }

PooledExecutor* PooledExecutor::current() { return running_stage().worker; }

bool PooledExecutor::start() {
  pool_->start(*this);
  return true;
}

void PooledExecutor::pause() { pool_->halt(*this); }

bool PooledExecutor::stop() {
  pause();
  membership_.reset();
  return true;
}

void PooledExecutor::publish(const Backlog& backlog) {
  input_.store(static_cast<std::uint32_t>(backlog.data_items), std::memory_order_relaxed);
  captured_.store(backlog.captured, std::memory_order_relaxed);
  if (next_.load(std::memory_order_relaxed) != backlog.next) next_ = backlog.next;
}

void PooledExecutor::note_arrival(bool pushed) {
  const PooledExecutor* feeder = current();
  const bool inside = pushed && feeder != nullptr && feeder->pool_ == pool_;
  const Account* account = inside ? feeder->paying_.get() : nullptr;
  if (fed_by_ == account) return;
  fed_by_ = account;
  const std::scoped_lock lock(pool_->mutex_);
  payer = inside ? feeder->paying_ : own;
  depth = inside ? feeder->depth + 1 : 0;
  if (!running()) pool_->refresh(*this, now());
}

void PooledExecutor::set_weight(double weight) {
  const std::scoped_lock lock(pool_->mutex_);
  pool_->scheduler_.set_weight(*this, weight, now());
}

void PooledExecutor::forget_outputs() {
  relinked_ = true;
  wake();
}

void PooledExecutor::begin_wait() {
  begin_appointment(std::nullopt);
  ++waits_;
}

void PooledExecutor::end_wait() {
  --waits_;
  end_appointment();
}

void PooledExecutor::begin_appointment(std::optional<Time> until) {
  if (waits_ > 0) return;
  stepped_aside_ = true;
  pool_->step_aside(*this, until);
}

void PooledExecutor::end_appointment() {
  if (waits_ == 0 && stepped_aside_) pool_->resume(*this);
}

void PooledExecutor::wake() {
  if (is_news()) pool_->note(*this);
}

Load PooledExecutor::read_load() {
  touched_ = false;
  return {next_, input_, static_cast<std::uint32_t>(std::max(output_.load(), 0)),
          full_outputs_ > 0 && !relinked_, captured_};
}

std::shared_ptr<PooledExecutor> PooledExecutor::begin_run() {
  touched_ = true;
  if (paying_ != payer) paying_ = payer;
  return shared_from_this();
}

std::size_t PooledExecutor::run(Time& time) {
  const Time quantum_ends = time + Scheduler::kQuantum;
  const Next first = load.next;
  running_stage().worker = this;
  stepped_aside_ = false;
  if (first != Next::kEvent && relinked_) relinked_ = false;
  GST_PAD_STREAM_LOCK(pad_);
  if (work_.plan && std::exchange(planned_, turn()) != turn()) work_.plan(planned_);
  std::size_t items = 0;
  for (bool more = true; more;) {
    more = work_.step();
    items += more ? 1 : 0;
    time = now();
    more = more && time < quantum_ends && items < batch() && can_go_on(first);
  }
  GST_PAD_STREAM_UNLOCK(pad_);
  running_stage().worker = nullptr;
  return items;
}

// Data and events are ranked apart, so a batch is of one kind.
bool PooledExecutor::can_go_on(Next first) const {
  if (halted_ || stepped_aside_) return false;
  return first == Next::kEvent ? next_ == Next::kEvent : next_ == Next::kData && full_outputs_ == 0;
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
  feeder_->output_ += count - std::exchange(items_, count);
  if (std::exchange(full_, full) != full) feeder_->full_outputs_ += full ? 1 : -1;
  if (feeder_->next_ != Next::kNothing) feeder_->wake();
}

void PooledExecutor::Feedback::reset() {
  report(0, false);
  feeder_.reset();
}

}  // namespace jit
