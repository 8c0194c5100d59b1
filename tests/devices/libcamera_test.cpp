// SPDX-License-Identifier: LGPL-2.1-or-later

// Gates and brokers behind a source that negotiates and allocates as libcamerasrc does.

#include <gst/video/video.h>

#include <cstdlib>

#include "tests/support/consumers.hpp"

namespace jit::test {
namespace {

/// It is no GstBaseSrc, and its caps name no mode. Of the modes that downstream allows it takes the
/// nearest to a width of 128, and keeps that until it is refused. It has 4 buffers whatever
/// downstream asks for, and loses a frame when none is free. It feeds the element named "in".
class Libcamera {
 public:
  explicit Libcamera(Rig& rig) : rig_(rig), pad_(adopt(gst_pad_new("src", GST_PAD_SRC))) {
    gst_pad_set_query_function(pad_.get(), answer);
    gst_pad_set_active(pad_.get(), TRUE);
    const ObjectPtr<GstPad> input(gst_element_get_static_pad(rig.element("in").get(), "sink"));
    CHECK_EQ(gst_pad_link_full(pad_.get(), input.get(), GST_PAD_LINK_CHECK_NOTHING),
             GST_PAD_LINK_OK);
    rig.run(0);
    gst_pad_push_event(pad_.get(), gst_event_new_stream_start("camera"));
    negotiate();
    GstSegment segment;
    gst_segment_init(&segment, GST_FORMAT_TIME);
    gst_pad_push_event(pad_.get(), gst_event_new_segment(&segment));
  }
  ~Libcamera() {
    rig_.change_state(GST_STATE_NULL);
    gst_buffer_pool_set_active(pool_.get(), FALSE);
  }
  Libcamera(const Libcamera&) = delete;
  Libcamera& operator=(const Libcamera&) = delete;

  void run(double seconds) {
    for (const double end = rig_.second() + seconds; rig_.second() < end;) {
      if (gst_pad_check_reconfigure(pad_.get()) &&
          !gst_pad_peer_query_accept_caps(pad_.get(), caps_.get())) {
        negotiate();
      }
      capture();
      rig_.run(1 / fps());
    }
  }

  [[nodiscard]] int width() const { return mode_.width; }
  [[nodiscard]] double fps() const { return static_cast<double>(mode_.fps_n) / mode_.fps_d; }
  [[nodiscard]] int lost() const { return lost_; }
  [[nodiscard]] int negotiations() const { return negotiations_; }

 private:
  static gboolean answer(GstPad*, GstObject*, GstQuery* query) {
    if (GST_QUERY_TYPE(query) == GST_QUERY_LATENCY) {
      gst_query_set_latency(query, TRUE, 0, GST_CLOCK_TIME_NONE);
      return TRUE;
    }
    if (GST_QUERY_TYPE(query) != GST_QUERY_CAPS) return FALSE;
    GstCaps* filter = nullptr;
    gst_query_parse_caps(query, &filter);
    CapsPtr offers(gst_caps_from_string("video/x-raw; image/jpeg; video/x-bayer"));
    if (filter != nullptr)
      offers.reset(gst_caps_intersect_full(filter, offers.get(), GST_CAPS_INTERSECT_FIRST));
    gst_query_set_caps_result(query, offers.get());
    return TRUE;
  }

  void negotiate() {
    ++negotiations_;
    const CapsPtr modes(gst_caps_from_string(
        "video/x-raw,format=I420,width=64,height=36; video/x-raw,format=I420,width=128,height=72;"
        "video/x-raw,format=I420,width=256,height=144"));
    const CapsPtr allowed(gst_pad_peer_query_caps(pad_.get(), modes.get()));
    CHECK(!gst_caps_is_empty(allowed.get()));
    const auto distance = [&](guint index) {
      int width = 0;
      CHECK(gst_structure_get_int(gst_caps_get_structure(allowed.get(), index), "width", &width));
      return std::abs(width - 128);
    };
    guint nearest = 0;
    for (guint i = 1; i < gst_caps_get_size(allowed.get()); ++i) {
      if (distance(i) < distance(nearest)) nearest = i;
    }
    caps_.reset(gst_caps_copy_nth(allowed.get(), nearest));
    GstStructure* fields = gst_caps_get_structure(caps_.get(), 0);
    if (!gst_structure_has_field(fields, "framerate"))
      gst_structure_set(fields, "framerate", GST_TYPE_FRACTION, 30, 1, nullptr);
    gst_structure_fixate_field_nearest_fraction(fields, "framerate", 30, 1);
    caps_.reset(gst_caps_fixate(caps_.release()));
    CHECK(gst_video_info_from_caps(&mode_, caps_.get()));
    gst_pad_push_event(pad_.get(), gst_event_new_caps(caps_.get()));
    gst_pad_check_reconfigure(pad_.get());

    if (pool_) gst_buffer_pool_set_active(pool_.get(), FALSE);
    pool_.reset(gst_buffer_pool_new());
    GstStructure* config = gst_buffer_pool_get_config(pool_.get());
    gst_buffer_pool_config_set_params(config, caps_.get(), mode_.size, 4, 4);
    CHECK(gst_buffer_pool_set_config(pool_.get(), config));
    CHECK(gst_buffer_pool_set_active(pool_.get(), TRUE));
  }

  void capture() {
    GstBuffer* frame = nullptr;
    GstBufferPoolAcquireParams at_once{};
    at_once.flags = GST_BUFFER_POOL_ACQUIRE_FLAG_DONTWAIT;
    if (gst_buffer_pool_acquire_buffer(pool_.get(), &frame, &at_once) != GST_FLOW_OK) {
      ++lost_;
      return;
    }
    gst_buffer_memset(frame, 0, 128, mode_.size);
    frame->pts = static_cast<GstClockTime>(rig_.second() * GST_SECOND);
    CHECK_EQ(gst_pad_push(pad_.get(), frame), GST_FLOW_OK);
  }

  Rig& rig_;
  ObjectPtr<GstPad> pad_;
  ObjectPtr<GstBufferPool> pool_;
  CapsPtr caps_;
  GstVideoInfo mode_{};
  int lost_ = 0;
  int negotiations_ = 0;
};

constexpr const char* kSmall = "video/x-raw,width=64,height=36 ! fakesink async=false";
constexpr const char* kLarge = "video/x-raw,width=256,height=144 ! fakesink async=false";

TEST_CASE(camera_starts_in_the_wished_mode) {
  Rig rig(std::string("typebroker name=in ! ") + kLarge);
  Libcamera camera(rig);
  CHECK_EQ(camera.width(), 256);
  camera.run(3);
  CHECK_EQ(camera.negotiations(), 1);
}

TEST_CASE(mode_follows_the_consumers) {
  for (const std::string way :
       {"identity name=in", "capsfilter name=in caps=video/x-raw,format=I420", "jitsrc name=in"}) {
    Rig rig(way + " ! typebroker name=b ! " + kSmall);
    Libcamera camera(rig);
    camera.run(0.5);
    CHECK_EQ(way + std::to_string(camera.width()), way + "64");
    const Consumer large(rig, kLarge);
    camera.run(0.5);
    CHECK_EQ(way + std::to_string(camera.width()), way + "256");
    large.leave();
    camera.run(3);
    CHECK_EQ(way + std::to_string(camera.width()), way + "64");
    CHECK_EQ(camera.negotiations(), 3);
    CHECK_EQ(warnings(rig), "");
  }
}

TEST_CASE(camera_is_slowed_and_let_go) {
  Rig rig("jitsrc name=in slow-camera=true ! identity name=detector ! fakesink");
  rig.set_cost("detector", 450);
  Libcamera camera(rig);
  camera.run(8);
  CHECK_EQ(camera.fps(), 5);
  CHECK_CONTAINS(caps_at(rig, "detector"), "framerate=(fraction)30/1");

  const ObjectPtr<GstPad> input(gst_element_get_static_pad(rig.element("detector").get(), "sink"));
  gst_pad_push_event(input.get(), gst_event_new_reconfigure());
  camera.run(1);
  CHECK_EQ(camera.fps(), 30);
}

TEST_CASE(slow_stages_leave_the_camera_a_buffer) {
  Rig rig(
      "jitsrc name=in ! identity name=first ! jitfilter ! identity name=second ! jitfilter ! "
      "identity name=third ! jitfilter ! identity name=last ! fakesink");
  for (const char* stage : {"first", "second", "third", "last"}) rig.set_cost(stage, 200);
  rig.meter("last");
  Libcamera camera(rig);
  camera.run(6);
  CHECK_EQ(camera.lost(), 0);
  CHECK_GE(rig.figures(3).fps, 4.8);
  CHECK_LE(rig.figures(3).worst_ms, 4 * 200 + 34);
}

}  // namespace
}  // namespace jit::test
