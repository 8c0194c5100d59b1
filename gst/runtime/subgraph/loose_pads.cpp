// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/runtime/subgraph/loose_pads.hpp"

#include <utility>

#include "gst/base/guard.hpp"
#include "gst/runtime/stream/caps_types.hpp"

namespace jit {
namespace {

// Far more than one input yields. An element that runs on by itself must not fill the memory.
constexpr std::size_t kMostCaught = 4096;

bool has_sticky(GstPad* pad, GstEventType type) {
  return EventPtr(gst_pad_get_sticky_event(pad, type, 0)) != nullptr;
}

void reactivate(GstPad* pad) {
  gst_pad_set_active(pad, FALSE);
  gst_pad_set_active(pad, TRUE);
}

}  // namespace

Feeder::Feeder() : pad_(adopt(gst_pad_new("feeder", GST_PAD_SRC))) {
  gst_pad_set_query_function(pad(),
                             [](GstPad* pad, GstObject* parent, GstQuery* query) -> gboolean {
                               if (GST_QUERY_TYPE(query) != GST_QUERY_LATENCY)
                                 return gst_pad_query_default(pad, parent, query);
                               gst_query_set_latency(query, FALSE, 0, GST_CLOCK_TIME_NONE);
                               return TRUE;
                             });
  restart();
}

void Feeder::link(GstPad* input) const {
  gst_pad_link_full(pad(), input, GST_PAD_LINK_CHECK_NOTHING);
}

void Feeder::restart() const { reactivate(pad()); }

bool Feeder::prepare(GstCaps* caps) const {
  if (!has_sticky(pad(), GST_EVENT_STREAM_START))
    gst_pad_push_event(pad(), gst_event_new_stream_start("jit"));
  if (!are_equal(caps, CapsPtr(gst_pad_get_current_caps(pad())).get())) {
    if (!gst_pad_peer_query_accept_caps(pad(), caps)) return false;
    gst_pad_push_event(pad(), gst_event_new_caps(caps));
  }
  if (!has_sticky(pad(), GST_EVENT_SEGMENT)) {
    GstSegment segment;
    gst_segment_init(&segment, GST_FORMAT_TIME);
    gst_pad_push_event(pad(), gst_event_new_segment(&segment));
  }
  return true;
}

GstFlowReturn Feeder::push(BufferPtr buffer, GstCaps* caps) const {
  return prepare(caps) ? gst_pad_push(pad(), buffer.release()) : GST_FLOW_NOT_NEGOTIATED;
}

Catcher::Catcher(std::function<CapsPtr()> wish)
    : wish_(std::move(wish)), pad_(adopt(gst_pad_new("catcher", GST_PAD_SINK))) {
  gst_pad_set_element_private(pad(), this);
  gst_pad_set_chain_function(pad(), [](GstPad* pad, GstObject*, GstBuffer* buffer) {
    Catcher& self = *static_cast<Catcher*>(gst_pad_get_element_private(pad));
    Sample sample;
    sample.buffer.reset(buffer);
    sample.caps.reset(gst_pad_get_current_caps(pad));
    const std::scoped_lock lock(self.mutex_);
    if (self.caught_.size() == kMostCaught) return GST_FLOW_ERROR;
    return guarded(pad, GST_FLOW_ERROR,
                   [&] { return self.caught_.push_back(std::move(sample)), GST_FLOW_OK; });
  });
  gst_pad_set_query_function(pad(), [](GstPad* pad, GstObject*, GstQuery* query) -> gboolean {
    const auto* self = static_cast<Catcher*>(gst_pad_get_element_private(pad));
    return guarded(pad, false, [&] { return self->answer(query); });
  });
  restart();
}

void Catcher::link(GstPad* output) const {
  gst_pad_link_full(output, pad(), GST_PAD_LINK_CHECK_NOTHING);
}

void Catcher::restart() {
  reactivate(pad());
  take();
}

Samples Catcher::take() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(caught_, {});
}

bool Catcher::answer(GstQuery* query) const {
  const GstQueryType type = GST_QUERY_TYPE(query);
  if (type != GST_QUERY_CAPS && type != GST_QUERY_ACCEPT_CAPS) return type == GST_QUERY_DRAIN;
  answer_caps_query(query, wish_());
  return true;
}

void answer_caps_query(GstQuery* query, const CapsPtr& caps) {
  GstCaps* asked = nullptr;
  if (GST_QUERY_TYPE(query) == GST_QUERY_ACCEPT_CAPS) {
    gst_query_parse_accept_caps(query, &asked);
    gst_query_set_accept_caps_result(query, gst_caps_can_intersect(asked, caps.get()));
    return;
  }
  gst_query_parse_caps(query, &asked);
  const CapsPtr result =
      asked != nullptr
          ? CapsPtr(gst_caps_intersect_full(asked, caps.get(), GST_CAPS_INTERSECT_FIRST))
          : share(caps);
  gst_query_set_caps_result(query, result.get());
}

}  // namespace jit
