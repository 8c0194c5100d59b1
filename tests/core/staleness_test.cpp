// SPDX-License-Identifier: LGPL-2.1-or-later

// The default law against a leaky queue at each stage, and against one before them all.

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <iostream>

#include "gst/core/control/arrivals.hpp"
#include "tests/core/simulation.hpp"

namespace jit::test {
namespace {

/// The first stage is the gate's own.
Model stages_of(const std::vector<double>& costs_ms, double cv, bool computes = false) {
  Model model;
  for (const double ms : costs_ms) {
    model.stages.push_back({.cost = steady(ms, cv), .computes = computes});
    if (model.stages.size() > 1) model.stages.back().inputs = {model.stages.size() - 2};
  }
  return model;
}

Outcome::Figures under(Recipe recipe, Model model) {
  model.recipe = recipe;
  return simulate(model).between(2 * kSettled, model.seconds);
}

double over_leaky(const Model& model) {
  return under(Recipe::kJit, model).staleness_ms /
         std::min(under(Recipe::kLeakyEach, model).staleness_ms,
                  under(Recipe::kLeakyOnce, model).staleness_ms);
}

// One to five stages of 5 to 250 ms, behind a camera of 10 to 60 fps. A third of the cameras stall,
// and a third of the chains compute on one to four processors.
// It is erratic if its costs vary by 30%.
std::pair<Model, bool> random_model(int seed) {
  Random random(seed);
  // The standard's distributions differ between libraries.
  const auto between = [&](double min, double max) {
    return min + (max - min) * static_cast<double>(random() % 1000) / 1000;
  };
  std::vector<double> costs(1 + random() % 5);
  for (double& ms : costs) ms = 5 * std::pow(50, between(0, 1));
  const double cv = std::array{0.01, 0.05, 0.1, 0.2, 0.3}.at(random() % 5);
  Model model = stages_of(costs, cv, seed % 3 == 2);
  model.fps = between(10, 60);
  model.seconds = 200;
  model.seed = seed;
  if (seed % 3 == 1) model.stalls = {between(0.1, 0.5), between(1, 3)};
  model.processors = 1 + random() % 4;
  model.interference = std::max(between(-0.8, 0.8), 0.0);
  return {model, cv > 0.2};
}

TEST(Staleness, IsBelowTheBetterLeakyRecipeOnRandomChains) {
  std::vector<double> ratios;
  for (int seed = 0; seed < 150; ++seed) {
    const auto [model, erratic] = random_model(seed);
    ratios.push_back(over_leaky(model));
    // A leaky queue at each stage has a frame ready whenever an erratic bottleneck frees, since it
    // works on frames that it then drops.
    EXPECT_LE(ratios.back(), erratic ? 1.04 : 1.02) << "seed " << seed;
  }
  std::ranges::sort(ratios);
  const double median = ratios.at(ratios.size() / 2);
  std::cout << "Staleness over the better leaky recipe's: best " << ratios.front() << ", median "
            << median << ", worst " << ratios.back() << "\n";
  EXPECT_LE(median, 0.98);
}

TEST(Staleness, OneStageWaitsForAFresherFrameOnlyIfThatPays) {
  // Every second frame is taken as it comes, for 3.7 ms of idling.
  const auto near = under(Recipe::kJit, stages_of({63}, 0));
  EXPECT_NEAR(near.staleness_ms, 63 + 1000.0 / 30, 0.1);
  // Here that would take 30 ms of idling, and the rate would fall from 14.3 to 10.
  EXPECT_GE(under(Recipe::kJit, stages_of({70}, 0)).fps, 13.5);
}

TEST(Staleness, IsWithinThreePercentOfWhatTuneLatencyHas) {
  for (const auto& costs :
       std::vector<std::vector<double>>{{110}, {35}, {45, 70, 110}, {20, 150}}) {
    Model model = stages_of(costs, 0.1);
    model.seconds = 300;
    const auto balanced = under(Recipe::kJit, model);
    model.settings.tune = Tune::kLatency;
    const auto latency = under(Recipe::kJit, model);
    EXPECT_LE(balanced.staleness_ms, 1.03 * latency.staleness_ms) << costs.back();
    EXPECT_GE(balanced.fps, 1.05 * latency.fps) << costs.back();
  }
}

TEST(Staleness, ErraticStagesThatBarelyKeepUpSkipAFrameToCatchUp) {
  Model model = stages_of({5, 24}, 0.3);
  model.fps = 40;
  model.seconds = 200;
  EXPECT_LE(over_leaky(model), 1.01);
}

TEST(Staleness, SteadierStagesThatKeepUpAreGivenEveryFrame) {
  EXPECT_NEAR(under(Recipe::kJit, stages_of({6, 28, 20}, 0.1)).fps, 30, 0.05);
}

TEST(Overlap, StartsAFrameWhileTheLastLeavesAProcessorIdle) {
  Model model = stages_of({10, 80, 50}, 0.1, true);
  model.stages[1].threads = model.processors = 2;
  model.seconds = 200;
  const auto seen = under(Recipe::kJit, model);
  const auto serial = under(Recipe::kLeakyOnce, model);
  EXPECT_LE(seen.staleness_ms, serial.staleness_ms);
  EXPECT_GE(seen.fps, 1.08 * serial.fps);
}

TEST(Overlap, KeepsAsManyFramesInFlightAsThereAreProcessors) {
  Model model = stages_of({45, 70, 60}, 0.1, true);
  model.processors = 2;
  const auto seen = under(Recipe::kJit, model);
  EXPECT_LE(seen.mean_ms, 175 + 17);
  EXPECT_GE(seen.fps, 0.9 * 2 * 1000 / 175);
}

TEST(Overlap, RunsOneFrameAtATimeOnASharedCore) {
  Model model = stages_of({45, 70, 60}, 0.1, true);
  model.processors = 3;
  model.interference = 2;
  EXPECT_LE(under(Recipe::kJit, model).mean_ms, 175 + 25);
}

TEST(Overlap, LiftsItsLimitWhenTheWorkChanges) {
  // The second stage sleeps, so it is worth overlapping once it is the longest.
  Model model = stages_of({50, 1, 50}, 0, true);
  model.stages[1] = {stepping(1, 20, 150), {0}};
  const Outcome outcome = simulate(model);
  EXPECT_LE(outcome.between(5, 20).mean_ms, 101 + 17);
  EXPECT_GE(outcome.between(40, 60).fps, 6);
}

TEST(Overlap, TakesNothingFromStagesThatWaitOnAnAccelerator) {
  Model model = stages_of({20, 110, 100, 20}, 0.1);
  const auto asleep = under(Recipe::kJit, model);
  model.stages[0].computes = model.stages[3].computes = true;
  model.processors = 2;
  EXPECT_NEAR(under(Recipe::kJit, model).fps, asleep.fps, 0.01);
}

TEST(Bursts, OnlyTheNewestFrameGoesIn) {
  Model model = stages_of({30, 90}, 0.1);
  model.fps = 15;
  model.stalls = {0.45, 2};
  EXPECT_LE(under(Recipe::kJit, model).worst_ms, 1.3 * 120 + 1.5 * 67);
  EXPECT_LE(over_leaky(model), 0.95);
}

TEST(Bursts, AQuickStageDoesNotIdleThroughALongBurst) {
  Model model = stages_of({14}, 0.05);
  model.fps = 54;
  model.stalls = {0.49, 2};
  EXPECT_LE(over_leaky(model), 1.005);
}

TEST(Bursts, TheLawFollowsACameraThatSlowsInDimLight) {
  Model model = stages_of({63}, 0);
  model.light = [](double second) { return second < 20 || second > 40 ? 1 : 1.0 / 3; };
  const Outcome outcome = simulate(model);
  EXPECT_NEAR(outcome.between(21, 40).fps, 10, 0.01);
  EXPECT_NEAR(outcome.between(41, 60).staleness_ms, 63 + 1000.0 / 30, 0.1);
}

// Gives it frames with these gaps, in ms, and timestamps that were taken on arrival.
void feed(Arrivals& arrivals, Time& now, const std::vector<int>& gaps) {
  for (const int gap : gaps) {
    now += gap * 1ms;
    arrivals.add(now, now);
  }
}

TEST(Arrivals, TakesABurstsPeriodAsSpanOverCount) {
  Arrivals arrivals;
  Time now;
  feed(arrivals, now, {0, 50, 50, 50, 197, 1, 1});
  EXPECT_EQ(arrivals.burst_length(), 3ms);
  feed(arrivals, now, {1});
  EXPECT_FALSE(arrivals.burst_length());
  feed(arrivals, now, {50});
  EXPECT_EQ(arrivals.period(), 50ms);
}

TEST(Arrivals, FindsThePeriodOfACameraThatOnlyEverBursts) {
  Arrivals arrivals;
  Time now;
  for (int burst = 0; burst < 5; ++burst) feed(arrivals, now, {0, 0, 0, 0, 0, 0, 0, 400});
  EXPECT_EQ(arrivals.period(), 50ms);
}

TEST(Arrivals, ExpectsNoBurstFromACameraThatLosesFrames) {
  Arrivals arrivals;
  Time now;
  feed(arrivals, now, {0, 50, 50, 50, 100, 50, 50, 100});
  EXPECT_FALSE(arrivals.burst_length());
}

}  // namespace
}  // namespace jit::test
