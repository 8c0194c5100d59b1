// SPDX-License-Identifier: LGPL-2.1-or-later

// What a typebroker's consumers must not take from its source: its thread, its last buffers, or a
// memory that another consumer can use.

#include <gst/video/video.h>

#include <atomic>

#include "gst/base/probe.hpp"
#include "tests/support/consumers.hpp"

namespace jit::test {
namespace {

constexpr const char* kCuda = "memory:CUDAMemory";
constexpr const char* kDmaBuf =
    "video/x-raw(memory:DMABuf),format=NV12,width=64,height=48,framerate=30/1";

ObjectPtr<GstPad> pad_of(const Pipeline& pipeline, const char* element, const char* name) {
  return ObjectPtr<GstPad>(gst_element_get_static_pad(pipeline.element(element).get(), name));
}

std::string beside_display(const std::string& other) {
  return camera() + " ! typebroker name=b  b. ! fakesink name=display  b. ! " + other;
}

void check_display_is_undisturbed(const Rig& rig, std::size_t frames) {
  CHECK_EQ(rig.shown("display").size(), frames);
  CHECK_LE(rig.figures(0, 100, "display").worst_ms, 1);
}

// Calls `action` for each query of that type that reaches the element.
Probe on_query(const Pipeline& pipeline, const char* element, GstQueryType type,
               const std::function<GstPadProbeReturn(GstQuery*)>& action) {
  return {pad_of(pipeline, element, "sink").get(),
          GST_PAD_PROBE_TYPE_QUERY_DOWNSTREAM | GST_PAD_PROBE_TYPE_PUSH,
          [=](GstPad*, GstPadProbeInfo* info) {
            GstQuery* query = GST_PAD_PROBE_INFO_QUERY(info);
            return GST_QUERY_TYPE(query) == type ? action(query) : GST_PAD_PROBE_OK;
          }};
}

GstPadProbeReturn take_two_seconds(GstQuery* /*query*/) {
  spend(2000);
  return GST_PAD_PROBE_OK;
}

// A source that is no element, as the test's thread drives it. It feeds the broker "b".
class BareSource {
 public:
  BareSource(Rig& rig, const std::string& offers, bool live = true)
      : rig_(rig),
        offers_(gst_caps_from_string(offers.c_str())),
        pad_(adopt(gst_pad_new("src", GST_PAD_SRC))),
        answers_(pad(), GST_PAD_PROBE_TYPE_QUERY_UPSTREAM | GST_PAD_PROBE_TYPE_PUSH,
                 [this, live](GstPad*, GstPadProbeInfo* info) {
                   GstQuery* query = GST_PAD_PROBE_INFO_QUERY(info);
                   if (GST_QUERY_TYPE(query) == GST_QUERY_CAPS) {
                     gst_query_set_caps_result(query, offers_.get());
                   } else if (GST_QUERY_TYPE(query) == GST_QUERY_LATENCY) {
                     gst_query_set_latency(query, live, 0, GST_CLOCK_TIME_NONE);
                   } else {
                     return GST_PAD_PROBE_OK;
                   }
                   return GST_PAD_PROBE_HANDLED;
                 }) {
    gst_pad_set_active(pad(), TRUE);
    gst_pad_link_full(pad(), pad_of(rig, "b", "sink").get(), GST_PAD_LINK_CHECK_NOTHING);
    rig.set_state(GST_STATE_PLAYING);
    gst_pad_push_event(pad(), gst_event_new_stream_start("source"));
  }

  [[nodiscard]] GstPad* pad() const { return pad_.get(); }
  [[nodiscard]] GstCaps* offers() const { return offers_.get(); }

  void begin() const {
    GstSegment segment;
    gst_segment_init(&segment, GST_FORMAT_TIME);
    gst_pad_push_event(pad(), gst_event_new_caps(offers()));
    gst_pad_push_event(pad(), gst_event_new_segment(&segment));
  }

  /// Captures at 30 frames a second into 4 buffers, and loses a frame when none is free.
  void capture(int frames) const {
    const ObjectPtr<GstBufferPool> pool(gst_buffer_pool_new());
    GstStructure* config = gst_buffer_pool_get_config(pool.get());
    gst_buffer_pool_config_set_params(config, offers(), 64 * 48, 4, 4);
    gst_buffer_pool_set_config(pool.get(), config);
    gst_buffer_pool_set_active(pool.get(), TRUE);
    GstBufferPoolAcquireParams at_once{};
    at_once.flags = GST_BUFFER_POOL_ACQUIRE_FLAG_DONTWAIT;
    for (int i = 0; i < frames; ++i) {
      GstBuffer* buffer = nullptr;
      if (gst_buffer_pool_acquire_buffer(pool.get(), &buffer, &at_once) == GST_FLOW_OK) {
        buffer->pts = i * GST_SECOND / 30;
        rig_.complete([&] { gst_pad_push(pad(), buffer); });
      }
      rig_.advance(1.0 / 30);
    }
    gst_buffer_pool_set_active(pool.get(), FALSE);
  }

 private:
  Rig& rig_;
  CapsPtr offers_;
  ObjectPtr<GstPad> pad_;
  Probe answers_;
};

TEST_CASE(slow_answer_to_a_caps_query_delays_no_other_consumer) {
  Rig rig(beside_display("capsfilter name=slow ! fakesink name=other"));
  rig.meter("display");
  rig.run(0.51);
  {
    const Probe slow = on_query(rig, "slow", GST_QUERY_CAPS, take_two_seconds);
    gst_util_set_object_arg(G_OBJECT(rig.element("slow").get()), "caps", "video/x-raw,format=RGB");
    rig.run(1);
  }
  rig.run(2);
  check_display_is_undisturbed(rig, 106);
  CHECK_CONTAINS(caps_at(rig, "other"), "RGB");
}

TEST_CASE(probe_that_blocks_further_down_delays_no_other_consumer) {
  Rig rig(beside_display("identity name=blocked ! fakesink"));
  rig.meter("display");
  rig.run(0.51);
  {
    const Probe block(pad_of(rig, "blocked", "src").get(), GST_PAD_PROBE_TYPE_BLOCK,
                      [](GstPad*, GstPadProbeInfo*) { return GST_PAD_PROBE_OK; });
    gst_pad_push_event(pad_of(rig, "blocked", "sink").get(), gst_event_new_reconfigure());
    rig.run(2);
  }
  check_display_is_undisturbed(rig, 76);
}

TEST_CASE(camera_starts_after_a_second_beside_a_consumer_that_does_not_answer) {
  Rig rig(beside_display("fakesink name=slow async=false"));
  rig.meter("display");
  {
    const Probe slow = on_query(rig, "slow", GST_QUERY_CAPS, take_two_seconds);
    rig.run(1.5);
    CHECK_GE(rig.shown("display").size(), 14U);
  }
  rig.meter("slow");
  rig.run(1.5);
  CHECK_GE(rig.shown("slow").size(), 29U);
}

TEST_CASE(file_loses_nothing_to_a_consumer_that_answers_late) {
  Rig rig(
      "videotestsrc num-buffers=20 ! video/x-raw,width=64,height=48 ! typebroker name=b  b. ! "
      "fakesink  b. ! fakesink name=slow");
  rig.meter("slow");
  const Probe slow = on_query(rig, "slow", GST_QUERY_CAPS, take_two_seconds);
  CHECK(rig.run_to_end(20));
  CHECK_EQ(rig.shown().size(), 20U);
}

TEST_CASE(slow_bus_handler_for_one_consumers_warning_delays_no_other) {
  Rig rig(beside_display("capsfilter name=wish ! fakesink"));
  rig.meter("display");
  const ObjectPtr<GstBus> bus(gst_element_get_bus(rig.get()));
  gst_bus_enable_sync_message_emission(bus.get());
  g_signal_connect(bus.get(), "sync-message::warning", +[] { spend(2000); }, nullptr);
  rig.run(0.51);
  gst_util_set_object_arg(G_OBJECT(rig.element("wish").get()), "caps", "audio/x-raw");
  rig.run(3);
  check_display_is_undisturbed(rig, 106);
  CHECK_CONTAINS(warnings(rig), "gets no frames: it wants audio/x-raw");
}

TEST_CASE(context_query_reaches_a_consumer_and_does_not_wait_for_one_that_hangs) {
  Rig rig(camera() + " ! typebroker name=b ! fakesink name=sink");
  rig.run(0.5);
  std::atomic<bool> hangs = false;
  const Probe giver = on_query(rig, "sink", GST_QUERY_CONTEXT, [&](GstQuery* query) {
    if (hangs) spend(2000);
    GstContext* context = gst_context_new("display", TRUE);
    gst_query_set_context(query, context);
    gst_context_unref(context);
    return GST_PAD_PROBE_HANDLED;
  });
  const auto finds_context = [&] {
    const QueryPtr query(gst_query_new_context("display"));
    GstContext* context = nullptr;
    rig.complete([&] {
      if (gst_pad_query(pad_of(rig, "b", "sink").get(), query.get()))
        gst_query_parse_context(query.get(), &context);
    });
    return context != nullptr;
  };
  CHECK(finds_context());
  hangs = true;
  const double before = rig.second();
  CHECK(!finds_context());
  CHECK(!finds_context());
  CHECK_LE(rig.second() - before, 0.5);
  rig.run(3);
}

TEST_CASE(decoder_is_offered_its_own_memory_only_if_every_consumer_takes_it) {
  const std::string on_device =
      " b. ! capsfilter caps=\"video/x-raw(memory:CUDAMemory);video/x-raw\" ! fakesink";
  const std::string in_rgb = " b. ! video/x-raw,format=RGB ! fakesink";
  const std::string anything = " b. ! fakesink";
  for (const auto& [consumers, offered] : {std::pair(in_rgb, false),
                                           {anything, false},
                                           {on_device + in_rgb, false},
                                           {on_device + anything, true}}) {
    Rig rig("typebroker name=b" + consumers);
    const BareSource decoder(rig,
                             "video/x-raw(memory:CUDAMemory),format=NV12,width=[1,4096];"
                             "video/x-raw,format=NV12,width=[1,4096]");
    // A decoder has a sink pad and is no transform, so the broker leaves it more than one mode.
    const ObjectPtr<GstElement> parent = adopt(gst_element_factory_make("fakesink", nullptr));
    gst_element_add_pad(parent.get(), decoder.pad());
    const CapsPtr allowed(gst_pad_get_allowed_caps(decoder.pad()));
    CHECK_CONTAINS(to_text(allowed.get()), "video/x-raw, format=(string)NV12");
    CHECK_EQ(to_text(allowed.get()).find(kCuda) != std::string::npos, offered);
  }
}

TEST_CASE(source_with_no_other_memory_keeps_its_own) {
  Rig rig("typebroker name=b ! fakesink");
  const BareSource decoder(rig, kDmaBuf);
  CHECK(are_equal(CapsPtr(gst_pad_get_allowed_caps(decoder.pad())).get(), decoder.offers()));
}

TEST_CASE(exporter_of_dmabuf_hears_of_video_meta_and_of_the_buffers_that_consumers_hold) {
  Rig rig("typebroker name=b  b. ! fakesink name=first  b. ! fakesink name=second");
  const auto holding = [](guint buffers, bool crops) {
    return [=](GstQuery* query) {
      gst_query_add_allocation_pool(query, nullptr, 64 * 72, buffers, 0);
      gst_query_add_allocation_meta(query, GST_VIDEO_OVERLAY_COMPOSITION_META_API_TYPE, nullptr);
      if (crops) gst_query_add_allocation_meta(query, GST_VIDEO_CROP_META_API_TYPE, nullptr);
      return GST_PAD_PROBE_HANDLED;
    };
  };
  const Probe first = on_query(rig, "first", GST_QUERY_ALLOCATION, holding(1, true));
  const Probe second = on_query(rig, "second", GST_QUERY_ALLOCATION, holding(3, false));
  const BareSource decoder(rig, kDmaBuf);
  decoder.begin();
  const QueryPtr query(gst_query_new_allocation(decoder.offers(), TRUE));
  CHECK(gst_pad_peer_query(decoder.pad(), query.get()));
  const auto lists = [&](GType api) {
    return gst_query_find_allocation_meta(query.get(), api, nullptr);
  };
  CHECK(lists(GST_VIDEO_META_API_TYPE));
  CHECK(lists(GST_VIDEO_OVERLAY_COMPOSITION_META_API_TYPE));
  CHECK(!lists(GST_VIDEO_CROP_META_API_TYPE));
  guint min = 0;
  gst_query_parse_nth_allocation_pool(query.get(), 0, nullptr, nullptr, &min, nullptr);
  CHECK_EQ(min, 1U + 3U + 2U * 2U);
}

TEST_CASE(slow_consumers_leave_a_camera_with_four_buffers_enough) {
  Rig rig(
      "typebroker name=b  b. ! fakesink name=display  b. ! identity name=slow ! fakesink "
      "async=false  "
      "b. ! identity name=slower ! fakesink async=false");
  rig.set_cost("slow", 300);
  rig.set_cost("slower", 500);
  std::atomic<int> shown = 0;
  rig.on_buffer("display", [&](GstBuffer*) { ++shown; });
  const BareSource source(rig, "video/x-raw,format=GRAY8,width=64,height=48,framerate=30/1");
  source.begin();
  source.capture(90);
  CHECK_EQ(shown.load(), 90);
}

TEST_CASE(decoder_with_four_buffers_prerolls_beside_an_encoder_with_lookahead) {
  Rig rig("typebroker name=b  b. ! fakesink name=sink  b. ! x264enc threads=1 ! fakesink");
  std::atomic<int> shown = 0;
  rig.on_buffer("sink", [&](GstBuffer*) { ++shown; });
  const BareSource source(rig, "video/x-raw,format=GRAY8,width=64,height=48,framerate=30/1", false);
  source.begin();
  source.capture(90);
  CHECK_EQ(shown.load(), 90);
}

}  // namespace
}  // namespace jit::test
