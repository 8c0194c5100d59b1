// SPDX-License-Identifier: LGPL-2.1-or-later

// What a consumer that records gets of a live source.

#include <gst/app/gstappsrc.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <utility>

#include "gst/runtime/source/memory_share.hpp"
#include "tests/support/consumers.hpp"

namespace jit::test {
namespace {

constexpr const char* kRecorder =
    " ! identity name=encoder ! jpegenc ! matroskamux ! identity name=disk ! fakesink";

// Since GStreamer 1.26 the muxer takes some frames while the disk stalls.
void stall_once(Rig& rig, double at_second, double ms, const char* element = "disk") {
  rig.set_cost(element, [&rig, at_second, ms, done = false]() mutable {
    return rig.second() >= at_second && !std::exchange(done, true) ? ms : 0;
  });
}

double longest_gap_ms(const std::vector<Shown>& frames) {
  GstClockTime longest = 0;
  for (std::size_t i = 1; i < frames.size(); ++i)
    longest = std::max(longest, frames[i].pts - frames[i - 1].pts);
  return static_cast<double>(longest) / GST_MSECOND;
}

TEST_CASE(disk_that_stalls_costs_no_frame) {
  for (const std::string way :
       {"typebroker", "jitsrc", "jitsrc ! typebroker", "typebroker ! jitfilter",
        "jitsrc ! typebroker name=b ! video/x-raw,width=32 ! fakesink b.",
        "typebroker ! typebroker"}) {
    Rig rig(camera() + " ! " + way + kRecorder);
    stall_once(rig, 1, 5000);
    rig.meter("encoder");
    rig.run(7.01);
    CHECK_EQ(way + " " + std::to_string(rig.shown().size()), way + " 211");
    CHECK_LE(rig.figures(6.5).worst_ms, 1);
    CHECK_EQ(warnings(rig), "");
  }
}

TEST_CASE(stall_costs_no_frame_of_coded_video_or_of_a_lower_rate) {
  for (const auto& [way, frames] :
       {std::pair<std::string, std::size_t>("x264enc tune=zerolatency threads=1 ! typebroker", 211),
        {"typebroker ! video/x-raw,framerate=10/1", 71},
        {"jitsrc ! typebroker src_0::max-rate=10", 71},
        {"jitsrc max-rate=10", 71}}) {
    Rig rig(camera() + " ! " + way +
            " ! identity name=muxed ! matroskamux ! identity name=disk ! fakesink");
    stall_once(rig, 1, 5000);
    rig.meter("muxed");
    rig.run(7.01);
    CHECK_EQ(rig.shown().size(), frames);
    CHECK_LE(rig.figures(6.5).worst_ms, 1);
    CHECK_EQ(warnings(rig), "");
  }
}

TEST_CASE(stall_of_many_slow_writes_costs_no_frame) {
  for (const std::string way : {"typebroker", "jitsrc"}) {
    Rig rig(camera() + " ! " + way + kRecorder);
    rig.set_cost("disk", [&] { return rig.second() > 1 && rig.second() < 6 ? 100 : 0; });
    rig.meter("encoder");
    rig.run(7.01);
    CHECK_EQ(rig.shown().size(), 211U);
  }
}

TEST_CASE(slow_frame_before_the_broker_costs_its_recording_nothing) {
  Rig rig(camera() + " ! jitsrc ! identity name=decoder ! typebroker" + kRecorder);
  rig.set_cost("decoder", [n = 0]() mutable { return ++n % 30 == 0 ? 150 : 3; });
  rig.meter("encoder");
  rig.run(4.51);
  CHECK_EQ(rig.shown().size(), 136U);
}

TEST_CASE(display_beside_a_recording_gets_no_long_backlog) {
  for (const std::string split : {"tee", "typebroker"}) {
    Rig rig(camera(10) + " ! jitsrc ! identity name=detector ! " + split +
            " name=t ! jitfilter ! fakesink name=display sync=true  t. ! jitfilter" + kRecorder);
    rig.set_cost("detector", [n = 0]() mutable { return ++n == 20 ? 3000 : 85; });
    rig.meter("display");
    rig.run(9);
    CHECK_LE(rig.figures(5.5).worst_ms, 700);
    CHECK_GE(rig.figures(5.5).fps, 9);
  }
}

TEST_CASE(quick_recording_beside_a_display_outlasts_a_stall) {
  for (const std::string stage : {"", " ! jitfilter"}) {
    Rig rig(camera() + " ! jitsrc ! tee name=t ! jitfilter ! fakesink name=display sync=true  t." +
            stage + kRecorder);
    rig.set_cost("encoder", 8);
    stall_once(rig, 2, 4000);
    rig.meter("encoder");
    rig.meter("display");
    rig.run(10.02);
    CHECK_EQ(rig.shown("encoder").size(), 301U);
    CHECK_LE(rig.figures(9, 10, "display").worst_ms, 100);
    CHECK_EQ(warnings(rig), "");
  }
}

// Two cameras, each with `before` on its way into the join.
std::string joined(const std::string& before, const std::string& after, int right_fps = 30) {
  return camera(30, "left") + before + " ! jitfuse name=join " + after + " " +
         camera(right_fps, "right") + before + " ! join.";
}

TEST_CASE(recording_of_a_join_outlasts_a_stall_with_whole_sets) {
  for (const auto& [before, after] : std::vector<std::pair<std::string, std::string>>{
           {" ! jitsrc", ""},
           {" ! jitsrc", "align=timestamp"},
           {" ! jitsrc", "element=compositor ! videoconvert"},
           {" ! jitsrc", "! jitfilter"},
           {" ! jitsrc", "! jitsrc"},
           {" ! jitsrc", "! typebroker"},
           {" ! jitsrc", "! jitfuse"},
           {" ! typebroker ! jitfilter", ""},
           {"", ""}}) {
    Rig rig(joined(before, after + kRecorder));
    stall_once(rig, 1, 5000);
    rig.meter("encoder");
    rig.run(7.01);
    const std::string way = before + " " + after + " ";
    CHECK_EQ(way + std::to_string(rig.shown().size()), way + "211");
    CHECK_LE(rig.figures(6.5).worst_ms, 1);
    const StructurePtr stats = rig.stats("join");
    CHECK_EQ(number(stats, "complete-sets"), 211U);
    CHECK_EQ(number(stats, "skew-p99"), 0U);
    CHECK_EQ(warnings(rig), "");
  }
}

TEST_CASE(stall_behind_a_join_changes_neither_its_sets_nor_their_durations) {
  for (const auto& [right_fps, detector_ms] : {std::pair(5, 0.0), {30, 110.0}}) {
    std::vector<std::vector<std::pair<GstClockTime, GstClockTime>>> runs;
    for (const double stall_ms : {0, 5000}) {
      std::vector<std::pair<GstClockTime, GstClockTime>> times;
      Rig rig(camera(30, "left") + " ! jitsrc ! identity name=detector ! jitfuse name=join" +
              kRecorder + " " + camera(right_fps, "right") + " ! jitsrc ! join.");
      rig.set_cost("detector", detector_ms);
      stall_once(rig, 2, stall_ms);
      rig.on_buffer("encoder",
                    [&](GstBuffer* set) { times.emplace_back(set->pts, set->duration); });
      rig.run(8.01);
      CHECK_EQ(warnings(rig), "");
      runs.push_back(times);
    }
    CHECK_GE(runs[0].size(), 40U);
    CHECK_EQ(runs[1].size(), runs[0].size());
    const auto longest = [](const auto& times) {
      GstClockTime most = 0;
      for (std::size_t i = 1; i < times.size(); ++i)
        most = std::max({most, times[i].second, times[i].first - times[i - 1].first});
      return most / GST_MSECOND;
    };
    CHECK_EQ(longest(runs[1]), longest(runs[0]));
  }
}

TEST_CASE(join_of_coded_video_outlasts_a_stall_and_ends_with_its_backlog) {
  Rig rig(joined(" ! x264enc tune=zerolatency threads=1 key-int-max=45 ! jitsrc",
                 "! identity name=muxed ! matroskamux ! identity name=disk ! fakesink"));
  stall_once(rig, 1, 5000);
  rig.meter("muxed");
  rig.run(4.01);
  CHECK_GE(number(rig.stats("join"), "waiting"), 2U * 85);
  rig.complete([&] { CHECK(gst_element_send_event(rig.get(), gst_event_new_eos())); });
  CHECK(rig.run_to_end(3));
  CHECK_GE(rig.shown().size(), 121U);
  CHECK_LE(longest_gap_ms(rig.shown()), 34);
  CHECK_EQ(warnings(rig), "");
}

TEST_CASE(recorder_that_cannot_keep_up_with_a_join_paces_its_gates_until_it_recovers) {
  Rig rig(joined(" ! jitsrc", kRecorder));
  rig.set_cost("encoder", [&] { return rig.second() < 6 ? 110 : 1; });
  stall_once(rig, 10, 2000);
  rig.meter("encoder");
  rig.run(3);
  const std::uint64_t discarded = number(rig.stats("join"), "discarded");
  rig.run(3);
  CHECK_EQ(number(rig.stats("join"), "discarded"), discarded);
  CHECK_LE(rig.figures(3).worst_ms, 110 + 2 * 34);
  CHECK_GE(rig.figures(3).fps, 8.5);
  rig.run(7);
  std::vector<Shown> frames = rig.shown();
  CHECK_LE(longest_gap_ms(frames), 2 * 110 + 34);
  std::erase_if(frames, [](const Shown& frame) { return frame.second < 9; });
  CHECK_LE(longest_gap_ms(frames), 34);
  CHECK_EQ(rig.messages(GST_MESSAGE_WARNING).size(), 1U);
  CHECK_CONTAINS(warnings(rig), "join cannot keep up");
}

TEST_CASE(recording_of_a_join_goes_on_without_a_camera_that_is_lost_in_a_stall) {
  Rig rig(camera(30, "left") + " ! jitsrc ! jitfuse name=join" + kRecorder + " " +
          camera(30, "right") + " ! valve name=cable ! jitsrc ! join.");
  stall_once(rig, 1, 5000);
  rig.run(2.01);
  g_object_set(rig.element("cable").get(), "drop", TRUE, nullptr);
  rig.run(5);
  CHECK_EQ(number(rig.stats("join"), "complete-sets"), 61U);
  CHECK_GE(number(rig.stats("join"), "partial-sets"), 115U);
}

TEST_CASE(backlog_of_a_join_is_bound_by_the_memory_of_all_its_members) {
  // With room for 28 frames left, a hung recorder takes ten sets of two.
  MemoryShare others;
  others.hold(usable_memory("/") / 4 - gsize{28} * 64 * 48 * 3 / 2);
  Rig rig(joined(" ! jitsrc", kRecorder));
  stall_once(rig, 1.01, 1000, "encoder");
  rig.meter("encoder");
  rig.run(3.01);
  CHECK_EQ(rig.shown().size(), 91U - 20);
  CHECK_EQ(number(rig.stats("join"), "discarded"), 2U * 20);
  CHECK_EQ(rig.messages(GST_MESSAGE_WARNING).size(), 1U);
  CHECK_CONTAINS(warnings(rig), "frames are missing");
}

TEST_CASE(backlog_of_a_join_goes_with_a_flush_and_with_a_stop) {
  for (const bool flushes : {true, false}) {
    const std::size_t memory = MemoryShare().limit();
    Rig rig(camera() + " ! jitsrc ! jitfuse name=join" + kRecorder);
    stall_once(rig, 1, 2000);
    rig.run(2.5);
    CHECK_GE(number(rig.stats("join"), "waiting"), 40U);
    CHECK(MemoryShare().limit() < memory);
    if (flushes) {
      const ObjectPtr<GstPad> pad(gst_element_get_static_pad(rig.element("join").get(), "sink_0"));
      rig.complete([&] { gst_pad_send_event(pad.get(), gst_event_new_flush_start()); });
    } else {
      rig.change_state(GST_STATE_READY);
    }
    CHECK_EQ(number(rig.stats("join"), "waiting"), 0U);
    CHECK_EQ(MemoryShare().limit(), memory);
  }
}

TEST_CASE(join_that_does_not_record_is_fresh_right_after_a_stall) {
  Rig rig(joined(" ! jitsrc", "! identity name=disk ! fakesink name=sink"));
  stall_once(rig, 1, 2000);
  rig.meter("sink");
  rig.run(5);
  CHECK_LE(rig.shown().size(), 151U - 55);
  CHECK_LE(rig.figures(3.2).worst_ms, 34);
}

TEST_CASE(gate_that_also_feeds_a_join_warns_of_a_stall_but_not_of_a_slower_camera) {
  Rig rig(camera(30, "left") + " ! jitsrc ! tee name=t ! jitfuse name=join ! fakesink t." +
          kRecorder + " " + camera(5, "right") + " ! jitsrc ! join.");
  stall_once(rig, 4, 4000);
  rig.run(3.9);
  CHECK_EQ(warnings(rig), "");
  rig.run(6);
  CHECK_EQ(rig.messages(GST_MESSAGE_WARNING).size(), 1U);
  CHECK_CONTAINS(warnings(rig), "has stalled");
}

TEST_CASE(jitsrc_warns_once_of_a_recorder_that_cannot_keep_up) {
  Rig rig(camera() + " ! jitsrc name=gate" + kRecorder);
  rig.set_cost("encoder", 110);
  rig.run(15);
  CHECK_EQ(rig.messages(GST_MESSAGE_WARNING).size(), 1U);
  CHECK_CONTAINS(warnings(rig), "gate cannot keep up");
  CHECK_CONTAINS(warnings(rig), "frames are missing");
}

TEST_CASE(file_without_a_muxer_is_a_recording_too) {
  Rig rig(camera() + " ! typebroker ! identity name=disk ! filesink location=/dev/null");
  stall_once(rig, 1, 5000);
  rig.meter("disk");
  rig.run(7.01);
  CHECK_EQ(rig.shown().size(), 211U);
}

TEST_CASE(recorder_that_cannot_keep_up_is_paced_without_a_hole_and_named_once) {
  for (const auto& [keeps_up_for, wish] :
       {std::pair(0.0, ""), {2, ""}, {2, " ! video/x-raw,framerate=30/1"}}) {
    Rig rig(camera() + " ! typebroker name=b ! fakesink  b.src_1" + wish + kRecorder);
    rig.set_cost("encoder", [&, until = keeps_up_for] { return rig.second() < until ? 0 : 110; });
    rig.meter("encoder");
    rig.run(18);
    CHECK_LE(rig.figures(keeps_up_for == 0 ? 2.5 : 14).worst_ms, 110 + 34);
    CHECK_GE(rig.figures(3).fps, 9);
    CHECK_LE(longest_gap_ms(rig.shown()), 2 * 110 + 34);
    CHECK_EQ(rig.messages(GST_MESSAGE_WARNING).size(), 1U);
    CHECK_CONTAINS(warnings(rig), "src_1");
    CHECK_CONTAINS(warnings(rig), "cannot keep up");
  }
}

TEST_CASE(recorder_that_has_been_slow_outlasts_a_later_stall) {
  Rig rig(camera() + " ! typebroker" + kRecorder);
  rig.set_cost("encoder", [&] { return rig.second() < 3 ? 110 : 1; });
  stall_once(rig, 7, 2000);
  rig.meter("encoder");
  rig.run(10);
  std::vector<Shown> frames = rig.shown();
  std::erase_if(frames, [](const Shown& frame) { return frame.second < 4; });
  CHECK_LE(longest_gap_ms(frames), 34);
}

TEST_CASE(audio_waits_for_as_long_as_the_encoder_looks_ahead) {
  for (const std::string gate : {"jitsrc", "typebroker"}) {
    Rig rig("matroskamux name=mux ! fakesink " + camera(5) + " ! " + gate +
            " ! x264enc threads=1 ! mux.  audiotestsrc is-live=true samplesperbuffer=4410 ! " +
            gate + " ! identity name=audio ! mux.audio_0");
    rig.meter("audio");
    rig.run(15);
    CHECK_GE(rig.shown().size(), 40U);
    CHECK_LE(longest_gap_ms(rig.shown()), 100.1);
#if !GST_CHECK_VERSION(1, 26, 0)  // A later muxer does not hold the audio up.
    CHECK_GE(rig.figures(0).worst_ms, 8000);
#endif
    CHECK_EQ(warnings(rig), "");
  }
}

// A camera at 25 fps by its caps, which the test feeds by hand.
constexpr const char* kFedCamera =
    "appsrc name=camera is-live=true format=time "
    "caps=video/x-raw,format=GRAY8,width=16,height=16,framerate=25/1 ! ";
constexpr gsize kFedBytes = gsize{16} * 16;
constexpr GstClockTime kFedPeriod = 40 * GST_MSECOND;

void feed(Rig& rig, BufferPtr frame, int number) {
  if (frame) {
    gst_buffer_memset(frame.get(), 0, number, kFedBytes);
    frame->pts = number * kFedPeriod;
    frame->duration = kFedPeriod;
    gst_app_src_push_buffer(GST_APP_SRC(rig.element("camera").get()), frame.release());
  }
  rig.run(0.04);
}

void note_levels(Rig& rig, const char* element, std::vector<int>& levels) {
  rig.on_buffer(element, [&levels](GstBuffer* frame) {
    guint8 level = 0;
    gst_buffer_extract(frame, 0, &level, 1);
    levels.push_back(level);
  });
}

TEST_CASE(backlog_leaves_a_camera_its_four_buffers) {
  for (const std::string way : {"typebroker", "jitsrc", "jitsrc ! typebroker"}) {
    std::vector<int> levels;
    const ObjectPtr<GstBufferPool> pool(gst_buffer_pool_new());
    GstStructure* config = gst_buffer_pool_get_config(pool.get());
    gst_buffer_pool_config_set_params(config, nullptr, kFedBytes, 4, 4);
    CHECK(gst_buffer_pool_set_config(pool.get(), config));
    CHECK(gst_buffer_pool_set_active(pool.get(), TRUE));
    {
      Rig rig(kFedCamera + way + kRecorder);
      stall_once(rig, 0.5, 2000);
      note_levels(rig, "encoder", levels);
      rig.run(0);
      for (int number = 0; number < 100; ++number) {
        GstBuffer* frame = nullptr;
        GstBufferPoolAcquireParams at_once{};
        at_once.flags = GST_BUFFER_POOL_ACQUIRE_FLAG_DONTWAIT;
        gst_buffer_pool_acquire_buffer(pool.get(), &frame, &at_once);
        feed(rig, BufferPtr(frame), number);
      }
    }
    gst_buffer_pool_set_active(pool.get(), FALSE);
    CHECK_EQ(levels.size(), 100U);
    CHECK(std::ranges::adjacent_find(levels, std::greater_equal{}) == levels.end());
  }
}

TEST_CASE(recording_has_its_wished_rate_in_dim_light) {
  // The camera delivers every fourth frame. The last column is what 2 s then come to.
  for (const auto& [consumer, frames] :
       {std::pair<std::string, std::size_t>(
            "video/x-raw,framerate=25/1 ! identity name=got ! avimux", 49),
        {"video/x-raw,framerate=50/1 ! identity name=got ! avimux", 98},
        {"video/x-raw,framerate=25/2 ! identity name=got ! avimux", 25},
        {"identity name=got ! matroskamux", 13},
        {"video/x-raw,framerate=25/1 ! identity name=got", 13}}) {
    std::vector<int> levels;
    Rig rig(kFedCamera + ("typebroker ! " + consumer) + " ! fakesink");
    note_levels(rig, "got", levels);
    rig.meter("got");
    rig.run(0);
    for (int number = 0; number <= 48; ++number) {
      feed(rig,
           BufferPtr(number % 4 == 0 ? gst_buffer_new_allocate(nullptr, kFedBytes, nullptr)
                                     : nullptr),
           number);
    }
    const std::vector<Shown> shown = rig.shown();
    CHECK_EQ(shown.size(), frames);
    // Each shows the last picture that had been taken by its time.
    for (std::size_t i = 0; i < shown.size(); ++i) {
      CHECK_EQ(levels[i], static_cast<int>(shown[i].pts / kFedPeriod / 4 * 4));
      CHECK(i == 0 || shown[i].pts > shown[i - 1].pts);
    }
  }
}

TEST_CASE(muxer_picks_the_pad_that_it_would_behind_a_tee) {
  for (const std::string way :
       {"x264enc tune=zerolatency threads=1 ! typebroker ! queue ! identity name=got ! mp4mux",
        "x264enc tune=zerolatency threads=1 ! identity name=got ! typebroker name=b b.src_0 ! "
        "mp4mux",
        "jpegenc ! typebroker ! jitfilter ! identity name=got ! avimux",
        "typebroker ! typebroker ! identity name=got ! qtmux"}) {
    Rig rig(
        "videotestsrc num-buffers=5 ! video/x-raw,format=UYVY,width=64,height=48 ! videoconvert "
        "! " +
        way + " name=mux ! filesink location=/dev/null");
    CHECK(ObjectPtr<GstPad>(gst_element_get_static_pad(rig.element("mux").get(), "video_0")));
    rig.meter("got");
    CHECK(rig.run_to_end(1));
    CHECK(rig.messages(GST_MESSAGE_ERROR).empty());
    CHECK_EQ(rig.shown().size(), 5U);
  }
}

TEST_CASE(recorders_share_a_quarter_of_a_containers_memory) {
  const std::filesystem::path root = StringPtr(g_dir_make_tmp(nullptr, nullptr)).get();
  std::filesystem::create_directories(root / "proc/self");
  std::filesystem::create_directories(root / "sys/fs/cgroup/outer/inner");
  std::ofstream(root / "proc/self/cgroup") << "0::/outer/inner\n";
  std::ofstream(root / "sys/fs/cgroup/outer/inner/memory.max") << "max\n";
  std::ofstream(root / "sys/fs/cgroup/outer/memory.max") << "1000000\n";
  CHECK_EQ(usable_memory(root), 1'000'000U);
  std::filesystem::remove_all(root);

  // With room for 14 frames left, a hung recorder takes ten.
  MemoryShare others;
  const std::size_t budget = usable_memory("/") / 4;
  CHECK_EQ(others.limit(), budget / 4 * 3);
  others.hold(budget - gsize{14} * 64 * 48 * 3 / 2);
  Rig rig(camera() + " ! typebroker name=b" + kRecorder);
  stall_once(rig, 1.01, 1000, "encoder");
  rig.meter("encoder");
  rig.run(3.01);
  CHECK_EQ(rig.shown().size(), 91U - 20);
  CHECK_EQ(rig.messages(GST_MESSAGE_WARNING).size(), 1U);
  CHECK_CONTAINS(warnings(rig), "frames are missing");
}

}  // namespace
}  // namespace jit::test
