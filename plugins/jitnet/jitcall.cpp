// SPDX-License-Identifier: LGPL-2.1-or-later

// jitcall: a stage that has a service do its work.

#include <array>

#include "gst/base/properties.hpp"
#include "gst/runtime/graph/description.hpp"
#include "gst/runtime/service/caller.hpp"
#include "gst/runtime/service/local.hpp"
#include "gst/runtime/stream/frame_allocator.hpp"
#include "gst/runtime/subgraph/stage_bin.hpp"
#include "plugins/jitnet/elements.hpp"
#include "plugins/jitnet/memory/shared_allocator.hpp"
#include "plugins/jitnet/service/remote_farm.hpp"
#include "plugins/jitnet/service_settings.hpp"

namespace jit::net {
namespace {

using service::Reply;

constexpr std::array kReplies{
    row(Reply::kResults, "results", "The caller's own frame, with the service's results on it"),
    row(Reply::kFrame, "frame", "What the service has made of the frame"), GEnumValue{}};

class JitCall : public StageBin {
 public:
  static constexpr const char* kTypeName = "GstJitCall";

  static void describe(GstElementClass* klass) {
    gst_element_class_set_static_metadata(
        klass, "Service call", "Filter/Analyzer",
        "Has a jitserve work on its frames, here or in any number of other processes",
        "The gst-jit contributors");
    add_any_pad_templates(klass);
  }

  static std::vector<Property<JitCall>> properties() {
    std::vector<Property<JitCall>> table{
        {g_param_spec_enum("reply", "Reply", "What goes on", enum_type("GstJitReply", kReplies), 0,
                           kMutableReady),
         [](JitCall& call, GValue* value) {
           g_value_set_enum(value, static_cast<gint>(call.caller_.reply()));
         },
         [](JitCall& call, const GValue* value) {
           if (can_rebuild(call.self(), "reply"))
             call.caller_.set_reply(static_cast<Reply>(g_value_get_enum(value)));
         }}};
    append(table, service_properties(),
           [](JitCall& call) -> LinkSettings& { return call.settings_; });
    append(table, Stats::properties(),
           [](JitCall& call) -> Stats& { return call.parts().stats(); });
    return table;
  }

  explicit JitCall(GstElement* self)
      : StageBin(self), settings_(self), caller_(parts().set_head<service::Caller>(self)) {}

  bool before_state_change(GstStateChange transition) {
    return pool().follow(transition) && (transition != GST_STATE_CHANGE_READY_TO_PAUSED || start());
  }
  void after_state_change(GstStateChange transition) {
    if (GST_STATE_TRANSITION_NEXT(transition) >= GST_STATE_PAUSED) return;
    caller_.close();
    set_frame_allocator(self(), nullptr);
  }

 private:
  bool start() try {
    const LinkPlace place = service_place(self(), settings_);
    const bool may_share = is_remote(place) && Address::parse(place.uri).host.empty();
    set_frame_allocator(self(), may_share ? make_shared_allocator() : nullptr);
    caller_.open(is_remote(place) ? remote_farm(place) : service::local_farm(place.uri), place.uri);
    return true;
  } catch (const NetError& error) {
    GST_ELEMENT_ERROR(self(), RESOURCE, SETTINGS, ("Cannot call a service. %s", error.what()),
                      (nullptr));
    return false;
  }

  LinkSettings settings_;
  service::Caller& caller_;
};

}  // namespace

bool register_jitcall(GstPlugin* plugin) {
  return gst_element_register(plugin, "jitcall", GST_RANK_NONE, ElementType<JitCall>::get());
}

}  // namespace jit::net
