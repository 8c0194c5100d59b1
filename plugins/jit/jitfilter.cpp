// SPDX-License-Identifier: LGPL-2.1-or-later

// jitfilter: a drop-in for `queue` that starts a stage and times it.

#include "gst/runtime/description.hpp"
#include "gst/runtime/stage_bin.hpp"
#include "plugins/jit/elements.hpp"

namespace jit {
namespace {

GST_DEBUG_CATEGORY_STATIC(jitfilter_debug);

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
         [](JitFilter& filter, const GValue* value) { filter.wrap(g_value_get_string(value)); }}};
    append(table, Stats::properties(),
           [](JitFilter& filter) -> Stats& { return filter.parts().stats(); });
    return table;
  }

  explicit JitFilter(GstElement* self) : StageBin(self, false) {}

  bool before_state_change(GstStateChange transition) {
    return !is_starting(transition) || wrapped_.check(self());
  }
  void after_state_change(GstStateChange transition) {
    if (transition == GST_STATE_CHANGE_PAUSED_TO_READY && wrapped_.single_use())
      set_follower(wrapped_.build().get());
  }

 private:
  void wrap(const char* description) {
    if (!can_rebuild(self(), "element")) return;
    GST_CAT_DEBUG_OBJECT(jitfilter_debug, self(), "wrapping %s", GST_STR_NULL(description));
    wrapped_.set(description);
    const ObjectPtr<GstElement> element = wrapped_.build();
    set_follower(element.get());
    if (element) gst_element_sync_state_with_parent(element.get());
  }

  Description wrapped_{"element", Description::Role::kFilter};
};

}  // namespace

bool register_jitfilter(GstPlugin* plugin) {
  GST_DEBUG_CATEGORY_INIT(jitfilter_debug, "jitfilter", 0, "jitfilter element");
  return gst_element_register(plugin, "jitfilter", GST_RANK_NONE, ElementType<JitFilter>::get());
}

}  // namespace jit
