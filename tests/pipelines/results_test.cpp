// SPDX-License-Identifier: LGPL-2.1-or-later

// Results, other metas and tags across links.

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

}  // namespace
}  // namespace jit::test
