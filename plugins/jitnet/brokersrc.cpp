// SPDX-License-Identifier: LGPL-2.1-or-later

// brokersrc: subscribes to a brokersink's stream, and starts a stage.

#include "gst/runtime/graph/topology.hpp"
#include "gst/runtime/source/gate_properties.hpp"
#include "gst/runtime/subgraph/stage_bin.hpp"
#include "plugins/jitnet/elements.hpp"
#include "plugins/jitnet/link/receiver.hpp"

namespace jit::net {
namespace {

GST_DEBUG_CATEGORY_STATIC(brokersrc_debug);

class BrokerSrc : public StageBin {
 public:
  static constexpr const char* kTypeName = "GstBrokerSrc";

  static void describe(GstElementClass* klass) {
    gst_element_class_set_static_metadata(
        klass, "Stream subscriber", "Source/Network",
        "Receives a brokersink's stream, in the format and at the pace of the stages behind it",
        "The gst-jit contributors");
    add_any_pad_template(klass, GST_PAD_SRC);
  }

  static void add_interfaces(GType type) { LinkSettings::add_uri_handler(type, GST_URI_SRC); }

  static std::vector<Property<BrokerSrc>> properties() {
    std::vector<Property<BrokerSrc>> table;
    append(table, LinkSettings::properties(),
           [](BrokerSrc& src) -> LinkSettings& { return src.settings_; });
    append(table, gate_properties(),
           [](BrokerSrc& src) -> Configurable& { return src.receiver(); });
    append(table, PoolChoice::properties(),
           [](BrokerSrc& src) -> PoolChoice& { return src.pool(); });
    append(table, Stats::properties(),
           [](BrokerSrc& src) -> Stats& { return src.parts().stats(); });
    return table;
  }

  explicit BrokerSrc(GstElement* self)
      : StageBin(self),
        settings_(self),
        link_(adopt(
            GST_ELEMENT(g_object_new(ElementType<Receiver>::get(), "name", "jit-link", nullptr)))) {
    receiver().assemble(self, parts().stage(), parts().output());
    mark_unnamed(link_.get());
    set_feeder(link_.get());
  }

  bool before_state_change(GstStateChange transition) {
    return pool().follow(transition) && (transition != GST_STATE_CHANGE_READY_TO_PAUSED || start());
  }

 private:
  [[nodiscard]] Receiver& receiver() const { return ElementType<Receiver>::impl(link_.get()); }

  bool start() try {
    const LinkPlace place = settings_.place();
    GST_CAT_INFO_OBJECT(brokersrc_debug, self(), "subscribing to %s", place.uri.c_str());
    receiver().prepare(place);
    return true;
  } catch (const NetError& error) {
    GST_ELEMENT_ERROR(self(), RESOURCE, OPEN_READ, ("Cannot subscribe. %s", error.what()),
                      (nullptr));
    return false;
  }

  LinkSettings settings_;
  ObjectPtr<GstElement> link_;
};

}  // namespace

bool register_brokersrc(GstPlugin* plugin) {
  GST_DEBUG_CATEGORY_INIT(brokersrc_debug, "brokersrc", 0, "brokersrc element");
  return gst_element_register(plugin, "brokersrc", GST_RANK_PRIMARY, ElementType<BrokerSrc>::get());
}

}  // namespace jit::net
