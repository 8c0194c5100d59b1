// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/runtime/fuse/fuse_element.hpp"

#include <utility>

#include "gst/runtime/graph/query_scope.hpp"
#include "gst/runtime/graph/topology.hpp"
#include "gst/runtime/stage/sink_waits.hpp"
#include "gst/runtime/stream/control_events.hpp"

namespace jit {
namespace {

// These say something of their own input, which the join takes note of and does not pass on.
bool describes_input(GstEvent* event) {
  const GstEventType type = GST_EVENT_TYPE(event);
  return type == GST_EVENT_STREAM_START || type == GST_EVENT_CAPS || type == GST_EVENT_SEGMENT ||
         type == GST_EVENT_GAP || type == GST_EVENT_EOS || type == GST_EVENT_SEGMENT_DONE ||
         parse_pacing(event);
}

void copy_latency(GstQuery* from, GstQuery* to) {
  gboolean live = FALSE;
  GstClockTime min = 0;
  GstClockTime max = 0;
  gst_query_parse_latency(from, &live, &min, &max);
  gst_query_set_latency(to, live, min, max);
}

}  // namespace

void FuseElement::add_pad_templates(GstElementClass* klass) {
  const CapsPtr any(gst_caps_new_any());
  gst_element_class_add_pad_template(
      klass, gst_pad_template_new("sink_%u", GST_PAD_SINK, GST_PAD_REQUEST, any.get()));
  add_any_pad_template(klass, GST_PAD_SRC);
}

FuseElement::FuseElement(GstElement* self)
    : self_(self),
      src_pad_(add_pad(self, "src", this)),
      pool_(self),
      stage_(self, pool_, nullptr, src_pad_),
      merger_(self, src_pad_, stage_.control()),
      fuse_(self, stage_, merger_),
      flush_(self, fuse_, stage_) {
  gst_pad_set_event_function(src_pad_, pad_function<&FuseElement::src_event>);
  gst_pad_set_query_function(src_pad_, pad_function<&FuseElement::src_query>);
  gst_pad_set_activatemode_function(src_pad_, pad_function<&FuseElement::activate_src>);
  mark_stage_start(self);
  mark_unnamed(self);
}

GstPad* FuseElement::request_pad(GstPadTemplate* from, const gchar* name) {
  GstPad* pad = fuse_.add(from, name);
  if (pad == nullptr) return nullptr;
  gst_pad_set_element_private(pad, this);
  gst_pad_set_chain_function(pad, pad_function<&FuseElement::chain>);
  gst_pad_set_event_function(pad, pad_function<&FuseElement::sink_event>);
  gst_pad_set_query_function(pad, pad_function<&FuseElement::sink_query>);
  gst_pad_set_activatemode_function(pad, pad_function<&FuseElement::activate_sink>);
  gst_element_add_pad(self_, pad);
  return pad;
}

void FuseElement::release_pad(GstPad* pad) {
  const ObjectPtr<GstPad> kept = retain(pad);
  const bool was_first = fuse_.is_first(pad);
  fuse_.remove(pad);
  gst_element_remove_pad(self_, pad);
  flush_.forget(pad);
  if (!was_first) return;
  // Downstream's wishes now concern another input.
  for (const auto& input : collect<GstPad>(gst_element_iterate_sink_pads(self_))) {
    if (fuse_.is_first(input.get())) gst_pad_push_event(input.get(), gst_event_new_reconfigure());
  }
}

bool FuseElement::prepare_for(GstStateChange transition) {
  if (pauses_or_resumes(transition)) {
    stage_.control().interrupt();
    fuse_.set_paused(transition == GST_STATE_CHANGE_PLAYING_TO_PAUSED);
  }
  return pool_.follow(transition);
}

GstFlowReturn FuseElement::chain(GstPad* pad, GstBuffer* buffer) {
  return fuse_.chain(pad, BufferPtr(buffer));
}

gboolean FuseElement::sink_event(GstPad* pad, GstEvent* sent) {
  EventPtr event(sent);
  const GstEventType type = GST_EVENT_TYPE(sent);
  if (type == GST_EVENT_FLUSH_START) {
    flush_.start(pad, std::move(event));
  } else if (type == GST_EVENT_FLUSH_STOP) {
    flush_.stop(pad, std::move(event));
  } else if (const std::optional<Bottleneck> claim = parse_bottleneck(sent)) {
    fuse_.receive(*claim);
  } else if (const std::optional<Instant> instant = parse_instant(sent)) {
    fuse_.receive(*instant);
  } else if (describes_input(sent)) {
    return fuse_.sink_event(pad, std::move(event));
  } else if ((type != GST_EVENT_TAG || fuse_.is_first(pad)) && seen_downstream_.is_new(sent)) {
    return GST_EVENT_IS_SERIALIZED(sent) ? fuse_.sink_event(pad, std::move(event))
                                         : stage_.sink_event(std::move(event));
  }
  return TRUE;
}

gboolean FuseElement::sink_query(GstPad* pad, GstQuery* query) {
  switch (GST_QUERY_TYPE(query)) {
    case GST_QUERY_CAPS:
    case GST_QUERY_ACCEPT_CAPS:
      merger_.answer_caps(query, fuse_.settings().merge, fuse_.is_first(pad));
      return TRUE;
    case GST_QUERY_ALLOCATION:
      merger_.answer_allocation(query, fuse_.settings().merge);
      return TRUE;
    case GST_QUERY_DRAIN:  // No input may wait for the others here.
      return TRUE;
    default:
      break;
  }
  const Visit visit(pad, query);
  return !GST_QUERY_IS_SERIALIZED(query) && !visit.is_cycle() && !visit.is_repeat() &&
         stage_.sink_query(query);
}

gboolean FuseElement::src_event(GstEvent* sent) {
  EventPtr event(sent);
  if (stage_.control().take_upstream_event(sent) || !seen_upstream_.is_new(sent)) return TRUE;
  // Lateness is in the first input's time, and would make the others drop their halves of pairs.
  if (asks_to_drop(sent)) return TRUE;
  if (GST_EVENT_TYPE(sent) == GST_EVENT_SEEK) return flush_.seek(event);
  if (const auto mixer = merger_.mixer(); mixer && GST_EVENT_TYPE(sent) == GST_EVENT_RECONFIGURE)
    mixer->reconfigure();
  return stage_.src_event(std::move(event));
}

gboolean FuseElement::src_query(GstQuery* query) {
  const bool latency = GST_QUERY_TYPE(query) == GST_QUERY_LATENCY;
  Visit visit(this, query);
  if (visit.is_cycle()) {
    if (latency && !cycle_posted_.exchange(true)) {
      GST_ELEMENT_ERROR(
          self_, STREAM, FAILED,
          ("The output of %s leads back to one of its inputs. Cycles are not supported.",
           GST_ELEMENT_NAME(self_)),
          (nullptr));
    }
    return FALSE;
  }
  if (visit.is_repeat() && visit.earlier_answer() == nullptr) return FALSE;
  if (visit.is_repeat() && latency) {
    copy_latency(visit.earlier_answer(), query);
    return TRUE;
  }
  if (!stage_.src_query(query)) return FALSE;
  visit.remember(query);
  return TRUE;
}

gboolean FuseElement::activate_sink(GstPad* pad, GstPadMode mode, gboolean active) {
  if (mode != GST_PAD_MODE_PUSH) return FALSE;
  fuse_.set_flushing(pad, !active);
  return TRUE;
}

gboolean FuseElement::activate_src(GstPadMode mode, gboolean active) {
  if (mode != GST_PAD_MODE_PUSH) return FALSE;
  const std::shared_ptr<Mixer> mixer = merger_.mixer();
  if (!active) {
    if (mixer) mixer->interrupt();
    const bool stopped = stage_.deactivate();
    fuse_.stop();
    return stopped;
  }
  if (mixer) mixer->start();
  cycle_posted_ = false;
  seen_downstream_.clear();
  seen_upstream_.clear();
  flush_.reset();
  fuse_.start();
  return stage_.activate();
}

}  // namespace jit
