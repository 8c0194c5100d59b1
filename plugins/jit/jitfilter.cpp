// SPDX-License-Identifier: LGPL-2.1-or-later

// jitfilter: a drop-in for `queue` that starts a stage and times it.

#include <atomic>
#include <vector>

#include "gst/runtime/graph/description.hpp"
#include "gst/runtime/stage/queue_properties.hpp"
#include "gst/runtime/subgraph/stage_bin.hpp"
#include "plugins/jit/elements.hpp"

namespace jit {
namespace {

GST_DEBUG_CATEGORY_STATIC(jitfilter_debug);

constexpr unsigned kMaxReplicas = 256;

class JitFilter : public StageBin {
 public:
  static constexpr const char* kTypeName = "GstJitFilter";

  static void describe(GstElementClass* klass) {
    gst_element_class_set_static_metadata(
        klass, "Just-in-time stage", "Generic",
        "Starts a thread as queue does, and tells jitsrc when that thread can take a frame",
        "The gst-jit contributors");
    add_any_pad_templates(klass);
  }

  static std::vector<Property<JitFilter>> properties() {
    std::vector<Property<JitFilter>> table{
        {g_param_spec_string("element", "Element",
                             "A launch description to run at the start of this stage", nullptr,
                             kMutableReady),
         [](JitFilter& filter, GValue* value) {
           g_value_take_string(value, filter.wrapped_.text().release());
         },
         [](JitFilter& filter, const GValue* value) { filter.wrap(g_value_get_string(value)); }},
        {g_param_spec_uint("replicas", "Replicas",
                           "Run this many copies of a stateless element on successive frames, and "
                           "keep their order",
                           1, kMaxReplicas, 1, kMutableReady),
         [](JitFilter& filter, GValue* value) { g_value_set_uint(value, filter.replicas_); },
         [](JitFilter& filter, const GValue* value) {
           filter.replicate(g_value_get_uint(value));
         }}};
    append(table, queue_properties(),
           [](JitFilter& filter) -> Stage& { return filter.parts().stage(); });
    append(table, PoolChoice::properties(),
           [](JitFilter& filter) -> PoolChoice& { return filter.pool(); });
    append(table, Stats::properties(),
           [](JitFilter& filter) -> Stats& { return filter.parts().stats(); });
    return table;
  }

  explicit JitFilter(GstElement* self) : StageBin(self) {}

  bool before_state_change(GstStateChange transition) {
    return (!is_starting(transition) || (wrapped_.check(self()) && has_what_to_copy())) &&
           pool().follow(transition);
  }
  void after_state_change(GstStateChange transition) {
    if (transition == GST_STATE_CHANGE_PAUSED_TO_READY && wrapped_.single_use()) rebuild();
  }

 private:
  void wrap(const char* description) {
    if (!can_rebuild(self(), "element")) return;
    GST_CAT_DEBUG_OBJECT(jitfilter_debug, self(), "wrapping %s", GST_STR_NULL(description));
    wrapped_.set(description);
    rebuild();
  }

  void replicate(unsigned copies) {
    if (can_rebuild(self(), "replicas") && replicas_.exchange(copies) != copies) rebuild();
  }

  void rebuild() {
    std::vector<ObjectPtr<GstElement>> copies;
    do {
      copies.push_back(wrapped_.build());
    } while (copies.back() && copies.size() < replicas_);
    copies.back() && copies.size() > 1 ? set_replicas(copies) : set_follower(copies.back().get());
  }

  [[nodiscard]] bool has_what_to_copy() const {
    if (replicas_ == 1 || wrapped_.text()) return true;
    GST_ELEMENT_ERROR(
        self(), RESOURCE, SETTINGS,
        ("replicas=%u needs something to copy. Put the stage's elements in the element property.",
         replicas_.load()),
        (nullptr));
    return false;
  }

  Description wrapped_{"element", Description::Role::kFilter};
  std::atomic<unsigned> replicas_ = 1;
};

}  // namespace

bool register_jitfilter(GstPlugin* plugin) {
  GST_DEBUG_CATEGORY_INIT(jitfilter_debug, "jitfilter", 0, "jitfilter element");
  return gst_element_register(plugin, "jitfilter", GST_RANK_NONE, ElementType<JitFilter>::get());
}

}  // namespace jit
