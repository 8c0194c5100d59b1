// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/runtime/broker/broker_element.hpp"

#include <algorithm>
#include <string>
#include <utility>

#include "gst/base/object_lock.hpp"
#include "gst/runtime/broker/branch_pad.hpp"
#include "gst/runtime/graph/topology.hpp"
#include "gst/runtime/stream/caps_types.hpp"

namespace jit {
namespace {

bool is_recording(Branch& branch) {
  return branch.standing().status == Branch::Status::kServed && gst_pad_is_linked(branch.pad()) &&
         !has_any_flag(branch.pad(), GST_PAD_FLAG_FLUSHING | GST_PAD_FLAG_EOS) &&
         branch.keeps_frames();
}

// Whether some element of the pipeline has sink pads on request, and of more than one kind.
bool has_choice_of_pads(GstElement* self) {
  const ObjectPtr<GstElement> top = top_level(self);
  if (!GST_IS_BIN(top.get())) return false;
  const auto elements = collect<GstElement>(gst_bin_iterate_recurse(GST_BIN(top.get())));
  return std::ranges::any_of(elements, [](const auto& element) {
    int kinds = 0;
    for (const GList* each = gst_element_get_pad_template_list(element.get()); each != nullptr;
         each = each->next) {
      if (GST_PAD_TEMPLATE_DIRECTION(each->data) == GST_PAD_SINK &&
          GST_PAD_TEMPLATE_PRESENCE(each->data) == GST_PAD_REQUEST)
        ++kinds;
    }
    return kinds > 1;
  });
}

}  // namespace

void BrokerElement::add_pad_templates(GstElementClass* klass) {
  add_any_pad_template(klass, GST_PAD_SINK);
  const CapsPtr any(gst_caps_new_any());
  gst_element_class_add_pad_template(
      klass, gst_pad_template_new_with_gtype("src_%u", GST_PAD_SRC, GST_PAD_REQUEST, any.get(),
                                             branch_pad_type()));
}

void BrokerElement::add_interfaces(GType type) {
  const auto init = [](gpointer table, gpointer) {
    auto* proxy = static_cast<GstChildProxyInterface*>(table);
    proxy->get_children_count = [](GstChildProxy* element) -> guint {
      return count_pads(GST_ELEMENT(element), GST_PAD_SRC);
    };
    proxy->get_child_by_index = [](GstChildProxy* element, guint index) {
      auto pads = collect<GstPad>(gst_element_iterate_src_pads(GST_ELEMENT(element)));
      return index < pads.size() ? G_OBJECT(pads[index].release()) : nullptr;
    };
  };
  const GInterfaceInfo info{init, nullptr, nullptr};
  g_type_add_interface_static(type, GST_TYPE_CHILD_PROXY, &info);
}

BrokerElement::BrokerElement(GstElement* self)
    : self_(self),
      input_(add_pad(self, "sink", this)),
      pool_(self),
      broker_(self, input_,
              [self] {
                g_object_notify(G_OBJECT(self), "lub");
                g_object_notify(G_OBJECT(self), "plan");
              }),
      queries_(self, input_, broker_),
      stats_(self, [this](GstStructure* fields) { broker_.describe(fields); }) {
  gst_pad_set_chain_function(input_, pad_function<&BrokerElement::chain>);
  gst_pad_set_event_function(input_, pad_function<&BrokerElement::sink_event>);
  gst_pad_set_query_function(input_, pad_function<&BrokerElement::sink_query>);
  gst_pad_set_activatemode_function(input_, pad_function<&BrokerElement::activate_sink>);
  mark_stage_start(self);
}

BranchPtr BrokerElement::make_branch(GstPad* pad) {
  BranchPtr branch = broker_.make_branch(pad, pool_);
  attach_branch(pad, branch);
  gst_pad_set_element_private(pad, this);
  gst_pad_set_event_function(pad, pad_function<&BrokerElement::src_event>);
  gst_pad_set_query_function(pad, pad_function<&BrokerElement::src_query>);
  gst_pad_set_activatemode_function(
      pad, [](GstPad* at, GstObject*, GstPadMode mode, gboolean active) -> gboolean {
        const BranchPtr own = branch_of(at);
        return mode == GST_PAD_MODE_PUSH && (!own || guarded(at, false, [&] {
                 return active ? own->activate() : own->deactivate();
               }));
      });
  return branch;
}

GstPad* BrokerElement::request_pad(GstPadTemplate* from, const gchar* name) {
  std::unique_lock lock(mutex_);
  const std::optional<unsigned> number = requested_number(from, name, next_number_);
  if (!number) return nullptr;
  const std::string chosen = "src_" + std::to_string(*number);
  if (ObjectPtr<GstPad>(gst_element_get_static_pad(self_, chosen.c_str()))) return nullptr;
  next_number_ = std::max(next_number_, *number + 1);
  lock.unlock();

  const ObjectPtr<GstPad> pad = adopt(gst_pad_new_from_template(from, chosen.c_str()));
  const BranchPtr branch = make_branch(pad.get());
  if (!gst_element_add_pad(self_, pad.get())) return nullptr;
  gst_child_proxy_child_added(GST_CHILD_PROXY(self_), G_OBJECT(pad.get()), chosen.c_str());
  broker_.add(branch);
  return branch->pad();
}

// The caller may be the branch's own thread, and the consumer may hang. So nothing here waits for
// it.
void BrokerElement::release_pad(GstPad* pad) {
  const BranchPtr branch = branch_of(pad);
  if (!branch) return;
  if (!is_recording(*branch) ||
      !broker_.defer_release(*branch, [this, branch] { release(branch); }))
    release(branch);
}

void BrokerElement::release(const BranchPtr& branch) {
  const bool running = gst_pad_is_active(branch->pad()) != FALSE;
  if (running && branch->leaving()) return;
  const bool records = running && is_recording(*branch);
  broker_.remove(*branch);
  if (records) {
    branch->finish([this, branch] { call_later(self_, [this, branch] { remove(branch); }); });
  } else {
    remove(branch);
  }
}

void BrokerElement::remove(const BranchPtr& branch) {
  GstPad* pad = branch->pad();
  if (!branch->abandon()) return;
  gst_child_proxy_child_removed(GST_CHILD_PROXY(self_), G_OBJECT(pad), GST_PAD_NAME(pad));
  gst_element_remove_pad(self_, pad);
  if (!gst_pad_is_active(pad)) return;
  call_later(self_, [branch] {
    {
      const ObjectLock lock(branch->pad());
      GST_OBJECT_FLAG_UNSET(branch->pad(), GST_PAD_FLAG_NEED_PARENT);
    }
    gst_pad_set_active(branch->pad(), FALSE);
  });
}

bool BrokerElement::prepare_for(GstStateChange transition) {
  if (transition == GST_STATE_CHANGE_READY_TO_PAUSED && !load_maps()) return false;
  if (!pauses_or_resumes(transition)) return pool_.follow(transition);
  for (const BranchPtr& branch : broker_.audience().branches()) {
    branch->stage().control().interrupt();
    if (transition == GST_STATE_CHANGE_PLAYING_TO_PAUSED) branch->pause();
  }
  return true;
}

GstFlowReturn BrokerElement::chain(GstBuffer* buffer) {
  const GstFlowReturn flow = broker_.chain(BufferPtr(buffer));
  stats_.post_if_due();
  return flow;
}

gboolean BrokerElement::sink_event(GstEvent* event) {
  if (GST_EVENT_TYPE(event) == GST_EVENT_EOS) stats_.post();
  const EventPtr owned(event);
  broker_.sink_event(share(owned));
  see_event(event);
  return TRUE;
}

gboolean BrokerElement::activate_sink(GstPadMode mode, gboolean active) {
  if (mode != GST_PAD_MODE_PUSH) return FALSE;
  if (!active) {
    broker_.stop();
    return TRUE;
  }
  stats_.reset();
  seen_upstream_.clear();
  broker_.start();
  return TRUE;
}

gboolean BrokerElement::src_event(GstPad* pad, GstEvent* sent) {
  EventPtr event(sent);
  const BranchPtr branch = branch_of(pad);
  if (!branch || branch->stage().control().take_upstream_event(sent)) return TRUE;
  const GstEventType type = GST_EVENT_TYPE(sent);
  // The source is asked only if its type must change, and one consumer's lateness is its own.
  if (type == GST_EVENT_RECONFIGURE) branch->renegotiate();
  if (type == GST_EVENT_RECONFIGURE && has_any_flag(input_, GST_PAD_FLAG_EOS)) branch->join();
  if (type == GST_EVENT_RECONFIGURE || type == GST_EVENT_QOS) return TRUE;
  if (!seen_upstream_.is_new(sent)) return type != GST_EVENT_SEEK || seek_followed_;
  const bool taken = gst_pad_push_event(input_, event.release()) != FALSE;
  if (type == GST_EVENT_SEEK) seek_followed_ = taken;
  return taken;
}

// An impossible wish is better named in a warning than in a launch line that does not link. But a
// muxer picks its pad by this answer, and would give ANY its first, such as audio_0.
CapsPtr BrokerElement::output_caps() {
  const bool knows = gst_pad_is_active(input_) || (has_choice_of_pads(self_) && preload_maps());
  if (!knows) return CapsPtr(gst_caps_new_any());
  return broker_.output_caps(CapsPtr(gst_pad_get_current_caps(input_)).get());
}

gboolean BrokerElement::src_query(GstPad* pad, GstQuery* query) {
  if (GST_QUERY_TYPE(query) == GST_QUERY_CAPS || GST_QUERY_TYPE(query) == GST_QUERY_ACCEPT_CAPS) {
    answer_caps_query(query, output_caps());
    return TRUE;
  }
  const BranchPtr branch = branch_of(pad);
  return branch && branch->stage().src_query(query);
}

}  // namespace jit
