// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/stage/stage.hpp"

#include <utility>

#include "gst/base/clock.hpp"
#include "gst/base/log.hpp"
#include "gst/runtime/exec/running_stage.hpp"
#include "gst/runtime/graph/topology.hpp"
#include "gst/runtime/stage/release.hpp"
#include "gst/runtime/stage/stage_output.hpp"
#include "gst/runtime/stream/allocation.hpp"
#include "gst/runtime/stream/control_events.hpp"
#include "gst/runtime/stream/media.hpp"

namespace jit {
namespace {

// A new branch of a tee announces itself only upstream.
constexpr Duration kForkCheckInterval = 500ms;

}  // namespace

Stage::Stage(GstElement* owner, const PoolChoice& pool, GstPad* sink_pad, GstPad* src_pad)
    : owner_(owner),
      pool_(pool),
      sink_pad_(sink_pad),
      src_pad_(src_pad),
      control_(
          std::make_shared<Control>([this](const Outbox& messages) { head_->reconsider(messages); },
                                    std::make_unique<StageOutput>(src_pad))),
      stats_(owner, [this](GstStructure* fields) { describe(fields); }, this) {}

void Stage::set_lanes(std::shared_ptr<Lanes> lanes) {
  if (lanes) lanes->configure(settings());
  const std::scoped_lock lock(mutex_);
  lanes_.swap(lanes);
}

void Stage::describe(GstStructure* fields) const {
  jit::describe(*control_, fields);
  head_->describe(fields);
  if (const auto copies = lanes()) copies->describe(fields);
  count_staleness_from_start(control_->watchdog(), fields);
}

bool Stage::activate() {
  const std::string pool = pool_.name();
  GST_CAT_INFO_OBJECT(stage_log(), log_subject(src_pad_), "starting on %s%s",
                      pool.empty() ? "its own thread" : "pool ", pool.c_str());
  const std::shared_ptr<Lanes> copies = lanes();
  control_->reset(head_->paces());
  stats_.reset();
  control_->set_workplace(pool, copies ? copies->count() : 1);
  const std::shared_ptr<Executor> executor = pool_.make_executor(
      src_pad_,
      {[this] { return guarded_step(); }, [this](const Turn& turn) { control_->set_turn(turn); }});
  {
    const std::scoped_lock lock(mutex_);
    state_ = {.active = true, .pooled = !pool.empty()};
    inbox_ = {.settings = inbox_.settings};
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

void Stage::configure(const std::function<void(QueueSettings&)>& change) {
  Lock lock(mutex_);
  change(inbox_.settings);
  state_.fork_checked.reset();
  publish();
  changed_.notify_all();
  lock.unlock();
  if (const auto copies = lanes()) copies->configure(settings());
}

void Stage::set_allowance(std::size_t items) {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(inbox_.allowance, items) != items) publish();
}

// A leaky queue is put behind a tee so that its branch does not slow the others down. Alone on its
// path it slows nobody, and pacing the gate spares the work on frames that it would drop.
void Stage::detach_if_behind_fork(Time now) {
  Lock lock(mutex_);
  if (state_.fork_checked && now - *state_.fork_checked < kForkCheckInterval) return;
  state_.fork_checked = now;
  const bool leaky = inbox_.settings.leaky != Leaky::kNo;
  lock.unlock();
  control_->set_detached(leaky && is_behind_fork(sink_pad_));
}

GstFlowReturn Stage::chain(Item data) {
  if (const GstFlowReturn result = flow(); result != GST_FLOW_OK) {
    GST_CAT_DEBUG_OBJECT(stage_log(), log_subject(src_pad_), "refusing data: %s",
                         gst_flow_get_name(result));
    return result;
  }
  Fifo::Entry entry = Fifo::measure(std::move(data), now(), sink_pad_);
  detach_if_behind_fork(entry.arrived);
  control_->arrive(entry.arrived);

  Lock lock(mutex_);
  const auto settled = [this] { return inbox_.input_flow() != GST_FLOW_OK || inbox_.has_room(); };
  if (!settled()) {
    GST_CAT_DEBUG_OBJECT(stage_log(), log_subject(src_pad_),
                         "full with %zu items of %zu bytes, upstream waits",
                         inbox_.fifo.data_items(), inbox_.fifo.bytes());
    const Blocked blocked;
    changed_.wait(lock, settled);
    GST_CAT_DEBUG_OBJECT(stage_log(), log_subject(src_pad_), "upstream's wait is over: %s",
                         gst_flow_get_name(inbox_.input_flow()));
  }
  if (inbox_.input_flow() != GST_FLOW_OK) {
    control_->keep_waiting(inbox_.fifo.data_items());
    return inbox_.input_flow();
  }
  if (const std::size_t lost = inbox_.add_data(std::move(entry)); lost > 0) {
    GST_CAT_DEBUG_OBJECT(stage_log(), log_subject(src_pad_), "full, leaking %zu items", lost);
    control_->discard(lost, inbox_.settings.leaky == Leaky::kUpstream);
  }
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
  Fifo::Entry entry = Fifo::measure(std::move(item), now(), sink_pad_);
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
  if (executor_) executor_->publish(inbox_.backlog());
  // A stage that refuses data must not keep its feeder from finding that out.
  feedback_.report(takes ? inbox_.fifo.data_items() : 0, takes && !inbox_.has_room());
}

void Stage::publish_and_wake(Lock& lock) {
  publish();
  const std::shared_ptr<Executor> executor = executor_;
  lock.unlock();
  if (executor) executor->wake();
}

bool Stage::sink_event(EventPtr event) {
  const GstEventType type = GST_EVENT_TYPE(event.get());
  if (type == GST_EVENT_FLUSH_START) return flush_start(std::move(event));
  if (type == GST_EVENT_FLUSH_STOP) return flush_stop(std::move(event));
  if (!GST_EVENT_IS_SERIALIZED(event.get())) {
    return control_->take_downstream_event(event.get()) ||
           gst_pad_push_event(src_pad_, event.release());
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
  GST_CAT_DEBUG_OBJECT(stage_log(), log_subject(src_pad_), "flush starts");
  const bool forwarded = gst_pad_push_event(src_pad_, event.release());
  refuse_input();
  if (const std::shared_ptr<Executor> running = executor()) running->pause();
  return forwarded;
}

bool Stage::flush_stop(EventPtr event) {
  GST_CAT_DEBUG_OBJECT(stage_log(), log_subject(src_pad_), "flush stops");
  const bool forwarded = gst_pad_push_event(src_pad_, event.release());
  control_->flush();
  std::unique_lock lock(mutex_);
  Fifo flushed = std::exchange(inbox_.fifo, {});
  lock.unlock();
  // Upstream will not repeat these sticky events.
  while (flushed.items() > 0) {
    const Item item = flushed.pop().item;
    if (survives_flush(as_event(item))) gst_pad_store_sticky_event(src_pad_, as_event(item));
  }
  lock.lock();
  if (!state_.active) return forwarded;
  inbox_.resume();
  publish();
  executor_->start();
  return forwarded;
}

bool Stage::sink_query(GstQuery* query) {
  if (!GST_QUERY_IS_SERIALIZED(query)) return gst_pad_peer_query(src_pad_, query);

  const Blocked blocked;
  std::unique_lock lock(mutex_);
  if (inbox_.flow != GST_FLOW_OK) return false;
  GST_CAT_DEBUG_OBJECT(stage_log(), log_subject(src_pad_), "a %s query waits behind %zu items",
                       GST_QUERY_TYPE_NAME(query), inbox_.fifo.items());
  state_.query_result.reset();
  inbox_.fifo.push(Fifo::measure(query, {}, sink_pad_));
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
  return gst_pad_event_default(src_pad_, GST_OBJECT_PARENT(src_pad_), event.release());
}

bool Stage::src_query(GstQuery* query) {
  if (GST_QUERY_TYPE(query) == GST_QUERY_SCHEDULING) {
    gst_query_add_scheduling_mode(query, GST_PAD_MODE_PUSH);
    return true;
  }
  if (!gst_pad_query_default(src_pad_, GST_OBJECT_PARENT(src_pad_), query)) return false;
  if (GST_QUERY_TYPE(query) == GST_QUERY_LATENCY) control_->amend_latency(query);
  if (GST_QUERY_TYPE(query) == GST_QUERY_POSITION) {
    const std::scoped_lock lock(mutex_);
    inbox_.correct_position(query);
  }
  return true;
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
    head_->take_offer();
    lock.lock();
  }
  if (inbox_.flow != GST_FLOW_OK || inbox_.fifo.items() == 0) return false;
  Fifo::Entry entry = inbox_.pop();
  publish();
  state_.query_running = std::holds_alternative<GstQuery*>(entry.item);
  lock.unlock();

  if (auto* event = std::get_if<EventPtr>(&entry.item)) {
    push_event(std::move(*event));
  } else if (auto* const* query = std::get_if<GstQuery*>(&entry.item)) {
    run_query(*query);
  } else {
    take_result(push_data(std::move(entry)));
  }
  head_->reconsider({});
  stats_.post_if_due();
  return true;
}

GstFlowReturn Stage::push_data(Fifo::Entry entry) {
  GST_CAT_LOG_OBJECT(stage_log(), log_subject(src_pad_), "pushing %" GST_PTR_FORMAT,
                     first_buffer(entry.item));
  const bool deals = lanes() != nullptr;
  if (deals) control_->deal();
  const Time started = deals ? now() : control_->start(first_buffer(entry.item));
  // Only now, so that the control hears of this start before the next arrival.
  changed_.notify_all();
  GstFlowReturn result = GST_FLOW_OK;
  if (auto* buffer = std::get_if<BufferPtr>(&entry.item)) {
    account_for_stage(*buffer, entry.arrived, started);
    result = head_->push(src_pad_, std::move(*buffer));
  } else {
    result = gst_pad_push_list(src_pad_, std::get<BufferListPtr>(entry.item).release());
  }
  if (result != GST_FLOW_OK) control_->spoil();
  if (!deals) control_->finish();
  return result;
}

void Stage::push_event(EventPtr event) {
  const GstEventType type = GST_EVENT_TYPE(event.get());
  if (type == GST_EVENT_CAPS) control_->spoil();
  if (type == GST_EVENT_EOS) {
    if (const auto copies = lanes()) copies->drain();
    stats_.post();
  }
  GST_CAT_DEBUG_OBJECT(stage_log(), log_subject(src_pad_), "pushing %" GST_PTR_FORMAT, event.get());
  release_frames_if_asked(src_pad_, event.get());
  // Sinks preroll on EOS and gaps, and wait for their time. `concat` holds a stream's start.
  std::optional<Blocked> blocked;
  if (type == GST_EVENT_EOS || type == GST_EVENT_GAP || type == GST_EVENT_STREAM_START)
    blocked.emplace();
  head_->push_event(src_pad_, std::move(event));
}

void Stage::run_query(GstQuery* query) {
  std::optional<Blocked> blocked(std::in_place);  // It waits behind the frames in any stock queue.
  const bool answered = gst_pad_peer_query(src_pad_, query);
  blocked.reset();
  GST_CAT_DEBUG_OBJECT(stage_log(), log_subject(src_pad_), "%s %" GST_PTR_FORMAT,
                       answered ? "answered" : "no answer to", query);
  if (answered && GST_QUERY_TYPE(query) == GST_QUERY_ALLOCATION) reserve_buffers(query);
  const std::scoped_lock lock(mutex_);
  state_.query_running = false;
  state_.query_result = answered;
  changed_.notify_all();
}

void Stage::take_result(GstFlowReturn result) {
  if (result >= GST_FLOW_OK) return;
  GST_CAT_INFO_OBJECT(stage_log(), log_subject(src_pad_), "downstream returned %s",
                      gst_flow_get_name(result));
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
  gst_pad_push_event(src_pad_, gst_event_new_eos());
}

void Stage::post_flow_error(GstFlowReturn flow) const { GST_ELEMENT_FLOW_ERROR(owner_, flow); }

}  // namespace jit
