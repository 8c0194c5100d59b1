// SPDX-License-Identifier: LGPL-2.1-or-later

// The parts of the control law, one at a time.

#include <gtest/gtest.h>

#include <initializer_list>

#include "gst/core/control/admission.hpp"
#include "gst/core/control/consensus.hpp"
#include "gst/core/control/declared_latency.hpp"
#include "gst/core/control/estimator.hpp"
#include "gst/core/control/hold.hpp"
#include "gst/core/control/recent.hpp"
#include "gst/core/control/schedule.hpp"
#include "gst/core/control/stall_timer.hpp"

namespace jit {
namespace {

Time at(Duration since_start) { return Time(since_start); }

Estimator after(std::initializer_list<Duration> samples) {
  Estimator estimator;
  for (const Duration sample : samples) estimator.add(sample);
  return estimator;
}

TEST(Estimator, ShrugsOffOneOutlierAndFollowsAStep) {
  EXPECT_LT(after({20ms, 21ms, 150ms, 20ms}).mean(), 23ms);
  EXPECT_EQ(after({20ms, 21ms, 150ms}).cautious(), 150ms);
  EXPECT_EQ(after({20ms, 21ms, 150ms, 150ms}).mean(), 150ms);
  EXPECT_EQ(after({150ms, 150ms, 20ms, 20ms}).mean(), 20ms);
}

Bottleneck claim(UnitId owner, std::uint64_t sequence, Duration time) {
  return {owner, sequence, time, 1s, "stage"};
}

Duration slowest(const Consensus& consensus, Time now) {
  const Bottleneck* best = consensus.current(now);
  return best != nullptr ? best->time : 0ms;
}

TEST(Consensus, KeepsTheMaximumAndPassesOnOnlyNews) {
  Consensus consensus(1);
  EXPECT_TRUE(consensus.receive(at(0s), claim(2, 1, 100ms)));
  EXPECT_FALSE(consensus.receive(at(0s), claim(2, 1, 100ms)));
  EXPECT_FALSE(consensus.receive(at(0s), claim(3, 1, 50ms)));
  EXPECT_FALSE(consensus.offer(at(0s), 102ms, "self"));
  EXPECT_TRUE(consensus.offer(at(0s), 200ms, "self"));
  EXPECT_EQ(slowest(consensus, at(0s)), 200ms);
}

TEST(Consensus, FallsOnTheOwnersWordAndIgnoresItsOlderOne) {
  Consensus consensus(1);
  consensus.receive(at(0s), claim(2, 1, 300ms));
  EXPECT_TRUE(consensus.receive(at(0s), claim(2, 3, 10ms)));
  EXPECT_TRUE(consensus.offer(at(0s), 40ms, "self"));
  EXPECT_FALSE(consensus.receive(at(0s), claim(2, 2, 300ms)));
  EXPECT_EQ(slowest(consensus, at(0s)), 40ms);
}

TEST(Consensus, LapsesWhenTheOwnerIsGone) {
  Consensus consensus(1);
  consensus.receive(at(0s), claim(2, 1, 300ms));
  EXPECT_FALSE(consensus.offer(at(900ms), 40ms, "self"));
  EXPECT_EQ(consensus.current(at(1100ms)), nullptr);
  EXPECT_TRUE(consensus.offer(at(1100ms), 40ms, "self"));
}

TEST(Schedule, CountsNoWaitAsWorkAndOnlyBackpressureAsDelay) {
  for (const bool synced : {false, true}) {
    Schedule schedule;
    schedule.start(at(0ms));
    schedule.begin_wait(at(10ms), synced ? std::optional(at(200ms)) : std::nullopt);
    schedule.finish(at(200ms));
    EXPECT_EQ(schedule.cost().mean(), 10ms);
    EXPECT_EQ(schedule.plan(at(200ms)).last_done, at(synced ? 10ms : 200ms));
  }
}

TEST(Schedule, LearnsNothingFromASpoiledItem) {
  Schedule schedule;
  schedule.start(at(0s));
  schedule.interrupt(at(1s));
  schedule.finish(at(5s));
  EXPECT_FALSE(schedule.cost().known());
}

TEST(Admission, PostponesByTheSurplusFramesOnce) {
  Admission admission;
  admission.configure({.policy = Policy::kReactive});
  admission.receive(at(0s), {{}, claim(2, 1, 100ms)});
  admission.admitted(at(0s), at(0s), {});
  EXPECT_EQ(admission.judge(at(1ms), {}, {}).recheck, at(100ms));

  // 250 ms of work hold 3 frames at best, so 5 are 2 too many.
  const Outbox congestion{Sync{2, 1, 100ms, 250ms, 5, {}}, {}};
  admission.receive(at(10ms), congestion);
  admission.receive(at(20ms), congestion);
  EXPECT_EQ(admission.judge(at(30ms), {}, {}).recheck, at(300ms));
}

TEST(Hold, LetsGoEarlyByTheSourcesOwnTime) {
  Hold hold;
  hold.begin(at(0ms));
  hold.end(at(100ms), at(100ms));
  hold.begin(at(130ms));
  EXPECT_EQ(hold.release_at(at(300ms), 100ms), at(270ms));
}

TEST(Hold, GivesUpOnAStuckDomainAndThenLetsFramesPass) {
  Hold hold;
  hold.begin(at(0s));
  const Time release = hold.release_at(at(1h), 10ms);
  EXPECT_LE(release, at(2s));
  hold.end(release, at(1h));
  hold.begin(release);
  EXPECT_EQ(hold.release_at(at(1h), 10ms), release);
}

class Declaring : public testing::Test {
 protected:
  // Returns how often the value has changed.
  int feed(Duration needed, int results) {
    int changes = 0;
    for (int i = 0; i < results; ++i) {
      const Duration before = latency.value();
      now += 33ms;
      changes += latency.observe(now, needed, 33ms, now - needed) ? 1 : 0;
      EXPECT_GE(latency.value(), before - 33ms);
    }
    return changes;
  }

  DeclaredLatency latency;
  Time now;
};

TEST_F(Declaring, RisesAtOnceAndThenStays) {
  EXPECT_EQ(feed(200ms, 2), 1);
  EXPECT_GE(latency.value(), 200ms);
  EXPECT_EQ(feed(190ms, 100) + feed(205ms, 100) + feed(900ms, 1) + feed(200ms, 100), 0);
}

TEST_F(Declaring, FallsInStepsThatSinksForgive) {
  feed(300ms, 10);
  feed(10ms, 70);
  EXPECT_LE(latency.value(), 16ms);
}

TEST_F(Declaring, IgnoresTheFramesThatAStallCatchesOnTheirWay) {
  feed(100ms, 10);
  now += 10s;
  EXPECT_EQ(feed(10100ms, 5) + feed(100ms, 10), 0);
}

TEST_F(Declaring, FollowsALeapThatLastsAndEndsItWithOneResult) {
  feed(100ms, 10);
  for (int result = 0; result < 3; ++result) {
    EXPECT_LE(latency.value(), 104ms);
    now += 3s;
    latency.observe(now, 3s, 3s, now - 3s);
  }
  EXPECT_GE(latency.value(), 3s);
  EXPECT_FALSE(latency.anticipate(now, 2800ms));
  EXPECT_TRUE(latency.anticipate(now, 100ms));
  EXPECT_EQ(latency.value(), 104ms);
}

TEST_F(Declaring, ForgetsThePeakOfASlowStreamWithinASecond) {
  feed(550ms, 2);
  for (int result = 0; result < 4; ++result) {
    now += 250ms;
    latency.observe(now, 150ms, 250ms, now - 150ms);
  }
  EXPECT_EQ(latency.value(), 156ms);
}

TEST_F(Declaring, HasALimit) {
  feed(1h, 10);
  EXPECT_EQ(latency.value(), DeclaredLatency::kLongest);
}

TEST(Recent, SummarisesTheLastSecondsAndDecaysWhenStalled) {
  Recent recent;
  for (int i = 0; i < 500; ++i) recent.add({at(i * 40ms), i < 300 ? 9s : 100ms, 1ms, 2ms});
  recent.add({at(20s), 500ms, 1ms, 2ms});
  recent.add({at(20040ms), 500ms, 1ms, 2ms});
  const Recent::Summary summary = recent.summary(at(20050ms));
  EXPECT_NEAR(summary.rate, 25, 0.01);
  EXPECT_NEAR(to_seconds(summary.age_mean), 0.106, 0.001);
  EXPECT_EQ(summary.age_p99, 500ms);
  EXPECT_NEAR(recent.summary(at(22580ms)).rate, 12.5, 0.01);
  EXPECT_EQ(recent.summary(at(25050ms)).rate, 0);
}

TEST(Recent, AVerySlowStageKeepsItsRateForThreeGaps) {
  Recent recent;
  for (int i = 0; i < 3; ++i) recent.add({at(i * 8s)});
  EXPECT_EQ(recent.summary(at(24s)).rate, 0.125);
  EXPECT_EQ(recent.summary(at(40s)).rate, 0);
}

int looks_until_overdue(StallTimer timer) {
  while (!timer.overdue()) timer.look(false, true);
  return timer.stalled();
}

TEST(StallTimer, FollowsTheStreamsPaceAndForgetsAStall) {
  StallTimer timer;
  EXPECT_EQ(looks_until_overdue(timer), 30);
  for (int i = 0; i < 3; ++i) timer.look(true, true);
  EXPECT_EQ(looks_until_overdue(timer), 5);
  for (int i = 1; i <= 8; ++i) timer.look(i == 8, true);
  EXPECT_EQ(looks_until_overdue(timer), 21);
  for (int i = 0; i < 8; ++i) timer.look(true, true);
  for (int i = 0; i < 100; ++i) timer.look(false, false);
  EXPECT_EQ(looks_until_overdue(timer), 5);
}

TEST(Staleness, IsTheAgeOfTheNewestResultOverTime) {
  Staleness staleness;
  EXPECT_EQ(staleness.until(at(0s)), std::nullopt);
  staleness.add(at(0s), 100ms);
  EXPECT_EQ(staleness.until(at(0s)), (Staleness::Summary{100ms, 100ms}));
  for (int i = 1; i < 25; ++i) {
    staleness.add(at(i * 40ms), 100ms);
    staleness.add(at(i * 40ms + 10ms), 500ms);  // It was overtaken.
  }
  const Staleness::Summary steady{120ms, 139600us};
  EXPECT_EQ(staleness.until(at(1s)), steady);
  // Another second at 140 to 1140 ms, of which the last 20 ms are 1% of all.
  EXPECT_EQ(staleness.until(at(2s)), (Staleness::Summary{380ms, 1120ms}));

  Staleness ended = staleness;
  ended.stop(at(1s));
  ended.add(at(9s), 100ms);
  EXPECT_EQ(ended.until(at(9040ms)), steady);
  staleness.restart(at(2s));
  EXPECT_EQ(staleness.until(at(3s)), (Staleness::Summary{1640ms, 2130ms}));
}

TEST(Staleness, AgreesWithALookAtEveryMillisecond) {
  for (const int spread : {2, 30, 700}) {
    Staleness staleness;
    std::vector<Duration> looks;
    Duration now{};
    Duration captured = -1h;
    for (int i = 0; i < 300; ++i) {
      const Duration age = 200ms + i * 37 % spread * 1ms;
      staleness.add(at(now), age);
      captured = std::max(captured, now - age);
      for (int gap = 1 + i * 53 % spread; gap > 0; --gap, now += 1ms)
        looks.push_back(now + 500us - captured);
    }
    const Staleness::Summary seen = staleness.until(at(now)).value_or(Staleness::Summary{});
    EXPECT_NEAR(to_seconds(seen.mean), to_seconds(mean_of(looks, std::identity())), 1e-6);
    EXPECT_NEAR(to_seconds(seen.p99) / to_seconds(p99_of(looks, std::identity())), 1, 0.02);
  }
}

TEST(Recent, StalenessGrowsInAStallAndRemembersIt) {
  Recent recent;
  for (int i = 0; i <= 500; ++i) recent.add({at(i * 40ms), 100ms});
  EXPECT_EQ(recent.summary(at(20s)).staleness, (Staleness::Summary{120ms, 139600us}));
  EXPECT_EQ(recent.summary(at(25s)).staleness, (Staleness::Summary{1360ms, 5s}));
  // The last 5 s are 4 s of the stall, at 6.1 to 10.1 s, and 1 s at 120 ms.
  for (int i = 0; i <= 25; ++i) recent.add({at(30s + i * 40ms), 100ms});
  EXPECT_EQ(recent.summary(at(31s)).staleness, (Staleness::Summary{6504ms, 10050ms}));
}

}  // namespace
}  // namespace jit
