// SPDX-License-Identifier: LGPL-2.1-or-later

// jitattach: a slow detector's boxes on every frame.

#include <atomic>
#include <map>
#include <set>

#include "tests/support/consumers.hpp"
#include "tests/support/squares.hpp"
#include "tests/support/virtual_time.hpp"

namespace jit::test {
namespace {

TEST_CASE(a_box_that_is_only_held_lags_behind) {
  MovingScene held(grey_video() + attach("predict=false") + kSink);
  held.run(6);
  CHECK_LE(held.judge.overlap(2), 0.55);
}

TEST_CASE(a_predicted_box_keeps_its_id_its_label_and_its_parameters) {
  for (const char* gate : {"", " ! jitsrc"}) {
    MovingScene rig(grey_video() + gate + attach("") + kSink);
    rig.run(6);
    CHECK_GE(rig.figures(1).fps, 29.9);
    CHECK_LE(rig.figures(0).worst_ms, 0.1);
    CHECK_GE(rig.judge.overlap(2), 0.75);
    for (const Judge::Frame& frame : rig.judge.frames(0.3)) {
      CHECK_EQ(frame.results.size(), 1U);
      CHECK_EQ(frame.results[0].id, 1);
      CHECK_EQ(frame.results[0].label, g_quark_from_string("square"));
      CHECK_EQ(frame.results[0].confidence().value_or(0), 0.75);
    }
    CHECK_GE(rig.stat_ms("staleness"), 1.5 * kDetectorMs);
    CHECK_LE(rig.stat_ms("staleness"), 1.5 * kDetectorMs + 20);
    CHECK_EQ(warnings(rig), "");
  }
}

TEST_CASE(delayed_video_is_smooth_and_a_sink_that_drops_late_frames_shows_all) {
  for (const char* gate : {"", " ! jitsrc"}) {
    MovingScene rig(grey_video() + gate + attach("mode=delayed") + kSink +
                    "sync=true max-lateness=0");
    rig.run(8);
    CHECK_GE(rig.judge.overlap(), 0.92);
    CHECK_GE(rig.figures(3).fps, 29.9);
    CHECK_GE(rig.stat_ms("delay"), 2 * kDetectorMs);
    CHECK_LE(rig.stat_ms("delay"), 2 * kDetectorMs + 60);
    CHECK_LE(rig.figures(4).worst_ms, rig.stat_ms("delay") + 80);
    rig.complete([&] { CHECK(gst_element_send_event(rig.get(), gst_event_new_eos())); });
    CHECK(rig.run_to_end(1));
    CHECK_GE(rig.judge.frames().back().second, 7.9);
    CHECK_GE(rig.figures(7).fps, 29.9);
  }
}

TEST_CASE(matched_frames_have_their_own_boxes_as_soon_as_those_are_found) {
  MovingScene rig(grey_video() + attach("mode=matched") + kSink);
  rig.run(6);
  CHECK_EQ(rig.judge.overlap(), 1);
  CHECK_EQ(rig.shown().size(), number(rig.stats("attach"), "results"));
  CHECK_GE(rig.figures(1).fps, 0.9 * 1000 / kDetectorMs);
  CHECK_LE(rig.figures(1).worst_ms, kDetectorMs + 34);
}

TEST_CASE(a_file_waits_for_a_model_that_is_slow_to_load) {
  MovingScene rig(grey_video(240) + attach("mode=matched") + kSink, 0);
  rig.set_cost("detector",
               [first = true]() mutable { return std::exchange(first, false) ? 20000 : 0; });
  CHECK(rig.run_to_end(21));
  CHECK_EQ(rig.judge.frames().size(), 240U);
}

TEST_CASE(a_file_goes_on_past_a_detector_that_gives_nothing) {
  MovingScene rig(grey_video(600) +
                      attach("mode=delayed", "valve drop=true drop-mode=forward-sticky-events ! ") +
                      kSink,
                  0);
  CHECK(rig.run_to_end(6));
  CHECK_EQ(rig.judge.frames().size(), 600U);
}

TEST_CASE(a_file_gives_the_same_boxes_however_fast_its_detector_is) {
  std::set<std::string> outputs;
  for (const double cost_ms : {0.0, 7.0, 300.0}) {
    // The encoder's lookahead keeps the pipeline in preroll for a while.
    MovingScene rig(grey_video(90) + attach("mode=delayed", "video/x-raw,framerate=4/1 ! ") +
                        " ! tee name=t ! queue max-size-time=0" + kSink +
                        "t. ! videoconvert ! x264enc threads=1 ! fakesink",
                    cost_ms);
    CHECK(rig.run_to_end(10));
    CHECK_EQ(rig.judge.frames().size(), 90U);
    CHECK_GE(rig.judge.overlap(), 0.88);
    std::string boxes;
    for (const Judge::Frame& frame : rig.judge.frames()) {
      for (const Finding& each : frame.results)
        boxes += std::to_string(each.box.x) + "," + std::to_string(each.box.y) + " ";
    }
    outputs.insert(boxes);
  }
  CHECK_EQ(outputs.size(), 1U);
}

TEST_CASE(a_file_plays_at_its_own_rate_under_latest) {
  MovingScene rig(grey_video(150) + attach("") + kSink + "sync=true max-lateness=0");
  CHECK(rig.run_to_end(5.2));
  CHECK_EQ(rig.judge.frames().size(), 150U);
  CHECK_GE(rig.judge.overlap(2, 4.5), 0.75);
}

TEST_CASE(a_detector_that_hangs_holds_no_frame_beyond_the_delay_and_its_boxes_go) {
  for (const std::string mode : {"latest", "delayed"}) {
    std::atomic<double> next_ms = kDetectorMs;
    MovingScene rig(grey_video() + attach("mode=" + mode) + kSink, 0);
    rig.set_cost("detector", [&] { return next_ms.exchange(kDetectorMs); });
    rig.run(3);
    const double delay_ms = rig.stat_ms("delay");
    next_ms = 8000;
    rig.run(8);
    CHECK_GE(rig.stat_ms("staleness-p99"), 7000);
    rig.run(3);
    CHECK_LE(rig.figures(3, 11).worst_ms, delay_ms + 0.1);
    CHECK_GE(rig.figures(3, 11).fps, 29.9);
    for (const Judge::Frame& frame : rig.judge.frames(4.2, 10.5)) CHECK(frame.results.empty());
    CHECK_GE(rig.judge.overlap(12), 0.7);
  }
}

TEST_CASE(max_age_limits_how_long_a_box_stays) {
  MovingScene rig(grey_video() + attach("max-age=250000000") + kSink);
  rig.run(3);
  const auto frames = rig.judge.frames(1);
  const auto boxed =
      std::ranges::count_if(frames, [](auto& each) { return !each.results.empty(); });
  CHECK_GE(boxed, std::ssize(frames) / 4);
  CHECK_LE(boxed, std::ssize(frames) / 2);
}

TEST_CASE(a_camera_outlasts_a_detector_that_fails_and_a_file_does_not) {
  for (const int frames : {0, 60}) {
    MovingScene rig(grey_video(frames) + attach("mode=delayed", "identity error-after=5 ! ") +
                    kSink);
    CHECK_EQ(rig.run_to_end(4), frames > 0);
    CHECK_EQ(rig.messages(GST_MESSAGE_ERROR).empty(), frames == 0);
    if (frames > 0) continue;
    CHECK_CONTAINS(warnings(rig), "Failed after iterations");
    CHECK_GE(rig.figures(2).fps, 29.9);
    CHECK_LE(rig.figures(2).worst_ms, 0.1);
  }
}

TEST_CASE(a_detector_that_can_never_work_is_an_error) {
  MovingScene rig(grey_video() + attach("", "capsfilter caps=audio/x-raw ! ") + kSink);
  CHECK(rig.run_to_end(1));
  CHECK_CONTAINS(text_of(rig.messages(GST_MESSAGE_ERROR).at(0)), "audio/x-raw");
}

TEST_CASE(results_of_several_branches_meet_on_one_frame) {
  for (const int frames : {0, 120}) {
    MovingScene rig(grey_video(frames) +
                    " ! typebroker name=b ! jitattach name=attach mode=delayed" + kSink +
                    "b. ! video/x-raw,width=320 ! identity name=detector ! attach.results_0 " +
                    "b. ! video/x-raw,framerate=3/1 ! identity name=other ! attach.results_1");
    find_square(rig, "other", "block");
    CHECK_EQ(rig.run_to_end(frames > 0 ? 30 : 5), frames > 0);
    CHECK_GE(rig.judge.overlap(1.5, 3.5), 0.92);
    for (const Judge::Frame& frame : rig.judge.frames(1.5, 3.5)) {
      CHECK_EQ(frame.results.size(), 2U);
      CHECK_EQ(frame.results[1].label, g_quark_from_string("block"));
      CHECK_EQ(frame.results[0].id + frame.results[1].id, 3);
    }
  }
}

TEST_CASE(a_results_pad_can_go_while_frames_wait_for_it) {
  MovingScene rig(grey_video() + " ! typebroker name=b ! jitattach name=attach mode=delayed" +
                  kSink + "b. ! identity name=detector ! attach.results_0");
  rig.run(2);
  const ObjectPtr<GstElement> element = rig.element("attach");
  const ObjectPtr<GstPad> pad(gst_element_get_static_pad(element.get(), "results_0"));
  rig.complete([&] { gst_element_release_request_pad(element.get(), pad.get()); });
  rig.run(2);
  CHECK_LE(rig.figures(2.5).worst_ms, 0.1);
  CHECK(rig.judge.frames(3).front().results.empty());
  CHECK(rig.messages(GST_MESSAGE_ERROR).empty());
}

TEST_CASE(boxes_of_an_earlier_detector_stay_and_are_not_doubled) {
  MovingScene rig(grey_video(20) + " ! identity name=earlier" + attach("mode=delayed") + kSink, 0);
  find_square(rig, "earlier", "block");
  CHECK(rig.run_to_end(1));
  for (const Judge::Frame& frame : rig.judge.frames()) CHECK_EQ(frame.results.size(), 2U);
}

TEST_CASE(it_goes_on_after_a_seek_and_after_a_restart) {
  MovingScene rig(grey_video(300) + attach("mode=delayed") + kSink + "sync=true", 5);
  rig.run(1);
  rig.complete([&] {
    CHECK(gst_element_seek_simple(rig.get(), GST_FORMAT_TIME, GST_SEEK_FLAG_FLUSH, 6 * GST_SECOND));
  });
  rig.run(1);
  CHECK_EQ(rig.judge.overlap(6), 1);
  rig.change_state(GST_STATE_READY);
  const std::size_t before = rig.judge.frames().size();
  rig.change_state(GST_STATE_PLAYING);
  rig.run(1);
  CHECK_GE(rig.judge.frames().size(), before + 25);
  CHECK_EQ(rig.judge.overlap(), 1);
}

TEST_CASE(no_pixel_is_copied_unless_it_is_drawn_on) {
  std::mutex mutex;
  std::map<GstClockTime, GstMemory*> sent;
  std::atomic<int> shared = 0;
  MovingScene rig(grey_video(30) + " ! identity name=before" + attach("mode=delayed") + kSink);
  rig.on_buffer("before", [&](GstBuffer* buffer) {
    const std::scoped_lock lock(mutex);
    sent[buffer->pts] = gst_buffer_peek_memory(buffer, 0);
  });
  rig.on_buffer("sink", [&](GstBuffer* buffer) {
    const std::scoped_lock lock(mutex);
    shared += sent.at(buffer->pts) == gst_buffer_peek_memory(buffer, 0) ? 1 : 0;
  });
  CHECK(rig.run_to_end(10));
  CHECK_EQ(shared.load(), 30);
}

TEST_CASE(a_camera_with_four_buffers_is_not_starved) {
  MovingScene rig(grey_video() + attach("mode=delayed") + kSink);
  const ObjectPtr<GstPad> pad(gst_element_get_static_pad(rig.element("camera").get(), "src"));
  const Probe limit(pad.get(), GST_PAD_PROBE_TYPE_QUERY_DOWNSTREAM | GST_PAD_PROBE_TYPE_PULL,
                    [](GstPad*, GstPadProbeInfo* info) {
                      GstQuery* query = GST_PAD_PROBE_INFO_QUERY(info);
                      if (GST_QUERY_TYPE(query) == GST_QUERY_ALLOCATION)
                        gst_query_add_allocation_pool(query, nullptr, 160 * 90, 2, 4);
                      return GST_PAD_PROBE_OK;
                    });
  rig.run(4);
  CHECK_GE(rig.figures(2).fps, 29.9);
  CHECK_LE(rig.figures(2).worst_ms, 2 * kDetectorMs + 60);
  rig.change_state(GST_STATE_NULL);
}

// What draw=true makes of a black frame with one box at 40, 40.
struct Drawing {
  Drawing(const char* label, const std::string& sink) {
    Rig rig(grey_video(1) + " ! jitattach draw=true ! identity name=out ! " + sink);
    edit(rig, "scene", [label](GstBuffer* buffer, GstPad*) {
      add_results(buffer, {{.label = g_quark_from_string(label), .box = {40, 40, 30, 20}}});
    });
    edit(rig, "out", [this](GstBuffer* buffer, GstPad* pad) {
      bright = bright_area(buffer, pad);
      gst_buffer_extract(buffer, 50 * 160 + 40, row.data(), row.size());
      if (const auto* meta = gst_buffer_get_video_overlay_composition_meta(buffer))
        rectangles = gst_video_overlay_composition_n_rectangles(meta->overlay);
    });
    CHECK(rig.run_to_end(1));
    CHECK_EQ(warnings(rig), "");
  }

  picture::Rect bright;
  std::array<guint8, 30> row{};  ///< Through the middle of the box.
  guint rectangles = 0;
};

TEST_CASE_WITH("textrender", boxes_are_drawn_with_labels_that_stay_text) {
  const Drawing bare("", "fakesink");
  CHECK(bare.bright == (picture::Rect{40, 40, 30, 20}));
  CHECK_EQ(std::ranges::count_if(bare.row, [](guint8 level) { return level > 0x80; }), 4);
  const Drawing plain("i", "fakesink");
  const Drawing marked("<b>i</b> &", "fakesink");
  CHECK_LE(plain.bright.y, 40 - 11);
  CHECK_EQ(plain.bright.width, 30);
  CHECK_GE(marked.bright.width, 50);
}

TEST_CASE_WITH("textrender", a_sink_that_draws_overlays_gets_the_pixels_as_they_are) {
  const Drawing drawing("person", "fakevideosink");
  CHECK(drawing.bright.empty());
  CHECK_EQ(drawing.rectangles, 5U);
}

TEST_CASE(a_mixer_puts_each_inputs_boxes_where_its_picture_is) {
  Rig rig(grey_video(5) +
          " ! identity name=detector ! tee name=t ! queue ! join.sink_0 t. ! queue " +
          "! join.sink_1 jitfuse name=join element=\"compositor background=black sink_0::alpha=0 "
          "sink_1::xpos=200 sink_1::ypos=-10 sink_1::width=320 sink_1::height=180\" ! "
          "video/x-raw,format=I420" +
          kSink);
  paint_square(rig);
  find_square(rig);
  edit(rig, "scene", [](GstBuffer* buffer, GstPad*) {
    gst_buffer_add_video_time_code_meta_full(buffer, 30, 1, nullptr, {}, 1, 2, 3, 4, 0);
  });
  std::atomic<guint> timecodes = 0;
  rig.on_buffer("sink", [&](GstBuffer* buffer) {
    timecodes += gst_buffer_get_n_meta(buffer, GST_VIDEO_TIME_CODE_META_API_TYPE);
  });
  const Judge judge(rig);
  CHECK(rig.run_to_end(1));
  CHECK_GE(judge.overlap(), 0.9);
  CHECK_EQ(judge.frames().back().results.size(), 1U);
  CHECK_EQ(timecodes.load(), 5U);
}

#if GST_CHECK_VERSION(1, 24, 0)
TEST_CASE(analytics_objects_move_with_their_classes) {
  using Kind = Finding::Kind;
  Rig rig(grey_video() + attach("mode=delayed", "video/x-raw,width=320 ! ") + kSink);
  paint_square(rig);
  rig.set_cost("detector", kDetectorMs);
  edit(rig, "detector", [](GstBuffer* buffer, GstPad* pad) {
    const GQuark label = g_quark_from_string("square");
    add_results(buffer, {{.kind = Kind::kObject,
                          .label = label,
                          .box = bright_area(buffer, pad),
                          .location_confidence = 0.5,
                          .relations = {{1, 4}}},
                         {.kind = Kind::kClasses, .classes = {{label, 0.25}}}});
  });
  const Judge judge(rig);
  rig.run(3);
  rig.change_state(GST_STATE_NULL);
  CHECK_GE(judge.overlap(), 0.9);
  const Results last = judge.frames().back().results;
  CHECK_EQ(last.size(), 2U);
  CHECK(last[0].kind == Kind::kObject);
  CHECK_EQ(last[0].location_confidence, 0.5);
  CHECK_EQ(last[0].relations.at(0).to, 1U);
  CHECK_EQ(last[1].classes.at(0).confidence, 0.25);
}
#endif

}  // namespace
}  // namespace jit::test
