// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/stage/stage.hpp"

#include <algorithm>
#include <utility>

#include "gst/base/clock.hpp"
#include "gst/base/element.hpp"
#include "gst/base/spin.hpp"
#include "gst/runtime/exec/blocked.hpp"
#include "gst/runtime/stage/release.hpp"
#include "gst/runtime/stream/allocation.hpp"
#include "gst/runtime/stream/control_events.hpp"
#include "gst/runtime/stream/media.hpp"

namespace jit {
namespace {

// Within a pool's batch, the feeder is told of room only after this many items, or when the worker
// waits. Woken for each, it would pass each on alone, and so would every stage before it.
constexpr std::size_t kMostUntold = 64;

}  // namespace

Stage::Stage(GstElement* owner, const PoolChoice& pool, GstPad* input, GstPad* output, Hooks hooks)
    : owner_(owner),
      pool_(pool),
      input_(input),
      output_(output),
      hooks_(std::move(hooks)),
      control_(std::make_shared<Control>(input, output, hooks_.head)) {
  spin_before_sleeping(mutex_);
}

bool Stage::activate() {
  const std::string pool = pool_.name();
  pooled_ = !pool.empty();
  control_->reset();
  control_->set_workplace(pool, lanes_);
  const std::shared_ptr<Executor> executor = pool_.make_executor(
      output_,
      {[this] { return guarded_step(); }, [this](const Turn& turn) { control_->set_turn(turn); },
       [this] { guarded(owner_, [this] { end_batch(); }); }, [this] { tell_feeder(); }});
  {
    const std::scoped_lock lock(mutex_);
    state_ = {.active = true};
    inbox_ = {.settings = inbox_.settings};
    fork_watch_ = {};
    inbox_.resume();
    executor_ = executor;
  }
  return executor->start();
}

bool Stage::deactivate() {
  {
    const std::scoped_lock lock(mutex_);
    state_.active = false;
  }
  refuse_input();
  const std::shared_ptr<Executor> running = executor();
  const bool stopped = !running || running->stop();
  control_->let_go();
  const std::scoped_lock lock(mutex_);
  inbox_.fifo = {};
  feedback_.reset();
  return stopped;
}

void Stage::refuse_input() {
  const std::scoped_lock lock(mutex_);
  inbox_.flow = GST_FLOW_FLUSHING;
  publish();
  changed_.notify_all();
}

QueueSettings Stage::settings() const {
  const std::scoped_lock lock(mutex_);
  return inbox_.settings;
}

void Stage::configure(const std::function<void(QueueSettings&)>& change) {
  Lock lock(mutex_);
  change(inbox_.settings);
  leaky_ = inbox_.settings.leaky != Leaky::kNo;
  publish();
  changed_.notify_all();
  lock.unlock();
  if (hooks_.configured) hooks_.configured();
}

void Stage::set_allowance(std::size_t items) {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(inbox_.allowance, items) != items) publish();
}

GstFlowReturn Stage::chain(Item data) {
  if (refusing_) {
    if (const GstFlowReturn result = flow(); result != GST_FLOW_OK) return result;
  }
  Fifo::Entry entry = Fifo::measure(std::move(data), PooledExecutor::rough_time(), input_);
  // A leaky queue is put behind a tee so that its branch does not slow the others down. Alone on
  // its path it slows nobody, and pacing the gate spares the work on frames that it would drop.
  control_->set_detached(leaky_ && fork_watch_.behind_fork(input_, entry.arrived));
  control_->arrive(entry.arrived);

  Lock lock(mutex_);
  const auto settled = [this] { return inbox_.input_flow() != GST_FLOW_OK || inbox_.has_room(); };
  if (!settled()) {
    lock.unlock();  // To wait, a worker takes the lock of the stage that it is running.
    const Blocked blocked;
    lock.lock();
    changed_.wait(lock, settled);
  }
  if (inbox_.input_flow() != GST_FLOW_OK) {
    control_->keep_waiting(inbox_.fifo.data_items());
    return inbox_.input_flow();
  }
  if (const std::size_t lost = inbox_.add_data(std::move(entry)); lost > 0)
    control_->discard(lost, inbox_.settings.leaky == Leaky::kUpstream);
  executor_->note_arrival(true);
  feedback_.note_feeder();
  publish_and_wake(lock);
  return GST_FLOW_OK;
}

void Stage::admit(Item item) {
  if (auto* event = std::get_if<EventPtr>(&item)) {
    enqueue_event(std::move(*event));
    return;
  }
  Fifo::Entry entry = Fifo::measure(std::move(item), now(), input_);
  Lock lock(mutex_);
  if (inbox_.input_flow() != GST_FLOW_OK) return;
  control_->arrive(entry.arrived);
  inbox_.fifo.push(std::move(entry));
  executor_->note_arrival(false);
  feedback_.reset();
  publish_and_wake(lock);
}

void Stage::offer(std::optional<Time> captured) {
  Lock lock(mutex_);
  if (std::exchange(inbox_.offer, captured) != captured) publish_and_wake(lock);
}

void Stage::publish() {
  const bool takes = inbox_.input_flow() == GST_FLOW_OK;
  refusing_.store(!takes, std::memory_order_relaxed);
  if (executor_) executor_->publish(inbox_.backlog());
  if (std::exchange(state_.untold, 0) > 0) changed_.notify_all();
  if (!feedback_.has_feeder()) return;
  // A stage that refuses data must not keep its feeder from finding that out.
  feedback_.report(takes ? inbox_.fifo.data_items() : 0, takes && !inbox_.has_room());
}

void Stage::publish_and_wake(Lock& lock) {
  publish();
  const std::shared_ptr<Executor> executor =
      executor_ && !executor_->is_woken() ? executor_ : nullptr;
  lock.unlock();
  if (executor) executor->wake();
}

std::shared_ptr<Executor> Stage::executor() const {
  const std::scoped_lock lock(mutex_);
  return executor_;
}

bool Stage::sink_event(EventPtr event) {
  const GstEventType type = GST_EVENT_TYPE(event.get());
  if (type == GST_EVENT_FLUSH_START) return flush_start(std::move(event));
  if (type == GST_EVENT_FLUSH_STOP) return flush_stop(std::move(event));
  if (!GST_EVENT_IS_SERIALIZED(event.get())) {
    return control_->take_downstream_event(event.get()) ||
           gst_pad_push_event(output_, event.release());
  }
  const GstFlowReturn result = enqueue_event(std::move(event));
  // No buffer follows EOS, so upstream will never learn of the failure and report it.
  if (type == GST_EVENT_EOS && is_fatal(result)) post_flow_error(result);
  return result == GST_FLOW_OK;
}

GstFlowReturn Stage::enqueue_event(EventPtr event) {
  const std::optional<Pacing> pacing = parse_pacing(event.get());
  Lock lock(mutex_);
  if (GST_EVENT_TYPE(event.get()) == GST_EVENT_EOS && inbox_.settings.flush_on_eos)
    control_->discard(inbox_.drop_old_data(true), false);
  if (!inbox_.add_event(std::move(event))) return inbox_.flow;
  if (pacing) {
    inbox_.one_slot = pacing->policy != Policy::kPredictive;
    control_->set_pacing(pacing);
    if (executor_) executor_->set_weight(pacing->weight);
  }

  publish_and_wake(lock);
  return GST_FLOW_OK;
}

bool Stage::flush_start(EventPtr event) {
  const bool forwarded = gst_pad_push_event(output_, event.release());
  refuse_input();
  if (const std::shared_ptr<Executor> running = executor()) running->pause();
  return forwarded;
}

bool Stage::flush_stop(EventPtr event) {
  const bool forwarded = gst_pad_push_event(output_, event.release());
  control_->flush();
  std::unique_lock lock(mutex_);
  Inbox flushed{.fifo = std::exchange(inbox_.fifo, {})};
  lock.unlock();
  for (const EventPtr& kept : flushed.flush()) gst_pad_store_sticky_event(output_, kept.get());
  lock.lock();
  if (!state_.active) return forwarded;
  inbox_.resume();
  publish();
  executor_->start();
  return forwarded;
}

bool Stage::sink_query(GstQuery* query) {
  if (!GST_QUERY_IS_SERIALIZED(query)) return gst_pad_peer_query(output_, query);

  const Blocked blocked;
  std::unique_lock lock(mutex_);
  if (inbox_.flow != GST_FLOW_OK) return false;
  state_.query_result.reset();
  inbox_.fifo.push(Fifo::measure(query, {}, input_));
  publish_and_wake(lock);
  lock.lock();
  changed_.wait(lock, [this] {
    return state_.query_result || (inbox_.flow != GST_FLOW_OK && !state_.query_running);
  });
  if (state_.query_result) return *state_.query_result;
  inbox_.fifo.remove_if([](const Item& item) { return std::holds_alternative<GstQuery*>(item); });
  publish();
  return false;
}

bool Stage::src_event(EventPtr event) {
  if (control_->take_upstream_event(event.get())) return true;
  if (GST_EVENT_TYPE(event.get()) == GST_EVENT_RECONFIGURE) {
    Lock lock(mutex_);
    if (executor_) executor_->forget_outputs();
    if (inbox_.flow == GST_FLOW_NOT_LINKED) {
      inbox_.flow = GST_FLOW_OK;
      publish_and_wake(lock);
    }
  }
  return gst_pad_event_default(output_, GST_OBJECT_PARENT(output_), event.release());
}

bool Stage::src_query(GstQuery* query) {
  if (GST_QUERY_TYPE(query) == GST_QUERY_SCHEDULING) {
    gst_query_add_scheduling_mode(query, GST_PAD_MODE_PUSH);
    return true;
  }
  if (!gst_pad_query_default(output_, GST_OBJECT_PARENT(output_), query)) return false;
  if (GST_QUERY_TYPE(query) == GST_QUERY_LATENCY) control_->amend_latency(query);
  if (GST_QUERY_TYPE(query) == GST_QUERY_POSITION) {
    const std::scoped_lock lock(mutex_);
    inbox_.correct_position(query);
  }
  return true;
}

GstFlowReturn Stage::flow() const {
  const std::scoped_lock lock(mutex_);
  return inbox_.input_flow();
}

bool Stage::has_room() const {
  const std::scoped_lock lock(mutex_);
  return inbox_.has_room();
}

std::size_t Stage::items() const {
  const std::scoped_lock lock(mutex_);
  return inbox_.fifo.items();
}

std::size_t Stage::data_items() const {
  const std::scoped_lock lock(mutex_);
  return inbox_.fifo.data_items();
}

Fifo::Level Stage::level() const {
  const std::scoped_lock lock(mutex_);
  return inbox_.fifo.level();
}

std::uint64_t Stage::dropped() const {
  const std::scoped_lock lock(mutex_);
  return inbox_.dropped;
}

bool Stage::guarded_step() {
  if (const auto found = guarded(owner_, std::optional<bool>(), [this] { return step(); }))
    return *found;
  // Whoever waits for room or for the answer to a query would wait for ever.
  const std::scoped_lock lock(mutex_);
  if (inbox_.flow == GST_FLOW_OK) inbox_.flow = GST_FLOW_ERROR;
  state_.query_running = false;
  publish();
  changed_.notify_all();
  return false;
}

bool Stage::step() {
  std::unique_lock lock(mutex_);
  if (inbox_.fifo.items() == 0 && std::exchange(inbox_.offer, std::nullopt)) {
    publish();
    lock.unlock();
    hooks_.turn();
    lock.lock();
  }
  if (inbox_.flow != GST_FLOW_OK || inbox_.fifo.items() == 0) return false;
  Fifo::Entry entry = inbox_.pop();
  const bool in_batch = executor_->in_batch();
  const bool tells_later = in_batch && pooled_;
  tells_later && ++state_.untold < kMostUntold ? executor_->publish(inbox_.backlog()) : publish();
  state_.query_running = std::holds_alternative<GstQuery*>(entry.item);
  lock.unlock();

  if (auto* event = std::get_if<EventPtr>(&entry.item)) {
    push_event(std::move(*event));
  } else if (auto* const* query = std::get_if<GstQuery*>(&entry.item)) {
    run_query(*query);
  } else {
    take_result(push_data(std::move(entry), in_batch));
  }
  if (!in_batch) hooks_.stepped();
  return true;
}

GstFlowReturn Stage::push_data(Fifo::Entry entry, bool in_batch) {
  if (lanes_ > 1) {
    control_->deal();
    started_ = now();
  } else if (unfinished_++ == 0) {
    started_ = control_->start(first_buffer(entry.item));
  }
  if (!in_batch || !pooled_) changed_.notify_all();
  GstFlowReturn result = GST_FLOW_OK;
  if (auto* buffer = std::get_if<BufferPtr>(&entry.item)) {
    account_for_stage(*buffer, entry.arrived, std::max(started_, entry.arrived));
    result =
        hooks_.push ? hooks_.push(std::move(*buffer)) : gst_pad_push(output_, buffer->release());
  } else {
    result = gst_pad_push_list(output_, std::get<BufferListPtr>(entry.item).release());
  }
  if (result != GST_FLOW_OK) control_->spoil();
  if (!in_batch) finish();
  return result;
}

void Stage::finish() {
  if (unfinished_ > 0) control_->finish(std::exchange(unfinished_, 0));
}

void Stage::tell_feeder() {
  const std::scoped_lock lock(mutex_);
  if (state_.untold > 0) publish();
}

void Stage::end_batch() {
  if (pooled_) tell_feeder();
  finish();
  hooks_.stepped();
}

void Stage::push_event(EventPtr event) {
  const GstEventType type = GST_EVENT_TYPE(event.get());
  if (type == GST_EVENT_CAPS) control_->spoil();
  if (type == GST_EVENT_EOS && hooks_.before_eos) hooks_.before_eos();
  release_frames_if_asked(output_, event.get());
  // Sinks preroll on EOS and gaps, and wait for their time. `concat` holds a stream's start.
  std::optional<Blocked> blocked;
  if (type == GST_EVENT_EOS || type == GST_EVENT_GAP || type == GST_EVENT_STREAM_START)
    blocked.emplace();
  if (hooks_.push_event) {
    hooks_.push_event(std::move(event));
  } else {
    gst_pad_push_event(output_, event.release());
  }
}

void Stage::run_query(GstQuery* query) {
  std::optional<Blocked> blocked(std::in_place);  // It waits behind the frames in any stock queue.
  const bool answered = gst_pad_peer_query(output_, query);
  blocked.reset();
  if (answered && GST_QUERY_TYPE(query) == GST_QUERY_ALLOCATION) reserve_buffers(query);
  const std::scoped_lock lock(mutex_);
  state_.query_running = false;
  state_.query_result = answered;
  changed_.notify_all();
}

void Stage::take_result(GstFlowReturn result) {
  if (result >= GST_FLOW_OK) return;
  std::unique_lock lock(mutex_);
  if (inbox_.flow != GST_FLOW_OK) return;
  changed_.notify_all();
  if (result == GST_FLOW_EOS) {
    inbox_.end_downstream();
    publish();
    control_->keep_waiting(inbox_.fifo.data_items());
    return;
  }
  inbox_.flow = result;
  publish();
  if (!inbox_.eos_received || !is_fatal(result)) return;
  lock.unlock();
  post_flow_error(result);
  gst_pad_push_event(output_, gst_event_new_eos());
}

void Stage::post_flow_error(GstFlowReturn flow) const { GST_ELEMENT_FLOW_ERROR(owner_, flow); }

}  // namespace jit
