// SPDX-License-Identifier: LGPL-2.1-or-later

// v4l2src on the kernel's vivid driver. It runs inside guest.py's guest, and nowhere else.

#include <fcntl.h>
#include <gst/base/gstbasesrc.h>
#include <linux/videodev2.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <fstream>

#include "gst/base/probe.hpp"
#include "tests/devices/caps_log.hpp"
#include "tests/support/consumers.hpp"

namespace jit::test {
namespace {

constexpr const char* kSmall = "video/x-raw,format=YUY2,width=320,height=180";
constexpr double kPeriodMs = 1000.0 / 30;
constexpr double kPatience = 30;

std::string node(int device) { return "/dev/video" + std::to_string(device); }

// vivid dates a frame by its end unless told otherwise. That can lie in the future, and v4l2src
// then dates frames as it takes them, which hides the time that they have waited in the driver.
void use_driver_timestamps(int device, bool use = true) {
  const int descriptor = open(node(device).c_str(), O_RDWR | O_CLOEXEC);
  v4l2_queryctrl query{};
  while (std::string(reinterpret_cast<const char*>(query.name)) != "Timestamp Source") {
    query.id |= V4L2_CTRL_FLAG_NEXT_CTRL;
    CHECK_EQ(ioctl(descriptor, VIDIOC_QUERYCTRL, &query), 0);
  }
  v4l2_control control{query.id, use ? 1 : 0};
  CHECK_EQ(ioctl(descriptor, VIDIOC_S_CTRL, &control), 0);
  close(descriptor);
}

/// Its element is named "camera0" or "camera1".
std::string vivid(int device, const std::string& caps = kSmall + std::string(",framerate=30/1")) {
  use_driver_timestamps(device);
  return " v4l2src name=camera" + std::to_string(device) + " device=" + node(device) + " ! " + caps;
}

// As with a cable, the device's node goes and comes.
void plug(bool in) {
  std::ofstream driver(std::string("/sys/bus/platform/drivers/vivid/") + (in ? "bind" : "unbind"));
  CHECK(driver << "vivid.0" << std::flush);
}

// What udev does for /dev/v4l/by-id.
void link_first_camera(const char* link) {
  int device = 0;
  while (!std::filesystem::exists(node(device))) CHECK_LE(++device, 8);
  std::filesystem::remove(link);
  std::filesystem::create_symlink(node(device), link);
}

long descriptors() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
}

void play(Pipeline& pipeline, double seconds) {
  CHECK(!pipeline.play_until(pipeline.second() + seconds));
}

/// Returns the seconds that it took.
double await(Pipeline& pipeline, const std::function<bool()>& happened) {
  const double start = pipeline.second();
  while (!happened()) {
    CHECK_LE(pipeline.second() - start, kPatience);
    play(pipeline, 0.02);
  }
  return pipeline.second() - start;
}

guint64 arrivals(const Pipeline& pipeline) {
  const StructurePtr stats = pipeline.stats("gate");
  return number(stats, "admitted") + number(stats, "skipped");
}

guint64 arrivals_in(Pipeline& pipeline, double seconds) {
  const guint64 before = arrivals(pipeline);
  play(pipeline, seconds);
  return arrivals(pipeline) - before;
}

void report(const char* name, const Figures& figures) {
  g_print("# %s: staleness %.0f ms (p99 %.0f), %.0f ms old, %.1f fps\n", name, figures.staleness_ms,
          figures.staleness_p99_ms, figures.mean_ms, figures.fps);
}

// The rival: `stages` that each take `ms`, behind one leaky queue or with one before each.
void report_leaky_queues(int stages, double ms, bool at_each) {
  std::string description = vivid(0);
  for (int stage = 0; stage < stages; ++stage) {
    if (stage == 0 || at_each) description += std::string(" ! ") + kLeakyQueue;
    description += " ! identity name=work" + std::to_string(stage);
  }
  Pipeline pipeline(description + " ! fakesink name=sink");
  for (int stage = 0; stage < stages; ++stage)
    pipeline.set_cost("work" + std::to_string(stage), ms);
  pipeline.meter("sink");
  play(pipeline, 8);
  report(at_each ? "a leaky queue at each stage" : "one leaky queue", pipeline.figures(3));
}

TEST_CASE(frames_are_fresh_where_a_blocked_driver_hands_back_old_ones) {
  report_leaky_queues(1, 210, false);
  Pipeline pipeline(vivid(0) + " ! jitsrc ! identity name=paced ! fakesink" + vivid(1) +
                    " ! identity name=blocking ! fakesink");
  for (const char* name : {"paced", "blocking"}) {
    pipeline.set_cost(name, 210);
    pipeline.meter(name);
  }
  play(pipeline, 8);
  const Figures paced = pipeline.figures(3, 1e9, "paced");
  const Figures blocking = pipeline.figures(3, 1e9, "blocking");
  report("jitsrc", paced);
  report("no gate", blocking);
  CHECK_LE(paced.worst_ms, 210 + 2 * kPeriodMs);
  CHECK_LE(paced.mean_ms - 210, (blocking.mean_ms - 210) / 10);
  CHECK_GE(paced.fps, 0.97 * blocking.fps);
}

// v4l2src names DMABuf in its caps only from 1.26, so this does that for it.
Probe naming_dmabuf(const Pipeline& pipeline, const char* element) {
  return {
      ObjectPtr<GstPad>(gst_element_get_static_pad(pipeline.element(element).get(), "src")).get(),
      GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM, [](GstPad*, GstPadProbeInfo* info) {
        GstEvent* event = GST_PAD_PROBE_INFO_EVENT(info);
        if (GST_EVENT_TYPE(event) != GST_EVENT_CAPS) return GST_PAD_PROBE_OK;
        GstCaps* plain = nullptr;
        gst_event_parse_caps(event, &plain);
        const CapsPtr caps(gst_caps_copy(plain));
        gst_caps_set_features(caps.get(), 0, gst_caps_features_from_string("memory:DMABuf"));
        info->data = gst_event_new_caps(caps.get());
        gst_event_unref(event);
        return GST_PAD_PROBE_OK;
      }};
}

std::vector<guint8> bytes_of(GstBuffer* buffer, gsize count) {
  std::vector<guint8> bytes(count);
  CHECK_EQ(gst_buffer_extract(buffer, gst_buffer_get_size(buffer) - count, bytes.data(), count),
           count);
  return bytes;
}

TEST_CASE(dmabuf_of_the_driver_is_read_in_place_beside_a_slow_consumer) {
  std::vector<guint8> right;
  for (const std::string way : {"mmap", "dmabuf", "dmabuf in caps"}) {
    Pipeline pipeline(vivid(0) +
                      " ! identity name=naming ! typebroker name=b"
                      "  b. ! video/x-raw,format=YUY2 ! fakesink name=plain"
                      "  b. ! video/x-raw,format=RGB,width=160 ! identity name=slow ! fakesink");
    gst_util_set_object_arg(G_OBJECT(pipeline.element("camera0").get()), "io-mode",
                            way.substr(0, way.find(' ')).c_str());
    std::optional<Probe> naming;
    if (way.ends_with("caps")) naming.emplace(naming_dmabuf(pipeline, "naming"));
    std::atomic<std::size_t> in_place = 0;
    pipeline.on_buffer("plain", [&](GstBuffer* frame) {
      in_place += gst_memory_is_type(gst_buffer_peek_memory(frame, 0), "dmabuf") ? 1 : 0;
    });
    std::vector<guint8> last_row;  // vivid's colour bars, below its text.
    pipeline.on_buffer("slow",
                       [&](GstBuffer* frame) { last_row = bytes_of(frame, gsize{3} * 160); });
    pipeline.set_cost("slow", 300);
    pipeline.meter("plain");
    play(pipeline, 3);
    CHECK_GE(pipeline.figures(1).fps, 29.5);
    CHECK_EQ(caps_at(pipeline, "b").find("DMABuf") != std::string::npos, naming.has_value());
    CHECK_EQ(caps_at(pipeline, "plain").find("DMABuf"), std::string::npos);
    CHECK_EQ(warnings(pipeline), "");
    pipeline.set_state(GST_STATE_NULL);
    g_print("# %s: %zu of %zu frames are DMABuf\n", way.c_str(), in_place.load(),
            pipeline.shown().size());
    if (way == "mmap") {
      right = last_row;
      CHECK(std::ranges::max(right) > std::ranges::min(right));
    } else {
      CHECK_GE(in_place.load(), pipeline.shown().size() / 2);
      CHECK(last_row == right);
    }
  }
}

constexpr int kStages = 8;

// Each stage holds one of the driver's buffers. Returns how many the driver was set up with.
int check_deep_graph(const std::string& gate, const std::string& end) {
  std::string paced = vivid(0) + " ! " + gate;
  std::string stock = vivid(1);
  for (int stage = 0; stage < kStages; ++stage) {
    const std::string number = std::to_string(stage);
    paced += " ! jitfilter ! identity name=paced" + number;
    stock += std::string(" ! ") + kOneSlotQueue + " ! identity name=stock" + number;
  }
  std::array<std::atomic<int>, 2> captured{};
  Pipeline pipeline(paced + end + stock + end);
  for (int stage = 0; stage < kStages; ++stage) {
    for (const char* name : {"paced", "stock"})
      pipeline.set_cost(name + std::to_string(stage), 100);
  }
  pipeline.meter("paced7");
  pipeline.meter("stock7");
  play(pipeline, 4);

  for (const int device : {0, 1}) {
    const auto camera = pipeline.element("camera" + std::to_string(device));
    add_probe(ObjectPtr<GstPad>(gst_element_get_static_pad(camera.get(), "src")).get(), kProbeData,
              [&count = captured.at(device)](GstPad*, GstPadProbeInfo*) {
                ++count;
                return GST_PAD_PROBE_OK;
              });
  }
  play(pipeline, 4);
  const Figures seen = pipeline.figures(4, 1e9, "paced7");
  report(gate.c_str(), seen);
  report("queues", pipeline.figures(4, 1e9, "stock7"));
  CHECK_GE(captured[0].load(), 4 * 30 - 2);
  CHECK_LE(captured[1].load(), captured[0] / 2);
  CHECK_GE(seen.fps, 9.5);
  CHECK_LE(seen.worst_ms, kStages * 100 + 2 * kPeriodMs);

  const ObjectPtr<GstBufferPool> pool(
      gst_base_src_get_buffer_pool(GST_BASE_SRC(pipeline.element("camera0").get())));
  guint buffers = 0;
  CHECK(
      gst_buffer_pool_config_get_params(StructurePtr(gst_buffer_pool_get_config(pool.get())).get(),
                                        nullptr, nullptr, &buffers, nullptr));
  return static_cast<int>(buffers);
}

// A converter proposes a pool, and v4l2src then no longer copies frames when it runs low.
constexpr const char* kProposesPool = " ! videoconvert ! video/x-raw,format=GRAY8 ! fakesink";

TEST_CASE(deep_graph_does_not_starve_the_driver) {
  for (const bool at_each : {false, true}) report_leaky_queues(kStages, 100, at_each);
  check_deep_graph("jitsrc", " ! fakesink");
}

TEST_CASE(deep_graph_that_proposes_a_pool_does_not_starve_the_driver) {
  // vivid can add buffers while it runs, but not every driver can. Two must be left for capture.
  CHECK_GE(check_deep_graph("jitsrc", kProposesPool), kStages + 2);
}

TEST_CASE(deep_branch_of_a_broker_does_not_starve_the_driver) {
  check_deep_graph("typebroker", kProposesPool);
}

// `before` stands between the camera and the broker.
void check_mode_changes(const std::string& before, bool driver_timestamps) {
  use_driver_timestamps(0, driver_timestamps);
  Pipeline pipeline("v4l2src name=camera ! " + before + "typebroker name=b ! " + kSmall +
                    ",framerate=5/1 ! identity name=work ! fakesink name=modest");
  const CapsLog camera(pipeline, "camera", "src");
  const CapsLog modest(pipeline, "modest", "sink");
  pipeline.set_cost("work", 150);
  pipeline.meter("modest");
  play(pipeline, 2);
  CHECK_EQ(camera.all(), "320x180@5");

  for (int round = 0; round < 2; ++round) {
    const std::string name = "greedy" + std::to_string(round);
    const Consumer greedy(pipeline,
                          "video/x-raw,format=YUY2,width=640,height=360,framerate=30/1 ! "
                          "fakesink async=false name=" +
                              name);
    pipeline.meter(name);
    CHECK_LE(await(pipeline, [&] { return camera.last() == "640x360@30"; }), 0.5);
    play(pipeline, 2.07);
    CHECK_GE(pipeline.figures(pipeline.second() - 1, 1e9, name).fps, 29);
    greedy.leave();
    CHECK_GE(await(pipeline, [&] { return camera.last() == "320x180@5"; }), 1.9);
    play(pipeline, 1);
  }
  CHECK_EQ(modest.all(), "320x180@5");
  CHECK_GE(pipeline.figures(0, 1e9, "modest").fps, 4.7);
  CHECK(std::ranges::is_sorted(pipeline.shown("modest"), {}, &Shown::pts));
  CHECK_EQ(warnings(pipeline), "");
}

TEST_CASE(broker_changes_the_mode_under_a_consumer_that_holds_a_frame) {
  check_mode_changes("", true);
}

TEST_CASE(broker_changes_the_mode_without_the_drivers_timestamps) { check_mode_changes("", false); }

TEST_CASE(broker_changes_the_mode_through_a_gate_without_the_drivers_timestamps) {
  check_mode_changes("jitsrc ! ", false);
}

// The sink keeps its last frame. Unless it lets go, the camera returns under another name.
void check_unplugging(const std::string& joint) {
  Pipeline pipeline("jitsrc name=gate source=\"" + vivid(0) + "\" ! " + joint +
                    " ! identity name=work ! fakesink name=sink sync=true");
  pipeline.set_cost("work", 100);
  pipeline.meter("sink");
  play(pipeline, 2);

  std::size_t outages = 0;
  for (const double away : {0.5, 7.0}) {
    plug(false);
    play(pipeline, away);
    CHECK(!std::filesystem::exists(node(0)));
    plug(true);
    CHECK(std::filesystem::exists(node(0)));
    const guint64 before = arrivals(pipeline);
    CHECK_LE(await(pipeline, [&] { return arrivals(pipeline) > before; }), 2.5);
    play(pipeline, 3);
    const Figures seen = pipeline.figures(pipeline.second() - 2);
    CHECK_GE(seen.fps, 9.5);
    CHECK_LE(seen.worst_ms, 100 + 3 * kPeriodMs);
    CHECK_EQ(pipeline.messages(GST_MESSAGE_WARNING).size(), ++outages);
  }
  CHECK(std::ranges::is_sorted(pipeline.shown(), {}, &Shown::pts));
}

TEST_CASE(owned_camera_is_unplugged_and_returns) { check_unplugging("jitfilter"); }

TEST_CASE(owned_camera_returns_to_a_broker) {
  check_unplugging("typebroker name=b ! fakesink  b.");
}

TEST_CASE(owned_camera_returns_to_a_join) { check_unplugging("jitfuse"); }

void check_slow_camera(bool driver_timestamps) {
  std::atomic<double> cost = 450;
  const std::string work = " ! jitfilter ! identity name=work";
  Pipeline pipeline(vivid(0, kSmall + std::string(",framerate=[1/1,30/1]")) +
                    " ! jitsrc name=gate slow-camera=true ! videoconvert ! jpegenc" + work +
                    "0 ! identity name=slowed ! qtmux ! filesink location=/tmp/slowed.mov" +
                    vivid(1) + " ! jitsrc ! videoconvert ! jpegenc" + work +
                    "1 ! fakesink name=full");
  use_driver_timestamps(0, driver_timestamps);
  const CapsLog camera(pipeline, "camera0", "src");
  const CapsLog told(pipeline, "gate", "src");
  for (const char* name : {"work0", "work1"}) pipeline.set_cost(name, [&] { return cost.load(); });
  pipeline.meter("slowed");
  pipeline.meter("full");
  // The recording is first given the chance to keep up.
  play(pipeline, 10);
  CHECK_EQ(camera.all(), "320x180@30 320x180@5");
  CHECK_LE(arrivals_in(pipeline, 10), 51U);
  const Figures slowed = pipeline.figures(10, 1e9, "slowed");
  const Figures full = pipeline.figures(10, 1e9, "full");
  report("at 5 fps", slowed);
  report("at 30 fps", full);
  CHECK_GE(slowed.fps, 0.95 * full.fps);
  if (driver_timestamps) CHECK_LE(slowed.mean_ms, full.mean_ms + 450.0 / 4);

  cost = 20;
  const double rise = await(pipeline, [&] { return camera.last() == "320x180@30"; });
  g_print("# back at 30 fps after %.2f s\n", rise);
  CHECK_LE(rise, 1.5);
  play(pipeline, 2);
  CHECK_GE(pipeline.figures(pipeline.second() - 1, 1e9, "slowed").fps, 29);
  CHECK_EQ(told.all(), "320x180@30");
  CHECK(std::ranges::is_sorted(pipeline.shown("slowed"), {}, &Shown::pts));
  CHECK(gst_element_send_event(pipeline.get(), gst_event_new_eos()));
  CHECK(pipeline.play_until(pipeline.second() + kPatience));
  CHECK_EQ(pipeline.messages(GST_MESSAGE_WARNING).size(), 1U);
  CHECK_CONTAINS(warnings(pipeline), "cannot keep up");

  Pipeline player("filesrc location=/tmp/slowed.mov ! qtdemux ! jpegdec ! fakesink name=sink");
  player.meter("sink");
  CHECK(player.play_until(kPatience));
  CHECK_EQ(player.shown().size(), pipeline.shown("slowed").size());
}

TEST_CASE(slow_camera_serves_as_well_and_its_recording_goes_on) { check_slow_camera(true); }

TEST_CASE(slow_camera_without_the_drivers_timestamps) { check_slow_camera(false); }

// v4l2src 1.22.0 leaks a descriptor at each change of mode, unless it is told to reclaim its
// frames.
TEST_CASE(slow_camera_gives_back_every_frame_and_descriptor_when_the_driver_must_drain) {
  g_setenv("GST_V4L2_FORCE_DRAIN", "1", TRUE);
  Pipeline pipeline(
      vivid(0, kSmall + std::string(",framerate=[1/1,30/1]")) +
      " ! jitsrc name=gate slow-camera=true ! jitfilter ! identity name=work ! fakesink");
  const CapsLog camera(pipeline, "camera0", "src");
  pipeline.set_cost("work", 250);
  play(pipeline, 1);
  const long before = descriptors();
  await(pipeline, [&] { return camera.last() == "320x180@10"; });
  play(pipeline, 1);
  g_object_set(pipeline.element("gate").get(), "slow-camera", FALSE, nullptr);
  play(pipeline, 1);
  CHECK_GE(arrivals_in(pipeline, 1), 29U);
  CHECK_EQ(descriptors(), before);
}

// This comes last, since that leak leaves the cameras with other numbers.
TEST_CASE(slow_camera_keeps_the_size_that_a_broker_chose_and_outlives_an_unplugging) {
  link_first_camera("/dev/camera");
  Pipeline pipeline(
      "jitsrc name=gate slow-camera=true source=\"v4l2src device=/dev/camera\" ! typebroker ! "
      "video/x-raw,format=YUY2,width=640,height=360,framerate=30/1 ! identity name=work ! "
      "fakesink");
  const CapsLog told(pipeline, "gate", "src");
  pipeline.set_cost("work", 250);
  play(pipeline, 7);
  CHECK_LE(arrivals_in(pipeline, 2), 21U);
  plug(false);
  play(pipeline, 1.2);
  plug(true);
  link_first_camera("/dev/camera");
  play(pipeline, 1);
  CHECK_GE(arrivals_in(pipeline, 2), 59U);
  play(pipeline, 8);
  const guint64 slowed = arrivals_in(pipeline, 2);
  CHECK(slowed >= 19 && slowed <= 21);
  CHECK_EQ(told.all(), "640x360@30");
}

}  // namespace
}  // namespace jit::test
