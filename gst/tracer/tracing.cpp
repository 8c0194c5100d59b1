// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/tracer/tracing.hpp"

#include <gst/base/gstbasesink.h>

#include "gst/base/clock.hpp"
#include "gst/base/guard.hpp"
#include "gst/runtime/exec/processors.hpp"
#include "gst/tracer/calls.hpp"
#include "gst/tracer/traced_element.hpp"

namespace jit::trace {
namespace {

// A hook's own timestamp is not on our clock, which the frame meta and the tests go by.

void on_push(GstTracer*, GstClockTime, GstPad* pad, GstBuffer* buffer) { begin_push(pad, buffer); }

void on_push_list(GstTracer*, GstClockTime, GstPad* pad, GstBufferList* list) {
  begin_push(pad, gst_buffer_list_length(list) > 0 ? gst_buffer_list_get(list, 0) : nullptr);
}

void on_pushed(GstTracer*, GstClockTime, GstPad* pad, GstFlowReturn flow) { end_push(pad, flow); }

void on_pull(GstTracer*, GstClockTime, GstPad* pad, guint64, guint) { begin_pull(pad); }

void on_pulled(GstTracer*, GstClockTime, GstPad* pad, GstBuffer* buffer, GstFlowReturn flow) {
  end_pull(pad, flow == GST_FLOW_OK ? buffer : nullptr);
}

// What a flush discards is not a drop, and the time after an EOS is not a stall.
void on_event(GstTracer*, GstClockTime, GstPad* pad, GstEvent* event) {
  const bool ends = GST_EVENT_TYPE(event) == GST_EVENT_EOS;
  if (!ends && GST_EVENT_TYPE(event) != GST_EVENT_FLUSH_STOP) return;
  const ObjectPtr<GstPad> peer(gst_pad_get_peer(pad));
  const TracedPad* input = peer ? known_pad(peer.get()) : nullptr;
  if (input == nullptr || !input->element) return;
  const Time time = now();
  const std::scoped_lock lock(Session::get().mutex);
  if (ends) {
    input->element->recording->stop(input->element->node, time);
  } else {
    input->element->lineage.forget(input);
  }
}

void on_message(GstTracer*, GstClockTime, GstElement* element, GstMessage* message) {
  if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_QOS && GST_IS_BASE_SINK(element)) note_late(element);
}

void on_state_change(GstTracer*, GstClockTime, GstElement* element, GstStateChange transition) {
  TracedElement* traced = known_element(element);
  if (traced == nullptr) return;
  const Time time = now();
  const bool playing = GST_STATE_TRANSITION_NEXT(transition) == GST_STATE_PLAYING;
  const std::scoped_lock lock(Session::get().mutex);
  traced->recording->set_playing(traced->node, playing);
  if (transition == GST_STATE_CHANGE_PLAYING_TO_PAUSED) traced->recording->stop(traced->node, time);
  if (transition == GST_STATE_CHANGE_PAUSED_TO_PLAYING) {
    traced->resumed = time;
    traced->recording->set_busy(traced->node, std::nullopt);
  }
  if (transition == GST_STATE_CHANGE_READY_TO_PAUSED) traced->lineage.forget_all();
}

// This tells a live source without a query, which an element need not expect from its own thread.
void on_state_changed(GstTracer*, GstClockTime, GstElement* element, GstStateChange transition,
                      GstStateChangeReturn result) {
  if (transition == GST_STATE_CHANGE_READY_TO_PAUSED)
    mark_live(element, result == GST_STATE_CHANGE_NO_PREROLL);
}

// A fault of the tracer's must not fail the pipeline, so it has no owner.
template <auto kHook, class... Arguments>
auto guarded_hook(void (* /*signature*/)(Arguments...)) {
  return +[](Arguments... arguments) { guarded(nullptr, [&] { kHook(arguments...); }); };
}

template <auto kHook>
void hook(GstTracer* owner, const char* name) {
  gst_tracing_register_hook(owner, name, G_CALLBACK(guarded_hook<kHook>(kHook)));
}

void install_hooks() {
  const gchar* name = g_quark_to_string(Session::get().unique_name("GstJitTracerHooks"));
  const GType type =
      g_type_register_static_simple(GST_TYPE_TRACER, name, sizeof(GstTracerClass), nullptr,
                                    sizeof(GstTracer), nullptr, GTypeFlags{});
  const ObjectPtr<GstTracer> owner = adopt(GST_TRACER(g_object_new(type, nullptr)));
  hook<on_push>(owner.get(), "pad-push-pre");
  hook<on_pushed>(owner.get(), "pad-push-post");
  hook<on_push_list>(owner.get(), "pad-push-list-pre");
  hook<on_pushed>(owner.get(), "pad-push-list-post");
  hook<on_pull>(owner.get(), "pad-pull-range-pre");
  hook<on_pulled>(owner.get(), "pad-pull-range-post");
  hook<on_event>(owner.get(), "pad-push-event-pre");
  hook<on_message>(owner.get(), "element-post-message-pre");
  hook<on_state_change>(owner.get(), "element-change-state-pre");
  hook<on_state_changed>(owner.get(), "element-change-state-post");
}

}  // namespace

void start() {
  static std::once_flag installed;
  std::call_once(installed, install_hooks);
  Session& session = Session::get();
  const std::scoped_lock lock(session.mutex);
  session.recording = std::make_shared<Recording>();
}

Trace whole() {
  const std::size_t processors = usable_processors();
  const Time time = now();
  const std::scoped_lock lock(Session::get().mutex);
  Trace trace = Session::get().recording->whole(time);
  trace.processors.count = processors;
  return trace;
}

Trace take_recent() {
  const Time time = now();
  const std::scoped_lock lock(Session::get().mutex);
  return Session::get().recording->take_recent(time);
}

std::uint64_t revision() {
  const std::scoped_lock lock(Session::get().mutex);
  return Session::get().recording->revision();
}

}  // namespace jit::trace
