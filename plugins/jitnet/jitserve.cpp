// SPDX-License-Identifier: LGPL-2.1-or-later

// jitserve: offers a stateless description, or an application's work, as a service.

#include <atomic>
#include <list>
#include <optional>

#include "gst/base/object_lock.hpp"
#include "gst/runtime/graph/description.hpp"
#include "gst/runtime/graph/topology.hpp"
#include "gst/runtime/service/host.hpp"
#include "gst/runtime/service/local.hpp"
#include "gst/runtime/service/replica.hpp"
#include "gst/runtime/stage/stats.hpp"
#include "plugins/jitnet/elements.hpp"
#include "plugins/jitnet/service/remote_listing.hpp"
#include "plugins/jitnet/service_settings.hpp"

namespace jit::net {
namespace {

constexpr unsigned kMaxServedReplicas = 256;

class JitServe {
 public:
  using Parent = GstBin;
  static constexpr const char* kTypeName = "GstJitServe";

  static void describe(GstElementClass* klass) {
    gst_element_class_set_static_metadata(
        klass, "Service", "Generic/Bin",
        "Runs one copy of a detector for the jitcall elements of many cameras",
        "The gst-jit contributors");
  }

  static std::vector<Property<JitServe>> properties() {
    std::vector<Property<JitServe>> table{
        {g_param_spec_string("element", "Element",
                             "A launch description that works on each frame alone", nullptr,
                             kMutableReady),
         [](JitServe& serve, GValue* value) {
           g_value_take_string(value, serve.description_.text().release());
         },
         [](JitServe& serve, const GValue* value) {
           if (!can_rebuild(serve.self_, "element")) return;
           serve.description_.set(g_value_get_string(value));
           serve.rebuild();
         }},
        {g_param_spec_uint("replicas", "Replicas", "Run this many copies of it side by side", 1,
                           kMaxServedReplicas, 1, kMutableReady),
         [](JitServe& serve, GValue* value) { g_value_set_uint(value, serve.count_); },
         [](JitServe& serve, const GValue* value) {
           if (!can_rebuild(serve.self_, "replicas")) return;
           serve.count_ = g_value_get_uint(value);
           serve.rebuild();
         }},
        {g_param_spec_boolean(
             "insecure", "Insecure",
             "Let anyone call with no keys: other hosts, and other users of this one", FALSE,
             kMutableReady),
         [](JitServe& serve, GValue* value) { g_value_set_boolean(value, serve.insecure_); },
         [](JitServe& serve, const GValue* value) {
           serve.insecure_ = g_value_get_boolean(value);
         }}};
    append(table, service_properties(),
           [](JitServe& serve) -> LinkSettings& { return serve.settings_; });
    append(table, Stats::properties(), [](JitServe& serve) -> Stats& { return serve.stats_; });
    return table;
  }

  explicit JitServe(GstElement* self)
      : self_(self), settings_(self), stats_(self, [this](GstStructure* fields) {
          const std::scoped_lock lock(host_.mutex);
          if (host_.desk) host_.desk->describe(fields);
        }) {
    g_object_set_data(G_OBJECT(self), service::Host::kKey, &host_);
    // As a source it hears of the application's EOS.
    gst_bin_set_suppressed_flags(GST_BIN(self), GST_ELEMENT_FLAG_SOURCE);
    GST_OBJECT_FLAG_SET(self, GST_ELEMENT_FLAG_SOURCE);
  }

  bool before_state_change(GstStateChange transition) {
    if (GST_STATE_TRANSITION_NEXT(transition) < GST_STATE_PAUSED) stop();
    return transition != GST_STATE_CHANGE_READY_TO_PAUSED || (description_.check(self_) && start());
  }

  // A pipeline with no sink would never end.
  std::optional<bool> send_event(EventPtr& event) {
    if (GST_EVENT_TYPE(event.get()) != GST_EVENT_EOS) return false;
    stats_.post();
    const ObjectPtr<GstElement> top = top_level(self_);
    if (!has_any_flag(top.get(), GST_ELEMENT_FLAG_SINK))
      gst_element_post_message(top.get(), gst_message_new_eos(GST_OBJECT(top.get())));
    return true;
  }

  MessagePtr filter_message(MessagePtr message) {
    const std::scoped_lock lock(mutex_);
    for (auto each = replicas_.begin(); message && each != replicas_.end(); ++each)
      message = each->take_message(std::move(message));
    return message;
  }

 private:
  // The copies run while the element is PAUSED too, since its callers need them to preroll.
  void rebuild() {
    for (const auto& copy : std::exchange(copies_, {})) gst_bin_remove(GST_BIN(self_), copy.get());
    while (copies_.size() < count_) {
      ObjectPtr<GstElement> copy = description_.build();
      if (!copy) break;
      gst_element_set_name(copy.get(), ("replica" + std::to_string(copies_.size())).c_str());
      gst_element_set_locked_state(copy.get(), TRUE);
      gst_bin_add(GST_BIN(self_), copy.get());
      copies_.push_back(std::move(copy));
    }
  }

  bool start() try {
    const LinkPlace place = service_place(self_, settings_);
    std::unique_lock lock(host_.mutex);
    CapsPtr wish = share(host_.wish);
    lock.unlock();
    if (copies_.empty() == !wish)
      throw NetError("Either set element, or give the jitserve to a GstJitService.");
    if (!wish) wish = start_copies();
    const auto desk =
        std::make_shared<service::Desk>(std::move(wish), std::max<std::size_t>(copies_.size(), 1),
                                        [this] { stats_.post_if_due(); });
    lock.lock();
    host_.desk = desk;
    host_.changed.notify_all();
    lock.unlock();
    for (service::Rota::Lane lane = 0; service::Replica & each : replicas_)
      each.start(desk, lane++);
    if (is_remote(place)) {
      remote_.emplace(self_, place, insecure_, desk);
    } else {
      local_.emplace(place.uri, desk);
    }
    stats_.reset();
    return true;
  } catch (const NetError& error) {
    stop();
    GST_ELEMENT_ERROR(self_, RESOURCE, SETTINGS, ("Cannot offer a service. %s", error.what()),
                      (nullptr));
    return false;
  }

  CapsPtr start_copies() {
    std::list<service::Replica> replicas;
    for (const auto& copy : copies_) {
      replicas.emplace_back(self_, copy.get());
      if (gst_element_set_state(copy.get(), GST_STATE_PLAYING) == GST_STATE_CHANGE_FAILURE)
        throw NetError("Its element does not start.");
    }
    CapsPtr wish = replicas.front().wish();
    if (gst_caps_is_empty(wish.get())) throw NetError("Its elements agree on no format.");
    const std::scoped_lock lock(mutex_);
    replicas_.swap(replicas);
    return wish;
  }

  void stop() {
    std::unique_lock host_lock(host_.mutex);
    const std::shared_ptr<service::Desk> desk = std::move(host_.desk);
    host_.changed.notify_all();
    host_lock.unlock();
    if (desk) desk->close();
    local_.reset();
    remote_.reset();
    for (service::Replica& each : replicas_) each.finish();
    std::unique_lock lock(mutex_);
    std::list<service::Replica> replicas = std::exchange(replicas_, {});
    lock.unlock();
    if (replicas.empty()) return;
    replicas.clear();
    if (description_.single_use()) rebuild();
  }

  GstElement* self_;
  LinkSettings settings_;
  Description description_{"element", Description::Role::kFilter};
  std::atomic<unsigned> count_ = 1;
  std::atomic<bool> insecure_ = false;
  service::Host host_;
  Stats stats_;

  // The element's state lock guards these. Threads that post messages read the replicas too, so
  // that list changes only under the mutex.
  std::vector<ObjectPtr<GstElement>> copies_;
  std::optional<service::LocalListing> local_;
  std::optional<RemoteListing> remote_;
  std::mutex mutex_;
  std::list<service::Replica> replicas_;
};

}  // namespace

bool register_jitserve(GstPlugin* plugin) {
  return gst_element_register(plugin, "jitserve", GST_RANK_NONE, ElementType<JitServe>::get());
}

}  // namespace jit::net
