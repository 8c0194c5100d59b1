// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/broker/broker_element.hpp"
#include "gst/runtime/graph/description.hpp"

namespace jit {

std::vector<Property<BrokerElement>> BrokerElement::properties() {
  std::vector<Property<BrokerElement>> table{
      map_property("typemap", "Type map",
                   "A file, or a name on the search path: a map to try before all the others",
                   &BrokerElement::typemap_),
      map_property("source-typemap", "Source's type map",
                   "A map of the types that the source can make itself, within its caps",
                   &BrokerElement::source_typemap_),
      {g_param_spec_boxed("lub", "Least upper bound",
                          "The lowest type that covers every consumer's wish", GST_TYPE_CAPS,
                          kReadOnly),
       [](BrokerElement& element, GValue* value) {
         const Wishes wishes = element.broker().wishes();
         g_value_take_boxed(value, element.broker().maps()->least_upper_bound(wishes).release());
       },
       nullptr},
      {g_param_spec_string("plan", "Plan", "The tree of conversions, for people to read", nullptr,
                           kReadOnly),
       [](BrokerElement& element, GValue* value) {
         g_value_set_string(value, element.broker().plan().c_str());
       },
       nullptr},
      {g_param_spec_uint64("history", "History",
                           "A recording that joins starts this much earlier, or at the keyframe "
                           "before that (in ns)",
                           0, to_clock_time(SourceHistory::kLongest), 0, kMutableReady),
       [](BrokerElement& element, GValue* value) {
         g_value_set_uint64(value, to_clock_time(element.broker().history().length()));
       },
       [](BrokerElement& element, const GValue* value) {
         element.broker().history().set_length(
             to_duration(g_value_get_uint64(value)).value_or(0ns));
       }}};
  append(table, PoolChoice::properties(),
         [](BrokerElement& element) -> PoolChoice& { return element.pool_; });
  append(table, Stats::properties(),
         [](BrokerElement& element) -> Stats& { return element.stats_; });
  return table;
}

Property<BrokerElement> BrokerElement::map_property(const char* name, const char* nick,
                                                    const char* blurb,
                                                    std::string BrokerElement::* text) {
  return {g_param_spec_string(name, nick, blurb, nullptr, kMutableReady),
          [text](BrokerElement& element, GValue* value) {
            const std::scoped_lock lock(element.mutex_);
            g_value_set_string(value, (element.*text).empty() ? nullptr : (element.*text).c_str());
          },
          [text, name](BrokerElement& element, const GValue* value) {
            if (!can_rebuild(element.self(), name)) return;
            const std::scoped_lock lock(element.mutex_);
            element.*text = g_value_get_string(value) != nullptr ? g_value_get_string(value) : "";
            element.maps_read_ = false;
          }};
}

void BrokerElement::read_maps() {
  std::unique_lock lock(mutex_);
  const std::string first = typemap_;
  const std::string of_source = source_typemap_;
  lock.unlock();
  broker().set_maps({Catalog(first), of_source.empty() ? nullptr : load_map(of_source)});
  maps_read_ = true;
}

bool BrokerElement::load_maps() try {
  read_maps();
  return true;
} catch (const LoadError& error) {
  GST_ELEMENT_ERROR(self(), RESOURCE, SETTINGS, ("Cannot use a type map. %s", error.what()),
                    (nullptr));
  return false;
}

bool BrokerElement::preload_maps() try {
  if (!maps_read_) read_maps();
  return true;
} catch (const LoadError&) {
  return false;
}

}  // namespace jit
