// SPDX-License-Identifier: LGPL-2.1-or-later

// The sweep's search and analysis, on pipelines that are formulas.

#include "gst/core/analysis/sweep.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <random>

namespace jit::sweep {
namespace {

using Model = std::function<std::vector<Reading>(double rate)>;

// One server with a queue, at which frames begin to meet at half of its capacity.
Reading server(double rate, double capacity) {
  const Duration work = scale(1s, 1 / capacity);
  return {std::min(rate, capacity), scale(work, std::max(0.0, 4 * (rate / capacity - 0.5))), work};
}

Model one_server(double capacity) {
  return [capacity](double rate) { return std::vector{server(rate, capacity)}; };
}

std::vector<Trial> search(const Model& model, const Limits& limits = {}) {
  std::vector<Trial> trials;
  while (const auto rate = next_rate(trials, limits)) trials.push_back({*rate, model(*rate)});
  return trials;
}

double peak_of(const Findings& findings) { return findings.peak_throughput.value_or(NAN); }
Interval or_nan(const std::optional<Interval>& range) { return range.value_or(Interval{NAN, {}}); }

TEST(Sweep, FindsAnyCapacityInFewSteps) {
  for (const double capacity : {1.0, 3.0, 9.9, 10.0, 39.0, 417.0, 5000.0, 100'000.0}) {
    SCOPED_TRACE(capacity);
    const std::vector<Trial> trials = search(one_server(capacity));
    const Findings findings = analyse(trials);
    EXPECT_LE(trials.size(), 15U);
    EXPECT_DOUBLE_EQ(peak_of(findings), capacity);
    EXPECT_EQ(findings.trough_latency, scale(1s, 1 / capacity));
    EXPECT_NEAR(or_nan(findings.overload).from, capacity, 0.03 * capacity);
    EXPECT_GE(findings.steps.back().rate, 1.5 * capacity);
    EXPECT_LE(findings.steps.back().rate, std::max(40.0, 4.2 * capacity));
  }
}

TEST(Sweep, RangesMeetAtTheKnees) {
  const Findings findings = analyse(search(one_server(60)));
  const Interval working = or_nan(findings.working);
  EXPECT_NEAR(working.from, 30, 5);
  EXPECT_EQ(or_nan(findings.idling).to, working.from);
  EXPECT_EQ(working.to, or_nan(findings.overload).from);
  for (const Step& step : findings.steps) {
    EXPECT_EQ(step.range == Range::kIdling, step.rate <= working.from) << step.rate;
    EXPECT_EQ(step.range == Range::kOverload, step.rate > 60) << step.rate;
  }
}

TEST(Sweep, ClaimsNoPeakWithoutOverload) {
  const Findings findings = analyse(search(one_server(1000), {1, 300}));
  EXPECT_EQ(findings.steps.back().rate, 300);
  EXPECT_FALSE(findings.peak_throughput || findings.overload || findings.working);
  EXPECT_EQ(or_nan(findings.idling).from, 0);
  EXPECT_FALSE(or_nan(findings.idling).to);
}

TEST(Sweep, ClaimsNoTroughIfEveryStepIsOverloaded) {
  const Findings findings = analyse(search(one_server(5), {20, 1000}));
  EXPECT_EQ(findings.steps.front().rate, 20);
  EXPECT_DOUBLE_EQ(peak_of(findings), 5);
  EXPECT_FALSE(findings.trough_latency || findings.idling || findings.working);
}

TEST(Sweep, MergedFramesAreNotLost) {
  const Findings findings = analyse(search([](double rate) {
    Reading reading = server(rate, 200);
    reading.throughput /= 4;
    reading.processing += scale(1s, 3 / rate);
    return std::vector{reading};
  }));
  EXPECT_DOUBLE_EQ(peak_of(findings), 200);
  EXPECT_EQ(findings.steps.front().rate, 10);
  EXPECT_EQ(findings.steps.front().range, Range::kIdling);
}

TEST(Sweep, SkippingBeginsOverloadEvenBelowThePeak) {
  // It takes every nth frame, for the least n that leaves it the 110 ms that it needs.
  const Findings findings = analyse(search(
      [](double rate) { return std::vector{Reading{rate / std::ceil(0.11 * rate), 0ms, 110ms}}; }));
  EXPECT_NEAR(peak_of(findings), 1 / 0.11, 0.6);
  EXPECT_NEAR(or_nan(findings.overload).from, 1 / 0.11, 0.6);
}

TEST(Sweep, SlowestSinkSetsThePeakAndLatestTheLatency) {
  const Findings findings = analyse(
      search([](double rate) { return std::vector{Reading{rate, 0s, 2s}, server(rate, 50)}; }));
  EXPECT_DOUBLE_EQ(peak_of(findings), 50);
  EXPECT_EQ(findings.steps.back().slowest_sink, 1U);
  EXPECT_EQ(findings.trough_latency, 2s);
}

TEST(Sweep, OneBadStepDoesNotEndTheClimb) {
  const Findings findings =
      analyse(search([](double rate) { return std::vector{server(rate, rate == 40 ? 35 : 900)}; }));
  EXPECT_DOUBLE_EQ(peak_of(findings), 900);
}

TEST(Sweep, EndsNearThePeakInSpiteOfNoise) {
  for (unsigned seed = 0; seed < 100; ++seed) {
    std::mt19937 random(seed);
    std::uniform_real_distribution<double> capacity(270, 300);
    const auto trials =
        search([&](double rate) { return std::vector{server(rate, capacity(random))}; });
    EXPECT_LE(trials.size(), 16U) << seed;
    EXPECT_NEAR(peak_of(analyse(trials)), 285, 15) << seed;
  }
}

TEST(Sweep, SummaryHoldsForBursts) {
  std::vector<Passage> passages;
  for (int frame = 0; frame < 20; ++frame) {
    const Time arrived(frame * 10ms);
    passages.push_back({arrived, arrived + 2ms, Time((frame / 5 + 1) * 50ms)});
  }
  const Reading reading = summarize(passages);
  EXPECT_NEAR(reading.throughput, 100, 1e-6);
  EXPECT_EQ(reading.queuing, 2ms);
  EXPECT_EQ(reading.latency(), 30ms);
  // The newest of each burst is 10 ms old, and stays the newest for 50 ms.
  EXPECT_EQ(reading.staleness, (Staleness::Summary{35ms, 59500us}));
  EXPECT_EQ(summarize(std::span(passages).first(1)).throughput, 0);
}

}  // namespace
}  // namespace jit::sweep
