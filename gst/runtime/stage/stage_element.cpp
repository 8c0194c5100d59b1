// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/stage/stage_element.hpp"

#include <utility>

#include "gst/base/element.hpp"
#include "gst/runtime/graph/message_sender.hpp"
#include "gst/runtime/graph/topology.hpp"

namespace jit {

void PadHead::reconsider(const Outbox& messages) {
  MessageSender(stage_.sink_pad()).send(messages);
}

void PadHead::describe(GstStructure* fields) const {
  set_field(fields, "dropped", stage_.dropped());
}

GstFlowReturn PadHead::chain(Item data) { return stage_.chain(std::move(data)); }

bool PadHead::sink_event(EventPtr event) { return stage_.sink_event(std::move(event)); }

bool PadHead::sink_query(GstQuery* query) { return stage_.sink_query(query); }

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

void StageElement::assemble(GstElement* owner, std::shared_ptr<PoolChoice> pool) {
  pool_ = std::move(pool);
  stage_ = std::make_unique<Stage>(owner, *pool_, input_, output_);
  set_head<PadHead>();
}

bool StageElement::before_state_change(GstStateChange transition) {
  if (pauses_or_resumes(transition)) stage_->control().interrupt();
  return true;
}

GstFlowReturn StageElement::chain(GstBuffer* buffer) { return head_->chain(BufferPtr(buffer)); }

GstFlowReturn StageElement::chain_list(GstBufferList* list) {
  return head_->chain(BufferListPtr(list));
}

gboolean StageElement::sink_event(GstEvent* event) { return head_->sink_event(EventPtr(event)); }

gboolean StageElement::sink_query(GstQuery* query) { return head_->sink_query(query); }

gboolean StageElement::src_event(GstEvent* event) { return stage_->src_event(EventPtr(event)); }

gboolean StageElement::src_query(GstQuery* query) { return stage_->src_query(query); }

gboolean StageElement::activate_sink(GstPadMode mode, gboolean active) {
  if (mode != GST_PAD_MODE_PUSH) return FALSE;
  if (!active) stage_->refuse_input();
  head_->set_active(active != FALSE);
  return TRUE;
}

gboolean StageElement::activate_src(GstPadMode mode, gboolean active) {
  if (mode != GST_PAD_MODE_PUSH) return FALSE;
  return active ? stage_->activate() : stage_->deactivate();
}

}  // namespace jit
