// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/subgraph/replicas.hpp"

#include <algorithm>
#include <ranges>
#include <string>
#include <utility>

#include "gst/base/log.hpp"
#include "gst/runtime/exec/running_stage.hpp"
#include "gst/runtime/graph/topology.hpp"
#include "gst/runtime/stage/stage.hpp"
#include "gst/runtime/stream/allocation.hpp"
#include "gst/runtime/stream/caps_types.hpp"
#include "gst/runtime/stream/media.hpp"

namespace jit {
namespace {

// With a second job each, copies go on while a slower one holds their results up.
constexpr std::size_t kJobsEach = 2;

bool has_buffer(const Subgraph::Output& output) { return output.sample.buffer != nullptr; }

}  // namespace

void Replicas::describe(GstElementClass* klass) {
  gst_element_class_set_static_metadata(klass, "Replicas", "Generic",
                                        "The copies of a jitfilter's element",
                                        "The gst-jit contributors");
  add_any_pad_templates(klass);
}

Replicas::Replicas(GstElement* self)
    : self_(self),
      sink_pad_(add_pad(self, "sink", this)),
      src_pad_(add_pad(self, "src", this)),
      consumer_(src_pad_) {
  gst_pad_set_chain_function(sink_pad_, pad_function<&Replicas::chain>);
  gst_pad_set_event_function(sink_pad_, pad_function<&Replicas::sink_event>);
  gst_pad_set_query_function(sink_pad_, pad_function<&Replicas::sink_query>);
  gst_pad_set_activatemode_function(sink_pad_, pad_function<&Replicas::activate_sink>);
  gst_pad_set_event_function(src_pad_, pad_function<&Replicas::src_event>);
  gst_pad_set_query_function(src_pad_, pad_function<&Replicas::src_query>);
  mark_replicated(self);
}

void Replicas::assemble(GstElement* owner, std::shared_ptr<PoolChoice> pool,
                        std::shared_ptr<Control> control,
                        const std::vector<ObjectPtr<GstElement>>& copies) {
  owner_ = owner;
  pool_ = std::move(pool);
  control_ = std::move(control);
  for (const auto& bin : copies) {
    gst_element_set_name(bin.get(), ("replica" + std::to_string(copies_.size())).c_str());
    gst_bin_add(GST_BIN(self_), bin.get());
    // All copies get the same events, so only the first passes on those that are out of band.
    copies_.push_back({std::make_unique<Subgraph>(
        owner, bin.get(), Subgraph::Peers{{}, sink_pad_, src_pad_, copies_.empty()})});
  }
}

gboolean Replicas::activate_sink(GstPadMode mode, gboolean active) {
  if (mode != GST_PAD_MODE_PUSH) return FALSE;
  if (!active) begin_flushing();
  for (Copy& copy : copies_) {
    if (copy.executor) copy.executor->stop();
    copy.subgraph->set_active(active);
    if (!active) continue;
    copy.executor = pool_->make_executor(
        copy.subgraph->feeder(),
        {[this, &copy] { return guarded(owner_, false, [&] { return step(copy); }); }});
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
  Lock lock(mutex_);
  const std::deque<Job> flushed = std::exchange(jobs_, {});
  dealt_ = 0;
  lock.unlock();
  // The copies will not announce these again. Storing caps runs the handlers of notify::caps.
  for (const Job& job : flushed) {
    for (const Subgraph::Output& output : job.result.outputs) {
      if (survives_flush(output.event.get()))
        gst_pad_store_sticky_event(src_pad_, output.event.get());
    }
  }
  GST_CAT_DEBUG_OBJECT(replicas_log(), owner_, "starting %zu copies", copies_.size());
  lock.lock();
  error_posted_ = false;
  flow_ = GST_FLOW_OK;
  flushing_ = false;
  for (Copy& copy : copies_) {
    copy.job = nullptr;
    copy.executor->publish({});
    copy.executor->start();
  }
}

void Replicas::begin_flushing() {
  const std::scoped_lock lock(mutex_);
  GST_CAT_DEBUG_OBJECT(replicas_log(), owner_, "flushing %zu jobs", jobs_.size());
  flushing_ = true;
  feedback_.reset();
  changed_.notify_all();
}

void Replicas::wait(Lock& lock, const char* reason, const std::function<bool()>& is_over) {
  if (flushing_ || is_over()) return;
  GST_CAT_DEBUG_OBJECT(replicas_log(), owner_, "waiting for %s, with %zu jobs", reason,
                       jobs_.size());
  const Blocked blocked;
  changed_.wait(lock, [&] { return flushing_ || is_over(); });
  GST_CAT_DEBUG_OBJECT(replicas_log(), owner_, "done waiting%s", flushing_ ? ": flushing" : "");
}

GstFlowReturn Replicas::chain(GstBuffer* buffer) {
  Job job{BufferPtr(buffer), now()};
  Lock lock(mutex_);
  wait(lock, "a copy to finish", [this] { return has_room(); });
  if (flushing_) return GST_FLOW_FLUSHING;
  if (flow_ != GST_FLOW_OK) return std::exchange(flow_, GST_FLOW_OK);
  jobs_.push_back(std::move(job));
  for (const Copy& copy : copies_) copy.executor->note_arrival(true);
  feedback_.note_feeder();
  deal();
  return GST_FLOW_OK;
}

void Replicas::clear_flow(GstFlowReturn flow) {
  const std::scoped_lock lock(mutex_);
  if (flow_ == flow) flow_ = GST_FLOW_OK;
}

bool Replicas::has_room() const { return jobs_.size() < kJobsEach * copies_.size(); }

void Replicas::deal() {
  for (Copy& copy : copies_) {
    if (dealt_ == jobs_.size()) break;
    if (copy.job != nullptr) continue;
    copy.job = &jobs_[dealt_++];
    GST_CAT_LOG_OBJECT(replicas_log(), owner_, "dealing %" GST_PTR_FORMAT, copy.job->buffer.get());
    copy.executor->publish({Next::kData, 1});
    copy.executor->wake();
  }
  feedback_.report(jobs_.size() - dealt_, !has_room());
}

bool Replicas::step(Copy& copy) {
  Lock lock(mutex_);
  copy.executor->publish({});
  Job* job = copy.job;
  if (job == nullptr || flushing_) return false;
  lock.unlock();

  const Time started = now();
  account_for_stage(job->buffer, job->arrived, started);
  job->result = copy.subgraph->call(Sample{std::move(job->buffer), nullptr});
  job->worked = now() - started;

  lock.lock();
  job->done = true;
  release(lock);
  copy.job = nullptr;
  deal();
  return true;
}

void Replicas::release(Lock& lock) {
  if (std::exchange(releasing_, true)) return;
  while (!flushing_ && !jobs_.empty() && jobs_.front().done) {
    Job& oldest = jobs_.front();
    lock.unlock();
    const GstFlowReturn flow =
        guarded(owner_, GST_FLOW_ERROR, [&] { return push_results(oldest); });
    lock.lock();
    if (flow < GST_FLOW_OK) {
      GST_CAT_DEBUG_OBJECT(replicas_log(), owner_, "the flow is %s", gst_flow_get_name(flow));
      flow_ = flow;
    }
    jobs_.pop_front();
    --dealt_;
    deal();
    changed_.notify_all();
  }
  releasing_ = false;
}

GstFlowReturn Replicas::push_results(Job& job) {
  auto& [call, flow, outputs] = job.result;
  const auto first = std::ranges::find_if(outputs, has_buffer);
  control_->start(first != outputs.end() ? first->sample.buffer.get() : nullptr, job.worked);
  for (Subgraph::Output& output : outputs) {
    const bool held_back = output.call < call;
    flow = std::min(flow, push(std::move(output), held_back));
  }
  if (flow != GST_FLOW_OK) control_->spoil();
  control_->finish();
  return flow;
}

GstFlowReturn Replicas::push(Subgraph::Output output, bool held_back) {
  auto& [buffer, caps] = output.sample;
  EventPtr& event = output.event;
  if (!buffer) {
    // Each copy announces the same things in its own time. But an equal segment may begin a new
    // pass.
    const bool owed =
        GST_EVENT_TYPE(event.get()) == GST_EVENT_SEGMENT && std::exchange(segment_owed_, false);
    if (owed || !is_announced(src_pad_, event.get())) gst_pad_push_event(src_pad_, event.release());
    return GST_FLOW_OK;
  }
  if (held_back) {
    if (!std::exchange(error_posted_, true)) {
      GST_ELEMENT_ERROR(owner_, STREAM, FAILED,
                        ("The element cannot have replicas: it holds frames back, so its results "
                         "would be out of order."),
                        ("Limit a codec to one thread and no lookahead, or set replicas=1."));
    }
    return GST_FLOW_ERROR;
  }
  // Another copy may have changed the caps since this one announced its own.
  if (caps && !are_equal(caps.get(), CapsPtr(gst_pad_get_current_caps(src_pad_)).get()))
    gst_pad_push_event(src_pad_, gst_event_new_caps(caps.get()));
  // If the first copy alone had its caps refused, the segment is still held up behind them.
  if (event && std::exchange(segment_owed_, false) && !is_announced(src_pad_, event.get()))
    gst_pad_push_event(src_pad_, event.release());
  return gst_pad_push(src_pad_, packer_.pack(std::move(buffer), caps, &consumer_).release());
}

bool Replicas::await_all() {
  Lock lock(mutex_);
  wait(lock, "all copies to finish", [this] { return jobs_.empty(); });
  return !flushing_;
}

void Replicas::send_to_all(const EventPtr& event) const {
  for (const Copy& copy : copies_)
    gst_pad_push_event(copy.subgraph->feeder(), share(event).release());
}

gboolean Replicas::sink_event(GstEvent* sent) {
  const EventPtr event(sent);
  const GstEventType type = GST_EVENT_TYPE(sent);
  if (type == GST_EVENT_FLUSH_START || type == GST_EVENT_FLUSH_STOP) {
    begin_flushing();
    const gboolean forwarded = gst_pad_push_event(src_pad_, share(event).release());
    send_to_all(event);
    for (const Copy& copy : copies_) copy.executor->pause();
    if (type == GST_EVENT_FLUSH_STOP) start();
    return forwarded;
  }
  if (GST_EVENT_IS_SERIALIZED(sent)) return pass_serialized(event);
  send_to_all(event);
  return TRUE;
}

// The first copy speaks for all, and comes last, so that the event follows what it makes of the
// others.
bool Replicas::pass_serialized(const EventPtr& event) {
  if (!await_all()) return false;
  const GstEventType type = GST_EVENT_TYPE(event.get());
  if (resumes_stream(event.get())) clear_flow(GST_FLOW_EOS);
  if (type == GST_EVENT_SEGMENT) segment_owed_ = true;
  if (type == GST_EVENT_EOS) {
    // No buffer follows EOS, so upstream will never learn of a failure and report it.
    Lock lock(mutex_);
    const GstFlowReturn flow = std::exchange(flow_, GST_FLOW_OK);
    lock.unlock();
    if (is_fatal(flow)) GST_ELEMENT_FLOW_ERROR(owner_, flow);
  }
  for (const Copy& copy : copies_ | std::views::reverse) {
    auto [call, flow, outputs] = copy.subgraph->call(share(event));
    const bool speaks = &copy == &copies_.front();
    const bool has_data = std::ranges::any_of(outputs, has_buffer);
    for (Subgraph::Output& output : outputs) {
      const bool echoes =
          output.event && !has_buffer(output) && GST_EVENT_TYPE(output.event.get()) == type;
      const bool held_back = output.call < call || type == GST_EVENT_EOS;
      if (speaks || (has_data && !echoes)) push(std::move(output), held_back);
    }
  }
  return true;
}

gboolean Replicas::sink_query(GstQuery* query) {
  if (GST_QUERY_IS_SERIALIZED(query) && !await_all()) return FALSE;
  if (!gst_pad_peer_query(copies_.front().subgraph->feeder(), query)) return FALSE;
  if (GST_QUERY_TYPE(query) == GST_QUERY_ALLOCATION)
    reserve_buffers(query, kJobsEach * copies_.size());
  return TRUE;
}

gboolean Replicas::src_event(GstEvent* sent) {
  EventPtr event(sent);
  if (GST_EVENT_TYPE(sent) == GST_EVENT_RECONFIGURE) clear_flow(GST_FLOW_NOT_LINKED);
  if (GST_EVENT_TYPE(sent) != GST_EVENT_SEEK) {
    for (const Copy& copy : copies_ | std::views::drop(1))
      gst_pad_push_event(copy.subgraph->collector(), share(event).release());
  }
  return gst_pad_push_event(copies_.front().subgraph->collector(), event.release());
}

gboolean Replicas::src_query(GstQuery* query) {
  return gst_pad_peer_query(copies_.front().subgraph->collector(), query);
}

}  // namespace jit
