// SPDX-License-Identifier: LGPL-2.1-or-later

// Cameras that take turns, on a model of a system that serves every thread alike.

#include <gtest/gtest.h>

#include <algorithm>
#include <deque>
#include <utility>

#include "gst/core/sched/overload.hpp"
#include "gst/core/sched/scheduler.hpp"

namespace jit {
namespace {

constexpr Duration kPeriod = 33ms;
constexpr Duration kTick = 1ms;
constexpr double kProcessors = 2;

enum class Work : std::uint8_t { kComputes, kSleeps, kSpins };

// A gate and its one stage.
struct Camera {
  Duration cost = 40ms;
  Work work = Work::kComputes;
  double weight = 1;

  std::optional<Time> slot = {};
  std::optional<Time> running = {};  ///< The capture of the frame.
  Duration left{};
  std::uint64_t admitted = 0;
  Overload::Usage usage = {};
  int results = 0;
  Duration ages{};

  [[nodiscard]] double mean_ms() const { return 1000 * to_seconds(ages) / results; }
};

struct Machine {
  void add(int count, const Camera& camera = {}) {
    cameras.insert(cameras.end(), count, camera);
    gates.resize(cameras.size());
    stages.resize(cameras.size());
    overload.set_processors(kProcessors);
    scheduler.set_places(kProcessors);
  }

  // The results are those of this run alone.
  void run(Duration span) {
    for (Camera& camera : cameras) camera.results = 0, camera.ages = 0ns;
    for (const Time end = now + span; now < end; now += kTick) {
      for (UnitId id = 0; id < cameras.size(); ++id) capture(id);
      for (UnitId id = 0; id < cameras.size(); ++id) admit(id);
      const auto threads = std::ranges::count_if(
          cameras, [](const Camera& each) { return each.running && each.work != Work::kSleeps; });
      const double speed = std::min(1.0, kProcessors / static_cast<double>(threads + rivals));
      for (UnitId id = 0; id < cameras.size(); ++id) work(id, speed);
    }
  }

  void capture(UnitId id) {
    if ((now.time_since_epoch() + 4ms * id) % kPeriod == 0ns) cameras[id].slot = now;
  }

  void admit(UnitId id) {
    Camera& camera = cameras[id];
    if (camera.running || !camera.slot) return;
    overload.note_frame(now, id);
    if (const auto share = overload.share(id)) {
      scheduler.review(now);
      if (!scheduler.may_admit(gates[id], *camera.slot, share->work, now)) return;
      scheduler.occupy(stages[id], {}, now);
    }
    scheduler.forget(gates[id], now);
    scheduler.set_weight(gates[id], camera.weight);
    overload.describe(now, id, {kPeriod, camera.weight, takes_turns, ++camera.admitted});
    camera.running = std::exchange(camera.slot, std::nullopt);
    camera.left = camera.cost;
  }

  void work(UnitId id, double speed) {
    Camera& camera = cameras[id];
    if (!camera.running) return;
    const Duration served = scale(kTick, speed);
    camera.usage.working += kTick;
    if (camera.work != Work::kSleeps) {
      camera.usage.computing += served;
      camera.usage.queuing += kTick - served;
    }
    camera.left -= camera.work == Work::kComputes ? served : kTick;
    if (camera.left > 0ns) return;
    ++camera.results;
    camera.ages += now + kTick - *camera.running;
    camera.running.reset();
    scheduler.vacate(stages[id]);
    ++camera.usage.frames;
    if (now - camera.usage.since >= Overload::kReportInterval)
      overload.report(now, id, &camera, std::exchange(camera.usage, {now}));
  }

  [[nodiscard]] int results() const {
    int all = 0;
    for (const Camera& camera : cameras) all += camera.results;
    return all;
  }

  bool takes_turns = true;
  int rivals = 0;
  std::deque<Camera> cameras = {};
  std::deque<Scheduler::Task> gates = {};
  std::deque<Scheduler::Task> stages = {};
  Overload overload = {};
  Scheduler scheduler = {};
  Time now = {};
};

// The same cameras with turns, and without.
struct Race {
  void add(int count, const Camera& camera = {}) {
    turns.add(count, camera);
    free.add(count, camera);
  }
  void run(Duration span) {
    for (Machine* machine : {&turns, &free}) {
      machine->run(10s);
      machine->run(span);
    }
  }

  Machine turns;
  Machine free{.takes_turns = false};
};

TEST(Crowd, FramesRunStraightThroughAtTheSameRate) {
  for (const int cameras : {3, 8, 64}) {
    Race race;
    race.add(cameras);
    race.run(60s);
    EXPECT_GE(race.turns.results(), 0.98 * race.free.results());
    for (const Camera& camera : race.turns.cameras) {
      EXPECT_LE(camera.mean_ms(), 40 + 33) << cameras;
      EXPECT_NEAR(camera.results, 60 * 50.0 / cameras, 0.03 * 60 * 50 / cameras + 1);
    }
    EXPECT_GE(race.free.cameras[0].mean_ms(), 20 * cameras);
  }
}

// Running free, each frame takes 4.8 s, for which its gate is silent.
TEST(Crowd, TurnsBeginHoweverSlowTheFramesHaveBecome) {
  Machine machine;
  machine.add(64, {.cost = 150ms});
  machine.run(20s);
  machine.run(20s);
  for (const Camera& camera : machine.cameras) EXPECT_LE(camera.mean_ms(), 150 + 33);
}

TEST(Crowd, SharesTimeByWeight) {
  Machine machine;
  machine.add(4);
  machine.add(2, {.cost = 80ms});
  machine.add(1, {.weight = 2});
  machine.run(10s);
  machine.run(60s);
  EXPECT_NEAR(machine.cameras[4].results, machine.cameras[0].results / 2.0, 10);
  EXPECT_NEAR(machine.cameras[6].results, machine.cameras[0].results * 2, 30);
}

TEST(Crowd, StaysOutOfAMachineThatKeepsUp) {
  Machine machine;
  machine.add(8, {.cost = 7ms});
  machine.run(20s);
  EXPECT_FALSE(machine.overload.crowded());
}

TEST(Crowd, SlowsNeitherSleepersNorThoseWhoNeedLittle) {
  Race race;
  race.add(4, {.cost = 100ms, .work = Work::kSleeps});
  race.add(1, {.cost = 3ms});
  race.add(8);
  race.run(30s);
  for (std::size_t i = 0; i < 5; ++i) {
    EXPECT_GE(race.turns.cameras[i].results, race.free.cameras[i].results);
    EXPECT_LE(race.turns.cameras[i].mean_ms(), race.free.cameras[i].mean_ms() + 1);
  }
  EXPECT_LE(race.turns.cameras[5].mean_ms(), race.free.cameras[5].mean_ms() / 2);
}

TEST(Crowd, TellsWaitsForLocksFromWaitsForDevices) {
  Overload overload;
  overload.set_processors(2);
  constexpr UnitId kCameras = 64;
  Time now;
  // The first camera sleeps in every frame. The others do so for longer, in one frame of three.
  // The reports date from before any trial, which would end the turns.
  for (std::uint64_t frame = 1; frame <= 6; ++frame) {
    for (UnitId id = 0; id < kCameras; ++id) {
      const Duration stray = (id + frame) % 3 == 0 ? 200ms : 0ms;
      const Duration slept = id == 0 ? 20ms : stray;
      overload.describe(now, id, {kPeriod, 1, true, frame});
      overload.report(now, id, &overload, {Time{}, 1, 1240ms + slept, 40ms, 1200ms});
    }
    now += 1300ms;
    if (frame < 3) continue;
    EXPECT_FALSE(overload.share(0));
    for (UnitId id = 1; id < kCameras; ++id) EXPECT_TRUE(overload.share(id)) << id;
  }
}

TEST(Crowd, ShortFramesDoNotWaitBehindLongOnes) {
  Race race;
  race.add(1, {.cost = 12ms});
  race.add(7, {.cost = 600ms});
  race.run(60s);
  EXPECT_GE(race.turns.cameras[0].results, race.free.cameras[0].results);
  EXPECT_GE(race.turns.cameras[1].results, 0.85 * race.free.cameras[1].results);
}

TEST(Crowd, GivesUpOnBusyWaitsAndBesideRivals) {
  for (const auto& [work, rivals] : {std::pair(Work::kSpins, 0), std::pair(Work::kComputes, 4)}) {
    Race race;
    race.add(8, {.work = work});
    race.turns.rivals = race.free.rivals = rivals;
    race.run(600s);
    EXPECT_GE(race.turns.results(), 0.95 * race.free.results()) << rivals;
  }
}

TEST(Crowd, ComesBackOnceTheRivalsHaveGone) {
  Machine machine{.rivals = 4};
  machine.add(8);
  machine.run(30s);
  machine.rivals = 0;
  machine.run(60s);
  machine.run(10s);
  EXPECT_LE(machine.cameras[0].mean_ms(), 40 + 33);
}

TEST(Crowd, OnePlaceAdmitsOneFrame) {
  Scheduler scheduler;
  Scheduler::Task first;
  Scheduler::Task fresher;
  const Time now(1s);
  EXPECT_TRUE(scheduler.may_admit(first, now - 10ms, 40ms, now));
  // The first frame has not reached its stage yet.
  EXPECT_FALSE(scheduler.may_admit(fresher, now, 40ms, now));
  scheduler.forget(first, now);
  EXPECT_EQ(scheduler.next(now), &fresher);
}

TEST(Crowd, HungStagesLoseTheirPlaces) {
  Machine machine;
  machine.add(8);
  machine.run(10s);
  for (std::size_t i = 0; i < 3; ++i) machine.cameras[i] = {.cost = 1h, .work = Work::kSleeps};
  machine.run(5s);
  machine.run(10s);
  EXPECT_GE(machine.results(), 490);
}

}  // namespace
}  // namespace jit
