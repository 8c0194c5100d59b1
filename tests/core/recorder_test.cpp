// SPDX-License-Identifier: LGPL-2.1-or-later

#include <gtest/gtest.h>

#include <functional>
#include <random>

#include "gst/core/control/cadence.hpp"
#include "gst/core/control/recorder_pace.hpp"

namespace jit {
namespace {

constexpr Duration kFramePeriod = 33ms;

// When a recorder that takes `cost(n)` for frame n is found too slow, if within a minute.
std::optional<double> verdict(Patience patience, const std::function<Duration(int)>& cost) {
  RecorderPace pace;
  Time free;
  for (int frame = 0; free < Time(60s); ++frame) {
    const Time arrived(frame * kFramePeriod);
    const Time start = std::max(free, arrived);
    pace.admitted(start, start - arrived, patience);
    if (pace.too_slow()) return to_seconds(start.time_since_epoch());
    free = start + cost(frame);
  }
  return std::nullopt;
}

TEST(Recorders, OutlastStallsWhereverTheyFall) {
  for (const Patience patience : {Patience::kShort, Patience::kLong}) {
    EXPECT_FALSE(verdict(patience, [](int frame) { return frame == 0 ? 5s : 20ms; }));
    EXPECT_FALSE(verdict(patience, [](int frame) { return frame % 400 == 50 ? 5s : 5ms; }));
    EXPECT_FALSE(verdict(patience, [](int frame) { return frame == 50 ? 9s : 32ms; }));
  }
}

TEST(Recorders, OutlastJitterAndAStallOfManySlowWrites) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    std::mt19937 random(seed);
    std::exponential_distribution<double> share(1.0);
    EXPECT_FALSE(verdict(Patience::kLong, [&](int) { return scale(28ms, share(random)); })) << seed;
  }
  const auto slow_spell = [](int frame) { return frame >= 50 && frame < 75 ? 200ms : 5ms; };
  EXPECT_FALSE(verdict(Patience::kLong, slow_spell));
  EXPECT_TRUE(verdict(Patience::kShort, slow_spell));
}

TEST(Recorders, ThatCannotKeepUpAreFoundOut) {
  EXPECT_LT(verdict(Patience::kLong, [](int) { return 110ms; }).value_or(99), 1.5);
  // As an encoder does, it takes its first frames for nothing.
  EXPECT_LT(verdict(Patience::kLong, [](int n) { return n < 47 ? 0ms : 110ms; }).value_or(99), 8.5);
  EXPECT_LT(verdict(Patience::kLong, [](int) { return 34ms; }).value_or(99), 25);
  EXPECT_FALSE(verdict(Patience::kEndless, [](int) { return 110ms; }));
}

TEST(Recorders, WithAFullBufferAreFoundOutByTheirLosses) {
  RecorderPace pace;
  for (int frame = 0; frame < 10; ++frame) {
    pace.lost();
    pace.admitted(Time(frame * 100ms), 50ms, Patience::kLong);
  }
  EXPECT_TRUE(pace.too_slow());
}

TEST(Recorders, GetEveryFrameAgainOnceTheyHaveTimeToSpare) {
  RecorderPace pace;
  Time now;
  for (; !pace.too_slow(); now += 200ms)
    pace.admitted(now, now.time_since_epoch() / 2, Patience::kShort);
  const auto run = [&](Duration cost) {
    for (const Time end = now + 3s; now < end; now += kFramePeriod)
      pace.arrived(now, cost, kFramePeriod);
  };
  EXPECT_TRUE(pace.horizon(now, Patience::kLong));
  run(32ms);
  EXPECT_FALSE(pace.queues(now));
  run(20ms);
  EXPECT_TRUE(pace.queues(now));
}

TEST(Recorders, HaveRoomForTenSecondsOfLargeFrames) {
  EXPECT_EQ(RecorderPace::room(1000, 40ms), std::size_t{128} << 20U);
  EXPECT_EQ(RecorderPace::room(4'000'000, 40ms), 1'000'000'000U);
}

TEST(Refills, MakeUpTheRateAndAddNothingForJitter) {
  for (const auto& [camera_period, expected] : {std::pair(100ms, 2 * 999), {40ms, 199}}) {
    Refill refill;
    int added = 0;
    for (int frame = 0; frame < 1000; ++frame)
      added += refill.missing(frame * camera_period, 30, 1);
    EXPECT_NEAR(added, expected, 1);
  }
  Refill refill;
  int added = 0;
  for (int frame = 0; frame < 1000; ++frame)
    added += refill.missing(frame * 40ms + (frame % 2 == 0 ? 0ms : 21ms), 25, 1);
  EXPECT_LE(added, 1);
  EXPECT_EQ(refill.missing(1h, 25, 1), 0);
}

TEST(Refills, AddNothingForLaterBursts) {
  Refill refill;
  int added = 0;
  for (int frame = 0; frame < 1000; ++frame)
    added += refill.missing((frame % 10 < 5 ? frame : frame / 10 * 10 + 9) * 40ms, 25, 1);
  EXPECT_EQ(added, 4);
}

}  // namespace
}  // namespace jit
