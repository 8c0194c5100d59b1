// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/stage/release.hpp"

#include <gst/base/gstbasesink.h>

#include "gst/jit/gstjitmeta.h"
#include "gst/runtime/exec/running_stage.hpp"
#include "gst/runtime/graph/topology.hpp"

namespace jit {
namespace {

constexpr const char* kRelease = "jit-release";

// A drained sink has a copy of its last sample, but the copy of a set has the same members.
void forget_last_set(GstBaseSink* sink) {
  const SamplePtr last(gst_base_sink_get_last_sample(sink));
  GstBuffer* frame = last ? gst_sample_get_buffer(last.get()) : nullptr;
  if (frame == nullptr || gst_jit_buffer_get_set(frame) == nullptr) return;
  gst_base_sink_set_last_sample_enabled(sink, FALSE);
  gst_base_sink_set_last_sample_enabled(sink, TRUE);
}

}  // namespace

EventPtr new_release_event() {
  return EventPtr(
      gst_event_new_custom(GST_EVENT_CUSTOM_DOWNSTREAM, gst_structure_new_empty(kRelease)));
}

bool is_release_event(GstEvent* event) { return gst_event_has_name(event, kRelease) != FALSE; }

void release_frames_if_asked(GstPad* output, GstEvent* event) {
  if (!is_release_event(event)) return;
  const Blocked blocked;
  gst_pad_peer_query(output, QueryPtr(gst_query_new_drain()).get());
  for (const ObjectPtr<GstPad>& pad : survey(output, false).waiting_pads) {
    const ObjectPtr<GstElement> element(gst_pad_get_parent_element(pad.get()));
    if (GST_IS_BASE_SINK(element.get())) forget_last_set(GST_BASE_SINK(element.get()));
  }
}

}  // namespace jit
