// SPDX-License-Identifier: LGPL-2.1-or-later

// typebroker: one source and many consumers, each in its own format and at its own pace.

#include <array>
#include <mutex>
#include <string>

#include "gst/runtime/broker/broker_element.hpp"
#include "gst/runtime/description.hpp"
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
    std::vector<Property<TypeBroker>> table{
        map_property("typemap", "Type map",
                     "A file, or a name on the search path: a map to try before all the others",
                     &TypeBroker::typemap_),
        map_property("source-typemap", "Source's type map",
                     "A map of the types that the source can make itself, within its caps",
                     &TypeBroker::source_typemap_),
        {g_param_spec_boxed("lub", "Least upper bound",
                            "The lowest type that covers every consumer's wish", GST_TYPE_CAPS,
                            kReadOnly),
         [](TypeBroker& element, GValue* value) {
           g_value_take_boxed(value, element.broker().least_upper_bound().release());
         },
         nullptr},
        {g_param_spec_string("plan", "Plan", "The tree of conversions, for people to read", nullptr,
                             kReadOnly),
         [](TypeBroker& element, GValue* value) {
           g_value_set_string(value, element.broker().plan().c_str());
         },
         nullptr}};
    append(table, PoolChoice::properties(),
           [](TypeBroker& element) -> PoolChoice& { return element.pool(); });
    append(table, Stats::properties(),
           [](TypeBroker& element) -> Stats& { return element.stats(); });
    return table;
  }

  using BrokerElement::BrokerElement;

  bool before_state_change(GstStateChange transition) {
    return (transition != GST_STATE_CHANGE_READY_TO_PAUSED || load_maps()) &&
           prepare_for(transition);
  }

 private:
  static Property<TypeBroker> map_property(const char* name, const char* nick, const char* blurb,
                                           std::string TypeBroker::* text) {
    return {g_param_spec_string(name, nick, blurb, nullptr, kMutableReady),
            [text](TypeBroker& element, GValue* value) {
              const std::scoped_lock lock(element.mutex_);
              g_value_set_string(value,
                                 (element.*text).empty() ? nullptr : (element.*text).c_str());
            },
            [text, name](TypeBroker& element, const GValue* value) {
              if (!can_rebuild(element.self(), name)) return;
              const std::scoped_lock lock(element.mutex_);
              element.*text = g_value_get_string(value) != nullptr ? g_value_get_string(value) : "";
            }};
  }

  bool load_maps() {
    std::unique_lock lock(mutex_);
    const std::string first = typemap_;
    const std::string of_source = source_typemap_;
    lock.unlock();
    try {
      broker().set_maps({Catalog(first), of_source.empty() ? nullptr : load_map(of_source)});
      GST_CAT_DEBUG_OBJECT(typebroker_debug, self(), "the maps are loaded");
      return true;
    } catch (const LoadError& error) {
      GST_ELEMENT_ERROR(self(), RESOURCE, SETTINGS, ("Cannot use a type map. %s", error.what()),
                        (nullptr));
      return false;
    }
  }

  std::mutex mutex_;
  std::string typemap_;
  std::string source_typemap_;
};

}  // namespace

bool register_typebroker(GstPlugin* plugin) {
  GST_DEBUG_CATEGORY_INIT(typebroker_debug, "typebroker", 0, "typebroker element");
  return gst_element_register(plugin, "typebroker", GST_RANK_NONE, ElementType<TypeBroker>::get());
}

}  // namespace jit
