// SPDX-License-Identifier: LGPL-2.1-or-later

// jitfuse: joins its inputs into sets, and starts a stage.

#include "gst/base/log.hpp"
#include "gst/base/properties.hpp"
#include "gst/runtime/fuse/fuse_element.hpp"
#include "gst/runtime/graph/description.hpp"
#include "plugins/jit/elements.hpp"

namespace jit {
namespace {

constexpr std::array kAligns{
    row(Align::kArrival, "arrival", "Each input as fresh as it can be"),
    row(Align::kTimestamp, "timestamp", "Frames of the same capture instant"), GEnumValue{}};
constexpr std::array kMerges{
    row(Merge::kFirst, "first", "The first input that is present"),
    row(Merge::kLargest, "largest", "The largest payload"),
    row(Merge::kConcat, "concat", "All payloads, in the order of the pads"), GEnumValue{}};
constexpr std::array kPartials{row(Partial::kForward, "forward", "Pass it on, marked as partial"),
                               row(Partial::kDrop, "drop", "Discard it"), GEnumValue{}};

std::vector<Property<Fuse>> fuse_properties() {
  return {
      choice<Fuse>("align", "Align", "Which frames form a set", enum_type("GstJitAlign", kAligns),
                   &JoinSettings::align),
      choice<Fuse>(
          "merge", "Merge",
          "What the output holds, unless a mixer makes it. The whole set is always in its meta",
          enum_type("GstJitMerge", kMerges), &FuseSettings::merge),
      choice<Fuse>("partial", "Partial", "What becomes of a set that lacks an input",
                   enum_type("GstJitPartial", kPartials), &FuseSettings::partial),
      duration<Fuse>("tolerance", "Tolerance",
                     "With align=timestamp, the most that a set's frames may be apart (in ns, 0 = "
                     "half a frame)",
                     kLongestDuration, &JoinSettings::tolerance),
      duration<Fuse>("timeout", "Time-out",
                     "How long a set waits before an input counts as lost (in ns, 0 = by the pace "
                     "if an input is live, else for ever)",
                     kLongestDuration, &JoinSettings::timeout),
  };
}

class JitFuse : public FuseElement {
 public:
  static constexpr const char* kTypeName = "GstJitFuse";

  static void describe(GstElementClass* klass) {
    gst_element_class_set_static_metadata(
        klass, "Just-in-time join", "Generic",
        "Joins streams into sets, and has their gates admit frames so that they meet",
        "The gst-jit contributors");
    add_pad_templates(klass);
  }

  static std::vector<Property<JitFuse>> properties() {
    std::vector<Property<JitFuse>> table{
        {g_param_spec_string("element", "Element",
                             "A launch description of a mixer, such as compositor, to make one "
                             "output from each set",
                             nullptr, kMutableReady),
         [](JitFuse& join, GValue* value) {
           g_value_take_string(value, join.wrapped_.text().release());
         },
         [](JitFuse& join, const GValue* value) { join.wrap(g_value_get_string(value)); }}};
    append(table, fuse_properties(), [](JitFuse& join) -> Fuse& { return join.fuse(); });
    append(table, PoolChoice::properties(),
           [](JitFuse& join) -> PoolChoice& { return join.pool(); });
    append(table, Stats::properties(), [](JitFuse& join) -> Stats& { return join.stats(); });
    return table;
  }

  using FuseElement::FuseElement;

  bool before_state_change(GstStateChange transition) {
    return (!is_starting(transition) || wrapped_.check(self())) && prepare_for(transition);
  }

 private:
  void wrap(const char* description) {
    if (!can_rebuild(self(), "element")) return;
    GST_CAT_DEBUG_OBJECT(fuse_log(), self(), "wrapping %s", GST_STR_NULL(description));
    wrapped_.set(description);
    merger().set_mixer(wrapped_.build().get());
  }

  Description wrapped_{"element", Description::Role::kMixer};
};

}  // namespace

bool register_jitfuse(GstPlugin* plugin) {
  return gst_element_register(plugin, "jitfuse", GST_RANK_NONE, ElementType<JitFuse>::get());
}

}  // namespace jit
