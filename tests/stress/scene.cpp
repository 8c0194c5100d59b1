// SPDX-License-Identifier: LGPL-2.1-or-later
#include "tests/stress/scene.hpp"

#include <algorithm>
#include <thread>

#include "tests/stress/oddities.hpp"
#include "tests/stress/supervisor.hpp"

namespace jit::stress {
namespace {

constexpr std::size_t kMostParts = 6;

bool is_join(GstElement* element) { return factory_of(element) == "jitfuse"; }

bool is_bare_hub(GstElement* element) {
  if (!is_join(element) && factory_of(element) != "typebroker") return false;
  return std::ranges::none_of(
      collect<GstPad>(is_join(element) ? gst_element_iterate_sink_pads(element)
                                       : gst_element_iterate_src_pads(element)),
      [](const auto& pad) { return gst_pad_is_linked(pad.get()); });
}

Elements within(GstElement* bin) {
  return collect<GstElement>(gst_bin_iterate_recurse(GST_BIN(bin)));
}

unsigned depth_of(GstElement* element) {
  unsigned depth = 0;
  for (const GstObject* each = GST_OBJECT_PARENT(element); each != nullptr; each = each->parent)
    ++depth;
  return depth;
}

// Whatever its parent does meanwhile, it stays stopped.
void stop(GstElement* bin) {
  gst_element_set_locked_state(bin, TRUE);
  gst_element_set_state(bin, GST_STATE_NULL);
}

}  // namespace

std::string name_of(gpointer object) {
  const ObjectPtr<GstObject> parent(GST_IS_PAD(object) ? gst_pad_get_parent(object) : nullptr);
  return (parent ? name_of(parent.get()) + "." : "") +
         StringPtr(gst_object_get_name(GST_OBJECT(object))).get();
}

std::string_view factory_of(GstElement* element) {
  GstElementFactory* factory = gst_element_get_factory(element);
  return factory != nullptr ? GST_OBJECT_NAME(factory) : "";
}

ObjectPtr<GstPad> pad_of(GstElement* element, const char* name) {
  return ObjectPtr<GstPad>(gst_element_get_static_pad(element, name));
}

Scene::Scene(Dice dice) : dice_(dice), author_(dice_.fork()) {
  for (const std::string& description : author_.pipelines()) {
    const std::string name = "pipeline" + std::to_string(pipelines_.size());
    note(name + ": " + description);
    GstElement* pipeline = pipelines_.emplace_back(description).get();
    gst_element_set_name(pipeline, name.c_str());
    gst_bus_set_sync_handler(
        ObjectPtr<GstBus>(gst_element_get_bus(pipeline)).get(),
        [](GstBus*, GstMessage* message, gpointer self) {
          static_cast<Scene*>(self)->see(message);
          return GST_BUS_PASS;
        },
        this, nullptr);
    populate(pipeline, 1);
  }
}

Scene::~Scene() {
  for (const test::Pipeline& pipeline : pipelines_) {
    pipeline.set_state(GST_STATE_NULL);
    gst_bus_set_sync_handler(ObjectPtr<GstBus>(gst_element_get_bus(pipeline.get())).get(), nullptr,
                             nullptr, nullptr);
  }
}

// Abuse may well end in an error, but never in an exception.
void Scene::see(GstMessage* message) {
  if (message->type == GST_MESSAGE_EOS) ++ends_;
  if (message->type != GST_MESSAGE_ERROR && message->type != GST_MESSAGE_WARNING) return;
  const bool error = message->type == GST_MESSAGE_ERROR;
  gchar* detail = nullptr;
  (error ? gst_message_parse_error : gst_message_parse_warning)(message, nullptr, &detail);
  const std::string debug = StringPtr(detail != nullptr ? detail : g_strdup("")).get();
  const std::string text = test::text_of(message);
  const std::string line = name_of(message->src) + ": " + text + " " +
                           debug.substr(std::min(debug.find('\n'), debug.size() - 1) + 1);
  if (text.starts_with("Internal error in gst-jit")) fail(line);
  if (error) ++errors_;
  note((error ? "  error from " : "  warning from ") + line);
}

Elements Scene::pipelines() const {
  Elements found;
  for (const test::Pipeline& pipeline : pipelines_) found.push_back(retain(pipeline.get()));
  return found;
}

Elements Scene::all() const {
  Elements found;
  for (const test::Pipeline& pipeline : pipelines_)
    std::ranges::move(within(pipeline.get()), std::back_inserter(found));
  return found;
}

Elements Scene::made_by(std::initializer_list<std::string_view> factories) const {
  Elements found = all();
  std::erase_if(found, [&](const ElementPtr& each) {
    return std::ranges::count(factories, factory_of(each.get())) == 0;
  });
  return found;
}

Elements Scene::named(std::string_view role) const {
  Elements found = all();
  std::erase_if(found,
                [&](const ElementPtr& each) { return !name_of(each.get()).starts_with(role); });
  return found;
}

Elements Scene::ours() const {
  return made_by({"jitsrc", "jitfilter", "jitfuse", "typebroker", "brokersink", "brokersrc",
                  "jitattach", "jitcall", "jitserve"});
}

void Scene::populate(GstElement* bin, unsigned depth) {
  for (const ElementPtr& element : within(bin)) {
    if (name_of(element.get()).starts_with(kScreen)) shield(pad_of(element.get(), "sink").get());
    if (!is_bare_hub(element.get())) continue;
    for (unsigned left = 1 + dice_.below(3); left > 0; --left) attach(element.get(), depth);
  }
}

void Scene::attach(GstElement* hub) { attach(hub, depth_of(hub)); }

void Scene::attach(GstElement* hub, unsigned depth) {
  if (parts_.size() >= kMostParts && !is_bare_hub(hub)) return;
  const bool feeds = is_join(hub);
  const std::string description = feeds ? author_.input(depth) : author_.consumer(depth);
  const std::string name = "part" + std::to_string(parts_made_++);
  note("attach " + name + " to " + name_of(hub) + ": " + description);
  ElementPtr bin = adopt(gst_parse_bin_from_description_full(description.c_str(), FALSE, nullptr,
                                                             GST_PARSE_FLAG_FATAL_ERRORS, nullptr));
  if (!bin) fail("it cannot be built");
  gst_element_set_name(bin.get(), name.c_str());
  const ElementPtr plug(gst_bin_get_by_name(GST_BIN(bin.get()), kPlug));
  GstPad* end = gst_ghost_pad_new("end", pad_of(plug.get(), feeds ? "src" : "sink").get());
  gst_element_add_pad(bin.get(), end);
  populate(bin.get(), depth + 1);

  // Data must never meet an element that has not started.
  gst_bin_add(GST_BIN(GST_OBJECT_PARENT(hub)), bin.get());
  if (!feeds) gst_element_sync_state_with_parent(bin.get());
  ObjectPtr<GstPad> pad(gst_element_request_pad_simple(hub, feeds ? "sink_%u" : "src_%u"));
  if (!pad) fail("no pad is given");
  if (!feeds && author_.records()) {
    note("  with skip=never");
    gst_util_set_object_arg(G_OBJECT(pad.get()), "skip", "never");
  }
  if (gst_pad_link_full(feeds ? end : pad.get(), feeds ? pad.get() : end,
                        GST_PAD_LINK_CHECK_HIERARCHY) != GST_PAD_LINK_OK)
    fail("it cannot be linked");
  if (feeds) gst_element_sync_state_with_parent(bin.get());
  parts_.push_back({retain(hub), std::move(pad), std::move(bin)});
}

void Scene::detach(Dice& dice) {
  if (parts_.empty()) return;
  const auto chosen = parts_.begin() + dice.below(parts_.size());
  const Part part = std::move(*chosen);
  parts_.erase(chosen);
  const bool feeds = is_join(part.hub.get());
  const ObjectPtr<GstPad> end = pad_of(part.bin.get(), "end");
  const std::string what = "detach " + name_of(part.bin.get());
  switch (dice.below(3)) {
    case 0:
      note(what + ", unlinked first");
      feeds ? gst_pad_unlink(end.get(), part.pad.get()) : gst_pad_unlink(part.pad.get(), end.get());
      break;
    case 1:
      note(what + ", stopped first");
      // Its thread may be waiting in the join.
      if (feeds) gst_pad_send_event(part.pad.get(), gst_event_new_flush_start());
      stop(part.bin.get());
      break;
    default:
      note(what + ", released first");
  }
  gst_element_release_request_pad(part.hub.get(), part.pad.get());
  stop(part.bin.get());
  std::erase_if(parts_, [&](const Part& each) {
    return gst_object_has_as_ancestor(GST_OBJECT(each.bin.get()), GST_OBJECT(part.bin.get()));
  });
  gst_bin_remove(GST_BIN(GST_OBJECT_PARENT(part.bin.get())), part.bin.get());
}

void Scene::complete() {
  for (const ElementPtr& hub : all()) {
    if (is_bare_hub(hub.get())) attach(hub.get());
  }
}

void Scene::wait(std::chrono::microseconds time) {
  std::this_thread::sleep_for(time);
  for (test::Pipeline& pipeline : pipelines_) pipeline.serve_bus();
}

}  // namespace jit::stress
