// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/stage/stage_element.hpp"

#include "gst/base/element.hpp"
#include "gst/runtime/graph/topology.hpp"

namespace jit {

void StageElement::describe(GstElementClass* klass) {
  gst_element_class_set_static_metadata(klass, "Stage", "Generic",
                                        "The thread and the queue of a gst-jit element",
                                        "The gst-jit contributors");
  add_any_pad_templates(klass);
}

StageElement::StageElement(GstElement* self)
    : input_(add_pad(self, "sink", this)), output_(add_pad(self, "src", this)) {
  GST_PAD_SET_PROXY_CAPS(input_);
  GST_PAD_SET_PROXY_CAPS(output_);
  gst_pad_set_chain_function(input_, pad_function<&StageElement::chain>);
  gst_pad_set_chain_list_function(input_, pad_function<&StageElement::chain_list>);
  gst_pad_set_event_function(input_, pad_function<&StageElement::sink_event>);
  gst_pad_set_query_function(input_, pad_function<&StageElement::sink_query>);
  gst_pad_set_activatemode_function(input_, pad_function<&StageElement::activate_sink>);
  gst_pad_set_event_function(output_, pad_function<&StageElement::src_event>);
  gst_pad_set_query_function(output_, pad_function<&StageElement::src_query>);
  gst_pad_set_activatemode_function(output_, pad_function<&StageElement::activate_src>);
  mark_stage_start(self);
}

void StageElement::assemble(GstElement* owner, std::shared_ptr<PoolChoice> pool, bool with_gate) {
  pool_ = std::move(pool);
  Stage::Hooks hooks;
  if (with_gate) hooks.head = [this](const Outbox& messages) { gate_->reconsider(messages); };
  hooks.stepped = [this] {
    if (gate_) gate_->reconsider({});
    stats_->post_if_due();
  };
  hooks.push = [this](BufferPtr buffer) {
    GstPad* exit = exit_.load(std::memory_order_relaxed);
    return gst_pad_push(exit != nullptr && may_skip(output_) ? exit : output_, buffer.release());
  };
  hooks.configured = [this] {
    if (const auto limit = sequel().limit) limit(stage_->settings());
  };
  hooks.turn = [this] { gate_->take_turn(); };
  hooks.before_eos = [this] {
    if (const auto await = sequel().await) await();
    stats_->post();
  };
  stage_ = std::make_unique<Stage>(owner, *pool_, input_, output_, std::move(hooks));
  if (with_gate) gate_ = std::make_unique<Gate>(owner, input_, output_, *stage_);
  stats_ = std::make_unique<Stats>(owner, [this](GstStructure* fields) {
    gate_ ? jit::describe(*gate_, fields) : set_field(fields, "dropped", stage_->dropped());
    jit::describe(*stage_, fields);
    if (const auto amend = sequel().describe) amend(fields);
  });
  if (gate_) stats_->watch(*gate_, *stage_);
}

void StageElement::set_sequel(Sequel sequel) {
  const std::scoped_lock lock(mutex_);
  sequel_ = std::move(sequel);
}

StageElement::Sequel StageElement::sequel() const {
  const std::scoped_lock lock(mutex_);
  return sequel_;
}

bool StageElement::before_state_change(GstStateChange transition) {
  if (pauses_or_resumes(transition)) stage_->control().interrupt();
  return true;
}

bool StageElement::may_skip(GstPad* pad, const GstPad* peer) const {
  const unsigned obstacles =
      GST_PAD_FLAG_FLUSHING | (pad->direction == GST_PAD_SRC ? GST_PAD_FLAG_PENDING_EVENTS : 0);
  // Each is one word, and the peer is only compared. The pad's lock would cost a twelfth of a hop,
  // and the answer could change just the same once it is released.
  const auto read = [](auto& field) {
    return std::atomic_ref(field).load(std::memory_order_relaxed);
  };
  return !traced_ && read(pad->num_probes) == 0 && (read(pad->object.flags) & obstacles) == 0 &&
         (peer == nullptr || read(pad->peer) == peer);
}

void StageElement::set_entrance(GstPad* ghost) {
  const ObjectPtr<GstProxyPad> inside(gst_proxy_pad_get_internal(GST_PROXY_PAD(ghost)));
  inside_ = GST_PAD(inside.get());
  gst_pad_set_element_private(ghost, this);
  gst_pad_set_chain_function(ghost, pad_function<&StageElement::enter>);
}

GstFlowReturn StageElement::enter(GstPad* ghost, GstBuffer* buffer) {
  // With a feeder, the stage's peer is not the ghost pad's other half.
  if (may_skip(input_, inside_) && may_skip(inside_)) return chain(buffer);
  return gst_proxy_pad_chain_default(ghost, GST_OBJECT_PARENT(ghost), buffer);
}

GstFlowReturn StageElement::chain(GstBuffer* buffer) {
  if (!gate_) return stage_->chain(BufferPtr(buffer));
  GstFlowReturn flow = gate_->take(BufferPtr(buffer), {});
  if (flow == GST_FLOW_OK) flow = gate_->hold();
  // A gate reports even while its stage hangs.
  stats_->post_if_due();
  return flow;
}

GstFlowReturn StageElement::chain_list(GstBufferList* list) {
  BufferListPtr owned(list);
  if (!gate_) return stage_->chain(std::move(owned));
  GstFlowReturn flow = GST_FLOW_OK;
  for (guint i = 0; i < gst_buffer_list_length(list) && flow == GST_FLOW_OK; ++i) {
    flow = chain(gst_buffer_ref(gst_buffer_list_get(list, i)));
  }
  return flow;
}

gboolean StageElement::sink_event(GstEvent* event) {
  return gate_ ? gate_->sink_event(EventPtr(event)) : stage_->sink_event(EventPtr(event));
}

gboolean StageElement::sink_query(GstQuery* query) {
  return gate_ ? gate_->sink_query(query) : stage_->sink_query(query);
}

gboolean StageElement::src_event(GstEvent* event) { return stage_->src_event(EventPtr(event)); }

gboolean StageElement::src_query(GstQuery* query) { return stage_->src_query(query); }

gboolean StageElement::activate_sink(GstPadMode mode, gboolean active) {
  if (mode != GST_PAD_MODE_PUSH) return FALSE;
  if (!active) stage_->refuse_input();
  if (gate_) active ? gate_->start() : gate_->stop();
  return TRUE;
}

gboolean StageElement::activate_src(GstPadMode mode, gboolean active) {
  if (mode != GST_PAD_MODE_PUSH) return FALSE;
  if (!active) return stage_->deactivate();
  GList* tracers = gst_tracing_get_active_tracers();
  traced_ = tracers != nullptr;
  g_list_free_full(tracers, gst_object_unref);
  stats_->reset();
  return stage_->activate();
}

}  // namespace jit
