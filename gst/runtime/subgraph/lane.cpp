// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/subgraph/lane.hpp"

#include <utility>

#include "gst/base/guard.hpp"

namespace jit {
// The lane's own pads have no element, so an error is that of the replicas' output.
template <class Result, class Action>
Result Lane::call(GstPad* pad, Result failure, const Action& action) {
  Lane& lane = *static_cast<Lane*>(gst_pad_get_element_private(pad));
  return guarded(lane.output_, failure, [&] { return action(lane); });
}

Lane::Lane(GstElement* copy, GstPad* input, GstPad* output, bool first,
           std::function<void(Output)> stray)
    : input_(input),
      output_(output),
      first_(first),
      stray_(std::move(stray)),
      head_(adopt(gst_pad_new("head", GST_PAD_SRC))),
      tail_(adopt(gst_pad_new("tail", GST_PAD_SINK))) {
  gst_pad_set_element_private(head(), this);
  gst_pad_set_element_private(tail(), this);
  gst_pad_set_event_function(head(), [](GstPad* pad, GstObject*, GstEvent* event) -> gboolean {
    return call(pad, false, [&](Lane& lane) { return lane.take_upstream(EventPtr(event)); });
  });
  gst_pad_set_query_function(head(), [](GstPad* pad, GstObject*, GstQuery* query) {
    return call(pad, FALSE, [&](Lane& lane) { return gst_pad_peer_query(lane.input_, query); });
  });
  gst_pad_set_chain_function(tail(), [](GstPad* pad, GstObject*, GstBuffer* buffer) {
    return call(pad, GST_FLOW_ERROR, [&](Lane& lane) {
      lane.take({BufferPtr(buffer), CapsPtr(gst_pad_get_current_caps(pad)), nullptr, false,
                 EventPtr(gst_pad_get_sticky_event(pad, GST_EVENT_SEGMENT, 0))});
      return GST_FLOW_OK;
    });
  });
  gst_pad_set_event_function(tail(), [](GstPad* pad, GstObject*, GstEvent* event) -> gboolean {
    return call(pad, false, [&](Lane& lane) { return lane.take_downstream(EventPtr(event)); });
  });
  gst_pad_set_query_function(tail(), [](GstPad* pad, GstObject*, GstQuery* query) -> gboolean {
    return call(pad, false, [&](Lane& lane) { return lane.ask_downstream(query); });
  });
  gst_pad_link_full(head(), ObjectPtr<GstPad>(gst_element_get_static_pad(copy, "sink")).get(),
                    GST_PAD_LINK_CHECK_NOTHING);
  gst_pad_link_full(ObjectPtr<GstPad>(gst_element_get_static_pad(copy, "src")).get(), tail(),
                    GST_PAD_LINK_CHECK_NOTHING);
}

void Lane::set_active(bool active) const {
  gst_pad_set_active(head(), active);
  gst_pad_set_active(tail(), active);
}

GstFlowReturn Lane::process(BufferPtr buffer, Outputs& outputs) {
  const GstClockTime pts = buffer->pts;
  collect_into(&outputs);
  const GstFlowReturn flow = gst_pad_push(head(), buffer.release());
  collect_into(nullptr);
  // A copy may drop a frame, but not bring it later.
  if (!unanswered_) unanswered_ = pts;
  for (Output& output : outputs) {
    if (!output.buffer) continue;
    output.held_back = output.buffer->pts != pts && output.buffer->pts == unanswered_;
    unanswered_.reset();
  }
  return flow;
}

void Lane::process(EventPtr event, Outputs& outputs) {
  const bool drains = GST_EVENT_TYPE(event.get()) == GST_EVENT_EOS;
  collect_into(&outputs);
  gst_pad_push_event(head(), event.release());
  collect_into(nullptr);
  for (Output& output : outputs) output.held_back = drains;
}

void Lane::collect_into(Outputs* outputs) {
  const std::scoped_lock lock(mutex_);
  outputs_ = outputs;
}

void Lane::take(Output output) {
  std::unique_lock lock(mutex_);
  if (outputs_ != nullptr) {
    outputs_->push_back(std::move(output));
    return;
  }
  lock.unlock();
  output.held_back = true;
  stray_(std::move(output));
}

bool Lane::take_downstream(EventPtr event) {
  const GstEventType type = GST_EVENT_TYPE(event.get());
  if (type == GST_EVENT_FLUSH_START || type == GST_EVENT_FLUSH_STOP) return true;
  if (!GST_EVENT_IS_SERIALIZED(event.get()))
    return !first_ || gst_pad_push_event(output_, event.release());
  take({nullptr, nullptr, std::move(event)});
  return true;
}

bool Lane::take_upstream(EventPtr event) const {
  return !first_ || gst_pad_push_event(input_, event.release());
}

// A serialized query would overtake the results that wait for their turn. Nor can the copies share
// one buffer pool, which each would set up in its own way.
bool Lane::ask_downstream(GstQuery* query) const {
  if (!GST_QUERY_IS_SERIALIZED(query)) return gst_pad_peer_query(output_, query);
  return GST_QUERY_TYPE(query) == GST_QUERY_ALLOCATION || GST_QUERY_TYPE(query) == GST_QUERY_DRAIN;
}

}  // namespace jit
