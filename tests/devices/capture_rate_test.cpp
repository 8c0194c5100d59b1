// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/core/control/capture_rate.hpp"

#include <gtest/gtest.h>

#include <random>

namespace jit {
namespace {

using Need = CaptureRate::Need;

// A camera that does as it is told.
struct Camera {
  explicit Camera(std::vector<double> offered = {2, 5, 10, 15, 30}) : rates(std::move(offered)) {
    restart();
  }

  void restart() {
    law.restart(time, rates);
    rate = rates.back();
  }

  void frame(const std::optional<Need>& need) {
    time += scale(1s, 1 / rate);
    if (const auto step = law.observe(time, need)) {
      rate = rates.at(*step);
      ++changes;
    }
  }

  void run(Duration length, const std::optional<Need>& need) {
    for (const Time end = time + length; time < end;) frame(need);
  }

  std::vector<double> rates;
  CaptureRate law;
  Time time;
  double rate = 0;
  int changes = 0;
};

TEST(CaptureRate, SettlesAtTheLowestRateWithTwoFramesAResult) {
  const std::vector<std::pair<Duration, double>> cases{{0ms, 30},   {20ms, 30},  {130ms, 30},
                                                       {140ms, 15}, {200ms, 10}, {390ms, 10},
                                                       {400ms, 5},  {1s, 2},     {1h, 2}};
  for (const auto& [bottleneck, expected] : cases) {
    Camera camera;
    camera.run(60s, Need{bottleneck});
    EXPECT_EQ(camera.rate, expected) << bottleneck.count();
    EXPECT_EQ(camera.changes, expected == 30 ? 0 : 1);
  }
}

TEST(CaptureRate, FallsLateAndRisesWithTheNextFrame) {
  Camera camera;
  camera.run(4900ms, Need{500ms});
  EXPECT_EQ(camera.rate, 30);
  camera.run(200ms, Need{500ms});
  EXPECT_EQ(camera.rate, 5);
  camera.frame(Need{150ms});
  EXPECT_EQ(camera.rate, 15);
  camera.frame(Need{});
  EXPECT_EQ(camera.rate, 30);
}

TEST(CaptureRate, FallsOnlyAsFarAsTheWholeWaitAllows) {
  Camera camera;
  camera.run(2s, Need{1s});
  camera.frame(Need{200ms});
  camera.run(3500ms, Need{1s});
  EXPECT_EQ(camera.rate, 10);
}

TEST(CaptureRate, AnUnknownNeedKeepsTheRateAndRestartsTheWait) {
  Camera camera;
  camera.run(4s, Need{500ms});
  camera.frame(std::nullopt);
  camera.run(4s, Need{500ms});
  EXPECT_EQ(camera.rate, 30);
  camera.run(2s, Need{500ms});
  camera.run(60s, std::nullopt);
  EXPECT_EQ(camera.rate, 5);
}

TEST(CaptureRate, MaxRateNeedsNoFramesToSpare) {
  Camera camera({5, 15000.0 / 1001, 30});
  camera.run(6s, Need{10ms, 15});
  EXPECT_NEAR(camera.rate, 15, 0.1);
  camera.frame(Need{10ms, 16});
  EXPECT_EQ(camera.rate, 30);
}

TEST(CaptureRate, JitterAroundAThresholdMovesItAtMostOnce) {
  for (unsigned seed = 1; seed <= 40; ++seed) {
    std::mt19937 random(seed);
    std::uniform_real_distribution<double> jitter(0.9, 1.1);
    Camera camera({5, 10, 30});
    const Duration usual = 180ms + seed * 2ms;
    for (int second = 0; second < 3600; ++second)
      camera.run(1s, Need{scale(usual, jitter(random))});
    EXPECT_LE(camera.changes, 1) << seed;
  }
}

TEST(CaptureRate, ALoadThatComesAndGoesSoonMovesItNoMore) {
  Camera camera;
  for (int round = 0; round < 100; ++round) {
    camera.run(30s, Need{500ms});
    camera.run(5s, Need{20ms});
  }
  EXPECT_EQ(camera.changes, 6);

  // A fall that lasts restores the short wait.
  camera.run(200s, Need{500ms});
  camera.frame(Need{20ms});
  camera.run(6s, Need{500ms});
  EXPECT_EQ(camera.rate, 5);
}

TEST(CaptureRate, ACameraThatRestartsAtEachFallIsAskedEverMoreRarely) {
  Camera camera;
  while (camera.time < Time(1h)) {
    camera.frame(Need{500ms});
    if (camera.rate < 30) camera.restart();
  }
  EXPECT_GE(camera.changes, 20);
  EXPECT_LE(camera.changes, 5 + 3600 / 160);
}

TEST(CaptureRate, WithoutAChoiceItAsksForNothing) {
  Camera camera({30});
  camera.run(60s, Need{1s});
  EXPECT_EQ(camera.changes, 0);
  camera.law.restart(camera.time, {});
  camera.run(60s, Need{1s});
  EXPECT_EQ(camera.changes, 0);
}

}  // namespace
}  // namespace jit
