// SPDX-License-Identifier: LGPL-2.1-or-later

// Results across crops and flips, and with other metas and tags across links.

#include <atomic>
#include <span>

#include "plugins/jitnet/wire/labels.hpp"
#include "tests/support/linked.hpp"
#include "tests/support/squares.hpp"

namespace jit::test {
namespace {

constexpr const char* kParam =
    "detection, confidence=(float)0.5, name=\"<b>\", size=<1,2>, inner=(structure)\"a\\,\\ "
    "b=1\\;\"";

// As the subscriber makes it of the publisher's bytes.
BufferPtr across(GstBuffer* buffer, bool sheds = false) {
  net::Message frame = net::Frame{std::nullopt, net::parcel_of(buffer).label};
  CHECK_EQ(net::shed_excess(frame), sheds);
  BufferPtr arrived(gst_buffer_new());
  net::apply_label(std::get<net::Frame>(net::decode(net::encode(frame))).label, arrived.get(), 0s);
  return arrived;
}

Finding region(StructurePtr param) {
  Finding finding{Finding::Kind::kRegion, g_quark_from_string("piéton"), {-3, 2, 30, 40}, 7, 5};
  finding.params.emplace_back(std::move(param));
  return finding;
}

TEST_CASE(boxes_are_right_across_scaling_borders_and_crops) {
  for (const char* before :
       {"capsfilter caps=video/x-raw,width=320 ! ",
        "capsfilter caps=video/x-raw,width=320,height=320,pixel-aspect-ratio=1/1 ! ",
        "capsfilter caps=video/x-raw,width=320,height=320 ! ",
        "videocrop left=30 top=10 ! jitfilter ! ",
        "videocrop left=-1 right=4 ! capsfilter caps=video/x-raw,width=130 ! ",
        "videocrop left=20 ! videoscale ! video/x-raw,width=280,height=280,pixel-aspect-ratio=1/1 "
        "! ",
        "videocrop top=9 ! videoscale add-borders=false ! "
        "video/x-raw,width=320,height=324,pixel-aspect-ratio=1/1 ! "}) {
    MovingScene rig(grey_video(20) + attach("mode=matched", before) + kSink, 0);
    CHECK(rig.run_to_end(1));
    CHECK_EQ(before + std::to_string(rig.judge.frames().size()), before + std::string("20"));
    CHECK_EQ(before + std::to_string(rig.judge.overlap() > 0.95), before + std::string("1"));
  }
}

TEST_CASE(only_crops_after_the_fork_move_the_boxes_of_another_branch) {
  MovingScene rig(
      grey_video(20) + " ! videocrop top=6 ! typebroker name=b ! jitattach name=attach " +
          "mode=matched" + kSink + "b. ! videocrop left=30 ! identity name=detector ! tee " +
          "name=t ! attach.results_0 t. ! fakesink async=false",
      0);
  CHECK(rig.run_to_end(1));
  CHECK_EQ(rig.judge.overlap(), 1);
}

TEST_CASE(boxes_lie_within_the_visible_part_of_a_cropped_frame) {
  MovingScene rig(grey_video(10) + " ! identity name=crop" + attach("mode=matched") + kSink, 0);
  edit(rig, "crop", [](GstBuffer* buffer, GstPad*) {
    GstVideoCropMeta* crop = gst_buffer_add_video_crop_meta(buffer);
    *crop = {crop->meta, 32, 18, 128, 72};
  });
  CHECK(rig.run_to_end(1));
  CHECK_GE(rig.judge.overlap(), 0.9);
}

// Of 20 frames of a file, the least overlap of box and square.
double worst_overlap(const std::string& description) {
  MovingScene rig(grey_video(20) + description, 0);
  CHECK(rig.run_to_end(1));
  CHECK_EQ(rig.judge.frames().size(), 20U);
  return std::ranges::min(rig.judge.frames(), {}, &Judge::Frame::overlap).overlap;
}

void check_boxes(const std::string& description, double least = 1) {
  const double worst = worst_overlap(description);
  CHECK_EQ(description + (worst >= least ? "" : ": " + std::to_string(worst)), description);
}

std::string forked(const std::string& video, const std::string& detector,
                   const std::string& fork = "typebroker") {
  return " ! " + fork + " name=b ! " + video + " ! jitattach name=attach mode=matched" + kSink +
         "b. ! " + detector + " ! identity name=detector ! attach.results_0";
}

// videoflip 1.22.0 ignores a `method` in a launch description.
TEST_CASE(boxes_follow_each_flip_before_the_detector_and_of_the_video_alone) {
  for (int method = 1; method < 8; ++method) {
    const std::string flip = "videoflip video-direction=" + std::to_string(method);
    check_boxes(attach("mode=matched", flip + " ! ") + kSink);
    check_boxes(forked(flip, "identity"));
    check_boxes(forked("videocrop left=30 ! " + flip + " ! videocrop top=4 left=2",
                       "videoflip video-direction=90r ! videocrop top=10 ! " + flip));
  }
}

TEST_CASE(boxes_follow_a_flip_by_tag) {
  const std::string flip = "videoflip video-direction=auto";
  for (const std::string mirror : {"", "flip-"}) {
    for (const char* angle : {"0", "90", "180", "270"}) {
      const std::string tag = " ! taginject tags=image-orientation=" + mirror + "rotate-" + angle;
      check_boxes(tag + attach("mode=matched", flip + " ! ") + kSink);
      check_boxes(tag + forked(flip, "identity"));
    }
  }
}

// Whether the flip then goes on depends on GStreamer's version.
TEST_CASE(boxes_follow_a_flip_whose_tag_is_replaced_and_the_source_hears_nothing) {
  MovingScene rig(grey_video(20) + " ! taginject name=tags tags=image-orientation=rotate-180" +
                      forked("videoflip video-direction=auto", "identity"),
                  0);
  edit(rig, "tags", [](GstBuffer* buffer, GstPad* pad) {
    if (buffer->offset == 0)
      gst_pad_push_event(pad, gst_event_new_tag(gst_tag_list_new(GST_TAG_BITRATE, 7, nullptr)));
  });
  std::atomic<int> pointer_events = 0;
  const ObjectPtr<GstPad> pad(gst_element_get_static_pad(rig.element("camera").get(), "src"));
  const Probe probe(pad.get(), GST_PAD_PROBE_TYPE_EVENT_UPSTREAM,
                    [&](GstPad*, GstPadProbeInfo* info) {
                      pointer_events += GST_EVENT_TYPE(info->data) == GST_EVENT_NAVIGATION ? 1 : 0;
                      return GST_PAD_PROBE_OK;
                    });
  CHECK(rig.run_to_end(1));
  CHECK_EQ(rig.judge.overlap(), 1);
  CHECK_EQ(pointer_events.load(), 0);
}

TEST_CASE(boxes_follow_crops_and_borders_of_the_video_alone) {
  const std::string square = "video/x-raw,width=320,height=320,pixel-aspect-ratio=1/1";
  for (const std::string& video : std::vector<std::string>{
           "videocrop left=50 top=20", "videocrop left=90 bottom=25", "videobox left=-20 top=8",
           "videoconvert ! aspectratiocrop aspect-ratio=1/1", square,
           square + " ! videocrop top=60"}) {
    check_boxes(forked(video, "identity"));
    check_boxes(forked(video, square + " ! videoflip video-direction=90r"));
  }
  check_boxes(forked("queue ! videocrop left=50", "queue", "tee"));
}

TEST_CASE(a_box_that_is_cropped_out_of_the_video_goes) {
  for (const char* crop : {"videocrop left=120", "videocrop right=100", "videocrop bottom=60"}) {
    MovingScene rig(grey_video(10) + forked(crop, "identity"), 0);
    CHECK(rig.run_to_end(1));
    for (const Judge::Frame& frame : rig.judge.frames()) CHECK(frame.results.empty());
  }
}

TEST_CASE(predicted_boxes_follow_a_flip_of_the_video_at_once) {
  std::vector<std::vector<Judge::Frame>> runs;
  for (const char* direction : {"identity", "90l"}) {
    MovingScene rig(grey_video() +
                    " ! typebroker name=b ! videoflip name=flip ! jitattach name=attach" + kSink +
                    "b. ! identity name=detector ! attach.results_0");
    rig.run(2.01);
    gst_util_set_object_arg(G_OBJECT(rig.element("flip").get()), "video-direction", direction);
    rig.run(1);
    runs.push_back(rig.judge.frames(1.5));
    CHECK_GE(rig.judge.overlap(1.5), 0.6);
  }
  CHECK_EQ(runs[1].size(), runs[0].size());
  for (std::size_t i = 0; i < runs[0].size(); ++i)
    CHECK_LE(std::abs(runs[1][i].overlap - runs[0][i].overlap), 0.1);
}

TEST_CASE(two_streams_of_one_camera_are_taken_to_show_the_same) {
  const std::string flip = " ! videoflip video-direction=180";
  MovingScene rig(grey_video(1) + flip + " ! tee ! jitattach name=attach mode=matched" + kSink +
                      "videotestsrc num-buffers=1 ! video/x-raw,width=320,height=180" + flip +
                      " ! identity name=other ! attach.results_0 identity name=detector",
                  0);
  edit(rig, "other",
       [](GstBuffer* buffer, GstPad*) { add_results(buffer, {{.box = {120, 60, 40, 40}}}); });
  CHECK(rig.run_to_end(1));
  CHECK_EQ(rig.judge.overlap(), 1);
}

TEST_CASE(regions_timestamps_timecodes_and_captions_arrive_as_they_were) {
  const BufferPtr sent(gst_buffer_new());
  const StructurePtr param(gst_structure_new_from_string(kParam));
  add_results(sent.get(), {region(StructurePtr(gst_structure_copy(param.get())))});
  const CapsPtr ntp(gst_caps_from_string("timestamp/x-ntp, port=123"));
  gst_buffer_add_reference_timestamp_meta(sent.get(), ntp.get(), 5, 6);
  const std::unique_ptr<GDateTime, Releaser<g_date_time_unref>> jam(
      g_date_time_new_utc(2024, 2, 29, 1, 2, 3));
  const GstVideoTimeCodeMeta* code = gst_buffer_add_video_time_code_meta_full(
      sent.get(), 30000, 1001, jam.get(), GST_VIDEO_TIME_CODE_FLAGS_DROP_FRAME, 1, 2, 3, 4, 0);
  constexpr std::array<guint8, 3> kCaption{0xfc, 0, 0x80};
  gst_buffer_add_video_caption_meta(sent.get(), GST_VIDEO_CAPTION_TYPE_CEA708_RAW, kCaption.data(),
                                    3);

  const BufferPtr got = across(sent.get());
  const Finding found = read_results(got.get()).at(0);
  CHECK_EQ(std::string(g_quark_to_string(found.label)), "piéton");
  CHECK(found.box == (picture::Rect{-3, 2, 30, 40}));
  CHECK_EQ(found.id * 10 + found.parent_id, 75);
  CHECK(gst_structure_is_equal(found.params.at(0).get(), param.get()));
  const auto* stamp = gst_buffer_get_reference_timestamp_meta(got.get(), ntp.get());
  CHECK(stamp != nullptr && stamp->timestamp == 5 && stamp->duration == 6);
  const GstVideoTimeCode& arrived = gst_buffer_get_video_time_code_meta(got.get())->tc;
  CHECK_EQ(gst_video_time_code_compare(&arrived, &code->tc), 0);
  CHECK(g_date_time_equal(arrived.config.latest_daily_jam, jam.get()));
  const GstVideoCaptionMeta* caption = gst_buffer_get_video_caption_meta(got.get());
  CHECK(std::ranges::equal(std::span(caption->data, caption->size), kCaption));
}

TEST_CASE(a_frame_with_too_much_keeps_as_many_boxes_as_it_can) {
  const BufferPtr many(gst_buffer_new());
  add_results(many.get(), Results(2000, region(StructurePtr(gst_structure_new_empty("a")))));
  CHECK_EQ(read_results(across(many.get(), true).get()).size(), kMaxFindings);

  const BufferPtr masked(gst_buffer_new());
  const BufferPtr mask(gst_buffer_new_wrapped(g_malloc0(300'000), 300'000));
  add_results(masked.get(), {region(StructurePtr(gst_structure_new("mask", "bits", GST_TYPE_BUFFER,
                                                                   mask.get(), nullptr)))});
  CHECK(read_results(across(masked.get(), true).get()).at(0).params.empty());
}

TEST_CASE(a_number_that_is_not_finite_costs_only_its_field) {
  const BufferPtr sent(gst_buffer_new());
  add_results(sent.get(),
              {region(StructurePtr(gst_structure_new("a", "bad", G_TYPE_DOUBLE, double{NAN}, "good",
                                                     G_TYPE_INT, 1, nullptr)))});
  CHECK_EQ(gst_structure_n_fields(read_results(across(sent.get()).get()).at(0).params.at(0).get()),
           1);
}

#if GST_CHECK_VERSION(1, 24, 0)
TEST_CASE(analytics_arrive_with_their_relations) {
  using Kind = Finding::Kind;
  const GQuark label = g_quark_from_string("car");
  const BufferPtr sent(gst_buffer_new());
  add_results(sent.get(), {{.kind = Kind::kClasses, .classes = {{label, 0.25}, {label, 0.5}}},
                           {.kind = Kind::kObject,
                            .label = label,
                            .box = {1, 2, 3, 4},
                            .location_confidence = 0.5,
                            .relations = {{0, 4}, {2, 8}}},
                           {.kind = Kind::kTrack, .track = {9, 10, 11, true}}});
  const Results got = read_results(across(sent.get()).get());
  CHECK_EQ(got.size(), 3U);
  CHECK_EQ(got[0].classes.at(1).confidence, 0.5);
  CHECK(got[1].box == (picture::Rect{1, 2, 3, 4}) && got[1].label == label);
  CHECK(got[1].relations.size() == 2 && got[1].relations[1].to == 2 &&
        got[1].relations[1].types == 8);
  CHECK(got[2].track.id == 9 && got[2].track.last_seen == 11 && got[2].track.lost);
}
#endif

TEST_CASE(tags_arrive_before_the_first_frame) {
  Linked rig(camera() +
             " ! taginject "
             "tags=\"title=Door,bitrate=(uint)7,datetime=2024-02-29T01:02:03Z,date=2024-02-29\"" +
             link("a") + " ! fakesink name=sink");
  rig.connect(1);
  rig.run(1);
  const ObjectPtr<GstPad> pad(gst_element_get_static_pad(rig.element("sink").get(), "sink"));
  const EventPtr event(gst_pad_get_sticky_event(pad.get(), GST_EVENT_TAG, 0));
  CHECK(event != nullptr);
  GstTagList* tags = nullptr;
  gst_event_parse_tag(event.get(), &tags);
  const std::string text = StringPtr(gst_tag_list_to_string(tags)).get();
  for (const char* part : {"Door", "(uint)7", "(datetime)2024-02-29T01:02:03Z", "(date)2024-02-29"})
    CHECK_CONTAINS(text, part);
}

TEST_CASE(a_detector_behind_links_sends_back_only_its_results) {
  for (const int frames : {0, 90}) {
    Linked rig(
        grey_video(frames) + " ! typebroker name=b ! jitattach name=attach mode=delayed ! " +
        "fakesink name=sink async=false b." + link("frames") +
        " ! video/x-raw,width=320,height=320,pixel-aspect-ratio=1/1 ! identity name=detector" +
        link("found") + " ! application/x-jit-results ! identity name=back ! attach.results_0");
    paint_square(rig);
    find_square(rig);
    rig.set_cost("detector", frames > 0 ? 10 : 180);
    std::atomic<std::size_t> bytes = 0;
    rig.on_buffer("back", [&](GstBuffer* buffer) { bytes += gst_buffer_get_size(buffer); });
    const Judge judge(rig);
    rig.connect(2);
    CHECK_EQ(rig.run_to_end(5), frames > 0);
    CHECK_CONTAINS(caps_at(rig, "back"), "application/x-jit-results, width=(int)320");
    rig.change_state(GST_STATE_NULL);
    CHECK_GE(judge.overlap(frames > 0 ? 0 : 2), 0.9);
    CHECK_EQ(bytes.load(), 0U);
  }
}

TEST_CASE(boxes_from_behind_links_follow_crops_before_the_fork_and_of_the_video) {
  Linked rig(grey_video(20) +
             " ! videocrop left=30 ! typebroker name=b ! videoflip video-direction=1 ! " +
             "videocrop top=8 ! jitattach name=attach mode=matched" + kSink + "async=false b." +
             link("frames") + " ! identity name=detector" + link("found") + " ! attach.results_0");
  paint_square(rig);
  find_square(rig);
  const Judge judge(rig);
  rig.connect(2);
  CHECK(rig.run_to_end(5));
  rig.change_state(GST_STATE_NULL);
  CHECK_EQ(judge.overlap(), 1);
}

TEST_CASE(boxes_follow_crops_and_flips_beyond_a_link) {
  for (const std::string video : {"", " ! videocrop top=8"}) {
    Linked rig(grey_video(20) + " ! videocrop left=30 ! typebroker name=b" + video +
               " ! jitattach name=attach mode=matched" + kSink +
               "async=false b. ! videocrop left=6" + link("frames") +
               " ! videoflip video-direction=90r ! videocrop top=10 left=4 ! " +
               "identity name=detector" + link("found") +
               " ! application/x-jit-results ! attach.results_0");
    paint_square(rig);
    find_square(rig);
    const Judge judge(rig);
    rig.connect(2);
    CHECK(rig.run_to_end(5));
    rig.change_state(GST_STATE_NULL);
    CHECK_EQ(judge.overlap(), 1);
  }
}

TEST_CASE(a_crop_of_no_size_is_refused) {
  std::string bytes = net::encode(Descent{});
  std::fill(bytes.end() - 16, bytes.end(), '\0');
  try {
    net::decode(bytes);
  } catch (const std::exception& error) {
    CHECK_CONTAINS(error.what(), "a bad shape or crop");
    return;
  }
  CHECK(false);
}

}  // namespace
}  // namespace jit::test
