// SPDX-License-Identifier: LGPL-2.1-or-later

// What a typebroker asks of its source, and what it makes of it.

#include <algorithm>
#include <atomic>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <utility>

#include "gst/base/probe.hpp"
#include "tests/support/consumers.hpp"

namespace jit::test {
namespace {

std::string mode(int width, int height, const std::string& format = "YUY2") {
  return "video/x-raw,format=" + format + ",width=" + std::to_string(width) +
         ",height=" + std::to_string(height);
}

std::string camera_with_modes() {
  std::string modes;
  for (const int width : {640, 320, 160})
    modes += mode(width, width * 3 / 4) + ",framerate={30/1,15/1,5/1};";
  return "videotestsrc is-live=true pattern=black ! capsfilter name=modes caps=\"" + modes +
         "\" ! jitsrc name=gate ! typebroker name=b ";
}

TEST_CASE(source_runs_its_smallest_mode_that_covers_all_in_any_order) {
  const std::string large = " b. ! " + mode(320, 240, "I420") + " ! fakesink name=large";
  const std::string small = " b. ! " + mode(160, 120, "RGB") + " ! fakesink name=small";
  for (const std::string& consumers : {large + small, small + large}) {
    Rig rig(camera_with_modes() + consumers);
    rig.run(0.5);
    CHECK_CONTAINS(caps_at(rig, "b"), "width=(int)320");
    CHECK_CONTAINS(caps_at(rig, "small"), "format=(string)RGB");
    CHECK(rig.messages(GST_MESSAGE_WARNING).empty());
    GstCaps* bound = nullptr;
    gchar* plan = nullptr;
    g_object_get(rig.element("b").get(), "lub", &bound, "plan", &plan, nullptr);
    CHECK_CONTAINS(to_text(CapsPtr(bound).get()), "width=(int)320");
    CHECK_CONTAINS(std::string(StringPtr(plan).get()), "-> src_1");
  }
}

TEST_CASE(source_steps_up_at_once_and_down_lazily_then_idles_and_resumes) {
  Rig rig(camera_with_modes());
  const Consumer modest(
      rig, mode(160, 120, "RGB") + ",framerate=5/1 ! fakesink name=modest async=false");
  rig.run(1);
  CHECK_CONTAINS(caps_at(rig, "b"), "framerate=(fraction)5/1");
  const std::string first_caps = caps_at(rig, "modest");

  const Consumer greedy(rig, mode(640, 480, "RGB") + ",framerate=30/1 ! fakesink async=false");
  rig.run(0.7);
  CHECK_CONTAINS(caps_at(rig, "b"), "width=(int)640");
  greedy.leave();
  rig.run(1.5);
  CHECK_CONTAINS(caps_at(rig, "b"), "framerate=(fraction)30/1");
  rig.run(1.5);
  CHECK_CONTAINS(caps_at(rig, "b"), "framerate=(fraction)5/1");
  CHECK_EQ(caps_at(rig, "modest"), first_caps);

  modest.leave();
  rig.run(0.5);
  const guint64 admitted = number(rig.stats("gate"), "admitted");
  rig.run(3);
  CHECK_EQ(number(rig.stats("gate"), "admitted"), admitted);
  const Consumer last(rig, "fakesink name=last async=false");
  rig.meter("last");
  rig.run(1);
  CHECK_GE(rig.shown().size(), 4U);
  CHECK_EQ(warnings(rig), "");
  CHECK(rig.messages(GST_MESSAGE_ERROR).empty() && rig.messages(GST_MESSAGE_EOS).empty());
}

TEST_CASE(source_is_free_again_once_the_consumer_that_fixed_its_mode_has_left) {
  for (const std::string wish : {"video/x-raw,format=RGB ! ", ""}) {
    Rig rig("videotestsrc is-live=true pattern=black ! typebroker name=b ! " + wish +
            "fakesink async=false");
    rig.run(1);
    const std::string before = caps_at(rig, "b");
    const Consumer visitor(rig, mode(400, 300, "RGB") + ",framerate=40/1 ! fakesink async=false");
    rig.run(1);
    CHECK_CONTAINS(caps_at(rig, "b"), "framerate=(fraction)40/1");
    visitor.leave();
    rig.run(3);
    CHECK_EQ(caps_at(rig, "b"), before);
  }
}

TEST_CASE(source_changes_caps_and_a_consumer_with_fixed_ones_notices_nothing) {
  const auto clip = [](const std::string& caps) {
    return " videotestsrc num-buffers=5 ! " + caps + " ! clips.";
  };
  std::atomic<int> caps_events = 0;
  std::atomic<int> misfits = 0;
  Rig rig("concat name=clips ! typebroker name=b  b. ! " + mode(64, 48, "I420") +
          " ! fakesink name=fixed  b. ! video/x-raw,format=GRAY8 ! identity name=slow ! fakesink "
          "name=open" +
          clip(mode(64, 48, "I420")) + clip(mode(1280, 720, "NV12")) +
          clip(mode(32, 32, "RGB") + " ! jpegenc"));
  const ObjectPtr<GstPad> fixed(gst_element_get_static_pad(rig.element("fixed").get(), "sink"));
  const Probe counter(
      fixed.get(), GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM, [&](GstPad*, GstPadProbeInfo* info) {
        caps_events += GST_EVENT_TYPE(GST_PAD_PROBE_INFO_EVENT(info)) == GST_EVENT_CAPS ? 1 : 0;
        return GST_PAD_PROBE_OK;
      });
  rig.set_cost("slow", 100);
  rig.on_buffer("open", [&](GstBuffer* frame) {
    const types::Type type =
        to_type(CapsPtr(gst_caps_from_string(caps_at(rig, "open").c_str())).get());
    const int pixels =
        std::get<int>(type.attributes.at("width")) * std::get<int>(type.attributes.at("height"));
    misfits += std::cmp_equal(gst_buffer_get_size(frame), pixels) ? 0 : 1;
  });
  rig.meter("fixed");
  rig.meter("open");
  CHECK(rig.run_to_end(10));
  CHECK_EQ(rig.shown().size(), 30U);
  CHECK_EQ(caps_events.load(), 1);
  CHECK_EQ(misfits.load(), 0);
}

TEST_CASE(new_wish_is_followed_without_losing_a_frame) {
  Rig rig("videotestsrc num-buffers=20 ! " + mode(64, 48) +
          " ! typebroker name=b ! capsfilter name=wish caps=video/x-raw,format=RGB ! identity "
          "name=slow ! fakesink name=sink");
  rig.set_cost("slow", 100);
  rig.meter("sink");
  rig.run(0.55);
  gst_util_set_object_arg(G_OBJECT(rig.element("wish").get()), "caps", "video/x-raw,format=GRAY8");
  rig.run(0.5);
  CHECK_CONTAINS(caps_at(rig, "sink"), "GRAY8");
  gst_child_proxy_set(GST_CHILD_PROXY(rig.element("b").get()), "src_0::caps",
                      CapsPtr(gst_caps_from_string("video/x-raw,width=32")).get(), nullptr);
  CHECK(rig.run_to_end(3));
  CHECK_CONTAINS(caps_at(rig, "sink"), "height=(int)24");
  CHECK_EQ(rig.shown().size(), 20U);
  CHECK_EQ(warnings(rig), "");
}

TEST_CASE(refused_consumer_is_served_once_it_wishes_something_possible) {
  Rig rig(camera() +
          " ! typebroker name=b src_1::caps=audio/x-raw  b.src_0 ! fakesink  b.src_1 ! fakesink "
          "name=sink");
  rig.meter("sink");
  rig.run(1);
  gst_child_proxy_set(GST_CHILD_PROXY(rig.element("b").get()), "src_1::caps", nullptr, nullptr);
  rig.run(1);
  CHECK_GE(rig.shown().size(), 29U);
  CHECK_EQ(rig.messages(GST_MESSAGE_WARNING).size(), 1U);
}

TEST_CASE(upscaling_and_repeating_are_warned_of) {
  for (const auto& [wish, frames] :
       {std::pair("width=128,height=96", 10U), {"framerate=25/1", 25U}}) {
    Rig rig("videotestsrc num-buffers=10 ! " + mode(64, 48) +
            ",framerate=10/1 ! typebroker ! video/x-raw," + wish + " ! fakesink name=sink");
    rig.meter("sink");
    CHECK(rig.run_to_end(1));
    CHECK_EQ(rig.shown().size(), frames);
    CHECK_EQ(rig.messages(GST_MESSAGE_WARNING).size(), 1U);
    CHECK_CONTAINS(warnings(rig), "scaled up or repeated");
  }
}

TEST_CASE(source_is_asked_only_for_what_its_own_map_has) {
  const StringPtr folder(g_dir_make_tmp(nullptr, nullptr));
  const std::string path = std::string(folder.get()) + "/camera.toml";
  std::ofstream(path)
      << "version = 1\ntype = [{ name = 'only', caps = 'video/x-raw,format=UYVY' }]";
  Rig rig("videotestsrc num-buffers=1 ! typebroker name=b source-typemap=" + path + " ! " +
          mode(32, 24, "RGB") + " ! fakesink");
  CHECK(rig.run_to_end(1));
  CHECK_CONTAINS(caps_at(rig, "b"), "format=(string)UYVY");
  CHECK_CONTAINS(caps_at(rig, "b"), "width=(int)32");
  std::filesystem::remove_all(folder.get());
}

TEST_CASE(decoder_and_second_broker_pass_wishes_on_without_being_bound_by_them) {
  for (const std::string between :
       {"jpegenc ! jpegdec", "x264enc tune=zerolatency threads=1 ! decodebin", "typebroker"}) {
    Rig rig("videotestsrc num-buffers=3 ! " + mode(64, 48, "I420") + " ! " + between +
            " ! typebroker name=b ! " + mode(32, 24, "RGB") + " ! fakesink name=sink");
    rig.meter("sink");
    CHECK(rig.run_to_end(1));
    CHECK_EQ(rig.shown().size(), 3U);
    CHECK_CONTAINS(caps_at(rig, "b"), between == "typebroker" ? "width=(int)32" : "width=(int)64");
  }
}

TEST_CASE(damaged_jpeg_costs_only_that_frame) {
  Rig rig("videotestsrc num-buffers=10 ! " + mode(64, 48, "Y42B") +
          " ! jpegenc ! identity name=wire ! typebroker ! " + mode(32, 24, "BGR") +
          " ! fakesink name=sink");
  rig.on_buffer("wire", [count = 0](GstBuffer* frame) mutable {
    if (++count == 4) gst_buffer_memset(frame, 2, 0xC4, 200);
  });
  rig.meter("sink");
  CHECK(rig.run_to_end(1));
  CHECK(rig.messages(GST_MESSAGE_ERROR).empty());
  CHECK_EQ(rig.shown().size(), 9U);
  CHECK_EQ(rig.shown().back().pts, 300 * GST_MSECOND);
}

TEST_CASE(sound_is_converted_for_each_consumer_to_its_last_sample) {
  Rig rig(
      "audiotestsrc is-live=true num-buffers=50 samplesperbuffer=960 ! "
      "audio/x-raw,format=F32LE,rate=48000,channels=2 ! typebroker name=b"
      "  b. ! audio/x-raw,format=S16LE,rate=16000,channels=1 ! identity name=slow ! fakesink "
      "name=speech"
      "  b. ! audio/x-mulaw,rate=8000,channels=1 ! fakesink name=phone  b. ! fakesink name=whole");
  rig.set_cost("slow", 30);
  std::map<std::string, gsize> bytes;
  for (const char* sink : {"speech", "phone", "whole"}) {
    rig.on_buffer(
        sink, [total = &bytes[sink]](GstBuffer* sound) { *total += gst_buffer_get_size(sound); });
  }
  CHECK(rig.run_to_end(3));
  CHECK_EQ(warnings(rig), "");
  CHECK_EQ(bytes["whole"], 48000U * 8);
  CHECK_EQ(bytes["speech"], 16000U * 2);
  CHECK_EQ(bytes["phone"], 8000U);
}

TEST_CASE(sound_that_waits_stays_in_order_when_its_wish_changes) {
  Rig rig(
      "audiotestsrc is-live=true num-buffers=50 samplesperbuffer=960 ! audio/x-raw,rate=48000 ! "
      "typebroker ! capsfilter name=wish caps=audio/x-raw,rate=8000 ! identity name=slow ! "
      "fakesink name=sink");
  rig.set_cost("slow", 40);
  rig.meter("sink");
  rig.run(0.51);
  gst_util_set_object_arg(G_OBJECT(rig.element("wish").get()), "caps", "audio/x-raw,rate=16000");
  CHECK(rig.run_to_end(3));
  CHECK_CONTAINS(caps_at(rig, "sink"), "16000");
  CHECK_GE(rig.shown().size(), 50U);
  CHECK(std::ranges::is_sorted(rig.shown(), {}, &Shown::pts));
}

TEST_CASE(open_fields_follow_the_source_even_if_its_caps_have_no_size) {
  for (const std::string between : {"", " ! jpegenc ! capssetter replace=true caps=image/jpeg"}) {
    Rig rig("videotestsrc num-buffers=1 ! " + mode(320, 180, "I420") + between +
            " ! typebroker ! video/x-raw,width=80 ! fakesink name=sink");
    CHECK(rig.run_to_end(1));
    CHECK_CONTAINS(caps_at(rig, "sink"), "height=(int)45");
    CHECK_CONTAINS(caps_at(rig, "sink"), "I420");
  }
}

TEST_CASE(converters_leave_no_descriptor_behind) {
  const auto after_a_run = [] {
    Rig rig("videotestsrc num-buffers=1 ! " + mode(64, 48, "I420") +
            " ! typebroker ! image/jpeg ! fakesink");
    CHECK(rig.run_to_end(1));
    return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
  };
  const auto first = after_a_run();
  CHECK_EQ(after_a_run(), first);
}

TEST_CASE(text_loses_and_gains_its_markup) {
  for (const auto& [from, to, input, expected] :
       {std::array{"pango-markup", "utf8", "<i>Tom</i> &amp; Jerry", "Tom & Jerry"},
        {"utf8", "pango-markup", "1 < 2", "1 &lt; 2"}}) {
    const HarnessPtr harness(gst_harness_new_with_padnames("typebroker", "sink", "src_%u"));
    gst_harness_set_sink_caps_str(harness.get(), (std::string("text/x-raw,format=") + to).c_str());
    gst_harness_set_src_caps_str(harness.get(), (std::string("text/x-raw,format=") + from).c_str());
    const BufferPtr output(
        gst_harness_push_and_pull(harness.get(), gst_buffer_new_memdup(input, std::strlen(input))));
    CHECK_EQ(gst_buffer_get_size(output.get()), std::strlen(expected));
    CHECK_EQ(gst_buffer_memcmp(output.get(), 0, expected, std::strlen(expected)), 0);
  }
}

TEST_CASE(unknown_media_and_streams_without_caps_pass_through) {
  for (const std::string caps : {"", " ! test/x-unknown,level=3"}) {
    Rig rig("fakesrc num-buffers=5" + caps +
            " ! typebroker name=b  b. ! fakesink name=one  b. ! fakesink name=two");
    rig.meter("one");
    rig.meter("two");
    CHECK(rig.run_to_end(1));
    CHECK_EQ(rig.shown().size(), 10U);
  }
}

}  // namespace
}  // namespace jit::test
