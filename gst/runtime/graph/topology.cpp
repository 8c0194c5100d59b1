// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/graph/topology.hpp"

#include <gst/base/gstaggregator.h>
#include <gst/base/gstbasesink.h>
#include <gst/base/gstbasetransform.h>

#include <algorithm>
#include <set>
#include <string_view>
#include <utility>

#include "gst/base/object_lock.hpp"
#include "gst/base/text.hpp"
#include "gst/jit/gstjitevent.h"
#include "gst/runtime/graph/stock_elements.hpp"

namespace jit {
namespace {

constexpr const char* kStageStart = "jit-stage-start";
constexpr const char* kDomainStart = "jit-domain-start";
constexpr const char* kRelay = "jit-relay";
constexpr const char* kReplicated = "jit-replicated";
constexpr const char* kRecordingBranch = "jit-recording-branch";
constexpr const char* kRecordingSubscriber = "jit-recording-subscriber";
constexpr const char* kUnnamed = "jit-unnamed";

bool marked(gpointer element, const char* mark) {
  return g_object_get_data(G_OBJECT(element), mark) != nullptr;
}

bool is_grouping(GstElement* element) {
  return is(Trait::kGrouping, element) || (GST_IS_BIN(element) && marked(element, kUnnamed));
}

bool is_users(GstElement* element) {
  if (is_grouping(element) || marked(element, kUnnamed) || is(Trait::kUnnamed, element))
    return false;
  const ObjectPtr<GstObject> parent(gst_object_get_parent(GST_OBJECT(element)));
  return !parent || !GST_IS_ELEMENT(parent.get()) || is_grouping(GST_ELEMENT(parent.get()));
}

class Surveyor {
 public:
  StageParts run(GstPad* src_pad, bool follow_queues) {
    follow_queues_ = follow_queues;
    // A bin that is itself the start of a stage runs its children in that stage.
    name_children(ObjectPtr<GstElement>(gst_pad_get_parent_element(src_pad)).get());
    pending_.push_back({retain(src_pad), true});
    while (!pending_.empty()) {
      const Output output = std::move(pending_.back());
      pending_.pop_back();
      ObjectPtr<GstPad> input(gst_pad_get_peer(output.pad.get()));
      if (input && seen_.insert(input.get()).second) visit(std::move(input), output.own_thread);
    }
    if (parts_.name.empty()) name_after_owner(src_pad);
    return std::move(parts_);
  }

 private:
  struct Output {
    ObjectPtr<GstPad> pad;
    bool own_thread;
  };

  void visit(ObjectPtr<GstPad> input, bool own_thread) {
    ObjectPtr<GstElement> element(gst_pad_get_parent_element(input.get()));
    if (element) {
      if (marked(element.get(), kStageStart)) return;
      note_waits(element.get(), input.get(), own_thread);
      if (marked(element.get(), kReplicated))
        name_children(
            collect<GstElement>(gst_bin_iterate_elements(GST_BIN(element.get()))).back().get());
      // A queue inside another element may hold frames by design, as splitmuxsink's holds a GOP.
      if (follow_queues_ && own_thread && is(Trait::kQueue, element.get()) &&
          is_users(element.get()) && queue_is_plain(element.get())) {
        parts_.queues.push_back(std::move(element));
        return;
      }
      if (is_users(element.get()) && seen_.insert(element.get()).second) add_name(element.get());
      if (is(Trait::kWaiting, element.get())) parts_.waiting_pads.push_back(retain(input.get()));
      own_thread = own_thread && !is(Trait::kDecoupling, element.get());
    }

    // A ghost pad's internal link leads into or out of its bin.
    auto outputs = collect<GstPad>(gst_pad_iterate_internal_links(input.get()));
    if (element && is(Trait::kSink, element.get())) {
      parts_.has_sink |= own_thread;
      parts_.uses_latency |= is(Trait::kDisplay, element.get());
    } else if (outputs.empty() || (element && GST_IS_AGGREGATOR(element.get()))) {
      parts_.uses_latency = true;
    }
    for (ObjectPtr<GstPad>& output : outputs) pending_.push_back({std::move(output), own_thread});
  }

  void note_waits(GstElement* element, GstPad* input, bool own_thread) {
    if (own_thread && (is(Trait::kGathering, element) || is(Trait::kDecoupling, element)))
      parts_.crossings.push_back(retain(input));
    if (is(Trait::kSinkBin, element) && !is_grouping(element))
      parts_.sink_bins.push_back(retain(input));
  }

  void name_children(GstElement* bin) {
    if (bin == nullptr || !GST_IS_BIN(bin)) return;
    for (const auto& child : collect<GstElement>(gst_bin_iterate_recurse(GST_BIN(bin)))) {
      if (is_users(child.get())) add_name(child.get());
    }
  }

  void name_after_owner(GstPad* src_pad) {
    ObjectPtr<GstObject> owner(gst_pad_get_parent(src_pad));
    if (owner && GST_IS_ELEMENT(owner.get()) &&
        gst_element_get_factory(GST_ELEMENT(owner.get())) == nullptr) {
      owner.reset(gst_object_get_parent(owner.get()));
    }
    if (owner) add_name(GST_ELEMENT(owner.get()));
  }

  void add_name(GstElement* element) {
    const std::string longer =
        parts_.name + (parts_.name.empty() ? "" : "+") + stage_name_of(element);
    if (longer.size() <= GST_JIT_MAX_NAME_LENGTH) parts_.name = longer;
  }

  bool follow_queues_ = false;
  StageParts parts_;
  std::vector<Output> pending_;
  std::set<const void*> seen_;
};

bool starts_stage(GstElement* element) { return marked(element, kStageStart); }

bool has_gate(GstElement* element) { return is(Trait::kGate, element); }

bool keeps_backlog(GstElement* element) { return has_gate(element) || is(Trait::kJoin, element); }

// The pads from `start` on, up to the elements that `ends` picks, if it is given.
std::vector<ObjectPtr<GstPad>> walk(GstPad* start, bool (*ends)(GstElement*) = nullptr) {
  std::vector<ObjectPtr<GstPad>> way;
  std::set<const GstPad*> seen;
  const auto add = [&](ObjectPtr<GstPad> pad) {
    if (pad && seen.insert(pad.get()).second) way.push_back(std::move(pad));
  };
  add(retain(start));
  for (std::size_t next = 0; next < way.size();) {
    GstPad* pad = way[next++].get();
    const ObjectPtr<GstElement> element(gst_pad_get_parent_element(pad));
    if (GST_PAD_DIRECTION(pad) == GST_PAD_DIRECTION(start)) {
      add(ObjectPtr<GstPad>(gst_pad_get_peer(pad)));
    } else if (ends == nullptr || !element || !ends(element.get())) {
      for (auto& link : collect<GstPad>(gst_pad_iterate_internal_links(pad))) add(std::move(link));
    }
  }
  return way;
}

bool has_fork_before(GstPad* sink_pad, std::set<const GstPad*>& seen) {
  const ObjectPtr<GstPad> peer(gst_pad_get_peer(sink_pad));
  if (!peer || !seen.insert(peer.get()).second || marked(peer.get(), kDomainStart)) return false;
  const ObjectPtr<GstElement> element(gst_pad_get_parent_element(peer.get()));
  if (element && !GST_IS_BIN(element.get()) && count_pads(element.get(), GST_PAD_SRC) > 1)
    return true;
  return std::ranges::any_of(collect<GstPad>(gst_pad_iterate_internal_links(peer.get())),
                             [&](const auto& pad) { return has_fork_before(pad.get(), seen); });
}

}  // namespace

bool is_behind_fork(GstPad* sink_pad) {
  std::set<const GstPad*> seen;
  return has_fork_before(sink_pad, seen);
}

StageParts survey(GstPad* src_pad, bool follow_queues) {
  return Surveyor().run(src_pad, follow_queues);
}

std::vector<ObjectPtr<GstPad>> way_from(GstPad* start) { return walk(start, starts_stage); }

ObjectPtr<GstPad> source_pad_before(GstPad* sink_pad) {
  for (auto& pad : walk(sink_pad)) {
    if (!GST_PAD_IS_SRC(pad.get()) || GST_IS_PROXY_PAD(pad.get())) continue;
    const ObjectPtr<GstElement> element(gst_pad_get_parent_element(pad.get()));
    const auto sink_pads = element ? count_pads(element.get(), GST_PAD_SINK) : 0;
    if (sink_pads == 0) return std::move(pad);
    const bool relays = has_any_flag(pad.get(), GST_PAD_FLAG_PROXY_CAPS) && sink_pads == 1 &&
                        count_pads(element.get(), GST_PAD_SRC) == 1;
    if (!relays && !GST_IS_BASE_TRANSFORM(element.get())) break;
  }
  return nullptr;
}

Destinations destinations_of(GstPad* src_pad) {
  using Recorder = Destinations::Recorder;
  Destinations found;
  using Search = std::pair<Recorder, bool (*)(GstElement*)>;
  for (const auto& [place, ends] :
       {Search(Recorder::kBehindGate, nullptr), Search(Recorder::kBehindJoin, has_gate),
        Search(Recorder::kInDomain, keeps_backlog)}) {
    for (const auto& pad : walk(src_pad, ends)) {
      const ObjectPtr<GstElement> element(
          GST_PAD_IS_SINK(pad.get()) ? gst_pad_get_parent_element(pad.get()) : nullptr);
      if (!element) continue;
      if (is(Trait::kMuxer, element.get()) || is(Trait::kFileSink, element.get()))
        found.recorder = place;
      if (marked(pad.get(), kRecordingSubscriber))
        found.recorder = std::max(found.recorder, Recorder::kAtSubscriber);
      if (place != Recorder::kBehindJoin) continue;
      found.join |= is(Trait::kJoin, element.get());
      found.display |= is(Trait::kDisplay, element.get());
      found.recording_branch |= marked(pad.get(), kRecordingBranch);
    }
  }
  return found;
}

void mark_recorders(GstPad* sink_pad, bool recording_branch, bool recording_subscriber) {
  GObject* pad = G_OBJECT(sink_pad);
  g_object_set_data(pad, kRecordingBranch, recording_branch ? pad : nullptr);
  g_object_set_data(pad, kRecordingSubscriber, recording_subscriber ? pad : nullptr);
}

std::string stage_name_of(GstElement* element) {
  const StringPtr name(gst_element_get_name(element));
  return valid_utf8(name.get());
}

bool has_late_pads(GstElement* element) {
  for (const GList* each = gst_element_get_pad_template_list(element); each != nullptr;
       each = each->next) {
    if (GST_PAD_TEMPLATE_PRESENCE(each->data) == GST_PAD_SOMETIMES) return true;
  }
  return false;
}

ObjectPtr<GstElement> top_level(GstElement* element) {
  ObjectPtr<GstElement> top = retain(element);
  while (GstObject* parent = gst_element_get_parent(top.get())) top.reset(GST_ELEMENT(parent));
  return top;
}

void mark_stage_start(GstElement* element) {
  g_object_set_data(G_OBJECT(element), kStageStart, element);
}

void mark_domain_start(GstPad* src_pad) {
  g_object_set_data(G_OBJECT(src_pad), kDomainStart, src_pad);
}

void mark_relay(GstPad* sink_pad, GstPad* src_pad) {
  g_object_set_data_full(G_OBJECT(src_pad), kRelay, gst_object_ref(sink_pad), gst_object_unref);
}

ObjectPtr<GstPad> sole_input_of(GstPad* src_pad) {
  if (gpointer relayed = g_object_get_data(G_OBJECT(src_pad), kRelay))
    return retain(GST_PAD(relayed));
  auto inputs = collect<GstPad>(gst_pad_iterate_internal_links(src_pad));
  return inputs.size() == 1 ? std::move(inputs.front()) : nullptr;
}

void mark_replicated(GstElement* element) {
  g_object_set_data(G_OBJECT(element), kReplicated, element);
}

void mark_unnamed(GstElement* element) { g_object_set_data(G_OBJECT(element), kUnnamed, element); }

}  // namespace jit
