// SPDX-License-Identifier: LGPL-2.1-or-later

// How callers share a service whose servers are in order.

#include <gtest/gtest.h>

#include <algorithm>

#include "gst/core/service/rota.hpp"
#include "tests/core/service_simulation.hpp"
#include "tests/core/simulation.hpp"

namespace jit::test::farm {
namespace {

// A frame is up to a camera's period early for its turn.
constexpr double kPeriodMs = 1000.0 / 30;

Outcome checked(const Model& model) {
  Outcome outcome = simulate(model);
  EXPECT_EQ(outcome.faults, std::vector<std::string>());
  for (const Outcome::Caller& each : outcome.callers) EXPECT_EQ(each.answered, each.arrived);
  return outcome;
}

double mean_batch(const Outcome& outcome, std::size_t server = 0) {
  const Outcome::Server& counts = outcome.servers.at(server);
  return static_cast<double>(counts.frames) / static_cast<double>(counts.batches);
}

TEST(Service, CamerasTakeTurnsJustInTime) {
  for (const std::uint64_t seed : {1, 2, 3}) {
    Model model = farm_of(6, 1, {costing(40)});
    model.seed = seed;
    const Outcome::Figures figures = checked(model).of();
    EXPECT_LE(figures.mean_ms, 62);
    EXPECT_GE(figures.fps, 0.95 * 25);
    EXPECT_GE(figures.evenness, 0.98);
  }
}

TEST(Service, ASilentCameraHoldsNobodyUpAndEarnsNoCredit) {
  Model model = farm_of(6, 1, {costing(40)});
  model.callers[0].silent = {10, 20};
  const Outcome outcome = checked(model);
  EXPECT_GE(outcome.of().fps, 0.98 * 25);
  EXPECT_LE(outcome.of().mean_ms, 62);
  EXPECT_NEAR(outcome.of(1, Span{11, 20}).fps, 5, 0.2);
  EXPECT_NEAR(outcome.of(0, Span{20, 25}).fps, 25.0 / 6, 0.3);
}

TEST(Service, SeveralServersOrLanesAreAsOne) {
  for (const Model& model :
       {farm_of(6, 3, {costing(120)}), farm_of(6, 3, {costing(120)}, 6),
        farm_of(7, 3, {costing(120)}, 7), farm_of(6, 1, {costing(120), 1, 3})}) {
    const Outcome::Figures figures = checked(model).of();
    EXPECT_LE(figures.mean_ms, 145);
    EXPECT_GE(figures.fps, 0.95 * 25);
    EXPECT_GE(figures.evenness, 0.9);
  }
}

TEST(Service, ALongLinkAddsOnlyItsOwnDelay) {
  for (const double link_ms : {0, 20, 100}) {
    Model model = farm_of(12, 1, {costing(60)}, 3);
    model.link_ms = link_ms;
    model.settled = 15;
    const Outcome::Figures figures = checked(model).of();
    EXPECT_LE(figures.mean_ms, 60 + 2 * link_ms + kPeriodMs) << link_ms;
    EXPECT_GE(figures.fps, 0.95 * 1000 / 60) << link_ms;
  }
}

TEST(Service, FramesThatMustLeaveBeforeTheirTurnsAreToldBuildNoQueue) {
  Model model = farm_of(8, 1, {costing(30, 2), 8}, 3);
  model.link_ms = 100;
  model.seconds = 15;
  const Outcome::Figures figures = checked(model).of();
  EXPECT_LE(figures.mean_ms, 46 + 2 * model.link_ms + 2 * kPeriodMs);
  EXPECT_GE(figures.fps, 0.95 * 8000 / 46);
}

// At best both take all cameras' newest frames whenever the model frees. The rota also spends one
// batch in a hundred on learning another size's cost.
TEST(Batches, MultiplyTheRateAndAreAsFreshAsTheBestFixedBatch) {
  for (const std::uint64_t seed : {1, 2}) {
    Model model = farm_of(8, 1, {costing(30, 2), 8});
    model.seed = seed;
    const Outcome::Figures figures = checked(model).of();
    EXPECT_GE(figures.fps, 4.5 * 1000 / 32);
    EXPECT_LT(figures.mean_ms, 80);
    for (const double timeout_ms : {0, 40})
      EXPECT_LE(figures.staleness_ms,
                1.01 * simulate_fixed_batch(model, timeout_ms).of().staleness_ms);
  }
}

TEST(Batches, ASilentCameraCostsNoTimeOut) {
  Model model = farm_of(8, 1, {costing(30, 2), 8});
  const Model rival = farm_of(7, 1, model.servers[0]);
  model.callers[0].silent = {2};
  EXPECT_LT(checked(model).of().staleness_ms, simulate_fixed_batch(rival, 80).of().staleness_ms);
}

TEST(Batches, AreNotFormedIfTheyGainNothing) {
  for (const double ms : {10, 40}) {
    const Outcome::Figures single = checked(farm_of(6, 1, {costing(0, ms)})).of();
    const Outcome::Figures offered = checked(farm_of(6, 1, {costing(0, ms), 8})).of();
    EXPECT_LE(offered.staleness_ms, 1.03 * single.staleness_ms);
  }
}

TEST(Batches, AnUnderloadedServerIsFresherThanOneThatNeverOrAlwaysWaits) {
  Model model = farm_of(4, 1, {costing(30, 2), 8});
  for (CallerModel& each : model.callers) each.fps = 5;
  model.seconds = 200;
  const double mean_ms = checked(model).of().mean_ms;
  for (const double timeout_ms : {0, 10, 40})
    EXPECT_LT(mean_ms, simulate_fixed_batch(model, timeout_ms).of().mean_ms) << timeout_ms;
}

TEST(Batches, WaitOnlyForAFrameThatGainsMoreThanTheOthersLose) {
  const auto learn = [](Duration base, Duration each) {
    service::BatchCosts costs;
    for (const int size : {1, 1, 2}) costs.add(size, base + size * each);
    return costs;
  };
  const Time now(1s);
  EXPECT_EQ(best_start(learn(30ms, 2ms), now, 1, {now + 5ms}), now + 5ms);
  EXPECT_EQ(best_start(learn(30ms, 2ms), now, 1, {now + 20ms}), now);
  EXPECT_EQ(best_start(learn(30ms, 2ms), now, 6, {now + 5ms}), now);
  EXPECT_EQ(best_start(learn(0ms, 32ms), now, 1, {now + 1ms}), now);
}

TEST(Batches, FollowCostsThatChange) {
  const BatchCost cost = [](std::size_t size, double second) {
    const auto frames = static_cast<double>(size);
    if (second >= 30) return 90 + 6 * frames;
    return second >= 10 && second < 20 ? 30 + 2 * frames : 32 * frames;
  };
  Model model = farm_of(8, 1, {cost, 8});
  model.seconds = 40;
  const Outcome outcome = checked(model);
  EXPECT_LT(outcome.of({}, Span{5, 10}).mean_ms, 60);
  EXPECT_GT(outcome.of({}, Span{15, 20}).fps, 0.95 * 8000 / 46);
  EXPECT_LT(outcome.of({}, Span{25, 30}).mean_ms, 60);
  EXPECT_GT(outcome.of({}, Span{35, 40}).fps, 0.9 * 8000 / 138);
}

TEST(Shares, GoByWeight) {
  Model model = farm_of(6, 1, {costing(40)}, 2);
  model.callers[0].weight = 3;
  model.callers[1].weight = 2;
  model.callers[2].weight = 0.5;
  const Outcome outcome = checked(model);
  for (std::size_t i = 0; i < 6; ++i)
    EXPECT_NEAR(outcome.of(i).fps, 25 * model.callers[i].weight / 8.5, 0.1);
  EXPECT_LE(outcome.of().mean_ms, 62);
}

TEST(Shares, GoByWeightAcrossServers) {
  for (const auto& [cameras, processes] : {std::pair(9U, 1U), {9U, 9U}, {24U, 8U}}) {
    Model model = farm_of(cameras, 3, {costing(120)}, processes);
    model.seconds = 60;
    for (std::size_t i = 0; i < cameras / 3; ++i) model.callers[i].weight = 2;
    const Outcome outcome = checked(model);
    double heavy = 0;
    for (std::size_t i = 0; i < cameras / 3; ++i) heavy += outcome.of(i).fps;
    EXPECT_NEAR(heavy / outcome.of().fps, 0.5, 0.05) << cameras << " in " << processes;
    EXPECT_GE(outcome.of().fps, 0.95 * 25);
  }
}

TEST(Shares, ThatASlowCameraCannotUseGoToTheOthers) {
  Model model = farm_of(4, 1, {costing(40)});
  model.callers[0] = {.fps = 2, .weight = 5};
  const Outcome outcome = checked(model);
  EXPECT_NEAR(outcome.of(0).fps, 2, 0.1);
  for (const std::size_t i : {1, 2, 3}) EXPECT_NEAR(outcome.of(i).fps, 23.0 / 3, 0.3);
  EXPECT_LE(outcome.of().mean_ms, 62);
}

TEST(Files, FillTheBatchesOfAllServers) {
  Model model = farm_of(1, 3, {costing(30, 2), 8});
  model.callers[0].fps = 0;
  model.seconds = 10;
  const Outcome outcome = checked(model);
  EXPECT_GE(outcome.of().fps, 0.97 * 3 * 8000 / 46);
  for (const std::size_t server : {0, 1, 2}) EXPECT_GE(mean_batch(outcome, server), 7.8);
}

TEST(Files, ShareByWeightToo) {
  for (const std::size_t servers : {1, 3}) {
    const double cost_ms = 40.0 * static_cast<double>(servers);
    Model model = farm_of(4, servers, {costing(cost_ms)}, 4);
    model.callers[0].fps = 0;
    const Outcome outcome = checked(model);
    for (std::size_t i = 0; i < 4; ++i) EXPECT_GE(outcome.of(i).fps, 0.85 * 25 / 4) << servers;
    EXPECT_LE(outcome.of(1).mean_ms, cost_ms + kPeriodMs);
  }
  Model model = farm_of(2, 3, {costing(40)}, 2);
  model.callers[0] = {.fps = 0, .weight = 3};
  model.callers[1].fps = 0;
  const Outcome outcome = checked(model);
  EXPECT_NEAR(outcome.of(0).fps / outcome.of(1).fps, 3, 0.2);
}

TEST(Files, DoNotStretchTheCamerasBatchesFar) {
  Model model = farm_of(4, 1, {costing(30, 2), 256});
  model.callers[0].fps = 0;
  model.seconds = 15;
  const Outcome outcome = checked(model);
  EXPECT_GE(outcome.of(0).fps, 120);
  EXPECT_GE(outcome.of(1).fps, 15);
  EXPECT_LT(outcome.of(1).mean_ms, 80);
}

TEST(Stages, ASlowOneBeforeOrBehindAddsOnlyItsOwnTime) {
  for (const double ms : {25, 100, 300}) {
    for (const auto stage : {&CallerModel::before_ms, &CallerModel::behind_ms}) {
      Model model = farm_of(4, 1, {costing(40)});
      model.callers[0].*stage = ms;
      const Outcome outcome = checked(model);
      EXPECT_GE(outcome.of().fps, 0.95 * 25) << ms;
      EXPECT_GE(outcome.of(0).fps, 0.9 * std::min(6.25, 1000 / ms)) << ms;
      EXPECT_LE(outcome.of(0).mean_ms, ms + 40 + 40) << ms;
      EXPECT_LE(outcome.of(1).mean_ms, 65) << ms;
    }
  }
}

TEST(Service, JitteryCostsKeepTheRateAndBuildNoQueue) {
  for (const std::size_t servers : {1, 3}) {
    const double cost_ms = 40.0 * static_cast<double>(servers);
    const Outcome::Figures figures =
        checked(farm_of(6, servers, {.cost = costing(cost_ms), .jitter = 0.3}, 6)).of();
    EXPECT_GE(figures.fps, 0.93 * 25);
    EXPECT_LE(figures.mean_ms, 1.5 * cost_ms + kPeriodMs);
    EXPECT_GE(figures.evenness, 0.9);
  }
}

TEST(Service, OneCameraIsAboutAsFreshAsWithALocalStage) {
  for (const double ms : {10, 40, 63, 70, 120}) {
    test::Model local = chain_of({ms});
    local.seconds = 30;
    EXPECT_LE(checked(farm_of(1, 1, {costing(ms)})).of().staleness_ms,
              1.03 * test::simulate(local).between(5, 30).staleness_ms + 1)
        << ms;
  }
}

TEST(Service, OneCameraUsesSeveralServers) {
  const Outcome::Figures one = checked(farm_of(1, 1, {costing(120)})).of();
  const Outcome::Figures three = checked(farm_of(1, 3, {costing(120)})).of();
  const Outcome::Figures five = checked(farm_of(1, 5, {costing(120)})).of();
  EXPECT_GE(three.fps, 2 * one.fps);
  EXPECT_LE(three.mean_ms, one.mean_ms);
  EXPECT_GE(five.fps, 29.5);
  EXPECT_LE(five.mean_ms, 122);
}

TEST(Mix, SlowServersAddToTheRate) {
  Model model = farm_of(6, 2, {costing(40)}, 6);
  model.servers[1].cost = costing(120);
  const Outcome::Figures figures = checked(model).of();
  EXPECT_GE(figures.fps, 0.95 * (25 + 25.0 / 3));
  EXPECT_LE(figures.mean_ms, 60 + kPeriodMs);
  EXPECT_GE(figures.evenness, 0.9);

  model.callers = {{.fps = 0}};
  EXPECT_GE(checked(model).of().fps, 0.95 * (25 + 25.0 / 3));
}

TEST(Mix, ASlowServerDoesNotHoldUpAStreamThatAFastOneCanServe) {
  Model model = farm_of(1, 2, {costing(20)});
  model.servers[0].cost = costing(400);
  EXPECT_LE(checked(model).of().mean_ms, 30);
  model.callers[0].fps = 0;
  EXPECT_GE(checked(model).of().fps, 0.95 * 50);
}

TEST(Mix, AServerThatHasBecomeFastIsFound) {
  Model model = farm_of(1, 2, {costing(30)});
  model.servers[0].cost = [](std::size_t, double second) { return second < 5 ? 200.0 : 10.0; };
  model.seconds = 40;
  EXPECT_LE(checked(model).of({}, Span{35, 40}).mean_ms, 12);
}

TEST(Scale, TheRateGrowsWithTheServers) {
  for (const std::size_t processes : {1, 10}) {
    Model model = farm_of(40, 10, {costing(120)}, processes);
    model.seconds = 15;
    const Outcome::Figures figures = checked(model).of();
    EXPECT_GE(figures.fps, 0.95 * 10 * 1000 / 120);
    EXPECT_LE(figures.mean_ms, 145);
    EXPECT_GE(figures.evenness, 0.85);
  }
}

}  // namespace
}  // namespace jit::test::farm
