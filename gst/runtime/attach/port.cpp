// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/attach/port.hpp"

#include <utility>

#include "gst/base/element.hpp"
#include "gst/runtime/graph/topology.hpp"

namespace jit {

void Port::describe(GstElementClass* klass) {
  gst_element_class_set_static_metadata(klass, "Port", "Generic",
                                        "An end of a jitattach's way through a detector",
                                        "The gst-jit contributors");
  add_any_pad_templates(klass);
}

ObjectPtr<GstPad> Port::add_to(GstElement* bin, const std::string& name, GstPadDirection direction,
                               Handlers handlers) {
  const ObjectPtr<GstElement> element =
      adopt(GST_ELEMENT(g_object_new(ElementType<Port>::get(), "name", name.c_str(), nullptr)));
  Port& port = ElementType<Port>::impl(element.get());
  port.handlers_ = std::move(handlers);
  GstPad* pad = add_pad(element.get(), direction == GST_PAD_SRC ? "src" : "sink", &port);
  if (direction == GST_PAD_SINK) gst_pad_set_chain_function(pad, pad_function<&Port::chain>);
  gst_pad_set_event_function(pad, pad_function<&Port::event>);
  gst_pad_set_query_function(pad, pad_function<&Port::query>);
  mark_unnamed(element.get());
  gst_bin_add(GST_BIN(bin), element.get());
  gst_element_sync_state_with_parent(element.get());
  return retain(pad);
}

GstFlowReturn Port::chain(GstPad* pad, GstBuffer* buffer) const {
  handlers_.buffer(pad, BufferPtr(buffer).get());
  return GST_FLOW_OK;
}

gboolean Port::event(GstPad* pad, GstEvent* event) const {
  const EventPtr owned(event);
  if (handlers_.event) handlers_.event(pad, event);
  return TRUE;
}

}  // namespace jit
