// SPDX-License-Identifier: LGPL-2.1-or-later

// That a consumer of a typebroker gets what the source could give it alone, or is told.

#include <set>

#include "tests/support/consumers.hpp"

namespace jit::test {
namespace {

std::string mode(const std::string& format, int width, int height, const std::string& rate) {
  return "video/x-raw,format=" + format + ",width=" + std::to_string(width) +
         ",height=" + std::to_string(height) + ",framerate=" + rate;
}

std::string camera_with(const std::string& modes) {
  return "videotestsrc is-live=true pattern=white ! capsfilter caps=\"" + modes +
         "\" ! typebroker name=b ";
}

std::string webcam() {
  return camera_with(mode("I420", 320, 180, "{30/1,5/1}") + ";" +
                     mode("I420", 160, 90, "{30/1,5/1}") + ";" + mode("I420", 32, 18, "5/1"));
}

constexpr const char* kDetector = "video/x-raw,format=RGB,width=32,height=18,framerate=5/1";
constexpr const char* kRecorder =
    "x264enc name=open tune=zerolatency speed-preset=ultrafast threads=1 ! matroskamux ! "
    "fakesink async=false";

void check_video(const Pipeline& pipeline, const char* element, int width, int rate) {
  CHECK_CONTAINS(caps_at(pipeline, element), "width=(int)" + std::to_string(width) + ",");
  CHECK_CONTAINS(caps_at(pipeline, element), "framerate=(fraction)" + std::to_string(rate) + "/1");
}

TEST_CASE(open_wish_gets_the_sources_own_choice_alone_and_beside_a_small_one) {
  const std::string ranges = "videotestsrc is-live=true pattern=white ! typebroker name=b ";
  for (const std::string& source : {webcam(), ranges}) {
    for (const std::string open :
         {kRecorder, "fakesink name=open", "video/x-raw,width=[16,4096] ! fakesink name=open",
          "typebroker ! video/x-raw,format=RGB ! fakesink name=open"}) {
      for (const std::string& other :
           {std::string(), " b. ! " + std::string(kDetector) + " ! fakesink"}) {
        Rig rig(source + other + " b. ! " + open);
        rig.run(0.2);
        check_video(rig, "open", 320, 30);
        CHECK_EQ(warnings(rig), "");
      }
    }
  }
}

TEST_CASE(recording_that_joins_a_small_consumer_starts_in_the_sources_own_mode) {
  for (const std::string& source :
       {webcam(), std::string("videotestsrc is-live=true pattern=white ! typebroker name=b ")}) {
    Rig rig(source + " b. ! " + kDetector + " ! fakesink");
    rig.run(1);
    check_video(rig, "b", 32, 5);
    const Consumer recording(rig, kRecorder);
    rig.run(3);
    check_video(rig, "open", 320, 30);
    check_video(rig, "b", 320, 30);
    CHECK_EQ(warnings(rig), "");
  }
}

TEST_CASE(wish_for_a_rate_never_shrinks_a_recording) {
  Rig rig(camera_with(mode("I420", 320, 180, "2/1") + ";" + mode("I420", 160, 90, "30/1")) +
          " b. ! " + kRecorder + " b.src_1 ! " + mode("RGB", 32, 18, "30/1") + " ! fakesink");
  rig.run(5);
  check_video(rig, "b", 320, 2);
  CHECK_EQ(rig.messages(GST_MESSAGE_WARNING).size(), 1U);
  CHECK_CONTAINS(warnings(rig), "src_1");
}

TEST_CASE(consumer_whose_open_rate_gives_way_to_a_large_wish_is_told) {
  Rig rig(camera_with(mode("I420", 160, 90, "30/1") + ";" + mode("I420", 320, 180, "5/1")) +
          " b. ! fakesink name=open  b. ! video/x-raw,width=320,height=180 ! fakesink");
  rig.run(1);
  check_video(rig, "b", 320, 5);
  CHECK_EQ(rig.messages(GST_MESSAGE_WARNING).size(), 1U);
  CHECK_CONTAINS(warnings(rig), "(open) gets a lower frame rate");
}

TEST_CASE(open_channels_stay_beside_a_wish_for_mono) {
  for (const std::string open : {"fakesink name=open", "opusenc name=open ! fakesink"}) {
    Rig rig(
        "audiotestsrc is-live=true ! capsfilter caps=\"audio/x-raw,rate=48000,channels=2;"
        "audio/x-raw,rate=16000,channels=1\" ! typebroker name=b "
        " b. ! audio/x-raw,rate=16000,channels=1 ! fakesink  b. ! " +
        open);
    rig.run(0.2);
    CHECK_CONTAINS(caps_at(rig, "open"), "channels=(int)2");
    CHECK_CONTAINS(caps_at(rig, "b"), "rate=(int)48000");
  }
}

TEST_CASE(depth_and_colour_come_from_the_camera_and_who_falls_short_is_told) {
  struct Case {
    std::string offers, first, second, chosen, told;
  };
  for (const Case& each : std::vector<Case>{
           {"{UYVY,GRAY16_LE,GRAY8,RGB16}", "BGRx", "GRAY16_LE", "GRAY16_LE", "less colour"},
           {"{UYVY,GRAY16_BE}", "BGRx", "GRAY16_BE", "GRAY16_BE", "less colour"},
           {"{GRAY8,GRAY16_LE}", "GRAY8", "GRAY16_LE", "GRAY16_LE", ""},
           {"{NV12,GRAY16_LE,P010_10LE}", "RGB", "P010_10LE", "P010_10LE", ""},
           {"{GRAY16_LE,UYVY}", "BGRx", "{GRAY16_LE,GRAY8}", "GRAY16_LE", "less colour"},
           {"{GRAY8,YUY2}", "GRAY8", "RGB", "YUY2", ""},
           {"GRAY8", "RGB", "GRAY16_LE", "GRAY8", ""}}) {
    Rig rig(camera_with(mode(each.offers, 64, 48, "10/1")) +
            " b. ! video/x-raw,format=" + each.first +
            " ! fakesink name=first  b. ! video/x-raw,format=" + each.second + " ! fakesink");
    rig.run(0.5);
    CHECK_CONTAINS(caps_at(rig, "b"), "format=(string)" + each.chosen);
    CHECK_EQ(rig.messages(GST_MESSAGE_WARNING).size(), each.told.empty() ? 0U : 1U);
    if (!each.told.empty()) CHECK_CONTAINS(warnings(rig), "(first) gets " + each.told);
  }
}

TEST_CASE(consumer_that_names_no_format_keeps_the_measurements_that_it_would_get_alone) {
  for (const std::string open : {"", "video/x-raw ! "}) {
    for (const auto& [first, second, chosen] : {std::tuple("GRAY16_LE", "UYVY", "GRAY16_LE"),
                                                {"UYVY", "GRAY16_LE", "UYVY"},
                                                {"GRAY8", "UYVY", "UYVY"}}) {
      Rig rig(camera_with(mode(first, 64, 48, "10/1") + ";" + mode(second, 64, 48, "10/1")) +
              " b. ! " + open + "fakesink name=open  b. ! video/x-raw,format=BGRx ! fakesink");
      rig.run(0.5);
      CHECK_CONTAINS(caps_at(rig, "open"), std::string("format=(string)") + chosen);
    }
  }
}

TEST_CASE(no_depth_is_made_up_from_a_list_or_for_a_newcomer) {
  {
    Rig rig(camera_with(mode("UYVY", 64, 48, "10/1")) +
            " ! video/x-raw,format={GRAY16_LE,GRAY8} ! fakesink name=sink");
    rig.run(0.1);
    CHECK_CONTAINS(caps_at(rig, "sink"), "GRAY8");
  }
  std::string first_source;
  Rig rig(camera_with(mode("{UYVY,GRAY16_LE}", 64, 48, "10/1")) +
          " ! video/x-raw,format=RGB ! fakesink");
  rig.run(0.55);
  const Consumer meter(rig, "video/x-raw,format=GRAY16_LE ! fakesink name=sink async=false");
  rig.on_buffer("sink", [&](GstBuffer*) {
    if (first_source.empty()) first_source = caps_at(rig, "b");
  });
  rig.run(1);
  CHECK_CONTAINS(first_source, "GRAY16_LE");
}

TEST_CASE(colour_is_not_given_up_for_a_larger_grey_mode) {
  Rig rig(camera_with(mode("GRAY8", 320, 180, "10/1") + ";" + mode("YUY2", 160, 90, "10/1")) +
          " ! " + mode("RGB", 320, 180, "10/1") + " ! fakesink");
  rig.run(0.2);
  CHECK_CONTAINS(caps_at(rig, "b"), "YUY2");
}

TEST_CASE_WITH("bayer2rgb", sensors_mosaic_reaches_its_consumer_beside_a_viewer) {
  std::set<int> levels;
  Rig rig(camera_with(mode("YUY2", 128, 96, "10/1") +
                      ";video/x-bayer,format=bggr,width={64,128},height=48,framerate=10/1") +
          " b. ! video/x-raw,format=RGB,width=32,height=24 ! fakesink name=viewer"
          " b. ! video/x-bayer,width=64 ! fakesink name=sensor");
  rig.on_buffer("viewer", [&](GstBuffer* frame) {
    guint8 level = 0;
    for (gsize at = 0; gst_buffer_extract(frame, at, &level, 1) == 1; ++at) levels.insert(level);
  });
  rig.meter("sensor");
  rig.run(0.55);
  CHECK_EQ(rig.shown().size(), 6U);
  CHECK(levels == std::set{255});
}

TEST_CASE(borders_are_no_pixels_that_the_camera_must_supply) {
  const std::string square = ",pixel-aspect-ratio=1/1";
  Rig rig(camera_with(mode("YUY2", 128, 72, "10/1") + square + ";" + mode("YUY2", 64, 36, "30/1") +
                      square) +
          " ! video/x-raw,format=RGB,width=64,height=64" + square + " ! fakesink name=sink");
  rig.run(0.2);
  check_video(rig, "b", 64, 30);
  CHECK_CONTAINS(caps_at(rig, "sink"), "height=(int)64");
  CHECK_EQ(warnings(rig), "");
}

TEST_CASE(consumer_that_takes_the_sources_type_gets_it_untouched) {
  for (const auto& [source, wish] :
       {std::pair<std::string, std::string>("videotestsrc ! " + mode("NV12", 64, 48, "30/1"),
                                            "video/x-raw,format=RGB;video/x-raw"),
        {"videotestsrc ! " + mode("NV12", 64, 48, "30/1"),
         "video/x-raw,width=32;video/x-raw,width=64"},
        {"audiotestsrc ! audio/x-raw,format=S32LE,rate=44100,channels=1",
         "audio/x-raw,format=S16LE,rate=48000;audio/x-raw,format=S32LE"}}) {
    Rig rig(source + " ! identity eos-after=4 ! typebroker name=b ! capsfilter caps=\"" + wish +
            "\" ! fakesink name=sink");
    CHECK(rig.run_to_end(1));
    CHECK_EQ(caps_at(rig, "sink"), caps_at(rig, "b"));
    CHECK_EQ(number(rig.stats("b"), "conversions"), 0U);
  }
}

TEST_CASE(interlaced_video_reaches_a_consumer_that_deinterlaces) {
  for (const std::string wish : {"", ",width=32"}) {
    Rig rig("videotestsrc num-buffers=5 ! " + mode("UYVY", 64, 48, "25/1") +
            ",interlace-mode=interleaved ! typebroker ! deinterlace name=user ! video/x-raw" +
            wish + " ! fakesink name=sink");
    rig.meter("sink");
    CHECK(rig.run_to_end(1));
    CHECK_EQ(warnings(rig), "");
    CHECK_CONTAINS(caps_at(rig, "user"), "interleaved");
    CHECK_EQ(rig.shown().size(), 10U);
  }
}

}  // namespace
}  // namespace jit::test
