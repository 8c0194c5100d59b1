// SPDX-License-Identifier: LGPL-2.1-or-later

// jitsrc's `slow-camera`, in virtual time.

#include <algorithm>
#include <atomic>

#include "tests/devices/caps_log.hpp"
#include "tests/support/consumers.hpp"

namespace jit::test {
namespace {

constexpr const char* kModes =
    "video/x-raw,format=I420,width=64,height=48,framerate={30/1,15/1,10/1,5/1};"
    "video/x-raw,format=I420,width=128,height=96,framerate={30/1,10/1}";
constexpr const char* kGate = " ! jitsrc name=gate slow-camera=true ";
constexpr const char* kDetector = " ! jitfilter ! identity name=work ! fakesink name=sink";

std::string source(const std::string& modes = kModes) {
  return "videotestsrc name=camera is-live=true ! capsfilter name=modes caps=\"" + modes + "\"";
}

// A camera before a detector that takes 250 ms, and so is served well by 10 frames a second.
struct Slowed : Rig {
  explicit Slowed(const std::string& description) : Rig(description) {
    set_cost("work", [this] { return cost.load(); });
    meter("sink");
  }
  Slowed(const Slowed&) = delete;
  Slowed& operator=(const Slowed&) = delete;
  ~Slowed() {
    change_state(GST_STATE_NULL);
    CHECK(messages(GST_MESSAGE_ERROR).empty());
  }

  void set(const char* name, const char* property, const char* value) const {
    gst_util_set_object_arg(G_OBJECT(element(name).get()), property, value);
  }

  std::atomic<double> cost = 250;
  CapsLog camera{*this, "camera", "src"};
  CapsLog told{*this, "gate", "src"};
};

TEST_CASE(camera_falls_late_rises_at_once_and_downstream_sees_no_new_caps) {
  for (const std::string& between :
       {std::string(), std::string(" ! videoconvert ! ") + kDriverRing}) {
    // A filter behind the gate fixes what downstream is told, and not the camera.
    Slowed rig(source() + between + kGate + "! video/x-raw,framerate=30/1" + kDetector);
    rig.run(5);
    CHECK_EQ(rig.camera.all(), "64x48@30");
    rig.run(7);
    CHECK_EQ(rig.camera.all(), "64x48@30 64x48@10");
    CHECK_GE(rig.figures(7).fps, 3.9);
    CHECK_LE(rig.figures(7).mean_ms, 250 + 70);

    rig.cost = 110;
    rig.run(0.8);
    CHECK_EQ(rig.camera.last(), "64x48@30");
    rig.run(2.2);
    CHECK_GE(rig.figures(13).fps, 0.96 * 1000 / 110);
    CHECK_EQ(rig.told.all(), "64x48@30");
    CHECK_EQ(warnings(rig), "");
  }
}

TEST_CASE(it_moves_between_slow_rates) {
  Slowed rig(source() + " ! " + kDriverRing + kGate + "! video/x-raw,framerate=30/1" + kDetector);
  rig.cost = 500;
  rig.run(7);
  rig.cost = 150;
  rig.run(2);
  CHECK_EQ(rig.camera.all(), "64x48@30 64x48@5 64x48@15");
  CHECK_EQ(rig.told.all(), "64x48@30");
  CHECK_EQ(warnings(rig), "");
}

TEST_CASE(a_range_of_rates_and_max_rate) {
  Slowed rig(source("video/x-raw,width=64,height=48") + kGate + "max-rate=5" + kDetector);
  rig.cost = 1;
  rig.run(9);
  CHECK_EQ(rig.camera.all(), "64x48@30 64x48@5");
  CHECK_GE(rig.figures(6).fps, 4.95);
}

TEST_CASE(camera_is_left_alone_unless_frames_may_be_skipped_and_it_has_a_choice) {
  for (const std::string& start :
       {source() + " ! jitsrc name=gate", source() + kGate + "policy=off",
        source() + kGate + "skip=never", source() + kGate + "live=false",
        source() + " ! video/x-raw,framerate=30/1" + kGate,
        source() + " ! jpegenc ! jpegdec" + kGate,
        source() + kGate + "! jitfuse name=join align=timestamp  " + camera(30, "other") +
            " ! jitsrc ! join.  join."}) {
    Slowed rig(start + kDetector);
    rig.run(7);
    CHECK_EQ(rig.camera.all(), "64x48@30");
  }
}

TEST_CASE(it_can_be_switched_while_playing_and_starts_afresh_after_a_stop) {
  Slowed rig(source() + " ! jitsrc name=gate" + kDetector);
  rig.run(1);
  rig.set("gate", "slow-camera", "true");
  rig.run(5.5);
  CHECK_EQ(rig.camera.last(), "64x48@10");
  rig.change_state(GST_STATE_READY);
  rig.run(1);
  CHECK_EQ(rig.camera.last(), "64x48@30");
  rig.run(5);
  CHECK_EQ(rig.camera.last(), "64x48@10");
  rig.set("gate", "slow-camera", "false");
  rig.run(0.2);
  CHECK_EQ(rig.camera.last(), "64x48@30");
}

TEST_CASE(new_filters_on_either_side_are_obeyed) {
  struct Change {
    const char* filter;
    const char* caps;
    const char* mode;
  };
  for (const Change& change :
       {Change{"wish", "video/x-raw,width=128,framerate=30/1", "128x96@30"},
        Change{"wish", "video/x-raw,framerate=10/1", "64x48@10"},
        Change{"modes", "video/x-raw,width=32,height=24,framerate={30/1,10/1}", "32x24@30"},
        Change{"modes", "video/x-raw,format=I420,width=64,height=48,framerate=15/1", "64x48@15"}}) {
    Slowed rig(source() + kGate + "! capsfilter name=wish caps-change-mode=delayed" + kDetector);
    rig.set("modes", "caps-change-mode", "delayed");
    rig.run(6);
    CHECK_EQ(rig.camera.last(), "64x48@10");
    rig.set(change.filter, "caps", change.caps);
    rig.run(1);
    CHECK_EQ(rig.camera.last(), change.mode);
    CHECK_EQ(rig.told.all(), std::string("64x48@30 ") + change.mode);
  }
}

TEST_CASE(behind_it_a_broker_is_served_for_its_quickest_consumer_and_chooses_the_mode) {
  Slowed rig(source() + kGate +
             "! typebroker name=b ! video/x-raw,format=RGB,width=64,height=48,framerate=30/1" +
             kDetector);
  rig.run(8);
  CHECK_EQ(rig.camera.all(), "64x48@30 64x48@10");

  const Consumer large(
      rig, "video/x-raw,width=128,height=96 ! identity name=other ! fakesink async=false");
  rig.set_cost("other", 300);
  rig.run(1);
  CHECK_EQ(rig.camera.last(), "128x96@30");
  rig.run(11);
  CHECK_EQ(rig.camera.last(), "128x96@10");

  const Consumer display(rig, "fakesink name=display async=false");
  rig.meter("display");
  rig.run(2);
  CHECK_GE(rig.figures(rig.second() - 1, 1e9, "display").fps, 29.5);
  CHECK_EQ(rig.told.all(), "64x48@30 128x96@30");
  CHECK_EQ(warnings(rig), "");
}

TEST_CASE(owned_source_returns_at_its_full_rate_and_is_slowed_again) {
  Rig rig(
      "jitsrc name=gate slow-camera=true source=\"videotestsrc name=camera is-live=true ! "
      "video/x-raw,width=64,height=48\"" +
      std::string(kDetector));
  rig.set_cost("work", 250);
  const auto arrivals_in_a_second = [&] {
    const auto count = [&] {
      return number(rig.stats("gate"), "admitted") + number(rig.stats("gate"), "skipped");
    };
    const guint64 before = count();
    rig.run(1);
    return count() - before;
  };
  rig.run(6);
  CHECK_LE(arrivals_in_a_second(), 11U);
  GST_ELEMENT_ERROR(rig.element("camera").get(), RESOURCE, READ, ("Unplugged."), (nullptr));
  rig.run(1);
  CHECK_GE(arrivals_in_a_second(), 29U);
  rig.run(9.5);
  CHECK_LE(arrivals_in_a_second(), 11U);
  CHECK_CONTAINS(caps_at(rig, "sink"), "framerate=(fraction)30/1");
  CHECK(rig.messages(GST_MESSAGE_ERROR).empty());
}

TEST_CASE(timestamps_do_not_step_back_when_the_camera_dates_its_frames_a_period_early) {
  Slowed rig(source() + " ! identity name=driver" + kGate + "max-rate=5" + kDetector);
  rig.cost = 1;
  rig.meter("driver");
  const ObjectPtr<GstPad> pad(gst_element_get_static_pad(rig.element("camera").get(), "src"));
  const Probe backdate(pad.get(), GST_PAD_PROBE_TYPE_BUFFER, [](GstPad*, GstPadProbeInfo* info) {
    GstBuffer* frame = GST_PAD_PROBE_INFO_BUFFER(info);
    frame->pts -= std::min(frame->pts, 3 * frame->duration);
    return GST_PAD_PROBE_OK;
  });
  rig.run(7);
  CHECK(!std::ranges::is_sorted(rig.shown("driver"), {}, &Shown::pts));
  CHECK(std::ranges::is_sorted(rig.shown("sink"), {}, &Shown::pts));
  CHECK_GE(rig.figures(6, 1e9, "sink").count, 4U);
}

}  // namespace
}  // namespace jit::test
