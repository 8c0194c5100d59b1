// SPDX-License-Identifier: LGPL-2.1-or-later

// jitfuse around a stock mixer.

#include <atomic>
#include <cstdint>
#include <vector>

#include "tests/support/check.hpp"
#include "tests/support/sets.hpp"
#include "tests/support/virtual_time.hpp"

namespace jit::test {
namespace {

constexpr const char* kSideBySide =
    "jitfuse name=join align=timestamp element=\"compositor name=mixer background=black "
    "sink_1::xpos=64\" ! "
    "video/x-raw,format=I420 ! fakesink name=sink ";
constexpr std::uint8_t kBlack = 16;

std::uint8_t byte_at(GstBuffer* buffer, gsize offset) {
  std::uint8_t byte = 0;
  CHECK_EQ(gst_buffer_extract(buffer, offset, &byte, 1), 1U);
  return byte;
}

// The first pixel of each frame tells its number.
void number_frames(Rig& rig, const char* element) {
  rig.on_buffer(element,
                [](GstBuffer* frame) { gst_buffer_memset(frame, 0, 20 + frame->offset % 200, 1); });
}

TEST_CASE(overloaded_branches_are_composited_from_one_frame) {
  std::atomic<int> mismatched = 0;
  Rig rig(kSideBySide + camera() +
          " ! identity name=numbers ! jitsrc name=gate ! tee name=fork"
          "  fork. ! jitfilter ! identity name=left ! join.  fork. ! jitfilter ! identity "
          "name=right ! join.");
  number_frames(rig, "numbers");
  rig.set_cost("left", 70);
  rig.set_cost("right", 110);
  rig.meter("sink");
  rig.on_buffer("sink", [&](GstBuffer* picture) {
    const GstBuffer* member = member_of(picture, "sink_0");
    const auto expected = 20 + member->offset % 200;
    mismatched += byte_at(picture, 0) != expected || byte_at(picture, 64) != expected ||
                          picture->pts != member->pts
                      ? 1
                      : 0;
  });
  rig.run(6);
  CHECK_EQ(mismatched.load(), 0);
  CHECK_GE(rig.figures(1).fps, 8.8);
  CHECK_LE(rig.figures(1).mean_ms, 110 + 25);
  CHECK_EQ(rig.shown().size(), number(rig.stats("join"), "complete-sets"));
  CHECK_LE(number(rig.stats("gate"), "admitted") - rig.shown().size(), 2U);

  const ObjectPtr<GstPad> pad(gst_element_get_static_pad(rig.element("sink").get(), "sink"));
  const StringPtr caps(gst_caps_to_string(CapsPtr(gst_pad_get_current_caps(pad.get())).get()));
  CHECK_CONTAINS(std::string(caps.get()), "framerate=(fraction)30/1");
}

TEST_CASE(lost_input_leaves_background_and_not_its_last_picture) {
  std::atomic<int> wrong = 0;
  Rig rig(kSideBySide + camera() + " ! jitsrc ! join. " + camera(30, "other") +
          " ! identity name=numbers ! valve name=valve drop=true ! jitsrc ! join.");
  number_frames(rig, "numbers");
  const Sets sets(rig, "sink");
  rig.on_buffer("sink", [&](GstBuffer* picture) {
    wrong += (byte_at(picture, 64) != kBlack) == Sets::read(picture).complete ? 0 : 1;
  });
  for (const gboolean drop : {true, false, true, false}) {
    g_object_set(rig.element("valve").get(), "drop", drop, nullptr);
    const double began = rig.second();
    rig.run(2);
    CHECK_GE(sets.since(began + 1.5).size(), 14U);
    for (const SeenSet& set : sets.since(began + 1.5)) CHECK_EQ(set.complete, drop == FALSE);
  }
  CHECK_EQ(wrong.load(), 0);
}

TEST_CASE(new_caps_cost_no_set) {
  const auto clip = [](int width) {
    return "videotestsrc num-buffers=3 ! video/x-raw,format=I420,height=48,width=" +
           std::to_string(width);
  };
  Rig rig(kSideBySide +
          std::string("videotestsrc num-buffers=6 ! video/x-raw,format=I420,width=64,height=48 ! "
                      "join.sink_0 concat name=clips ! join.sink_1 ") +
          clip(64) + " ! clips. " + clip(128) + " ! clips.");
  std::vector<gsize> widths;
  rig.on_buffer("sink",
                [&](GstBuffer* picture) { widths.push_back(gst_buffer_get_size(picture) / 72); });
  CHECK(rig.run_to_end(1));
  CHECK(widths == (std::vector<gsize>{128, 128, 128, 192, 192, 192}));
}

TEST_CASE(slow_mixer_is_named_and_sets_the_pace) {
  Rig rig(
      "jitfuse name=join element=\"compositor name=mixer ! identity name=slow\" ! fakesink "
      "name=sink " +
      camera() + " ! jitsrc name=gate ! join.");
  rig.set_cost("slow", 100);
  rig.meter("sink");
  rig.run(4);
  CHECK_GE(rig.figures(2).fps, 9.7);
  CHECK_LE(rig.figures(2).mean_ms, 134);
  CHECK_CONTAINS(std::string(gst_structure_get_string(rig.stats("gate").get(), "bottleneck")),
                 "mixer");
}

TEST_CASE(sound_is_mixed_a_set_at_a_time) {
  const auto tone = [](int buffers, int samples) {
    return " audiotestsrc wave=square volume=0.25 freq=1 num-buffers=" + std::to_string(buffers) +
           " samplesperbuffer=" + std::to_string(samples) +
           " ! audio/x-raw,format=S16LE,channels=1,rate=44100 ! join.";
  };
  Rig rig("jitfuse name=join element=audiomixer ! fakesink name=sink" + tone(3, 1024) +
          tone(5, 700));
  std::string seen;
  rig.on_buffer("sink", [&](GstBuffer* sound) {
    seen += std::to_string(gst_buffer_get_size(sound) / 2) + ":" +
            std::to_string((byte_at(sound, 1) + 1) / 32) + " ";
  });
  CHECK(rig.run_to_end(1));
  CHECK_EQ(seen, "1024:2 1024:2 1024:2 700:1 700:1 ");
}

TEST_CASE(what_cannot_mix_is_refused_with_its_cause) {
  for (const auto& [rest, cause] :
       {std::pair("element=videoconvert", "does not begin with a mixer"),
        {"element=mp4mux", "does not begin with a mixer"},
        {"element=nosuchmixer", "nosuchmixer"},
        {"element=\"compositor ! valve drop=true\"", "Cannot mix"},
        {"element=compositor ! capsfilter caps=text/x-raw", "Cannot mix"}}) {
    Rig rig(camera() + " ! jitfuse " + rest + " ! fakesink");
    CHECK(rig.run_to_end(1));
    std::string errors;
    for (GstMessage* error : rig.messages(GST_MESSAGE_ERROR)) errors += text_of(error);
    CHECK_CONTAINS(errors, cause);
  }
}

}  // namespace
}  // namespace jit::test
