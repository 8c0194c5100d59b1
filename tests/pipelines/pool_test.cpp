// SPDX-License-Identifier: LGPL-2.1-or-later

// A pool's life: starting and stopping, workers that wait or hang, and members that come and go.

#include <sched.h>

#include <atomic>
#include <filesystem>
#include <fstream>

#include "gst/runtime/exec/pool.hpp"
#include "gst/runtime/exec/processors.hpp"
#include "tests/support/bursts.hpp"
#include "tests/support/check.hpp"
#include "tests/support/virtual_time.hpp"

namespace jit::test {
namespace {

namespace fs = std::filesystem;

constexpr const char* kFile = "videotestsrc ! video/x-raw,width=64,height=48,framerate=30/1";

std::string times(int count, const std::string& part) {
  std::string text;
  for (int i = 0; i < count; ++i) text += part;
  return text;
}

int threads_named(const std::string& beginning) {
  int count = 0;
  for (const auto& task : fs::directory_iterator("/proc/self/task")) {
    std::string name;
    std::ifstream(task.path() / "comm") >> name;
    count += name.starts_with(beginning) ? 1 : 0;
  }
  return count;
}

GstState state_of(const Pipeline& pipeline) {
  settle();
  GstState state{};
  const bool reached =
      gst_element_get_state(pipeline.get(), &state, nullptr, 0) != GST_STATE_CHANGE_ASYNC;
  return reached ? state : GST_STATE_VOID_PENDING;
}

std::string error_of(const std::string& description) {
  Rig rig(description);
  rig.run(0.1);
  CHECK_EQ(rig.messages(GST_MESSAGE_ERROR).size(), 1U);
  return text_of(rig.messages(GST_MESSAGE_ERROR).front());
}

TEST_CASE(one_worker_starts_pauses_and_stops_many_sinks) {
  constexpr int kSinks = 12;
  for (const std::string& source : {camera(), std::string(kFile)}) {
    for (const char* fork : {"tee name=t", "typebroker name=t pool=p"}) {
      Rig rig(source + " ! jitsrc pool=p workers=1 ! " + fork +
              times(kSinks - 1, " t. ! jitfilter pool=p ! fakesink sync=true") +
              " t. ! jitfilter pool=p ! fakesink sync=true name=sink");
      rig.meter("sink");
      rig.run(2);
      CHECK_GE(rig.shown().size(), 57U);
      // No time passes here, so no worker can be taken for hung.
      rig.change_state(GST_STATE_PAUSED);
      CHECK_EQ(state_of(rig), GST_STATE_PAUSED);
      rig.change_state(GST_STATE_PLAYING);
      rig.run(2);
      CHECK_GE(rig.shown().size(), 115U);
      rig.change_state(GST_STATE_NULL);
      settle();
      CHECK_EQ(threads_named("jit:p"), 0);
    }
  }
}

TEST_CASE(one_worker_prerolls_sinks_that_get_only_eos) {
  const Rig rig("fakesrc num-buffers=0 ! tee name=t" +
                times(5, " t. ! jitfilter pool=p workers=1 ! fakesink"));
  rig.set_state(GST_STATE_PAUSED);
  CHECK_EQ(state_of(rig), GST_STATE_PAUSED);
}

TEST_CASE(pooled_stages_own_no_thread) {
  Rig rig(camera() + " ! jitsrc pool=p workers=2" + times(50, " ! jitfilter pool=p") +
          " ! fakesink name=sink");
  rig.meter("sink");
  rig.run(4);
  CHECK_GE(rig.figures(1).fps, 29.9);
  CHECK_GE(threads_named("jit:p"), 1);
  CHECK_LE(threads_named("jit"), 2);
}

TEST_CASE(file_passes_whole_and_in_order_through_one_worker) {
  for (const char* middle :
       {"jitsrc pool=p", "jitsrc pool=p policy=off", "jitfilter pool=p ! queue max-size-buffers=1",
        "jitfilter pool=p ! queue2 max-size-buffers=1", "jitfilter ! jitfilter pool=q"}) {
    Rig rig(std::string("videotestsrc num-buffers=300 ! video/x-raw,width=64,height=48 ! ") +
            middle +
            " ! jitfilter pool=p workers=1 ! identity name=slow ! jitfilter pool=p ! fakesink "
            "name=sink");
    rig.set_cost("slow", 10);
    rig.meter("sink");
    CHECK(rig.run_to_end(3.2));
    const std::vector<Shown> shown = rig.shown();
    CHECK_EQ(shown.size(), 300U);
    CHECK(std::ranges::is_sorted(shown, {}, &Shown::pts));
  }
}

TEST_CASE(one_worker_feeds_elements_that_wait_for_their_other_inputs) {
  for (const char* gatherer : {"adder", "interleave", "concat"}) {
    Rig rig(gatherer + std::string(" name=m ! fakesink") +
            times(2,
                  " audiotestsrc num-buffers=50 ! audio/x-raw,channels=1 ! jitfilter pool=p "
                  "workers=1 ! m."));
    CHECK(rig.run_to_end(0.2));
    CHECK(rig.messages(GST_MESSAGE_ERROR).empty());
  }
}

TEST_CASE(stage_whose_output_is_full_takes_no_thread) {
  Rig rig(times(
      6, "fakesrc ! jitfilter pool=p workers=1 ! jitfilter ! identity sync=true ! fakesink "));
  rig.change_state(GST_STATE_PAUSED);
  rig.advance(3);
  CHECK_EQ(threads_named("jit:p"), 1);
}

// A tee or a demuxer may need that room to get another sink its preroll.
TEST_CASE(stage_that_waits_within_a_batch_fills_up_as_a_queue_does) {
  const auto held = [](const std::string& stage, int room_behind) {
    Rig rig("fakesrc ! identity name=in ! " + stage +
            " ! identity name=out ! queue max-size-buffers=" + std::to_string(room_behind) +
            " ! fakesink");
    std::atomic<int> inside = 0;
    rig.on_buffer("in", [&](GstBuffer*) { ++inside; });
    rig.on_buffer("out", [&](GstBuffer*) {
      --inside;
      spend(0.001);  // It is still cheap, and its feeder runs until it has to wait.
    });
    rig.change_state(GST_STATE_PAUSED);
    rig.advance(0.01);
    const int result = inside;
    rig.change_state(GST_STATE_NULL);
    return result;
  };
  for (const int room_behind : {100, 125, 150}) {
    for (const char* stage : {"jitfilter", "jitfilter pool=p workers=1"})
      CHECK_EQ(held(stage, room_behind), held("queue", room_behind));
  }
}

TEST_CASE(hung_stage_gives_up_its_place_and_comes_back) {
  Rig rig(camera(30, "a") + " ! jitsrc pool=p workers=1 ! identity name=faulty ! fakesink " +
          camera(30, "b") + " ! jitsrc pool=p ! identity name=sound ! fakesink");
  std::atomic<double> next_ms = 50;
  rig.set_cost("faulty", [&] { return next_ms.exchange(50); });
  rig.set_cost("sound", 50);
  rig.meter("faulty");
  rig.meter("sound");
  rig.run(2);
  next_ms = 5000;
  rig.run(9);
  // Its place is kept for eight times its cost, since it may be an accelerator that is busy.
  CHECK_LE(rig.figures(2.15, 2.45, "sound").count, 0U);
  CHECK_GE(rig.figures(2.6, 7, "sound").count, 86U);
  for (const char* name : {"faulty", "sound"}) CHECK_GE(rig.figures(8, 11, name).fps, 9.5);
  rig.change_state(GST_STATE_NULL);
}

TEST_CASE(stage_that_hangs_after_its_push_does_not_keep_the_next_waiting_for_long) {
  Rig rig(camera() +
          " ! jitsrc pool=p workers=2 ! tee name=t t. ! jitfilter pool=p ! fakesink name=sink"
          " t. ! identity name=faulty ! fakesink async=false");
  std::atomic<double> next_ms = 0;
  rig.set_cost("faulty", [&] { return next_ms.exchange(0); });
  rig.meter("sink");
  rig.run(1);
  next_ms = 2000;
  rig.run(4);
  CHECK_LE(rig.figures(0).worst_ms, 250 + 34);
  CHECK_GE(rig.figures(4).fps, 29);
  rig.change_state(GST_STATE_NULL);
}

TEST_CASE(camera_in_a_stall_leaves_its_share_to_the_others_and_gets_it_back) {
  for (const std::string entry :
       {" ! jitsrc pool=p", " ! jitsrc ! jitfilter pool=p", " ! jitsrc ! jitfuse pool=p"}) {
    Rig rig(camera() + entry + " workers=1 ! identity name=a ! fakesink name=near async=false " +
            network_camera() + entry + " ! identity name=b ! fakesink name=far async=false");
    const Bursts bursts{.stall = 0.45, .every = 1.37};
    bursts.apply(rig);
    for (const char* name : {"a", "b"}) rig.set_cost(name, 50);
    for (const char* name : {"near", "far"}) rig.meter(name);
    rig.run(bursts.begins(3));
    rig.change_state(GST_STATE_NULL);
    for (const int nth : {0, 1, 2}) {
      const double end = bursts.ends(nth);
      // Half of the worker is 3 frames in these 300 ms, and all of it is 6.
      const Figures alone = rig.figures(end - 0.3, end, "near");
      CHECK_GE(alone.count, 4U);
      CHECK_LE(alone.worst_ms, 50 + 2 * 34);
      CHECK_GE(rig.figures(end, end + 0.11, "far").count, 1U);
      for (const char* name : {"near", "far"})
        CHECK_GE(rig.figures(end + 0.3, end + 0.9, name).count, 5U);
    }
  }
}

TEST_CASE(flushing_seek_restarts_a_file_and_leaves_a_camera_alone) {
  Rig rig(std::string(kFile) +
          " ! jitsrc pool=p workers=1 ! identity name=work ! jitfilter pool=p ! "
          "fakesink name=sink sync=true");
  Pipeline other(camera() + " ! jitsrc pool=p ! fakesink name=sink");
  rig.set_cost("work", 5);
  rig.meter("sink");
  other.meter("sink");
  other.set_state(GST_STATE_PLAYING);
  for (const GstClockTime target : {50 * GST_SECOND, 10 * GST_SECOND, 30 * GST_SECOND}) {
    rig.run(0.7);
    const std::size_t before = rig.shown().size();
    rig.complete([&] {
      CHECK(gst_element_seek_simple(rig.get(), GST_FORMAT_TIME, GST_SEEK_FLAG_FLUSH, target));
    });
    rig.run(0.5);
    const std::vector<Shown> shown = rig.shown();
    CHECK_GE(shown.size(), before + 14);
    for (std::size_t i = before; i < shown.size(); ++i)
      CHECK_EQ(shown[i].pts, target + gst_util_uint64_scale(i - before, GST_SECOND, 30));
  }
  CHECK_GE(other.figures(0.2).fps, 29);
  rig.complete([&] { other.set_state(GST_STATE_NULL); });
}

TEST_CASE(pipeline_leaves_a_pool_that_another_still_uses_and_returns) {
  Rig stays(camera() + " ! jitsrc pool=p ! identity name=work ! fakesink");
  Pipeline leaves(camera() + " ! jitsrc pool=p workers=1 ! identity name=work ! fakesink");
  for (Pipeline* each : {static_cast<Pipeline*>(&stays), &leaves}) {
    each->set_cost("work", 50);
    each->meter("work");
  }
  stays.run(0);
  for (int round = 0; round < 2; ++round) {
    const double begins = 4.0 * round;
    leaves.set_state(GST_STATE_PLAYING);
    stays.run(2);
    CHECK_LE(stays.figures(begins + 0.5).fps, 10.5);
    stays.complete([&] { leaves.set_state(GST_STATE_NULL); });
    stays.run(2);
    CHECK_GE(stays.figures(begins + 2.5).fps, 19.5);
  }
  CHECK_GE(leaves.shown().size(), 36U);
}

TEST_CASE(bad_choices_are_errors_that_name_the_cause) {
  CHECK_CONTAINS(
      error_of("fakesrc ! jitfilter pool=gpu workers=1 ! jitfilter pool=gpu workers=2 ! fakesink"),
      "pool \"gpu\" with workers=1, since another element has set workers=2");
  for (const char* element : {"jitsrc", "jitfilter", "jitfuse", "typebroker"}) {
    CHECK_CONTAINS(error_of(std::string("fakesrc ! ") + element + " workers=2 ! fakesink"),
                   "without a pool");
  }
  CHECK_CONTAINS(error_of("fakesrc ! jitfilter pool=" + std::string(256, 'x') + " ! fakesink"),
                 "255 bytes");
}

TEST_CASE(workers_default_to_the_affinity_and_are_chosen_anew_once_all_have_left) {
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  CHECK_EQ(sched_setaffinity(0, sizeof one, &one), 0);
  std::shared_ptr<Pool> pool;
  {
    const Pool::Membership open("p", 0);
    pool = open.pool();
    CHECK_EQ(pool->workers(), 1U);
    const Pool::Membership stated("p", 5);
    CHECK_EQ(pool->workers(), 5U);
  }
  const Pool::Membership later("p", 0);
  CHECK_EQ(pool->workers(), 1U);
}

TEST_CASE(tightest_cgroup_quota_counts_in_either_version) {
  const fs::path root = StringPtr(g_dir_make_tmp("jit-XXXXXX", nullptr)).get();
  const auto write = [&](const fs::path& path, const char* text) {
    fs::create_directories((root / path).parent_path());
    std::ofstream(root / path) << text;
  };
  CHECK(!processor_quota(root));
  write("proc/self/cgroup", "0::/outer/inner\n");
  write("sys/fs/cgroup/outer/inner/cpu.max", "max 100000\n");
  CHECK(!processor_quota(root));
  write("sys/fs/cgroup/outer/cpu.max", "250000 100000\n");
  CHECK_EQ(processor_quota(root).value_or(0), 2.5);

  write("proc/self/cgroup", "3:cpuset:/outer\n2:cpu,cpuacct:/of/the/host\n");
  write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  CHECK(!processor_quota(root));
  write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000\n");
  CHECK_EQ(processor_quota(root).value_or(0), 0.5);
  fs::remove_all(root);
}

}  // namespace
}  // namespace jit::test
