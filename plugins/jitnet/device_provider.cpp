// SPDX-License-Identifier: LGPL-2.1-or-later

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <map>
#include <mutex>

#include "gst/base/element.hpp"
#include "gst/base/guard.hpp"
#include "gst/base/text.hpp"
#include "gst/names/directory/directory.hpp"
#include "gst/runtime/stream/untrusted_caps.hpp"
#include "plugins/jitnet/elements.hpp"

GST_DEBUG_CATEGORY_STATIC(provider_debug);
#define GST_CAT_DEFAULT provider_debug

namespace jit::net {
namespace {

constexpr const char* kClass = "Source/Network";
// A stream that is listed but does not reach the watch in this time has just ended.
constexpr std::chrono::seconds kStartTime{2};

// Empty for the defaults. They stay empty on the element, where gst-device-monitor-1.0 would
// print the password in GST_JIT_DIRECTORY.
struct Place {
  std::string directory;
  std::string group;
};

// A device keeps the settings of its element as data under their names. Some may be empty.
GstElement* create_element(GstDevice* device, const gchar* name) {
  GstElement* element = gst_element_factory_make("brokersrc", name);
  if (element == nullptr) return nullptr;
  for (const char* property : {"uri", "directory", "group"}) {
    const auto* value = static_cast<const char*>(g_object_get_data(G_OBJECT(device), property));
    if (*value != '\0') g_object_set(element, property, value, nullptr);
  }
  return element;
}

GType device_type() {
  static const GType type = g_type_register_static_simple(
      GST_TYPE_DEVICE, "GstJitDevice", sizeof(GstDeviceClass),
      [](gpointer klass, gpointer) { GST_DEVICE_CLASS(klass)->create_element = create_element; },
      sizeof(GstDevice), nullptr, GTypeFlags{});
  return type;
}

// A stream whose types are not known may turn out to match any filter.
CapsPtr caps_of(const Entry& entry) {
  CapsPtr caps = untrusted::parse_caps(entry.caps, untrusted::Author::kPeer);
  return caps ? std::move(caps) : CapsPtr(gst_caps_new_any());
}

// The reference is floating.
GstDevice* make_device(const Entry& entry, const Place& place) {
  const StructurePtr properties(
      gst_structure_new("jit-stream", "device.api", G_TYPE_STRING, "jit", "jit.uri", G_TYPE_STRING,
                        percent_escaped(entry.address.uri()).c_str(), nullptr));
  if (!entry.key.empty())
    gst_structure_set(properties.get(), "jit.key", G_TYPE_STRING, entry.key.c_str(), nullptr);
  auto* device = static_cast<GstDevice*>(g_object_new(
      device_type(), "display-name", percent_escaped(entry.address.name).c_str(), "device-class",
      kClass, "caps", caps_of(entry).get(), "properties", properties.get(), nullptr));
  const auto keep = [device](const char* property, const std::string& value) {
    g_object_set_data_full(G_OBJECT(device), property, g_strdup(value.c_str()), g_free);
  };
  // By name, so that the element finds a publisher that has moved.
  keep("uri", percent_escaped(Address{"", 0, entry.address.name}.uri()));
  keep("directory", place.directory);
  keep("group", place.group);
  return device;
}

// Keeps a started provider's devices up to date.
class Follower {
 public:
  Follower(GstDeviceProvider* provider, Place place)
      : provider_(provider), place_(std::move(place)) {
    const std::shared_ptr<Directory> directory = Directory::open(place_.directory, place_.group);
    watch_ = directory->watch(
        [this](Directory::Change change, const Entry& entry) { apply(change, entry); },
        [provider](const std::string& trouble) {
          GST_WARNING_OBJECT(provider, "%s", percent_escaped(trouble).c_str());
        });
    await_first_devices(*directory);
  }

 private:
  // Applications ask for the devices as soon as the provider has started.
  void await_first_devices(Directory& directory) try {
    std::string outage;  // The watch tells of it.
    const std::vector<Entry> entries = directory.list(&outage);
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, kStartTime, [&] {
      return std::ranges::all_of(entries, [&](const Entry& entry) {
        return !entry.service.empty() || devices_.contains(entry.address.name);
      });
    });
  } catch (const NetError& error) {
    GST_INFO_OBJECT(provider_, "starting with no devices: %s",
                    percent_escaped(error.what()).c_str());
  }

  // Only the watch's thread changes the map, so it reads without the lock.
  void apply(Directory::Change change, const Entry& entry) {
    const std::string& name = entry.address.name;
    ObjectPtr<GstDevice> device;
    if (change != Directory::Change::kRemoved && entry.service.empty())
      device = adopt(make_device(entry, place_));
    const auto known = devices_.find(name);
    if (known == devices_.end()) {
      if (device) gst_device_provider_device_add(provider_, device.get());
    } else if (device) {
      gst_device_provider_device_changed(provider_, device.get(), known->second.get());
    } else {
      gst_device_provider_device_remove(provider_, known->second.get());
    }
    const std::scoped_lock lock(mutex_);
    devices_.erase(name);
    if (device) devices_.emplace(name, std::move(device));
    changed_.notify_all();
  }

  GstDeviceProvider* provider_;
  Place place_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<std::string, ObjectPtr<GstDevice>> devices_;
  std::unique_ptr<Directory::Watch> watch_;
};

struct State {
  std::mutex mutex;
  Place place;
  std::unique_ptr<Follower> follower;  ///< GstDeviceProvider orders its starts and stops.

  Place current_place() {
    const std::scoped_lock lock(mutex);
    return place;
  }
};

struct Provider {
  GstDeviceProvider parent;
  State* state;
};

State& state_of(gpointer provider) { return *static_cast<Provider*>(provider)->state; }

GList* probe(GstDeviceProvider* provider) try {
  const Place place = state_of(provider).current_place();
  GList* devices = nullptr;
  std::string outage;
  for (const Entry& entry : Directory::open(place.directory, place.group)->list(&outage)) {
    if (entry.service.empty()) devices = g_list_prepend(devices, make_device(entry, place));
  }
  if (!outage.empty()) GST_WARNING_OBJECT(provider, "%s", percent_escaped(outage).c_str());
  return g_list_reverse(devices);
} catch (const std::exception& error) {
  GST_WARNING_OBJECT(provider, "%s", percent_escaped(error.what()).c_str());
  return nullptr;
}

gboolean start(GstDeviceProvider* provider) try {
  State& state = state_of(provider);
  state.follower = std::make_unique<Follower>(provider, state.current_place());
  return TRUE;
} catch (const std::exception& error) {
  GST_WARNING_OBJECT(provider, "%s", percent_escaped(error.what()).c_str());
  return FALSE;
}

Property<Place> setting(const char* name, const char* nick, const char* blurb,
                        std::string Place::* field) {
  return {g_param_spec_string(name, nick, blurb, nullptr, param_flags(G_PARAM_READWRITE)),
          [field](Place& place, GValue* value) {
            g_value_set_string(value, (place.*field).empty() ? nullptr : (place.*field).c_str());
          },
          [field](Place& place, const GValue* value) {
            place.*field = g_value_get_string(value) != nullptr ? g_value_get_string(value) : "";
          }};
}

std::vector<Property<Place>> place_properties() {
  return {
      setting("directory", "Directory",
              "A folder or a nats:// URL, from the next start on. If unset, GST_JIT_DIRECTORY or "
              "the default folder",
              &Place::directory),
      setting("group", "Group", "The Unix group whose streams are shown, from the next start on",
              &Place::group)};
}

void with_place(GObject* provider, const std::function<void(Place&)>& action) {
  const std::scoped_lock lock(state_of(provider).mutex);
  guarded(nullptr, [&] { action(state_of(provider).place); });
}

void init_provider_class(gpointer klass, gpointer /*data*/) {
  GstDeviceProviderClass* provider_class = GST_DEVICE_PROVIDER_CLASS(klass);
  gst_device_provider_class_set_static_metadata(provider_class, "gst-jit stream provider", kClass,
                                                "Lists the streams that brokersink publishes",
                                                "The gst-jit contributors");
  provider_class->probe = probe;
  provider_class->start = start;
  provider_class->stop = [](GstDeviceProvider* provider) { state_of(provider).follower.reset(); };
  G_OBJECT_CLASS(klass)->finalize = [](GObject* object) {
    delete &state_of(object);
    G_OBJECT_CLASS(g_type_class_peek(GST_TYPE_DEVICE_PROVIDER))->finalize(object);
  };
  install_properties<place_properties, with_place>(G_OBJECT_CLASS(klass));
}

void init_provider(GTypeInstance* instance, gpointer /*klass*/) {
  reinterpret_cast<Provider*>(instance)->state = new State;
}

}  // namespace

bool register_device_provider(GstPlugin* plugin) {
  GST_DEBUG_CATEGORY_INIT(provider_debug, "jitdeviceprovider", 0, "gst-jit streams as devices");
  static const GType type = g_type_register_static_simple(
      GST_TYPE_DEVICE_PROVIDER, "GstJitDeviceProvider", sizeof(GstDeviceProviderClass),
      init_provider_class, sizeof(Provider), init_provider, GTypeFlags{});
  return gst_device_provider_register(plugin, "jitdeviceprovider", GST_RANK_PRIMARY, type);
}

}  // namespace jit::net
