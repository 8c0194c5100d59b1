// SPDX-License-Identifier: LGPL-2.1-or-later
#include "tests/stress/actions.hpp"

#include <gst/video/video-event.h>

#include <algorithm>
#include <array>
#include <span>

#include "gst/runtime/graph/topology.hpp"
#include "tests/stress/oddities.hpp"
#include "tests/stress/supervisor.hpp"

namespace jit::stress {
namespace {

using namespace std::chrono_literals;
using Objects = std::vector<ObjectPtr<GstObject>>;

void set(gpointer object, const char* property, const std::string& value) {
  note("set " + name_of(object) + " " + property + "=" + value);
  gst_util_set_object_arg(G_OBJECT(object), property, value.c_str());
}

bool has_started(GstElement* element) {
  GstState state{};
  GstState pending{};
  const bool failed =
      gst_element_get_state(element, &state, &pending, 0) == GST_STATE_CHANGE_FAILURE;
  return !failed && std::max(state, pending) >= GST_STATE_PAUSED;
}

// Our elements, and the pads of brokers.
Objects configurables(const Scene& scene) {
  Objects found;
  for (const ElementPtr& element : scene.ours()) {
    found.push_back(retain(GST_OBJECT(element.get())));
    if (factory_of(element.get()) != "typebroker") continue;
    std::ranges::move(collect<GstObject>(gst_element_iterate_src_pads(element.get())),
                      std::back_inserter(found));
  }
  return found;
}

std::vector<GParamSpec*> properties_of(GstObject* object, unsigned flag) {
  guint count = 0;
  GParamSpec** all = g_object_class_list_properties(G_OBJECT_GET_CLASS(object), &count);
  const std::unique_ptr<void, Releaser<g_free>> owner(static_cast<void*>(all));
  std::vector<GParamSpec*> found;
  std::ranges::copy_if(std::span(all, count), std::back_inserter(found),
                       [&](const GParamSpec* spec) { return (spec->flags & flag) != 0; });
  return found;
}

std::string any_wish(Scene& scene, Dice& dice) {
  return dice.one_in(8) ? "application/x-impossible" : scene.author().wish(dice);
}

std::string any_value(Scene& scene, Dice& dice, GParamSpec* spec) {
  if (G_IS_PARAM_SPEC_ENUM(spec)) {
    const GEnumClass* choices = G_PARAM_SPEC_ENUM(spec)->enum_class;
    return choices->values[dice.below(choices->n_values)].value_nick;
  }
  if (G_IS_PARAM_SPEC_BOOLEAN(spec)) return dice.pick({"true", "false"});
  if (G_IS_PARAM_SPEC_DOUBLE(spec)) {
    const GParamSpecDouble* range = G_PARAM_SPEC_DOUBLE(spec);
    return std::to_string(std::clamp(dice.pick({0.0, 0.001, 1.0, 200.0, range->maximum}),
                                     range->minimum, range->maximum));
  }
  if (G_IS_PARAM_SPEC_UINT(spec))
    return std::to_string(dice.pick<guint>({0, 1, 3, 5000, G_PARAM_SPEC_UINT(spec)->maximum}));
  if (G_IS_PARAM_SPEC_UINT64(spec)) {
    return std::to_string(dice.pick<guint64>(
        {0, 1, GST_MSECOND, 10 * GST_MSECOND, G_PARAM_SPEC_UINT64(spec)->maximum}));
  }
  if (spec->value_type == GST_TYPE_CAPS) return any_wish(scene, dice);
  fail(std::string("no values are known for the property ") + spec->name);
}

void change_property(Scene& scene, Dice& dice) {
  const auto object = dice.take(configurables(scene));
  if (!object) return;
  if (GParamSpec* spec = dice.take(properties_of(object.get(), GST_PARAM_MUTABLE_PLAYING)))
    set(object.get(), spec->name, any_value(scene, dice, spec));
}

void read_properties(Scene& scene, Dice& dice) {
  const auto object = dice.take(configurables(scene));
  if (!object) return;
  note("read " + name_of(object.get()));
  for (const GParamSpec* spec : properties_of(object.get(), G_PARAM_READABLE)) {
    GValue value = G_VALUE_INIT;
    g_object_get_property(G_OBJECT(object.get()), spec->name, &value);
    g_value_unset(&value);
  }
}

void change_mode(Scene& scene, Dice& dice) {
  const ElementPtr filter = dice.take(scene.named(kMode));
  if (!filter) return;
  // It may just have been detached. A capsfilter leaks the caps that were replaced after its last
  // stop, unless its mode changes.
  const auto forget_old_caps = [](gpointer, GObject* disposed) {
    gst_util_set_object_arg(disposed, "caps-change-mode", "immediate");
  };
  g_object_weak_ref(G_OBJECT(filter.get()), forget_old_caps, nullptr);
  set(filter.get(), "caps", scene.author().mode(dice));
}

void change_wish(Scene& scene, Dice& dice) {
  if (const ElementPtr filter = dice.take(scene.named(kWish)))
    set(filter.get(), "caps", any_wish(scene, dice));
}

void query(Scene& scene, Dice& dice) {
  const ElementPtr element = dice.take(scene.ours());
  const auto pad =
      element ? dice.take(collect<GstPad>(gst_element_iterate_pads(element.get()))) : nullptr;
  if (!pad) return;
  const QueryPtr asked(
      dice.pick<GstQuery* (*)()>({gst_query_new_latency, [] { return gst_query_new_caps(nullptr); },
                                  [] { return gst_query_new_position(GST_FORMAT_TIME); },
                                  [] { return gst_query_new_seeking(GST_FORMAT_TIME); }})());
  if (GST_PAD_IS_SINK(pad.get()) && !GST_QUERY_IS_DOWNSTREAM(asked.get())) return;
  note(std::string("query ") + GST_QUERY_TYPE_NAME(asked.get()) + " at " + name_of(pad.get()));
  gst_pad_query(pad.get(), asked.get());
}

// These are refused, with a warning, unless the element has stopped.
void rebuild(Scene& scene, Dice& dice) {
  const ElementPtr owned = dice.take(scene.ours());
  GstElement* element = owned.get();
  if (element == nullptr) return;
  const std::string_view factory = factory_of(element);
  if (factory == "jitfilter" && !dice.one_in(3)) {
    set(element, "element", scene.author().wrapped());
    set(element, "replicas", dice.pick({"1", "2", "4"}));
  } else if (factory == "jitfuse" && !dice.one_in(3)) {
    set(element, "element", scene.author().mixer());
  } else if (factory == "jitsrc" && GST_OBJECT_FLAG_IS_SET(element, GST_ELEMENT_FLAG_SOURCE)) {
    set(element, "source", scene.author().camera());
  } else {
    set(element, "workers", "0");
    set(element, "pool", dice.pick({"", "cpu"}));
  }
}

void change_state(Scene& scene, Dice& dice) {
  const ElementPtr pipeline = dice.take(scene.pipelines());
  const GstState state = dice.pick(
      {GST_STATE_NULL, GST_STATE_READY, GST_STATE_PAUSED, GST_STATE_PAUSED, GST_STATE_PLAYING});
  set_state(pipeline.get(), state);
  // Most of a round should have data flowing.
  if (state == GST_STATE_PLAYING || dice.one_in(3)) return;
  scene.wait(dice.pick({0us, 300us, 3000us}));
  set_state(pipeline.get(), GST_STATE_PLAYING);
}

// A pipeline, one of its sinks or one of its sources, if that has started.
ElementPtr addressee(Scene& scene, Dice& dice, GstElementFlags kind) {
  const auto ends = [&] {
    return kind == GST_ELEMENT_FLAG_SINK
               ? scene.made_by({"fakesink", "brokersink"})
               : scene.made_by({"videotestsrc", "audiotestsrc", "jitsrc", "brokersrc"});
  };
  Elements candidates = dice.one_in(2) ? scene.pipelines() : ends();
  std::erase_if(candidates, [&](const ElementPtr& each) {
    // A source that a jitsrc owns is addressed through that.
    const ObjectPtr<GstObject> parent(gst_element_get_parent(each.get()));
    const bool owned = parent ? name_of(parent.get()) == "source" : !GST_IS_PIPELINE(each.get());
    return owned || !GST_OBJECT_FLAG_IS_SET(each.get(), kind) || !has_started(each.get());
  });
  return dice.take(std::move(candidates));
}

void send(GstElement* element, GstEvent* event, const std::string& detail = "") {
  note(std::string("send ") + GST_EVENT_TYPE_NAME(event) + detail + " to " + name_of(element));
  // GStreamer itself deadlocks if a flush resets the time of a pipeline that is changing its state.
  const ElementPtr pipeline = top_level(element);
  GST_STATE_LOCK(pipeline.get());
  gst_element_send_event(element, event);
  GST_STATE_UNLOCK(pipeline.get());
}

// A seek that does not flush waits for the source's thread, and so is left out: with these graphs
// that may rightly wait for ever.
void seek(Scene& scene, Dice& dice) {
  const ElementPtr element = addressee(scene, dice, GST_ELEMENT_FLAG_SINK);
  if (!element) return;
  // videotestsrc would run back past zero, so reverse play is an oddity.
  const double rate = dice.pick({1.0, 1.0, 1.0, 2.0, 0.5});
  const gint64 start = dice.pick({0, 0, 10, 5000}) * GST_MSECOND;
  const bool ends = dice.one_in(3);
  const bool segment = ends && dice.one_in(2);
  const auto flags =
      static_cast<GstSeekFlags>(GST_SEEK_FLAG_FLUSH | (segment ? GST_SEEK_FLAG_SEGMENT : 0));
  send(element.get(),
       gst_event_new_seek(rate, GST_FORMAT_TIME, flags, GST_SEEK_TYPE_SET, start, GST_SEEK_TYPE_SET,
                          ends ? start + 10 * GST_MSECOND : -1),
       " from " + std::to_string(start / GST_MSECOND) + " ms at rate " + std::to_string(rate) +
           (ends ? " for 10 ms" : "") + (segment ? " as a segment" : ""));
}

void flush(Scene& scene, Dice& dice) {
  const ElementPtr element = addressee(scene, dice, GST_ELEMENT_FLAG_SOURCE);
  if (!element) return;
  send(element.get(), gst_event_new_flush_start());
  scene.wait(dice.pick({0us, 0us, 2000us}));
  send(element.get(), gst_event_new_flush_stop(dice.one_in(2)));
}

void send_downstream(Scene& scene, Dice& dice) {
  const ElementPtr element = addressee(scene, dice, GST_ELEMENT_FLAG_SOURCE);
  if (!element) return;
  const GstEventType type =
      dice.pick({GST_EVENT_EOS, GST_EVENT_CUSTOM_DOWNSTREAM, GST_EVENT_CUSTOM_DOWNSTREAM_OOB,
                 GST_EVENT_CUSTOM_DOWNSTREAM_STICKY, GST_EVENT_TAG});
  if (type == GST_EVENT_EOS) {
    // A stock source would wait for its thread. An oddity ends those.
    if (factory_of(element.get()) == "brokersrc") send(element.get(), gst_event_new_eos());
  } else if (type == GST_EVENT_TAG) {
    send(element.get(), gst_event_new_tag(gst_tag_list_new(GST_TAG_TITLE, "stress", nullptr)));
  } else {
    send(element.get(), gst_event_new_custom(type, gst_structure_new_empty("stress")));
  }
}

void send_upstream(Scene& scene, Dice& dice) {
  const ElementPtr element = addressee(scene, dice, GST_ELEMENT_FLAG_SINK);
  if (!element) return;
  send(element.get(),
       dice.one_in(2) ? gst_event_new_reconfigure()
                      : gst_video_event_new_upstream_force_key_unit(GST_CLOCK_TIME_NONE, TRUE, 0));
}

void attach(Scene& scene, Dice& dice) {
  if (const ElementPtr hub = dice.take(scene.made_by({"jitfuse", "typebroker"})))
    scene.attach(hub.get());
}

void detach(Scene& scene, Dice& dice) { scene.detach(dice); }

// What goes into one of our elements, or what a stage makes.
void make_odd(Scene& scene, Dice& dice) {
  const ElementPtr element = dice.take(scene.named(dice.one_in(3) ? kWork : kMode));
  if (!element) return;
  note("after " + name_of(element.get()) + ": " +
       disturb(pad_of(element.get(), "src").get(), dice));
}

// Long enough for a failed source to be restarted.
void linger(Scene& scene, Dice& dice) {
  if (!dice.one_in(8)) return;
  note("linger");
  scene.wait(110ms);
}

using Action = void (*)(Scene&, Dice&);

}  // namespace

void set_state(GstElement* pipeline, GstState state) {
  note(name_of(pipeline) + " to " + gst_element_state_get_name(state));
  gst_element_set_state(pipeline, state);
}

void act(Scene& scene, Dice dice) {
  dice.pick<Action>(
      {change_state,    change_state,  change_state,    seek,        seek,        flush,
       flush,           attach,        attach,          detach,      detach,      make_odd,
       make_odd,        make_odd,      change_property, change_mode, change_wish, rebuild,
       send_downstream, send_upstream, linger})(scene, dice);
}

void meddle(Scene& scene, Dice dice) {
  dice.pick<Action>({change_property, change_property, change_property, read_properties, query,
                     change_mode, change_wish})(scene, dice);
}

void calm(Scene& scene) {
  end_disturbances();
  scene.complete();
  for (const ElementPtr& filter : scene.named(kMode))
    set(filter.get(), "caps", scene.author().usual_mode());
  for (const ElementPtr& filter : scene.named(kWish)) set(filter.get(), "caps", "ANY");
  // Or the end would take seconds to pass what cannot be skipped.
  for (const ElementPtr& work : scene.made_by({"identity"})) {
    if (property_or(work.get(), "sleep-time", G_TYPE_UINT, 0U) > kReadingMicroseconds)
      g_object_set(work.get(), "sleep-time", 0, nullptr);
  }
  for (const auto& object : configurables(scene)) {
    for (const char* name : {"align", "caps", "live", "max-rate", "merge", "partial", "skip",
                             "timeout", "tolerance"}) {
      GParamSpec* spec = g_object_class_find_property(G_OBJECT_GET_CLASS(object.get()), name);
      if (spec != nullptr)
        g_object_set_property(G_OBJECT(object.get()), name, g_param_spec_get_default_value(spec));
    }
  }
}

}  // namespace jit::stress
