// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/subgraph/replicas.hpp"

#include <algorithm>
#include <ranges>
#include <string>
#include <utility>

#include "gst/runtime/exec/running_stage.hpp"
#include "gst/runtime/graph/topology.hpp"
#include "gst/runtime/stage/stage.hpp"
#include "gst/runtime/stream/caps_types.hpp"
#include "gst/runtime/stream/media.hpp"

namespace jit {
namespace {

// With a second job each, copies go on while a slower one holds their results up.
constexpr std::size_t kJobsEach = 2;

const GstSegment* segment_of(GstEvent* event) {
  const GstSegment* segment = nullptr;
  gst_event_parse_segment(event, &segment);
  return segment;
}

// Every copy announces the same things, each when it sees fit.
bool is_announced(GstPad* pad, GstEvent* event) {
  const GstEventType type = GST_EVENT_TYPE(event);
  const GstStructure* fields = gst_event_get_structure(event);
  if (!GST_EVENT_IS_STICKY(event) || fields == nullptr) return false;
  for (guint i = 0; const EventPtr known{gst_pad_get_sticky_event(pad, type, i)}; ++i) {
    if (type == GST_EVENT_SEGMENT
            ? gst_segment_is_equal(segment_of(known.get()), segment_of(event))
            : gst_structure_is_equal(gst_event_get_structure(known.get()), fields))
      return true;
  }
  return false;
}

}  // namespace

void Replicas::describe(GstElementClass* klass) {
  gst_element_class_set_static_metadata(klass, "Replicas", "Generic",
                                        "The copies of a jitfilter's element",
                                        "The gst-jit contributors");
  add_any_pad_templates(klass);
}

Replicas::Replicas(GstElement* self)
    : self_(self), input_(add_pad(self, "sink", this)), output_(add_pad(self, "src", this)) {
  gst_pad_set_chain_function(input_, pad_function<&Replicas::chain>);
  gst_pad_set_event_function(input_, pad_function<&Replicas::sink_event>);
  gst_pad_set_query_function(input_, pad_function<&Replicas::sink_query>);
  gst_pad_set_activatemode_function(input_, pad_function<&Replicas::activate_sink>);
  gst_pad_set_event_function(output_, pad_function<&Replicas::src_event>);
  gst_pad_set_query_function(output_, pad_function<&Replicas::src_query>);
  mark_replicated(self);
}

void Replicas::assemble(GstElement* owner, std::shared_ptr<PoolChoice> pool,
                        std::shared_ptr<Control> control,
                        const std::vector<ObjectPtr<GstElement>>& copies) {
  owner_ = owner;
  pool_ = std::move(pool);
  control_ = std::move(control);
  for (const auto& copy : copies) {
    gst_element_set_name(copy.get(), ("replica" + std::to_string(workers_.size())).c_str());
    gst_bin_add(GST_BIN(self_), copy.get());
    workers_.push_back(
        {std::make_unique<Lane>(copy.get(), input_, output_, workers_.empty(),
                                [this](Lane::Output late) { push(std::move(late)); })});
  }
}

gboolean Replicas::activate_sink(GstPadMode mode, gboolean active) {
  if (mode != GST_PAD_MODE_PUSH) return FALSE;
  if (!active) refuse();
  for (Worker& worker : workers_) {
    if (worker.executor) worker.executor->stop();
    worker.lane->set_active(active);
    if (!active) continue;
    worker.executor = pool_->make_executor(
        worker.lane->head(),
        {[this, &worker] { return guarded(owner_, false, [&] { return step(worker); }); }});
  }
  if (active) {
    start();
  } else {
    const std::scoped_lock lock(mutex_);
    jobs_.clear();
  }
  return TRUE;
}

void Replicas::start() {
  const std::scoped_lock lock(mutex_);
  // The copies will not announce these again.
  for (const Job& job : std::exchange(jobs_, {})) {
    for (const Lane::Output& output : job.outputs) {
      if (survives_flush(output.event.get()))
        gst_pad_store_sticky_event(output_, output.event.get());
    }
  }
  refused_ = false;
  dealt_ = 0;
  flow_ = GST_FLOW_OK;
  flushing_ = false;
  for (Worker& worker : workers_) {
    worker.job = nullptr;
    worker.executor->publish({});
    worker.executor->start();
  }
}

void Replicas::refuse() {
  const std::scoped_lock lock(mutex_);
  flushing_ = true;
  feedback_.reset();
  changed_.notify_all();
}

GstFlowReturn Replicas::chain(GstBuffer* buffer) {
  Job job{BufferPtr(buffer), now()};
  Lock lock(mutex_);
  const auto settled = [this] { return flushing_ || has_room(); };
  if (!settled()) {
    const Blocked blocked;
    changed_.wait(lock, settled);
  }
  if (flushing_) return GST_FLOW_FLUSHING;
  if (flow_ != GST_FLOW_OK) return std::exchange(flow_, GST_FLOW_OK);
  jobs_.push_back(std::move(job));
  for (const Worker& worker : workers_) worker.executor->note_arrival(true);
  feedback_.note_feeder();
  deal();
  return GST_FLOW_OK;
}

void Replicas::forgive(GstFlowReturn flow) {
  const std::scoped_lock lock(mutex_);
  if (flow_ == flow) flow_ = GST_FLOW_OK;
}

bool Replicas::has_room() const { return jobs_.size() < kJobsEach * workers_.size(); }

void Replicas::deal() {
  for (Worker& worker : workers_) {
    if (dealt_ == jobs_.size()) break;
    if (worker.job != nullptr) continue;
    worker.job = &jobs_[dealt_++];
    worker.executor->publish({Next::kData, 1});
    worker.executor->wake();
  }
  feedback_.report(jobs_.size() - dealt_, !has_room());
}

bool Replicas::step(Worker& worker) {
  Lock lock(mutex_);
  worker.executor->publish({});
  Job* job = worker.job;
  if (job == nullptr || flushing_) return false;
  lock.unlock();

  const Time started = now();
  account_for_stage(job->buffer, job->arrived, started);
  job->flow = worker.lane->process(std::move(job->buffer), job->outputs);
  job->worked = now() - started;

  lock.lock();
  job->done = true;
  release(lock);
  worker.job = nullptr;
  deal();
  return true;
}

void Replicas::release(Lock& lock) {
  if (std::exchange(releasing_, true)) return;
  while (!flushing_ && !jobs_.empty() && jobs_.front().done) {
    Job& oldest = jobs_.front();
    lock.unlock();
    const GstFlowReturn flow = guarded(owner_, GST_FLOW_ERROR, [&] { return hand_on(oldest); });
    lock.lock();
    if (flow < GST_FLOW_OK) flow_ = flow;
    jobs_.pop_front();
    --dealt_;
    deal();
    changed_.notify_all();
  }
  releasing_ = false;
}

GstFlowReturn Replicas::hand_on(Job& job) {
  const auto result =
      std::ranges::find_if(job.outputs, [](const auto& each) { return !!each.buffer; });
  control_->start(result != job.outputs.end() ? result->buffer.get() : nullptr, job.worked);
  GstFlowReturn flow = GST_FLOW_OK;
  for (Lane::Output& output : job.outputs) flow = std::min(flow, push(std::move(output)));
  flow = std::min(flow, job.flow);
  if (flow != GST_FLOW_OK) control_->spoil();
  control_->finish();
  return flow;
}

GstFlowReturn Replicas::push(Lane::Output output) {
  if (output.event) {
    // The events of a copy with a thread come in no order with the others', until it is refused.
    if (GST_EVENT_TYPE(output.event.get()) != GST_EVENT_STREAM_START &&
        !EventPtr(gst_pad_get_sticky_event(output_, GST_EVENT_STREAM_START, 0))) {
      if (GstEvent* start = gst_pad_get_sticky_event(input_, GST_EVENT_STREAM_START, 0))
        gst_pad_push_event(output_, start);
    }
    // An equal segment may well begin a new pass.
    const bool owed =
        GST_EVENT_TYPE(output.event.get()) == GST_EVENT_SEGMENT && segment_owed_.exchange(false);
    if (owed || !is_announced(output_, output.event.get()))
      gst_pad_push_event(output_, output.event.release());
    return GST_FLOW_OK;
  }
  if (output.held_back) {
    if (!refused_.exchange(true)) {
      GST_ELEMENT_ERROR(
          owner_, STREAM, FAILED,
          ("The element cannot have replicas: it holds frames back or has a thread, "
           "so its results would be out of order."),
          ("Remove any queue from it, limit a codec to one thread, or set replicas=1."));
    }
    return GST_FLOW_ERROR;
  }
  // Another copy may have changed the caps since this one announced its own.
  if (output.caps &&
      !are_equal(output.caps.get(), CapsPtr(gst_pad_get_current_caps(output_)).get()))
    gst_pad_push_event(output_, gst_event_new_caps(output.caps.get()));
  // If the first copy alone had its caps refused, the segment is still held up behind them.
  if (output.segment && segment_owed_.exchange(false) &&
      !is_announced(output_, output.segment.get()))
    gst_pad_push_event(output_, output.segment.release());
  return gst_pad_push(output_, output.buffer.release());
}

bool Replicas::await_all() {
  Lock lock(mutex_);
  const auto settled = [this] { return flushing_ || jobs_.empty(); };
  if (!settled()) {
    const Blocked blocked;
    changed_.wait(lock, settled);
  }
  return !flushing_;
}

void Replicas::tell_all(const EventPtr& event) const {
  for (const Worker& worker : workers_)
    gst_pad_push_event(worker.lane->head(), share(event).release());
}

gboolean Replicas::sink_event(GstEvent* sent) {
  const EventPtr event(sent);
  const GstEventType type = GST_EVENT_TYPE(sent);
  if (type == GST_EVENT_FLUSH_START || type == GST_EVENT_FLUSH_STOP) {
    refuse();
    const gboolean forwarded = gst_pad_push_event(output_, share(event).release());
    tell_all(event);
    for (const Worker& worker : workers_) worker.executor->pause();
    if (type == GST_EVENT_FLUSH_STOP) start();
    return forwarded;
  }
  if (GST_EVENT_IS_SERIALIZED(sent)) return pass_serialized(event);
  tell_all(event);
  return TRUE;
}

// The first copy speaks for all, and comes last, so that the event follows what it makes of the
// others.
bool Replicas::pass_serialized(const EventPtr& event) {
  if (!await_all()) return false;
  if (resumes_stream(event.get())) forgive(GST_FLOW_EOS);
  if (GST_EVENT_TYPE(event.get()) == GST_EVENT_SEGMENT) segment_owed_ = true;
  if (GST_EVENT_TYPE(event.get()) == GST_EVENT_EOS) {
    // No buffer follows EOS, so upstream will never learn of a failure and report it.
    Lock lock(mutex_);
    const GstFlowReturn flow = std::exchange(flow_, GST_FLOW_OK);
    lock.unlock();
    if (is_fatal(flow)) GST_ELEMENT_FLOW_ERROR(owner_, flow);
  }
  for (const Worker& worker : workers_ | std::views::reverse) {
    Lane::Outputs outputs;
    worker.lane->process(share(event), outputs);
    const bool speaks = &worker == &workers_.front();
    const bool has_data =
        std::ranges::any_of(outputs, [](const auto& each) { return !!each.buffer; });
    for (Lane::Output& output : outputs) {
      const bool echoes =
          output.event && GST_EVENT_TYPE(output.event.get()) == GST_EVENT_TYPE(event.get());
      if (speaks || (has_data && !echoes)) push(std::move(output));
    }
  }
  return true;
}

gboolean Replicas::sink_query(GstQuery* query) {
  if (GST_QUERY_IS_SERIALIZED(query) && !await_all()) return FALSE;
  return gst_pad_peer_query(workers_.front().lane->head(), query);
}

gboolean Replicas::src_event(GstEvent* sent) {
  EventPtr event(sent);
  if (GST_EVENT_TYPE(sent) == GST_EVENT_RECONFIGURE) forgive(GST_FLOW_NOT_LINKED);
  if (GST_EVENT_TYPE(sent) != GST_EVENT_SEEK) {
    for (const Worker& worker : workers_ | std::views::drop(1))
      gst_pad_push_event(worker.lane->tail(), share(event).release());
  }
  return gst_pad_push_event(workers_.front().lane->tail(), event.release());
}

gboolean Replicas::src_query(GstQuery* query) {
  return gst_pad_peer_query(workers_.front().lane->tail(), query);
}

}  // namespace jit
