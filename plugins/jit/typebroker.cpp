// SPDX-License-Identifier: LGPL-2.1-or-later

// typebroker: one source and many consumers, each in its own format and at its own pace.

#include "gst/runtime/broker/broker_element.hpp"
#include "plugins/jit/elements.hpp"

namespace jit {
namespace {

GST_DEBUG_CATEGORY_STATIC(typebroker_debug);

class TypeBroker : public BrokerElement {
 public:
  static constexpr const char* kTypeName = "GstTypeBroker";

  static void describe(GstElementClass* klass) {
    gst_element_class_set_static_metadata(
        klass, "Type broker", "Generic",
        "Shares a source among consumers, each in its own format and thread and at its own pace",
        "The gst-jit contributors");
    add_pad_templates(klass);
  }

  static std::vector<Property<TypeBroker>> properties() {
    using Unlinked = Audience::Unlinked;
    std::vector<Property<TypeBroker>> table{
        {g_param_spec_boolean("allow-not-linked", "Allow not linked",
                              "Whether frames are dropped while no pad is linked, or the stream "
                              "fails. Until this is set, a source that is not live waits",
                              TRUE, kMutablePlaying),
         [](TypeBroker& element, GValue* value) {
           g_value_set_boolean(value, element.broker().audience().unlinked() != Unlinked::kFail);
         },
         [](TypeBroker& element, const GValue* value) {
           element.broker().audience().set_unlinked(g_value_get_boolean(value) ? Unlinked::kDrop
                                                                               : Unlinked::kFail);
         }}};
    append(table, BrokerElement::properties(),
           [](TypeBroker& element) -> BrokerElement& { return element; });
    return table;
  }

  using BrokerElement::BrokerElement;

  bool before_state_change(GstStateChange transition) {
    GST_CAT_DEBUG_OBJECT(typebroker_debug, self(), "%s", gst_state_change_get_name(transition));
    return prepare_for(transition);
  }
};

}  // namespace

bool register_typebroker(GstPlugin* plugin) {
  GST_DEBUG_CATEGORY_INIT(typebroker_debug, "typebroker", 0, "typebroker element");
  return gst_element_register(plugin, "typebroker", GST_RANK_NONE, ElementType<TypeBroker>::get());
}

}  // namespace jit
