// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/graph/topology.hpp"

#include <gst/base/gstaggregator.h>
#include <gst/base/gstbasesink.h>
#include <gst/base/gstbasesrc.h>
#include <gst/base/gstbasetransform.h>

#include <algorithm>
#include <set>
#include <string_view>
#include <utility>

#include "gst/base/object_lock.hpp"
#include "gst/jit/gstjitevent.h"
#include "gst/runtime/stage/queue_watch.hpp"
#include "gst/runtime/stage/sink_waits.hpp"

namespace jit {
namespace {

constexpr const char* kStageStart = "jit-stage-start";
constexpr const char* kReplicated = "jit-replicated";
constexpr const char* kRecordingBranch = "jit-recording-branch";
constexpr const char* kUnnamed = "jit-unnamed";

bool marked(gpointer element, const char* mark) {
  return g_object_get_data(G_OBJECT(element), mark) != nullptr;
}

std::string_view factory_name(GstElement* element) {
  GstElementFactory* factory = gst_element_get_factory(element);
  return factory != nullptr ? GST_OBJECT_NAME(factory) : "";
}

// A bin that only groups what the user wrote, unlike decodebin, whose insides mean nothing to them.
bool is_grouping(GstElement* element) {
  const std::string_view factory = factory_name(element);
  return GST_IS_BIN(element) && (marked(element, kUnnamed) || factory.empty() || factory == "bin" ||
                                 factory == "pipeline");
}

bool is_users(GstElement* element) {
  if (is_grouping(element) || marked(element, kUnnamed) || factory_name(element) == "capsfilter") {
    return false;
  }
  const ObjectPtr<GstObject> parent(gst_object_get_parent(GST_OBJECT(element)));
  return !parent || !GST_IS_ELEMENT(parent.get()) || is_grouping(GST_ELEMENT(parent.get()));
}

// What comes out of such an element is not in step with what one stage puts in.
bool decouples(GstElement* element) {
  const std::string_view factory = factory_name(element);
  return GST_IS_AGGREGATOR(element) || factory == "queue" || factory == "queue2" ||
         factory == "multiqueue";
}

// It may hold one input's thread until another's comes, as `adder` and `concat` do.
bool gathers(GstElement* element) {
  return count_pads(element, GST_PAD_SINK) > 1 && !GST_IS_BIN(element) && !is_muxer(element);
}

bool is_sink_bin(GstElement* element) {
  return GST_IS_BIN(element) && !is_grouping(element) && count_pads(element, GST_PAD_SRC) == 0 &&
         has_any_flag(element, GST_ELEMENT_FLAG_SINK);
}

class Surveyor {
 public:
  Reach run(GstPad* source_pad, bool follow_queues) {
    follow_queues_ = follow_queues;
    // A bin that is itself the start of a stage runs its children in that stage.
    name_children(ObjectPtr<GstElement>(gst_pad_get_parent_element(source_pad)).get());
    pending_.push_back({retain(source_pad), true});
    while (!pending_.empty()) {
      const Output output = std::move(pending_.back());
      pending_.pop_back();
      ObjectPtr<GstPad> input(gst_pad_get_peer(output.pad.get()));
      if (input && seen_.insert(input.get()).second) visit(std::move(input), output.own_thread);
    }
    if (reach_.name.empty()) name_after_owner(source_pad);
    return std::move(reach_);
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
      if (follow_queues_ && own_thread && factory_name(element.get()) == "queue" &&
          is_users(element.get()) && can_watch(element.get())) {
        reach_.queues.push_back(std::move(element));
        return;
      }
      if (is_users(element.get()) && seen_.insert(element.get()).second) add_name(element.get());
      if (keeps_appointments(element.get())) reach_.appointments.push_back(retain(input.get()));
      own_thread = own_thread && !decouples(element.get());
    }

    // A ghost pad's internal link leads into or out of its bin.
    auto outputs = collect<GstPad>(gst_pad_iterate_internal_links(input.get()));
    if (element && GST_IS_BASE_SINK(element.get())) {
      reach_.has_sink |= own_thread;
      reach_.uses_latency |= gst_base_sink_get_sync(GST_BASE_SINK(element.get())) != FALSE;
    } else if (outputs.empty() || (element && GST_IS_AGGREGATOR(element.get()))) {
      reach_.uses_latency = true;
    }
    for (ObjectPtr<GstPad>& output : outputs) pending_.push_back({std::move(output), own_thread});
  }

  void note_waits(GstElement* element, GstPad* input, bool own_thread) {
    if (own_thread && (gathers(element) || decouples(element)))
      reach_.crossings.push_back(retain(input));
    if (is_sink_bin(element)) reach_.sink_bins.push_back(retain(input));
  }

  void name_children(GstElement* bin) {
    if (bin == nullptr || !GST_IS_BIN(bin)) return;
    for (const auto& child : collect<GstElement>(gst_bin_iterate_recurse(GST_BIN(bin)))) {
      if (is_users(child.get())) add_name(child.get());
    }
  }

  void name_after_owner(GstPad* source_pad) {
    ObjectPtr<GstObject> owner(gst_pad_get_parent(source_pad));
    if (owner && GST_IS_ELEMENT(owner.get()) &&
        gst_element_get_factory(GST_ELEMENT(owner.get())) == nullptr) {
      owner.reset(gst_object_get_parent(owner.get()));
    }
    if (owner) add_name(GST_ELEMENT(owner.get()));
  }

  void add_name(GstElement* element) {
    const StringPtr raw(gst_element_get_name(element));
    const StringPtr name(g_utf8_make_valid(raw.get(), -1));
    const std::string longer = reach_.name + (reach_.name.empty() ? "" : "+") + name.get();
    if (longer.size() <= GST_JIT_MAX_NAME_LENGTH) reach_.name = longer;
  }

  bool follow_queues_ = false;
  Reach reach_;
  std::vector<Output> pending_;
  std::set<const void*> seen_;
};

bool writes_files(GstElement* element) {
  const gchar* kind = gst_element_get_metadata(element, GST_ELEMENT_METADATA_KLASS);
  // fdsink has no location, and more likely feeds another program.
  return g_strcmp0(kind, "Sink/File") == 0 &&
         g_object_class_find_property(G_OBJECT_GET_CLASS(element), "location") != nullptr;
}

bool starts_stage(GstElement* element) { return marked(element, kStageStart); }

bool has_gate(GstElement* element) {
  return factory_name(element) == "jitsrc" || factory_name(element) == "typebroker";
}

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

}  // namespace

Reach survey(GstPad* source_pad, bool follow_queues) {
  return Surveyor().run(source_pad, follow_queues);
}

std::vector<ObjectPtr<GstPad>> way_from(GstPad* start) { return walk(start, starts_stage); }

bool negotiates_faithfully(GstPad* input) {
  bool has_source = false;
  for (const auto& pad : walk(input)) {
    const ObjectPtr<GstElement> element(
        GST_PAD_IS_SRC(pad.get()) ? gst_pad_get_parent_element(pad.get()) : nullptr);
    if (!element || GST_IS_GHOST_PAD(pad.get()) || GST_IS_BASE_TRANSFORM(element.get())) continue;
    has_source |= GST_IS_BASE_SRC(element.get()) != FALSE;
    const bool relays =
        has_any_flag(pad.get(), GST_PAD_FLAG_PROXY_CAPS) &&
        count_pads(element.get(), GST_PAD_SINK) + count_pads(element.get(), GST_PAD_SRC) == 2;
    if (!relays && !GST_IS_BASE_SRC(element.get())) return false;
  }
  return has_source;
}

bool leads_to_muxer(GstPad* source_pad) {
  return std::ranges::any_of(walk(source_pad), [](const auto& pad) {
    const ObjectPtr<GstElement> element(gst_pad_get_parent_element(pad.get()));
    return element && is_muxer(element.get());
  });
}

Destinations destinations_of(GstPad* source_pad) {
  Destinations found;
  for (const auto& pad : walk(source_pad, has_gate)) {
    const ObjectPtr<GstElement> element(
        GST_PAD_IS_SINK(pad.get()) ? gst_pad_get_parent_element(pad.get()) : nullptr);
    if (!element) continue;
    found.recorder |= is_muxer(element.get()) || writes_files(element.get());
    found.join |= factory_name(element.get()) == "jitfuse";
    found.display |= GST_IS_BASE_SINK(element.get()) &&
                     gst_base_sink_get_sync(GST_BASE_SINK(element.get())) != FALSE;
    found.recording_branch |= marked(pad.get(), kRecordingBranch);
  }
  return found;
}

void mark_recording_branch(GstPad* input, bool has_one) {
  g_object_set_data(G_OBJECT(input), kRecordingBranch, has_one ? input : nullptr);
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

void mark_replicated(GstElement* element) {
  g_object_set_data(G_OBJECT(element), kReplicated, element);
}

void mark_unnamed(GstElement* element) { g_object_set_data(G_OBJECT(element), kUnnamed, element); }

}  // namespace jit
