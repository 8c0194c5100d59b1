// SPDX-License-Identifier: LGPL-2.1-or-later

// Cameras that take turns without a pool. Real work takes no virtual time, so a model of the
// processors stands for the kernel: it slows the threads that compute, and keeps their accounts.

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <thread>

#include "gst/runtime/exec/processors.hpp"
#include "tests/support/check.hpp"
#include "tests/support/virtual_time.hpp"

namespace jit::test {
namespace {

constexpr double kWorkMs = 100;
constexpr int kFps = 20;
constexpr double kPeriodMs = 1000.0 / kFps;
constexpr int kCamerasEach = 3;  // For each processor.
constexpr double kSettled = 3;
constexpr double kSeconds = 9;

ThreadUsage& modelled_usage() {
  thread_local ThreadUsage usage{std::this_thread::get_id()};
  return usage;
}

// At most two, so that a large machine does not need hundreds of cameras.
int limit_processors() {
  cpu_set_t allowed;
  CHECK_EQ(sched_getaffinity(0, sizeof allowed, &allowed), 0);
  for (int cpu = 0; CPU_COUNT(&allowed) > 2; ++cpu) CPU_CLR(cpu, &allowed);
  CHECK_EQ(sched_setaffinity(0, sizeof allowed, &allowed), 0);
  return static_cast<int>(usable_processors());
}

std::string line(const std::string& name, const std::string& settings) {
  return " " + camera(kFps, "camera-" + name) + " ! jitsrc name=gate-" + name + " " + settings +
         " ! identity name=work-" + name + " ! fakesink async=false name=" + name;
}

std::string lines(int count, const std::string& settings) {
  std::string text;
  for (int i = 0; i < count; ++i) text += line(std::to_string(i), settings);
  return text;
}

// Cameras "0", "1" and so on, whose stages compute, and any `others`.
struct Machine {
  explicit Machine(const std::string& settings, const std::string& others = "")
      : rig(lines(cameras, settings) + others) {
    use_thread_usage([] { return modelled_usage(); });
    for (int i = 0; i < cameras; ++i) add_work(std::to_string(i));
  }

  void add_work(const std::string& name) {
    rig.meter(name);
    rig.set_cost("work-" + name, [this] {
      const double slowdown = std::max(1.0, static_cast<double>(++computing) / processors);
      modelled_usage().computing += scale(1ms, kWorkMs);
      modelled_usage().queuing += scale(1ms, kWorkMs * (slowdown - 1));
      return kWorkMs * slowdown;
    });
    rig.on_buffer(name, [this](GstBuffer*) { --computing; });
  }

  [[nodiscard]] Figures figures(const std::string& name = "") const {
    return rig.figures(kSettled, kSeconds, name);
  }

  [[nodiscard]] bool takes_turns(const std::string& name) const {
    return g_strcmp0(gst_structure_get_string(rig.stats("gate-" + name).get(), "bottleneck"),
                     "the processors") == 0;
  }

  int processors = limit_processors();
  int cameras = kCamerasEach * processors;
  std::atomic<int> computing = 0;
  Rig rig;
};

TEST_CASE(frames_run_straight_through_and_the_processors_stay_busy) {
  Machine machine("");
  machine.rig.run(kSeconds);
  CHECK_LE(machine.figures().worst_ms, kWorkMs + 2 * kPeriodMs);
  for (int i = 0; i < machine.cameras; ++i) {
    const Figures seen = machine.figures(std::to_string(i));
    CHECK(machine.takes_turns(std::to_string(i)));
    CHECK_LE(seen.mean_ms, kWorkMs + 1.5 * kPeriodMs);
    CHECK_GE(seen.fps, 0.9 * 1000 / kWorkMs / kCamerasEach);
  }
  // Most gates are waiting for a turn now.
  machine.rig.complete([&] { gst_element_send_event(machine.rig.get(), gst_event_new_eos()); });
  CHECK(machine.rig.run_to_end(2));
  CHECK(machine.rig.messages(GST_MESSAGE_ERROR).empty());
}

TEST_CASE(cameras_that_opt_out_slow_one_another) {
  Machine machine("tune=throughput");
  machine.rig.run(kSettled + 1);
  CHECK(!machine.takes_turns("0"));
  CHECK_GE(machine.figures().mean_ms, 0.8 * kCamerasEach * kWorkMs);
}

TEST_CASE(turns_follow_the_weights_and_leave_a_sleeping_stage_alone) {
  Machine machine("", line("heavy", "weight=2") + line("sleeper", ""));
  machine.add_work("heavy");
  machine.rig.set_cost("work-sleeper", kWorkMs);
  machine.rig.meter("sleeper");
  machine.rig.run(kSeconds);
  const double ratio = machine.figures("heavy").fps / machine.figures("0").fps;
  CHECK_GE(ratio, 1.7);
  CHECK_LE(ratio, 2.3);
  CHECK(!machine.takes_turns("sleeper"));
  CHECK_GE(machine.figures("sleeper").fps, 0.97 * 1000 / kWorkMs);
}

// Stages on one shared core: each is as many times slower as there are stages at work, and the
// kernel reports no waiting. Each is an identity "NAME" followed by an identity "NAME-done".
struct SharedCore {
  SharedCore(const std::string& description, const std::vector<std::string>& stages)
      : rig(camera(kFps) + " ! jitsrc name=gate ! " + description) {
    use_thread_usage([] { return modelled_usage(); });
    for (const std::string& name : stages) {
      rig.set_cost(name, [this] {
        // Stages that start together count one another, whichever thread is first.
        constexpr double kInstantMs = 1;
        ++computing;
        spend(kInstantMs);
        const double ms = kWorkMs * computing;
        modelled_usage().computing += scale(1ms, ms);
        return ms - kInstantMs;
      });
      rig.on_buffer(name + "-done", [this](GstBuffer*) { --computing; });
    }
    rig.meter("sink");
  }

  static std::string stage(const std::string& name) {
    return "identity name=" + name + " ! identity name=" + name + "-done ! ";
  }

  std::atomic<int> computing = 0;
  Rig rig;
};

TEST_CASE(one_camera_whose_stages_slow_one_another_runs_a_frame_at_a_time) {
  SharedCore core(SharedCore::stage("a") + "jitfilter ! " + SharedCore::stage("b") +
                      "jitfilter ! " + SharedCore::stage("c") + "fakesink name=sink",
                  {"a", "b", "c"});
  core.rig.run(20);
  CHECK_LE(core.rig.figures(12).worst_ms, 3 * kWorkMs + kPeriodMs);
  CHECK_GE(core.rig.figures(12).fps, 0.9 * 1000 / (3 * kWorkMs));
  CHECK(g_strcmp0(gst_structure_get_string(core.rig.stats("gate").get(), "bottleneck"),
                  "the processors") == 0);
}

TEST_CASE(slow_stages_behind_a_leaky_one_put_no_limit_on_a_display) {
  SharedCore core(
      "tee name=t ! jitfilter ! fakesink name=sink  t. ! jitfilter leaky=downstream "
      "max-size-buffers=1 ! " +
          SharedCore::stage("a") + "jitfilter ! " + SharedCore::stage("b") + "fakesink",
      {"a", "b"});
  core.rig.run(8);
  CHECK_GE(core.rig.figures(1).fps, kFps - 0.01);
}

TEST_CASE(kernel_tells_computing_from_sleeping) {
  use_thread_usage(nullptr);
  const ThreadUsage before = thread_usage().value_or(ThreadUsage{});
  burn(20);
  spend(200);
  const ThreadUsage after = thread_usage().value_or(ThreadUsage{});
  CHECK_GE(to_seconds(after.computing - before.computing), 0.02);
  CHECK_LE(to_seconds(after.computing - before.computing), 0.2);
}

}  // namespace
}  // namespace jit::test
