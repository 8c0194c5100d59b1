// SPDX-License-Identifier: LGPL-2.1-or-later

// jitserve and jitcall in one process.

#include <gst/jit/jit.h>

#include <atomic>
#include <thread>

#include "tests/support/consumers.hpp"
#include "tests/support/squares.hpp"

namespace jit::test {
namespace {

constexpr const char* kModel =
    "jitserve name=server service=people element=\"identity name=model\" ";

std::string model_alone() { return std::string("pipeline.( ") + kModel + ")"; }

std::string sink_of(int camera) { return "sink" + std::to_string(camera); }

std::string caller(int number, const std::string& gate = "jitsrc") {
  const std::string id = std::to_string(number);
  return camera(30, "camera" + id) + " ! valve name=lens" + id + " ! " + gate + " name=gate" + id +
         " ! jitcall name=call" + id + " service=people ! fakesink name=sink" + id + " ";
}

std::string callers(int count) {
  std::string text;
  for (int each = 0; each < count; ++each) text += caller(each);
  return text;
}

void meter_all(Rig& rig, int count) {
  for (int each = 0; each < count; ++each) rig.meter(sink_of(each));
}

double rate_of(const Rig& rig, int count, double from, double until) {
  double sum = 0;
  for (int each = 0; each < count; ++each) sum += rig.figures(from, until, sink_of(each)).fps;
  return sum;
}

std::string file_of(int frames) { return grey_video(frames) + " ! "; }

void check_whole(const Rig& rig, std::size_t frames, const std::string& sink = "sink") {
  const std::vector<Shown> shown = rig.shown(sink);
  CHECK_EQ(shown.size(), frames);
  CHECK(std::ranges::is_sorted(shown, std::less_equal(), &Shown::pts));
}

TEST_CASE(cameras_share_one_model_and_only_served_frames_are_admitted) {
  Rig rig(kModel + callers(6));
  rig.set_cost("model", 40);
  meter_all(rig, 6);
  rig.run(8);
  CHECK_GE(rate_of(rig, 6, 2, 8), 24.5);
  for (int each = 0; each < 6; ++each) {
    const Figures figures = rig.figures(2, 8, sink_of(each));
    CHECK_LE(figures.mean_ms, 40 + 25);
    CHECK_GE(figures.fps, 4.0);
    const StructurePtr gate = rig.stats("gate" + std::to_string(each));
    CHECK_LE(number(gate, "admitted"), rig.shown(sink_of(each)).size() + 2);
    CHECK_EQ(std::string(gst_structure_get_string(gate.get(), "bottleneck")), "service people");
  }
  CHECK_EQ(number(rig.stats("server"), "served"), rig.shown().size());
  CHECK_EQ(warnings(rig), "");
}

TEST_CASE(cameras_share_by_weight_and_a_silent_one_holds_nobody_up) {
  Rig rig(kModel + caller(0, "jitsrc weight=3") + caller(1) + caller(2));
  rig.set_cost("model", 50);
  meter_all(rig, 3);
  rig.run(6);
  CHECK_LE(std::abs(rig.figures(2, 6, "sink0").fps - 12), 0.7);
  CHECK_LE(std::abs(rig.figures(2, 6, "sink1").fps - 4), 0.4);
  g_object_set(rig.element("lens0").get(), "drop", TRUE, nullptr);
  rig.run(3);
  CHECK_GE(rig.figures(6.5, 9, "sink1").fps + rig.figures(6.5, 9, "sink2").fps, 19.5);
  g_object_set(rig.element("lens0").get(), "drop", FALSE, nullptr);
  rig.run(3);
  CHECK_GE(rig.figures(10, 12, "sink0").fps, 11);
}

TEST_CASE(slow_stage_behind_a_caller_paces_it) {
  Rig rig(kModel + camera() +
          " ! jitsrc name=gate ! jitcall service=people ! identity name=slow ! fakesink name=sink");
  rig.set_cost("model", 40);
  rig.set_cost("slow", 200);
  rig.meter("sink");
  rig.run(8);
  CHECK_GE(rig.figures(2).fps, 4.5);
  CHECK_LE(rig.figures(2).mean_ms, 240 + 25);
  CHECK_CONTAINS(gst_structure_get_string(rig.stats("gate").get(), "bottleneck"), "slow");
}

TEST_CASE(results_lie_on_the_callers_own_frame) {
  for (const std::string wish :
       {"video/x-raw,format=GRAY8,width=80",
        "video/x-raw,width=120,height=120,pixel-aspect-ratio=1/1",
        "video/x-raw,framerate=5/1 ! videocrop left=30 ! videoflip video-direction=horiz"}) {
    Rig rig("jitserve service=people element=\"" + wish + " ! identity name=detector\" " +
            file_of(20) + "jitcall service=people ! fakesink name=sink");
    paint_square(rig);
    find_square(rig);
    const Judge judge(rig);
    CHECK(rig.run_to_end(2));
    check_whole(rig, 20);
    CHECK_GE(judge.overlap(), 0.85);
    CHECK_CONTAINS(caps_at(rig, "sink"), "width=(int)160, height=(int)90");
    CHECK_EQ(judge.frames().front().results.at(0).confidence().value_or(0), 0.75);
  }
}

TEST_CASE(earlier_results_stay_exactly_where_they_are) {
  Rig rig("jitserve service=people element=\"video/x-raw,width=52 ! identity name=detector\" " +
          file_of(5) + "identity name=first ! jitcall service=people ! fakesink name=sink");
  paint_square(rig);
  find_square(rig, "first", "earlier");
  find_square(rig);
  const Judge judge(rig);
  CHECK(rig.run_to_end(2));
  CHECK_EQ(judge.frames().back().results.size(), 2U);
  CHECK_EQ(judge.overlap(), 1.0);
}

TEST_CASE(reply_frame_gives_the_services_output) {
  Rig rig("jitserve service=people element=jpegenc " + file_of(20) +
          "jitcall service=people reply=frame ! image/jpeg ! jpegdec ! fakesink name=sink");
  rig.meter("sink");
  CHECK(rig.run_to_end(2));
  CHECK(rig.messages(GST_MESSAGE_ERROR).empty());
  check_whole(rig, 20);
}

TEST_CASE(detectors_messages_reach_the_caller_whose_frame_it_is) {
  Rig server(model_alone());
  server.on_buffer("model", [&](GstBuffer* frame) {
    const ObjectPtr<GstElement> model = server.element("model");
    gst_element_post_message(
        model.get(), gst_message_new_element(
                         GST_OBJECT(model.get()),
                         gst_structure_new("found", "pts", G_TYPE_UINT64, frame->pts, nullptr)));
  });
  Pipeline client(file_of(3) + "jitcall name=call service=people ! fakesink");
  client.set_state(GST_STATE_PLAYING);
  server.run(1);
  CHECK(client.serve_bus());
  std::vector<guint64> found;
  for (GstMessage* each : client.messages(GST_MESSAGE_ELEMENT)) {
    if (!gst_message_has_name(each, "found")) continue;
    CHECK_EQ(std::string(GST_MESSAGE_SRC_NAME(each)), "call");
    gst_structure_get_uint64(gst_message_get_structure(each), "pts", &found.emplace_back());
  }
  CHECK(found == (std::vector<guint64>{0, 33'333'333, 66'666'666}));
}

TEST_CASE(file_uses_all_replicas_and_keeps_its_order) {
  Rig rig("jitserve name=server service=people replicas=4 element=\"identity name=model\" " +
          file_of(80) + "jitsrc ! jitcall service=people ! fakesink name=sink");
  int count = 0;
  for (const auto& each : collect<GstElement>(gst_bin_iterate_recurse(GST_BIN(rig.get())))) {
    if (std::string(GST_OBJECT_NAME(each.get())) != "model") continue;
    g_signal_connect(each.get(), "handoff", G_CALLBACK(+[](GstElement*, GstBuffer* frame) {
                       spend(frame->offset % 3 == 0 ? 130 : 85);
                     }),
                     nullptr);
    ++count;
  }
  CHECK_EQ(count, 4);
  rig.meter("sink");
  CHECK(rig.run_to_end(2.6));
  check_whole(rig, 80);
}

TEST_CASE(callers_wait_for_a_server_warn_once_and_outlast_it) {
  Rig rig(caller(0) + file_of(100) + "jitcall service=people ! fakesink name=sink async=false");
  g_object_set(rig.element("sink0").get(), "async", FALSE, nullptr);
  rig.meter("sink0");
  rig.meter("sink");
  rig.run(40);
  CHECK_EQ(warnings(rig), std::string("Waiting for a server of people. No jitserve of this process "
                                      "offers it.Waiting for a server of people. No jitserve of "
                                      "this process offers it."));
  CHECK(gst_structure_has_field(rig.stats("call0").get(), "stuck"));
  for (int round = 0; round < 3; ++round) {
    Pipeline server(model_alone());
    server.set_cost("model", 20);
    server.set_state(GST_STATE_PLAYING);
    rig.run(2);
    rig.complete([&] { server.set_state(GST_STATE_NULL); });
    rig.run(0.5);
  }
  check_whole(rig, 100);
  CHECK_GE(rig.shown("sink0").size(), 100U);
  CHECK_LE(rig.figures(0, 99, "sink0").worst_ms, 1100);
  CHECK_EQ(rig.messages(GST_MESSAGE_WARNING).size(), 2U);
  gst_element_send_event(rig.get(), gst_event_new_eos());
  CHECK(rig.run_to_end(1));
}

TEST_CASE(server_that_hangs_is_named_once_and_its_work_goes_to_another) {
  std::atomic<bool> hangs = false;
  Rig rig(kModel + callers(2));
  rig.on_buffer("model", [&](GstBuffer*) {
    for (spend(40); hangs;) spend(100);
  });
  meter_all(rig, 2);
  rig.run(2);
  hangs = true;
  rig.run(40);
  const std::string stuck = "The service people is stuck: no server has answered for 5 s.";
  CHECK_EQ(warnings(rig), stuck + stuck);
  Pipeline other(model_alone());
  other.set_cost("model", 40);
  other.set_state(GST_STATE_PLAYING);
  rig.run(3);
  CHECK_GE(rate_of(rig, 2, 43, 45), 24);
  hangs = false;
  rig.run(3);
  CHECK_GE(rate_of(rig, 2, 46, 48), 40);
  rig.complete([&] { other.set_state(GST_STATE_NULL); });
  rig.change_state(GST_STATE_NULL);
}

TEST_CASE(frame_on_which_the_element_fails_goes_on_and_so_does_the_server) {
  Rig rig(kModel + file_of(20) + "jitcall service=people ! fakesink name=sink");
  const ObjectPtr<GstElement> model = rig.element("model");
  const ObjectPtr<GstPad> pad(gst_element_get_static_pad(model.get(), "src"));
  add_probe(pad.get(), GST_PAD_PROBE_TYPE_BUFFER, [&](GstPad*, GstPadProbeInfo* info) {
    if (GST_PAD_PROBE_INFO_BUFFER(info)->offset != 7) return GST_PAD_PROBE_OK;
    GST_ELEMENT_ERROR(model.get(), STREAM, FAILED, ("It is too dark."), (nullptr));
    gst_buffer_unref(GST_PAD_PROBE_INFO_BUFFER(info));
    GST_PAD_PROBE_INFO_FLOW_RETURN(info) = GST_FLOW_ERROR;
    return GST_PAD_PROBE_HANDLED;
  });
  rig.meter("sink");
  CHECK(rig.run_to_end(2));
  CHECK(rig.messages(GST_MESSAGE_ERROR).empty());
  check_whole(rig, 20);
  CHECK_CONTAINS(warnings(rig), "which goes on without results. It is too dark.");
  CHECK_EQ(number(rig.stats("server"), "failed"), 1U);
  CHECK_EQ(number(rig.stats("server"), "served"), 19U);
}

TEST_CASE(bad_settings_are_errors_that_name_the_cause) {
  for (const auto& [line, cause] : std::vector<std::pair<std::string, std::string>>{
           {"jitserve element=identity fakesrc ! fakesink", "Set service"},
           {"jitserve service=people fakesrc ! fakesink", "Either set element"},
           {"jitserve service=people element=nothing fakesrc ! fakesink", "nothing"},
           {file_of(3) + "jitcall ! fakesink", "Set service"},
           {"jitserve service=people element=audioconvert " + file_of(3) +
                "jitcall service=people ! fakesink",
            "Cannot call people: it wants audio/x-raw"}}) {
    Rig rig(line);
    rig.set_state(GST_STATE_PLAYING);
    rig.advance(1);
    CHECK(rig.serve_bus());
    CHECK_CONTAINS(text_of(rig.messages(GST_MESSAGE_ERROR).at(0)), cause);
  }
}

TEST_CASE(seek_and_a_second_run_work) {
  Rig rig(kModel + file_of(1000) + "jitcall service=people ! fakesink name=sink");
  rig.set_cost("model", 20);
  rig.meter("sink");
  for (int round = 0; round < 2; ++round) {
    rig.change_state(GST_STATE_PLAYING);
    rig.run(0.5);
    rig.complete([&] {
      CHECK(gst_element_seek(rig.get(), 1, GST_FORMAT_TIME, GST_SEEK_FLAG_FLUSH, GST_SEEK_TYPE_SET,
                             10 * GST_SECOND, GST_SEEK_TYPE_NONE, 0));
    });
    const std::size_t before = rig.shown().size();
    rig.run(0.5);
    CHECK_GE(rig.shown().size(), before + 20);
    CHECK_GE(rig.shown().at(before).pts, 10 * GST_SECOND);
    rig.change_state(GST_STATE_READY);
  }
}

TEST_CASE(jitattach_puts_a_services_boxes_on_every_frame) {
  Rig rig("jitserve service=people element=\"video/x-raw,width=80 ! identity name=detector\" " +
          grey_video() +
          " ! jitattach mode=delayed element=\"jitcall service=people\" ! fakesink name=sink");
  paint_square(rig);
  find_square(rig);
  rig.set_cost("detector", 150);
  const Judge judge(rig);
  rig.run(6);
  CHECK_GE(rig.figures(2).fps, 29.5);
  CHECK_GE(judge.overlap(2, 5), 0.8);
}

TEST_CASE(pipeline_of_a_server_alone_ends_at_eos) {
  Rig rig(model_alone());
  rig.run(1);
  gst_element_send_event(rig.get(), gst_event_new_eos());
  CHECK(rig.run_to_end(1));
}

// It takes 30 ms for a batch and 2 ms for each frame in it.
class BatchingModel {
 public:
  explicit BatchingModel(const Pipeline& pipeline)
      : service_(gst_jit_service_new(pipeline.element("server").get(),
                                     CapsPtr(gst_caps_new_any()).get(), nullptr)),
        thread_([this] {
          while (GList* batch = gst_jit_service_pull(service_.get(), 16, GST_CLOCK_TIME_NONE)) {
            spend(30 + 2.0 * g_list_length(batch));
            g_list_free_full(batch, g_object_unref);
          }
        }) {}

  /// The model may be in mid-batch, which ends only while the clock runs.
  void stop(Rig& rig) {
    rig.change_state(GST_STATE_NULL);
    rig.complete([this] { thread_.join(); });
  }

 private:
  std::unique_ptr<GstJitService, Releaser<g_object_unref>> service_;
  std::jthread thread_;
};

TEST_CASE(application_serves_fresh_batches) {
  Rig rig("jitserve name=server service=people " + callers(8));
  BatchingModel model(rig);
  meter_all(rig, 8);
  rig.run(5);
  CHECK_GE(rate_of(rig, 8, 2, 5), 4.5 * 1000 / 32);
  CHECK_LE(rig.figures(2, 5).mean_ms, 80);
  model.stop(rig);
}

TEST_CASE(file_fills_batches) {
  Rig rig("jitserve name=server service=people " + file_of(400) +
          "jitsrc ! jitcall service=people ! fakesink name=sink");
  BatchingModel model(rig);
  rig.meter("sink");
  CHECK(rig.run_to_end(2.5));
  check_whole(rig, 400);
  model.stop(rig);
}

}  // namespace
}  // namespace jit::test
