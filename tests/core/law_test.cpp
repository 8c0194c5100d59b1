// SPDX-License-Identifier: LGPL-2.1-or-later

// The shipped control law on whole chains, in virtual time.

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>

#include "tests/core/simulation.hpp"

namespace jit::test {
namespace {

constexpr int kSeeds = 100;

// One to eight stages of 5 to 300 ms, behind a camera of 10 to 60 fps.
struct RandomChain {
  explicit RandomChain(int seed, double cv = 0) {
    Random random(seed);
    costs.resize(std::uniform_int_distribution(1, 8)(random));
    for (double& ms : costs) ms = std::uniform_real_distribution(5.0, 300.0)(random);
    chain = chain_of(costs, cv);
    chain.fps = std::uniform_int_distribution(10, 60)(random);
    chain.seed = seed;
  }

  [[nodiscard]] double work() const { return std::accumulate(costs.begin(), costs.end(), 0.0); }
  [[nodiscard]] double slowest() const { return std::ranges::max(costs); }
  [[nodiscard]] double period() const { return 1000 / chain.fps; }
  [[nodiscard]] double peak_fps() const { return std::min(chain.fps, 1000 / slowest()); }

  std::vector<double> costs;
  Model chain;
};

void for_random_chains(double cv, const std::function<void(RandomChain&)>& check) {
  for (int seed = 0; seed < kSeeds; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    RandomChain random(seed, cv);
    check(random);
  }
}

// The bottleneck hardly idles, unless results are then over 2% fresher than at its full rate.
void expect_rate_or_freshness(const RandomChain& random, const Outcome::Figures& seen) {
  const double at_full_rate = random.work() + (random.period() + 1000 / random.peak_fps()) / 2;
  EXPECT_LE(seen.staleness_ms, 1.01 * at_full_rate);
  if (seen.staleness_ms > at_full_rate / 1.02) {
    EXPECT_GE(seen.fps, 0.96 * random.peak_fps());
  }
}

// With steady costs no frame waits a whole camera period.
void expect_just_in_time(const RandomChain& random, const Outcome::Figures& seen) {
  EXPECT_LE(seen.worst_ms, random.work() + random.period() + 0.05 * random.slowest());
  expect_rate_or_freshness(random, seen);
}

TEST(Predictive, IsJustInTimeFromTheFirstFrame) {
  for_random_chains(0, [](const RandomChain& random) {
    const Outcome outcome = simulate(random.chain);
    expect_just_in_time(random, outcome.between(10, 60));
    EXPECT_LE(outcome.between(0, 10).worst_ms, random.work() + random.period() + random.slowest());
    EXPECT_EQ(outcome.results.size(), outcome.admitted);
  });
}

TEST(Predictive, KeepsCloseUnderJitter) {
  for_random_chains(0.1, [](const RandomChain& random) {
    const auto seen = simulate(random.chain).between(10, 60);
    EXPECT_LE(seen.mean_ms, 1.05 * random.work() + 0.75 * random.period());
    EXPECT_GE(seen.fps, 0.85 * random.peak_fps());
  });
}

TEST(Predictive, SkipsNothingWithoutABottleneck) {
  Model chain = chain_of({8, 12, 10}, 0.05);
  chain.fps = 60;
  const Outcome outcome = simulate(chain);
  EXPECT_LE(outcome.captured - outcome.admitted, 1U);  // The one behind the very first frame.
  EXPECT_LE(outcome.between(1, 60).mean_ms, 30.2);
}

TEST(Predictive, FollowsCostSteps) {
  for_random_chains(0, [](RandomChain& random) {
    Random draw(random.chain.seed + 1);
    const std::size_t stage = draw() % random.costs.size();
    const double before =
        std::exchange(random.costs[stage], 5.0 + static_cast<double>(draw() % 400));
    random.chain.stages[stage + 1].cost = stepping(before, 20, random.costs[stage]);
    const auto seen = simulate(random.chain).between(30, 60);
    EXPECT_LE(seen.mean_ms, random.work() + random.period());
    expect_rate_or_freshness(random, seen);
  });
}

TEST(Predictive, SettlesWithinASecondOfASevenfoldStep) {
  Model chain = chain_of({20, 20, 20});
  chain.stages[3].cost = stepping(20, 5, 150);
  EXPECT_LE(simulate(chain).between(6, 10).worst_ms, 190 + 34);
  chain.stages[3].cost = stepping(150, 5, 20);
  EXPECT_GE(simulate(chain).between(6, 10).fps, 29.9);
}

TEST(Predictive, BeatsBlockingUnderHeavyTails) {
  for_random_chains(0, [](RandomChain& random) {
    for (std::size_t i = 0; i < random.costs.size(); ++i) {
      random.chain.stages[i + 1].cost = heavy_tailed(random.costs[i]);
    }
    random.chain.seconds = 300;
    const auto seen = simulate(random.chain).between(10, 300);
    random.chain.settings.policy = Policy::kOff;
    const auto blocking = simulate(random.chain).between(10, 300);
    EXPECT_LE(seen.mean_ms, 1.4 * random.work() + random.period());
    EXPECT_LE(seen.staleness_ms, blocking.staleness_ms);
    // Several such stages in a row reach their full rate only with frames waiting between them.
    EXPECT_GE(seen.fps, 0.65 * blocking.fps);
  });
}

TEST(Predictive, LosesLittleToAnIdleStageBeforeAnUncertainOne) {
  for (const Cost& cost : {steady(110, 0.3), heavy_tailed(110)}) {
    const auto alone = simulate({.stages = {{cost}}, .seconds = 1000}).between(10, 1000);
    const auto behind =
        simulate({.stages = {{steady(0.01)}, {cost, {0}}}, .seconds = 1000}).between(10, 1000);
    EXPECT_LE(behind.mean_ms, 1.05 * alone.mean_ms);
    EXPECT_GE(behind.fps, 0.97 * alone.fps);
  }
}

TEST(Predictive, IsUnmovedByRepeatedMessages) {
  for_random_chains(0, [](RandomChain& random) {
    random.chain.channel.repeated = 0.5;
    expect_just_in_time(random, simulate(random.chain).between(10, 60));
  });
}

TEST(Predictive, ToleratesLostLateAndRepeatedMessages) {
  double all_queued = 0;
  for_random_chains(0.05, [&](RandomChain& random) {
    random.chain.channel = {.lost = 0.2, .repeated = 0.2, .latest_ms = 20};
    const auto seen = simulate(random.chain).between(20, 60);
    // In frames. About one chain in 300 has over one waiting.
    const double queued = (seen.mean_ms - random.work() - random.period()) / random.slowest();
    EXPECT_LE(queued, 1.5);
    all_queued += queued;
    EXPECT_GE(seen.fps, 0.7 * random.peak_fps());
  });
  EXPECT_LE(all_queued / kSeeds, 0.1);
}

TEST(Predictive, GoesOnWithoutFeedbackAndRecovers) {
  for_random_chains(0, [](RandomChain& random) {
    random.chain.channel = {.silent_from = 10, .silent_until = 12};
    const Outcome outcome = simulate(random.chain);
    EXPECT_GE(outcome.between(10, 15).fps, 0.9 * random.peak_fps());
    expect_just_in_time(random, outcome.between(45, 60));
  });
}

TEST(Predictive, BoundsTheFramesBehindAHungStage) {
  Model chain = chain_of({10, 10, 10});
  chain.stages[3].cost = [](double second, Random&) {
    return second > 5 && second < 6 ? 10'000 : 10;
  };
  const Outcome outcome = simulate(chain);
  EXPECT_LE(outcome.most_in_flight, 10U);
  EXPECT_GE(outcome.between(16, 20).fps, 29.9);
  EXPECT_LE(outcome.between(16, 20).worst_ms, 31);
}

TEST(Predictive, PacesAStageThatTakesAMinute) {
  Model chain = chain_of({100, 60'000});
  chain.seconds = 3000;
  const auto seen = simulate(chain).between(1500, 3000);
  EXPECT_LE(seen.worst_ms, 60'100 + 34);
  EXPECT_GE(seen.fps, 0.99 / 60);
}

TEST(Predictive, KeepsABottleneckBusyBehindAThinningStage) {
  for (const unsigned keep : {2, 3, 5}) {
    Model chain = chain_of({10, 240});
    chain.stages[1].outputs = [keep](std::uint64_t input, double) { return input % keep == 0; };
    const Outcome outcome = simulate(chain);
    EXPECT_LE(outcome.between(10, 60).worst_ms, 250 + 34) << keep;
    EXPECT_GE(outcome.between(10, 60).fps, 0.97 * 1000 / 240) << keep;
    EXPECT_NEAR(to_seconds(outcome.bottleneck.time), 0.240 / keep, 0.001);
  }
}

TEST(Predictive, CountsEveryOutputOfAMultiplyingStage) {
  Model chain = chain_of({10, 40});
  chain.stages[1].outputs = [](std::uint64_t, double) { return 4; };
  const Outcome outcome = simulate(chain);
  EXPECT_LE(outcome.between(10, 60).worst_ms, 10 + 4 * 40 + 34);
  EXPECT_GE(outcome.between(10, 60).fps, 0.97 * 25);
  EXPECT_NEAR(to_seconds(outcome.bottleneck.time), 0.160, 0.001);
}

TEST(Predictive, ForgetsAStageThatIsNoLongerFed) {
  Model chain = chain_of({10, 200});
  chain.stages[1].outputs = [](std::uint64_t, double second) { return second < 10; };
  const Outcome outcome = simulate(chain);
  EXPECT_GE(outcome.admitted, 48U * 30);
  EXPECT_EQ(outcome.bottleneck.name, "1");
}

TEST(Predictive, SendsABoundedNumberOfMessagesPerFrameAndEdge) {
  for (const std::size_t stages : {2, 20, 200}) {
    std::vector<double> costs(stages, 20);
    costs.back() = 60;
    const Outcome outcome = simulate(chain_of(costs, 0.2));
    EXPECT_LE(outcome.messages, 10 * outcome.admitted * stages) << stages;
  }
}

TEST(Tune, OrdersLatencyAndRate) {
  Model chain = chain_of({45, 70, 110}, 0.1);
  const auto with = [&](Tune tune) {
    chain.settings.tune = tune;
    return simulate(chain).between(5, 60);
  };
  const auto latency = with(Tune::kLatency);
  const auto balanced = with(Tune::kBalanced);
  const auto throughput = with(Tune::kThroughput);
  EXPECT_LE(latency.mean_ms, 1.03 * 225);
  EXPECT_LT(latency.mean_ms, balanced.mean_ms);
  EXPECT_LT(balanced.mean_ms, throughput.mean_ms);
  EXPECT_LT(latency.fps, balanced.fps);
  EXPECT_LT(balanced.fps, throughput.fps);
  EXPECT_GE(throughput.fps, 0.99 * 1000 / 110);
}

TEST(Tune, ForLatencyStaysNearTheWorkUnderJitter) {
  for (const auto& [cv, most] : {std::pair(0.1, 1.03), std::pair(0.3, 1.06)}) {
    double sum = 0;
    for_random_chains(cv, [&sum, most = most](RandomChain& random) {
      random.chain.settings.tune = Tune::kLatency;
      random.chain.seconds = 600;
      const double ratio = simulate(random.chain).between(10, 600).mean_ms / random.work();
      EXPECT_LE(ratio, most);
      sum += ratio;
    });
    EXPECT_LE(sum / kSeeds, 1.03);
  }
}

TEST(MaxRate, HoldsWithFreshFrames) {
  for (const double rate : {0.5, 7.0, 10.0, 25.0, 30.0}) {
    Model chain = chain_of({5});
    chain.settings.max_rate = rate;
    const auto seen = simulate(chain).between(1, 60);
    EXPECT_NEAR(seen.fps, rate, 0.005 * rate);
    EXPECT_LE(seen.worst_ms, 5.1) << rate;
  }
}

TEST(Reactive, DrainsItsOpeningFloodAndRunsAtTheBottlenecksRate) {
  for_random_chains(0, [](RandomChain& random) {
    random.chain.settings.policy = Policy::kReactive;
    const auto seen = simulate(random.chain).between(30, 60);
    // It acts only when a slot overflows, so a frame may wait in one.
    EXPECT_LE(seen.mean_ms, random.work() + random.period() + 2 * random.slowest());
    EXPECT_GE(seen.fps, 0.95 * random.peak_fps());
  });
}

TEST(Reactive, ActsOnceOnACongestionThatIsReportedOften) {
  Model chain = chain_of({20, 20, 20, 200}, 0.1);
  chain.settings.policy = Policy::kReactive;
  chain.channel = {.repeated = 0.9, .latest_ms = 10};
  EXPECT_GE(simulate(chain).between(1, 60).fps, 0.93 * 5);
}

TEST(Reactive, SpeedsUpWhenTheBottleneckDoes) {
  Model chain = chain_of({20, 40, 20});
  chain.settings.policy = Policy::kReactive;
  chain.stages[3].cost = stepping(300, 10, 20);
  const Outcome outcome = simulate(chain);
  EXPECT_NEAR(outcome.between(15, 60).fps, 25, 0.5);
  EXPECT_EQ(outcome.bottleneck.name, "2");
}

TEST(Off, FillsEverySlotBeforeTheBottleneck) {
  Model chain = chain_of({10, 10, 100});
  chain.settings.policy = Policy::kOff;
  const auto seen = simulate(chain).between(10, 60);
  EXPECT_NEAR(seen.fps, 10, 0.01);
  EXPECT_GE(seen.mean_ms, 6 * 100);
}

}  // namespace
}  // namespace jit::test
