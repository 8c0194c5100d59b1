// SPDX-License-Identifier: LGPL-2.1-or-later

// A month without a restart, in virtual time: the last day must be like the first.

#include <gtest/gtest.h>

#include <array>

#include "gst/core/control/cadence.hpp"
#include "gst/core/control/clock_offset.hpp"
#include "gst/core/sched/scheduler.hpp"
#include "tests/core/simulation.hpp"

namespace jit::test {
namespace {

constexpr double kHour = 3600;
constexpr double kDay = 24 * kHour;
constexpr double kMonth = 31 * kDay;
constexpr Time kUptime(24h * 365 * 10);

Outcome expect_no_drift(Model model) {
  model.seconds = kMonth;
  model.records = [](double second) { return second < kDay || second >= kMonth - kDay; };
  Outcome outcome = simulate(model);
  const auto first = outcome.between(kSettled, kDay);
  const auto last = outcome.between(kMonth - kDay, kMonth);
  EXPECT_NEAR(last.mean_ms, first.mean_ms, 0.01 * first.mean_ms);
  EXPECT_NEAR(last.fps, first.fps, 0.01 * first.fps);
  EXPECT_LE(outcome.most_in_flight, 3 * model.stages.size());
  return outcome;
}

TEST(Month, OfAChain) { expect_no_drift(chain_of({45, 70, 110}, 0.2)); }

TEST(Month, OfTheReactivePolicy) {
  Model chain = chain_of({110, 450}, 0.05);
  chain.fps = 10;
  chain.settings.policy = Policy::kReactive;
  expect_no_drift(chain);
}

TEST(Month, OfTwoAlignedCamerasWhoseClocksDiffer) {
  const Outcome outcome = expect_no_drift({.stages = {{steady(20, 0.1)},
                                                      {.cost = steady(60, 0.1), .speed = 1.0003},
                                                      {steady(450, 0.1), {0, 1}}},
                                           .align = Align::kTimestamp,
                                           .fps = 10});
  EXPECT_LE(outcome.discarded, outcome.admitted / 100);
}

TEST(Month, AtALimitedRate) {
  Model chain = chain_of({5});
  chain.fps = 10;
  chain.settings.max_rate = 0.7;
  EXPECT_NEAR(static_cast<double>(expect_no_drift(chain).admitted), 0.7 * kMonth, 2);
}

TEST(Month, OfAWishedRate) {
  constexpr auto kFrames = static_cast<std::int64_t>(kMonth * 30'000 / 1001);
  Cadence cadence;
  double taken = 0;
  for (std::int64_t frame = 0; frame < kFrames; ++frame)
    taken += cadence.take(1'001'000'000ns * frame / 30, 33'366'667ns, 7) ? 1 : 0;
  EXPECT_NEAR(taken, 7 * kMonth, 2);
}

TEST(Month, OfAPeersDriftingClock) {
  ClockOffset offset;
  const auto theirs = [](Time ours) { return ours - 5000h + scale(ours - kUptime, 1e-4); };
  for (Time asked = kUptime; asked < kUptime + scale(1s, kMonth); asked += 250ms) {
    offset.observe(asked, theirs(asked + 1ms), asked + 3ms);
    ASSERT_LT(abs(offset.value() - (theirs(asked) - asked)), 2ms);
  }
}

TEST(Month, OfAPoolSharedByWeight) {
  constexpr std::array kWeights{0.001, 1.0, 2.0};
  Scheduler scheduler;
  std::array<Scheduler::Task, kWeights.size()> tasks;
  Time now = kUptime;
  for (std::size_t i = 0; i < tasks.size(); ++i) {
    scheduler.set_weight(tasks[i], kWeights[i]);
    scheduler.update(tasks[i], {Next::kOffer}, now);
  }
  const auto run = [&](double seconds) {
    std::array<double, kWeights.size()> frames{};
    for (const Time end = now + scale(1s, seconds); now < end;) {
      scheduler.review(now);
      Scheduler::Task& task = *scheduler.take(now);
      now += 100ms;
      scheduler.finish(task, 1, now);
      scheduler.update(task, {Next::kOffer}, now);
      ++frames.at(&task - tasks.data());
    }
    return frames;
  };
  run(kMonth - kHour);
  const auto frames = run(kHour);
  for (std::size_t i = 0; i < tasks.size(); ++i)
    EXPECT_NEAR(frames[i], 10 * kHour * kWeights[i] / 3.001, 2);
  EXPECT_NEAR(to_seconds(tasks[2].turn().period), 0.15, 0.01);
}

}  // namespace
}  // namespace jit::test
