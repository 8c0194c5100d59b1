// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/source/waiting_sinks.hpp"

#include <algorithm>
#include <memory>
#include <set>
#include <vector>

#include "gst/base/element.hpp"
#include "gst/base/log.hpp"
#include "gst/base/object_lock.hpp"
#include "gst/base/probe.hpp"
#include "gst/runtime/graph/stock_elements.hpp"
#include "gst/runtime/graph/topology.hpp"

namespace jit {
namespace {

bool awaits_preroll(GstElement* element) {
  const ObjectLock lock(element);
  return GST_STATE_RETURN(element) == GST_STATE_CHANGE_ASYNC;
}

// Such as a jitsrc or a uridecodebin. What is unlinked or waits in there is its own business.
bool is_whole_source(GstElement* element) {
  return !is(Trait::kGrouping, element) && has_any_flag(element, GST_ELEMENT_FLAG_SOURCE);
}

bool is_in_a_source(GstElement* element) {
  for (ObjectPtr<GstElement> bin = retain(element); bin;
       bin.reset(GST_ELEMENT(gst_element_get_parent(bin.get())))) {
    if (is_whole_source(bin.get())) return true;
  }
  return false;
}

// A chain whose head is not linked counts too: a decodebin links it only once data has come.
bool waits_for(GstPad* sink_pad, GstPad* src_pad, std::set<const GstPad*>& seen) {
  const ObjectPtr<GstPad> peer(gst_pad_get_peer(sink_pad));
  if (!peer || peer.get() == src_pad) return true;
  const ObjectPtr<GstElement> element(gst_pad_get_parent_element(peer.get()));
  if (element && is_whole_source(element.get())) return false;
  return seen.insert(peer.get()).second &&
         std::ranges::any_of(collect<GstPad>(gst_pad_iterate_internal_links(peer.get())),
                             [&](const auto& pad) { return waits_for(pad.get(), src_pad, seen); });
}

// An audio sink takes a gap only after caps.
void give_any_audio_caps(GstPad* pad) {
  const CapsPtr raw(gst_caps_new_empty_simple("audio/x-raw"));
  CapsPtr caps(gst_caps_truncate(gst_pad_query_caps(pad, raw.get())));
  if (gst_caps_is_empty(caps.get())) return;
  caps.reset(gst_caps_make_writable(caps.release()));
  constexpr int kUsualRate = 48000;
  gst_structure_fixate_field_nearest_int(gst_caps_get_structure(caps.get(), 0), "rate", kUsualRate);
  caps.reset(gst_caps_fixate(caps.release()));
  gst_pad_send_event(pad, gst_event_new_stream_start("jit-preroll"));
  gst_pad_send_event(pad, gst_event_new_caps(caps.get()));
}

// The gap goes straight to the sink, as decoders and muxers pass on none before they have had data.
// The call lasts until the sink plays or stops.
void preroll_sink(GstElement* sink, GstPad* pad) {
  if (!awaits_preroll(sink)) return;
  if (is(Trait::kAudioSink, sink) && !gst_pad_has_current_caps(pad)) give_any_audio_caps(pad);
  const EventPtr event(gst_pad_get_sticky_event(pad, GST_EVENT_SEGMENT, 0));
  const GstSegment* segment = nullptr;
  if (event) gst_event_parse_segment(event.get(), &segment);
  gst_pad_send_event(
      pad, gst_event_new_gap(segment != nullptr ? segment->start : 0, GST_CLOCK_TIME_NONE));
}

// splitmuxsink and decodebin wait by an ASYNC_START in their own name, which this answers.
void preroll_bin(GstElement* bin) {
  GST_BIN_GET_CLASS(bin)->handle_message(
      GST_BIN(bin), gst_message_new_async_done(GST_OBJECT(bin), GST_CLOCK_TIME_NONE));
}

// The sink pads behind `src_pad` of the elements that `picks` is true for.
std::vector<ObjectPtr<GstPad>> inputs_behind(GstPad* src_pad, GstElement* pipeline,
                                             bool (*picks)(GstElement*)) {
  std::vector<ObjectPtr<GstPad>> inputs;
  for (const auto& each : collect<GstElement>(gst_bin_iterate_recurse(GST_BIN(pipeline)))) {
    if (!picks(each.get()) || is(Trait::kGrouping, each.get()) || is_in_a_source(each.get()))
      continue;
    for (auto& pad : collect<GstPad>(gst_element_iterate_sink_pads(each.get()))) {
      if (std::set<const GstPad*> seen; waits_for(pad.get(), src_pad, seen))
        inputs.push_back(std::move(pad));
    }
  }
  return inputs;
}

}  // namespace

void preroll_without_data(GstElement* source) {
  const ObjectPtr<GstElement> pipeline = top_level(source);
  if (!awaits_preroll(pipeline.get())) return;
  for (const auto& output : collect<GstPad>(gst_element_iterate_src_pads(source))) {
    for (auto& pad : inputs_behind(output.get(), pipeline.get(), awaits_preroll)) {
      const ObjectPtr<GstElement> element(gst_pad_get_parent_element(pad.get()));
      if (!element) continue;
      GST_CAT_INFO_OBJECT(source_log(), source, "prerolling %" GST_PTR_FORMAT " without data",
                          element.get());
      if (is(Trait::kSink, element.get())) {
        call_later(element.get(),
                   [sink = element.get(), input = std::shared_ptr<GstPad>(std::move(pad))] {
                     preroll_sink(sink, input.get());
                   });
      } else if (GST_IS_BIN(element.get())) {
        preroll_bin(element.get());
      }
    }
  }
}

void spare_sinks_the_drain(GstElement* source) {
  constexpr const char* kSpared = "jit-spared-the-drain";
  const ObjectPtr<GstPad> output(gst_element_get_static_pad(source, "src"));
  const auto holds = [](GstElement* element) { return is(Trait::kGopHolding, element); };
  for (const auto& pad : inputs_behind(output.get(), top_level(source).get(), holds)) {
    if (!g_object_replace_data(G_OBJECT(pad.get()), kSpared, nullptr, pad.get(), nullptr, nullptr))
      continue;
    add_probe(pad.get(), GST_PAD_PROBE_TYPE_PUSH | GST_PAD_PROBE_TYPE_QUERY_DOWNSTREAM,
              [](GstPad*, GstPadProbeInfo* info) {
                return GST_QUERY_TYPE(GST_PAD_PROBE_INFO_QUERY(info)) == GST_QUERY_DRAIN
                           ? GST_PAD_PROBE_HANDLED
                           : GST_PAD_PROBE_OK;
              });
  }
}

}  // namespace jit
