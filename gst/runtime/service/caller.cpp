// SPDX-License-Identifier: LGPL-2.1-or-later

// A jitcall's pad: what comes in, and the order in which it goes on.

#include "gst/runtime/service/caller.hpp"

#include <algorithm>
#include <utility>

#include "gst/base/log.hpp"
#include "gst/base/text.hpp"
#include "gst/jit/gstjitmeta.h"
#include "gst/runtime/exec/running_stage.hpp"
#include "gst/runtime/graph/message_sender.hpp"
#include "gst/runtime/stream/capture_time.hpp"
#include "gst/runtime/stream/control_events.hpp"
#include "gst/runtime/stream/frame_allocator.hpp"

namespace jit::service {
namespace {

bool is_about_caps(GstQuery* query) {
  return GST_QUERY_TYPE(query) == GST_QUERY_CAPS || GST_QUERY_TYPE(query) == GST_QUERY_ACCEPT_CAPS;
}

}  // namespace

Caller::Caller(Stage& stage, GstElement* owner)
    : PadHead(stage),
      owner_(owner),
      // What a service makes is known only from its first answer.
      output_caps_(stage.src_pad(), GST_PAD_PROBE_TYPE_PUSH | GST_PAD_PROBE_TYPE_QUERY_UPSTREAM,
                   [this](GstPad*, GstPadProbeInfo* info) {
                     GstQuery* query = GST_PAD_PROBE_INFO_QUERY(info);
                     if (reply() != Reply::kFrame || !is_about_caps(query)) return GST_PAD_PROBE_OK;
                     answer_caps_query(query, CapsPtr(gst_caps_new_any()));
                     return GST_PAD_PROBE_HANDLED;
                   }),
      worker_([this] { guarded(owner_, [this] { work(); }); }),
      alarm_([this] { worker_.request(); }) {}

void Caller::set_reply(Reply reply) {
  const std::scoped_lock lock(mutex_);
  reply_ = reply;
}

Reply Caller::reply() const {
  const std::scoped_lock lock(mutex_);
  return reply_;
}

void Caller::open(std::shared_ptr<Farm> farm, std::string service) {
  close();
  const std::scoped_lock lock(working_, mutex_);
  adapter_.emplace(owner_);
  farm_ = std::move(farm);
  service_ = std::move(service);
  member_ = farm_->add_caller([this] { worker_.request(); });
}

void Caller::close() {
  std::shared_ptr<Farm> farm;
  State last;
  const std::scoped_lock working(working_);
  adapter_.reset();
  const std::scoped_lock lock(mutex_);
  if (farm_) farm_->remove_caller(member_);
  farm.swap(farm_);
  std::swap(last, state_);
  alarm_.cancel();
}

void Caller::set_active(bool active) {
  if (!active) {
    flush();
    return;
  }
  const std::scoped_lock lock(mutex_);
  state_ = {.id = new_unit_id(), .flushing = false};
  worker_.request();
}

// The stage is flushed too, and knows which events must survive that.
void Caller::flush() {
  std::deque<Job> flushed;
  const std::scoped_lock lock(mutex_);
  state_.flushing = true;
  state_.flow = GST_FLOW_OK;
  flushed.swap(state_.jobs);
  for (Job& job : flushed) {
    if (job.event && GST_EVENT_TYPE(job.event.get()) != GST_EVENT_EOS)
      admit_event(std::move(job.event));
  }
  for (const Conversion& each : std::exchange(state_.conversions, {}))
    farm_->withdraw(each.assignment.call);
  state_.frames = 0;
  state_.ends_live = false;
  if (farm_) farm_->flush(member_);
  changed_.notify_all();
}

GstFlowReturn Caller::chain(Item data) {
  const auto* list = std::get_if<BufferListPtr>(&data);
  if (list == nullptr) return take(std::get<BufferPtr>(std::move(data)));
  GstFlowReturn flow = GST_FLOW_OK;
  for (guint i = 0; i < gst_buffer_list_length(list->get()) && flow == GST_FLOW_OK; ++i)
    flow = take(BufferPtr(gst_buffer_ref(gst_buffer_list_get(list->get(), i))));
  return flow;
}

GstFlowReturn Caller::take(BufferPtr buffer) {
  buffer = pool_.lend(std::move(buffer), stage_.sink_pad());
  const GstJitFrameMeta* meta = gst_jit_buffer_get_frame_meta(buffer.get());
  const Duration period = bounded(to_duration(meta != nullptr ? meta->period : 0).value_or(0ns), 1);

  Lock lock(mutex_);
  const auto flow = [this] {
    return state_.flushing ? GST_FLOW_FLUSHING : std::min(state_.flow, stage_.flow());
  };
  const auto may_go = [&] {
    return flow() != GST_FLOW_OK || state_.frames + stage_.data_items() <= state_.window;
  };
  if (!may_go()) {
    GST_CAT_LOG_OBJECT(service_log(), owner_, "upstream waits behind %zu frames", state_.frames);
    const Blocked blocked;
    changed_.wait(lock, may_go);
  }
  if (const GstFlowReturn result = flow(); result != GST_FLOW_OK) return result;
  state_.period = period;
  state_.jobs.push_back({next_frame_++, now(), {std::move(buffer), share(state_.caps)}});
  ++state_.frames;
  const Outbox outbox = advance(state_.jobs.back().id);
  lock.unlock();
  worker_.request();
  MessageSender(stage_.sink_pad()).send(outbox);
  stage_.stats().post_if_due();
  return GST_FLOW_OK;
}

bool Caller::sink_event(EventPtr event) {
  const GstEventType type = GST_EVENT_TYPE(event.get());
  if (type == GST_EVENT_FLUSH_START || type == GST_EVENT_FLUSH_STOP) {
    flush();
    const bool forwarded = stage_.sink_event(std::move(event));
    const std::scoped_lock lock(mutex_);
    state_.flushing = type == GST_EVENT_FLUSH_START;
    return forwarded;
  }
  if (!GST_EVENT_IS_SERIALIZED(event.get())) {
    if (const auto claim = parse_bottleneck(event.get())) stage_.control().receive(*claim);
    if (const auto instant = parse_instant(event.get())) stage_.control().pass_down(*instant);
    return stage_.sink_event(std::move(event));
  }

  const bool ends_live = type == GST_EVENT_EOS && Capture().live(stage_.sink_pad());
  const std::scoped_lock lock(mutex_);
  if (state_.flushing) return false;
  if (const std::optional<Pacing> pacing = parse_pacing(event.get())) state_.pacing = pacing;
  if (type == GST_EVENT_CAPS) {
    GstCaps* caps = nullptr;
    gst_event_parse_caps(event.get(), &caps);
    state_.caps.reset(gst_caps_ref(caps));
  }
  if (type == GST_EVENT_EOS) state_.ends_live = ends_live;
  state_.jobs.push_back({.event = std::move(event)});
  worker_.request();
  return true;
}

bool Caller::sink_query(GstQuery* query) {
  Lock lock(mutex_);
  if (reply_ == Reply::kFrame) {
    if (is_about_caps(query)) {
      answer_caps_query(query, CapsPtr(gst_caps_new_any()));
      return true;
    }
    if (GST_QUERY_TYPE(query) == GST_QUERY_ALLOCATION) return offer_frame_allocator(owner_, query);
  }
  if (GST_QUERY_IS_SERIALIZED(query)) {
    const Blocked blocked;
    changed_.wait(lock, [this] { return state_.flushing || state_.jobs.empty(); });
  }
  lock.unlock();
  const bool is_answered = stage_.sink_query(query);
  return (GST_QUERY_TYPE(query) == GST_QUERY_ALLOCATION && offer_frame_allocator(owner_, query)) ||
         is_answered;
}

void Caller::reconsider(const Outbox& messages) {
  if (messages.bottleneck) {
    const std::scoped_lock lock(mutex_);
    state_.consensus.receive(now(), *messages.bottleneck);
  }
  MessageSender(stage_.sink_pad()).send(messages);
  worker_.request();
}

void Caller::describe(GstStructure* fields) const {
  const std::scoped_lock lock(mutex_);
  set_field(fields, "dropped", state_.dropped);
  set_field(fields, "servers", std::uint64_t{state_.servers});
  if (!state_.told_alone && !state_.told_stuck) return;
  gst_structure_set(fields, "stuck", G_TYPE_BOOLEAN, TRUE, "bottleneck", G_TYPE_STRING,
                    valid_utf8("service " + service_).c_str(), nullptr);
}

void Caller::admit_event(EventPtr event) {
  const GstEventType type = GST_EVENT_TYPE(event.get());
  if (reply_ == Reply::kFrame && type == GST_EVENT_CAPS) return;
  if (reply_ == Reply::kFrame && !state_.reply_caps && type != GST_EVENT_STREAM_START &&
      type != GST_EVENT_EOS) {
    if (GST_EVENT_IS_STICKY(event.get())) state_.held.push_back(std::move(event));
    return;
  }
  stage_.admit(std::move(event));
}

void Caller::admit_frame(Sample frame) {
  if (reply_ == Reply::kFrame && frame.caps &&
      !are_equal(frame.caps.get(), state_.reply_caps.get())) {
    stage_.admit(EventPtr(gst_event_new_caps(frame.caps.get())));
    state_.reply_caps = std::move(frame.caps);
  }
  for (EventPtr& event : std::exchange(state_.held, {})) stage_.admit(std::move(event));
  stage_.admit(std::move(frame.buffer));
}

}  // namespace jit::service
