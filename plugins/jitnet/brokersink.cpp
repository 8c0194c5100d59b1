// SPDX-License-Identifier: LGPL-2.1-or-later

// brokersink: publishes a stream to other processes and hosts, each in its own format and at its
// own pace.

#include <atomic>

#include "plugins/jitnet/elements.hpp"
#include "plugins/jitnet/link/publisher.hpp"

namespace jit::net {
namespace {

GST_DEBUG_CATEGORY_STATIC(brokersink_debug);

class BrokerSink : private Publisher {
 public:
  using Parent = GstElement;
  static constexpr const char* kTypeName = "GstBrokerSink";

  static void describe(GstElementClass* klass) {
    gst_element_class_set_static_metadata(klass, "Stream publisher", "Sink/Network",
                                          "Shares a stream with other processes and hosts, each in "
                                          "its own format and at its own pace",
                                          "The gst-jit contributors");
    add_any_pad_template(klass, GST_PAD_SINK);
  }

  static void add_interfaces(GType type) { LinkSettings::add_uri_handler(type, GST_URI_SINK); }

  static std::vector<Property<BrokerSink>> properties() {
    std::vector<Property<BrokerSink>> table{
        {g_param_spec_boolean(
             "insecure", "Insecure",
             "Let anyone subscribe with no keys: other hosts, and other users of this one", FALSE,
             kMutableReady),
         [](BrokerSink& sink, GValue* value) { g_value_set_boolean(value, sink.insecure_); },
         [](BrokerSink& sink, const GValue* value) {
           sink.insecure_ = g_value_get_boolean(value);
         }}};
    append(table, LinkSettings::properties(),
           [](BrokerSink& sink) -> LinkSettings& { return sink.settings_; });
    append(table, BrokerElement::properties(),
           [](BrokerSink& sink) -> BrokerElement& { return sink; });
    return table;
  }

  explicit BrokerSink(GstElement* self) : Publisher(self), settings_(self) {}
  using Publisher::send_event;

  bool before_state_change(GstStateChange transition) {
    if (transition == GST_STATE_CHANGE_PLAYING_TO_PAUSED) set_playing(false);
    if (GST_STATE_TRANSITION_NEXT(transition) <= GST_STATE_READY) withdraw();
    return prepare_for(transition) && (transition != GST_STATE_CHANGE_READY_TO_PAUSED || start());
  }
  void after_state_change(GstStateChange transition) {
    if (transition == GST_STATE_CHANGE_PAUSED_TO_PLAYING) set_playing(true);
    if (transition == GST_STATE_CHANGE_PAUSED_TO_READY) stop_watching();
  }

 private:
  bool start() try {
    const LinkPlace place = settings_.place();
    GST_CAT_INFO_OBJECT(brokersink_debug, self(), "publishing %s", place.uri.c_str());
    publish(place, insecure_);
    return true;
  } catch (const NetError& error) {
    GST_ELEMENT_ERROR(self(), RESOURCE, OPEN_WRITE, ("Cannot publish the stream. %s", error.what()),
                      (nullptr));
    return false;
  }

  LinkSettings settings_;
  std::atomic<bool> insecure_ = false;
};

}  // namespace

bool register_brokersink(GstPlugin* plugin) {
  GST_DEBUG_CATEGORY_INIT(brokersink_debug, "brokersink", 0, "brokersink element");
  return gst_element_register(plugin, "brokersink", GST_RANK_NONE, ElementType<BrokerSink>::get());
}

}  // namespace jit::net
