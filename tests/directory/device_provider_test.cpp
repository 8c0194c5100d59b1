// SPDX-License-Identifier: LGPL-2.1-or-later

// jitdeviceprovider, as applications see it.

#include <gst/gst.h>

#include "gst/base/handles.hpp"
#include "tests/directory/fixture.hpp"

#ifdef HAVE_NATS
#include "tests/directory/nats_server.hpp"
#endif

namespace jit::test {
namespace {

using Texts = std::vector<std::string>;
using DevicePtr = ObjectPtr<GstDevice>;

std::vector<DevicePtr> take(GList* list) {
  std::vector<DevicePtr> devices;
  for (const GList* each = list; each != nullptr; each = each->next)
    devices.emplace_back(GST_DEVICE(each->data));
  g_list_free(list);
  return devices;
}

std::string describe(const DevicePtr& device) {
  const CapsPtr caps(gst_device_get_caps(device.get()));
  return StringPtr(gst_device_get_display_name(device.get())).get() + std::string(": ") +
         StringPtr(gst_caps_to_string(caps.get())).get();
}

Texts describe(const std::vector<DevicePtr>& devices) {
  Texts texts;
  for (const DevicePtr& device : devices) texts.push_back(describe(device));
  return texts;
}

// The `uri`, `directory` and `group` of the element that it makes.
Texts settings_of(const DevicePtr& device) {
  const ObjectPtr<GstElement> element = adopt(gst_device_create_element(device.get(), nullptr));
  EXPECT_STREQ(GST_OBJECT_NAME(gst_element_get_factory(element.get())), "brokersrc");
  Texts texts;
  for (const char* name : {"uri", "directory", "group"}) {
    const StringPtr value(property_or<gchar*>(element.get(), name, G_TYPE_STRING, nullptr));
    texts.emplace_back(value ? value.get() : "");
  }
  return texts;
}

class Devices : public DirectoryTest {
 protected:
  Devices() {
    gst_init(nullptr, nullptr);
    provider_.reset(gst_device_provider_factory_get_by_name("jitdeviceprovider"));
    if (!provider_) throw std::runtime_error("there is no jitdeviceprovider");
    g_object_set(provider_.get(), "directory", nullptr, "group", nullptr, nullptr);
  }

  std::vector<DevicePtr> devices() {
    return take(gst_device_provider_get_devices(provider_.get()));
  }

  ObjectPtr<GstDeviceProvider> provider_;
};

TEST_F(Devices, ProbeShowsStreamsWhoseElementsFindThemByName) {
  const auto directory = Directory::open(runtime_ / "own", own_group());
  const auto door = directory->add({{"127.0.0.1", 1, "front door"}, "a/a", "K3y"}, {});
  const auto server = directory->add({{"", 0, "people@1"}, "", "", "people"}, {});
  EXPECT_EQ(describe(devices()), Texts{});

  g_object_set(provider_.get(), "directory", (runtime_ / "own").c_str(), "group",
               own_group().c_str(), nullptr);
  const std::vector<DevicePtr> found = devices();
  ASSERT_EQ(describe(found), Texts{"front door: a/a"});
  EXPECT_EQ(settings_of(found[0]), (Texts{"jit:///front%20door", runtime_ / "own", own_group()}));
  const StructurePtr properties(gst_device_get_properties(found[0].get()));
  EXPECT_STREQ(gst_structure_get_string(properties.get(), "jit.uri"),
               "jit://127.0.0.1:1/front%20door");
  EXPECT_STREQ(gst_structure_get_string(properties.get(), "jit.key"), "K3y");
}

TEST_F(Devices, MonitorFollowsChanges) {
  const auto door = Directory::open("")->add(stream("door"), {});
  const auto server = Directory::open("")->add({{"", 0, "people@1"}, "", "", "people"}, {});
  const ObjectPtr<GstDeviceMonitor> monitor(gst_device_monitor_new());
  const ObjectPtr<GstBus> bus(gst_device_monitor_get_bus(monitor.get()));
  const auto next = [&] {
    MessagePtr message;
    // Since 1.28 the monitor also posts that it has started.
    do {
      message.reset(gst_bus_timed_pop(bus.get(), 60 * GST_SECOND));
    } while (message && GST_MESSAGE_SRC(message.get()) == GST_OBJECT(monitor.get()));
    if (!message) return std::string();
    GstDevice* device = nullptr;
    gst_structure_get(gst_message_get_structure(message.get()), "device", GST_TYPE_DEVICE, &device,
                      nullptr);
    return GST_MESSAGE_TYPE_NAME(message.get()) + (" " + describe(DevicePtr(device)));
  };
  const auto shown = [&] { return describe(take(gst_device_monitor_get_devices(monitor.get()))); };
  gst_device_monitor_add_filter(monitor.get(), "Source/Network", nullptr);
  // So that no other provider starts, which might search the network.
  const std::unique_ptr<gchar*, Releaser<g_strfreev>> providers(
      gst_device_monitor_get_providers(monitor.get()));
  ASSERT_EQ(Texts(providers.get(), providers.get() + g_strv_length(providers.get())),
            Texts{"jitdeviceprovider"});

  for (int start = 0; start < 2; ++start) {
    ASSERT_TRUE(gst_device_monitor_start(monitor.get()));
    EXPECT_EQ(shown(), Texts{"door: ANY"});
    EXPECT_EQ(next(), "device-added door: ANY");
    auto yard = Directory::open("")->add(stream("yard", "a/a"), {});
    EXPECT_EQ(next(), "device-added yard: a/a");
    yard->update(stream("yard", "b/b"));
    EXPECT_EQ(next(), "device-changed yard: b/b");
    yard.reset();
    EXPECT_EQ(next(), "device-removed yard: b/b");
    EXPECT_EQ(shown(), Texts{"door: ANY"});
    gst_device_monitor_stop(monitor.get());
  }
}

TEST_F(Devices, OddEntriesAreHarmless) {
  const auto directory = Directory::open("");
  const auto bad = directory->add(stream("a\u009b", "not caps!"), {});
  const auto deep = directory->add(stream("b", "a/a, b=" + std::string(65'000, '{')), {});
  const auto typed = directory->add(stream("c", "a/a, b=(GstCaps)[c/c]"), {});
  const std::string usual = "a/a(memory:Own), b=(int)[ 1, 2 ], c=(string)d, e=(fraction)1/2";
  const auto sound = directory->add(stream("d", usual), {});
  EXPECT_EQ(describe(devices()), (Texts{"a%C2%9B: ANY", "b: ANY", "c: ANY", "d: " + usual}));
}

TEST_F(Devices, CapsThatWouldFailAnAssertionAreAny) {
  for (const char* caps : {"a/a, b=[2,1]", "a/a, b=(int)[1,8,3]", "a/a, b=(fraction)[1/1,1/2]",
                           "a/a, b=-2147483648/1", "a/a, b=(double)[1,1]", "a/a(no:1)", "/a"}) {
    const auto entry = Directory::open("")->add(stream("a", caps), {});
    EXPECT_EQ(describe(devices()), Texts{"a: ANY"}) << caps;
  }
}

TEST_F(Devices, BadDirectoryHasNoneAndDoesNotStart) {
  g_setenv("GST_JIT_DIRECTORY", "here", TRUE);
  EXPECT_EQ(describe(devices()), Texts{});
  EXPECT_FALSE(gst_device_provider_start(provider_.get()));
}

#ifdef HAVE_NATS
TEST_F(Devices, FleetMayComeLaterAndItsPasswordStaysOffTheElement) {
  NatsServer server("authorization { token: hunter2, timeout: 30 }");
  server.kill();
  g_setenv("GST_JIT_DIRECTORY", ("nats://hunter2@" + server.address()).c_str(), TRUE);
  ASSERT_TRUE(gst_device_provider_start(provider_.get()));
  server.start();
  const auto door = Directory::open("")->add(stream("door"), {});
  ASSERT_TRUE(eventually([&] { return !devices().empty(); }));
  EXPECT_EQ(settings_of(devices().at(0)), (Texts{"jit:///door", "", ""}));
  gst_device_provider_stop(provider_.get());
}
#endif

}  // namespace
}  // namespace jit::test
