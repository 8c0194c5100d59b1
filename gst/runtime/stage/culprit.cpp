// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/stage/culprit.hpp"

#include <gst/base/gstbasesink.h>

#include <algorithm>
#include <set>
#include <utility>
#include <vector>

#include "gst/base/object_lock.hpp"
#include "gst/base/text.hpp"
#include "gst/runtime/graph/stock_elements.hpp"
#include "gst/runtime/graph/topology.hpp"

namespace jit {
namespace {

// A healthy element holds its lock for microseconds, or for one frame's work.
constexpr int kLockAttempts = 50;
constexpr gulong kMicrosecondsBetweenAttempts = 200;

bool keeps_its_lock(GstElement* element) {
  for (int attempt = 0; attempt < kLockAttempts; ++attempt) {
    if (GST_OBJECT_TRYLOCK(element)) {
      GST_OBJECT_UNLOCK(element);
      return false;
    }
    g_usleep(kMicrosecondsBetweenAttempts);
  }
  return true;
}

// Null for the inner side of a ghost pad.
ObjectPtr<GstElement> element_of(GstPad* pad) {
  return ObjectPtr<GstElement>(gst_pad_get_parent_element(pad));
}

std::vector<ObjectPtr<GstPad>> links_within(GstPad* pad) {
  const ObjectPtr<GstElement> element = element_of(pad);
  if (element && keeps_its_lock(element.get())) return {};
  return collect<GstPad>(gst_pad_iterate_internal_links(pad));
}

// The insides of rtspsrc or splitmuxsink mean nothing to the user.
Culprit as_written(ObjectPtr<GstElement> element, GstPad* seen_from) {
  for (ObjectPtr<GstObject> bin(gst_element_get_parent(element.get()));
       bin && !gst_object_has_as_ancestor(GST_OBJECT(seen_from), bin.get());
       bin.reset(gst_object_get_parent(bin.get()))) {
    if (!is(Trait::kGrouping, GST_ELEMENT(bin.get()))) element = retain(GST_ELEMENT(bin.get()));
  }
  if (g_str_has_prefix(GST_OBJECT_NAME(element.get()), "jit-")) return {};
  std::string name = stage_name_of(element.get());
  return {std::move(element), std::move(name)};
}

// A sink renders under its preroll lock, and releases that to wait.
bool awaits_its_time(GstBaseSink* sink) {
  if (!GST_BASE_SINK_PREROLL_TRYLOCK(sink)) return false;
  const bool waits = sink->clock_id != nullptr || sink->have_preroll;
  GST_BASE_SINK_PREROLL_UNLOCK(sink);
  return waits;
}

bool only_waits(GstElement* holder, GstElement* written) {
  if (is(Trait::kSink, holder)) return awaits_its_time(GST_BASE_SINK(holder));
  return is(Trait::kWaiting, holder) ||
         (written != nullptr && count_pads(written, GST_PAD_SINK) > 1);
}

bool is_blocked_by_probe(GstPad* pad) { return has_any_flag(pad, GST_PAD_FLAG_BLOCKING); }

}  // namespace

bool is_streaming(GstPad* sink_pad) {
  if (sink_pad == nullptr) return false;
  if (!GST_PAD_STREAM_TRYLOCK(sink_pad)) return true;
  GST_PAD_STREAM_UNLOCK(sink_pad);
  return false;
}

std::optional<Culprit> holder_behind(GstPad* src_pad, const IsWatched& is_watched) {
  ObjectPtr<GstElement> holder;
  std::set<const GstPad*> seen;
  std::vector<ObjectPtr<GstPad>> outputs;
  outputs.push_back(retain(src_pad));
  while (!outputs.empty()) {
    const ObjectPtr<GstPad> output = std::move(outputs.back());
    outputs.pop_back();
    if (is_blocked_by_probe(output.get())) return std::nullopt;
    const ObjectPtr<GstPad> input(gst_pad_get_peer(output.get()));
    if (!is_streaming(input.get()) || !seen.insert(input.get()).second) continue;
    if (is_blocked_by_probe(input.get())) return std::nullopt;
    if (ObjectPtr<GstElement> element = element_of(input.get())) {
      if (is_watched(element.get())) return std::nullopt;
      // The name of an element in a bin cannot change.
      if (keeps_its_lock(element.get()))
        return Culprit{retain(element.get()), valid_utf8(GST_OBJECT_NAME(element.get()))};
      holder = std::move(element);
    }
    outputs = links_within(input.get());
  }
  if (!holder) return Culprit{};
  Culprit culprit = as_written(retain(holder.get()), src_pad);
  if (only_waits(holder.get(), culprit.element.get())) return std::nullopt;
  return culprit;
}

std::optional<Culprit> source_before(GstPad* sink_pad, const IsWatched& is_watched) {
  ObjectPtr<GstElement> source;
  std::set<const GstPad*> seen;
  for (ObjectPtr<GstPad> input = retain(sink_pad); input && seen.insert(input.get()).second;) {
    const ObjectPtr<GstPad> output(gst_pad_get_peer(input.get()));
    if (!output) break;
    if (is_blocked_by_probe(output.get())) return std::nullopt;
    if (ObjectPtr<GstElement> element = element_of(output.get())) {
      if (is_watched(element.get())) return std::nullopt;
      if (keeps_its_lock(element.get()))
        return Culprit{retain(element.get()), valid_utf8(GST_OBJECT_NAME(element.get()))};
      source = std::move(element);
    }
    std::vector<ObjectPtr<GstPad>> inputs = links_within(output.get());
    input = inputs.empty() ? nullptr : std::move(inputs.front());
  }
  return source ? std::optional(as_written(std::move(source), sink_pad)) : std::nullopt;
}

void flood(GstPad* start, const std::function<bool(GstPad*)>& enter) {
  std::vector<ObjectPtr<GstPad>> pads;
  std::set<const GstPad*> seen;
  const auto add = [&](ObjectPtr<GstPad> pad) {
    if (pad && seen.insert(pad.get()).second && enter(pad.get())) pads.push_back(std::move(pad));
  };
  add(retain(start));
  for (std::size_t next = 0; next < pads.size();) {
    GstPad* pad = pads[next++].get();
    add(ObjectPtr<GstPad>(gst_pad_get_peer(pad)));
    for (ObjectPtr<GstPad>& link : links_within(pad)) add(std::move(link));
  }
}

}  // namespace jit
