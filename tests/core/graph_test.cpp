// SPDX-License-Identifier: LGPL-2.1-or-later

// The shipped control law on graphs, in virtual time.

#include <gtest/gtest.h>

#include <algorithm>

#include "tests/core/simulation.hpp"

namespace jit::test {
namespace {

class Graph {
 public:
  std::size_t camera(double phase_ms = 0, double speed = 1) {
    const std::size_t gate = stage(0.01, {});
    model.stages[gate].phase_ms = phase_ms;
    model.stages[gate].speed = speed;
    return gate;
  }

  std::size_t stage(double ms, const std::vector<std::size_t>& inputs) {
    double longest = 0;
    for (const std::size_t input : inputs) longest = std::max(longest, path_ms[input]);
    path_ms.push_back(longest + ms);
    slowest_ms = std::max(slowest_ms, ms);
    model.stages.push_back({steady(ms, cv), inputs});
    return model.stages.size() - 1;
  }

  std::size_t chain(std::size_t from, const std::vector<double>& costs) {
    for (const double ms : costs) from = stage(ms, {from});
    return from;
  }

  [[nodiscard]] std::size_t edges() const {
    std::size_t edges = 0;
    for (const StageModel& each : model.stages) edges += each.inputs.size();
    return edges;
  }

  Model model;
  double cv = 0;
  std::vector<double> path_ms;  ///< The critical path to the end of each stage.
  double slowest_ms = 0;
};

// A connected graph of cameras, filters, tees and joins. It ends in one sink or in several.
struct RandomGraph : Graph {
  RandomGraph(std::uint64_t seed, std::size_t stages, bool one_sink) : random(seed) {
    model.seed = seed;
    model.seconds = 150;
    std::vector<std::size_t> ends{camera()};
    while (model.stages.size() + ends.size() < stages) {
      const std::size_t end = random() % ends.size();
      const auto kind = random() % 10;
      if (kind == 0) {
        // One draw a statement, since compilers evaluate arguments in different orders.
        const std::size_t other = camera(static_cast<double>(random() % 33));
        const std::size_t filter = stage(cost(), {other});
        ends[end] = stage(cost(), {ends[end], filter});
      } else if (kind == 1) {
        ends.push_back(stage(cost(), {ends[end]}));
        ends[end] = stage(cost(), {ends[end]});
      } else if (kind == 2 && end + 1 < ends.size()) {
        ends[end] = stage(cost(), {ends[end], ends.back()});
        ends.pop_back();
      } else {
        ends[end] = stage(cost(), {ends[end]});
      }
    }
    sinks = one_sink && ends.size() > 1 ? std::vector{stage(cost(), ends)} : ends;
  }

  double cost() { return std::uniform_real_distribution(5.0, 150.0)(random); }

  Random random;
  std::vector<std::size_t> sinks;
};

void check_random_graphs(bool one_sink, Align align) {
  for (std::uint64_t seed = 0; seed < 24; ++seed) {
    const std::size_t stages = std::array{6, 12, 25, 50, 100, 200}.at(seed % 6);
    RandomGraph graph(seed, stages, one_sink);
    graph.model.align = align;
    SCOPED_TRACE("seed " + std::to_string(seed) + ", " + std::to_string(stages) + " stages");
    const Outcome outcome = simulate(graph.model);
    const double critical_ms = std::ranges::max(graph.path_ms);
    for (const std::size_t sink : graph.sinks) {
      const auto seen = outcome.between(90, 150, sink);
      EXPECT_LE(seen.mean_ms, 1.05 * critical_ms + 67);
      EXPECT_GE(seen.fps, 0.93 * 1000 / graph.slowest_ms);
    }
    const auto sets =
        static_cast<double>(outcome.results.size()) / static_cast<double>(graph.sinks.size());
    EXPECT_LE(static_cast<double>(outcome.messages) / sets / static_cast<double>(graph.edges()),
              12);
  }
}

TEST(RandomGraphs, RunAtTheirCriticalPathWithOneSink) {
  check_random_graphs(true, Align::kArrival);
}
TEST(RandomGraphs, RunAtTheirCriticalPathWithSeveralSinks) {
  check_random_graphs(false, Align::kArrival);
}
TEST(RandomGraphs, RunAtTheirCriticalPathAlignedByTimestamp) {
  check_random_graphs(true, Align::kTimestamp);
}

double worst_skew_ms(const Outcome& outcome, double from, double until) {
  double worst = 0;
  for (const Outcome::Result& result : outcome.results) {
    if (result.second >= from && result.second < until) worst = std::max(worst, result.skew_ms);
  }
  return worst;
}

double least_skew_ms(const Outcome& outcome, double from, double until, std::size_t sink) {
  double least = 1e9;
  for (const Outcome::Result& result : outcome.results) {
    if (result.second >= from && result.second < until && result.sink == sink)
      least = std::min(least, result.skew_ms);
  }
  return least;
}

TEST(Joins, StartTheShortPathLaterWhereverTheBottleneckIs) {
  for (const auto& [before, beside, after] :
       {std::tuple(300.0, 20.0, 20.0), {20.0, 300.0, 20.0}, {20.0, 20.0, 300.0}}) {
    Graph graph;
    const std::size_t fork = graph.chain(graph.camera(), {100, 100, 100, before, 100});
    graph.stage(beside, {fork});
    const std::size_t sink = graph.stage(after, {fork, graph.chain(graph.camera(7), {30})});
    const Outcome outcome = simulate(graph.model);
    // The short path's frame is younger by the difference, give or take each camera's grid.
    EXPECT_GE(least_skew_ms(outcome, 20, 59, sink), 400 + before - 30 - 50)
        << before << " " << beside;
    EXPECT_LE(outcome.between(20, 60, sink).mean_ms, 400 + before + after + 34);
    EXPECT_GE(outcome.between(20, 60, sink).fps, 0.97 * 1000 / 300);
    EXPECT_EQ(outcome.discarded, 0U);
  }
}

TEST(Joins, DoNotSlowSourcesThatEachWaitForTheOther) {
  Graph graph;
  const std::size_t a = graph.camera();
  const std::size_t b = graph.camera(11);
  const std::size_t sink = graph.stage(20, {a, graph.chain(b, {100, 100, 50})});
  graph.stage(20, {b, graph.chain(a, {100, 100, 50})});
  EXPECT_GE(simulate(graph.model).between(10, 60, sink).fps, 9.7);
}

TEST(Joins, PairEachFrameOfADiamondWithItself) {
  Graph graph;
  graph.cv = 0.1;
  graph.model.align = Align::kTimestamp;
  const std::size_t gate = graph.camera();
  graph.stage(1, {gate, graph.chain(gate, {60, 70, 110, 60})});
  const Outcome outcome = simulate(graph.model);
  EXPECT_EQ(worst_skew_ms(outcome, 0, 100), 0);
  EXPECT_EQ(outcome.results.size(), outcome.admitted);
  EXPECT_GE(outcome.between(3, 60).fps, 0.95 * 1000 / 110);
  EXPECT_LE(outcome.between(3, 60).mean_ms, 301 + 25);
}

TEST(Joins, MakeDriftingCamerasAdmitTheSameInstants) {
  for (const auto& [first, second, joined] :
       {std::tuple(10.0, 10.0, 110.0), {110.0, 10.0, 5.0}, {10.0, 70.0, 5.0}}) {
    Graph graph;
    graph.cv = 0.05;
    graph.model.align = Align::kTimestamp;
    graph.model.seconds = 300;
    graph.stage(joined, {graph.chain(graph.camera(), {first}),
                         graph.chain(graph.camera(4, 0.999), {second})});
    const Outcome outcome = simulate(graph.model);
    SCOPED_TRACE(first + second);
    EXPECT_LE(worst_skew_ms(outcome, 0, 300), 0.53 * 33.4);
    EXPECT_LE(outcome.discarded, outcome.admitted / 200);
    EXPECT_EQ(outcome.partial_sets, 0U);
    EXPECT_GE(outcome.between(5, 300).fps, 0.95 * 1000 / graph.slowest_ms);
    EXPECT_LE(outcome.between(5, 300).mean_ms, graph.path_ms.back() + 40);
  }
}

TEST(Joins, AlignThreeCamerasThatAreSpreadOverThePeriod) {
  for (const double ms : {5.0, 110.0}) {
    Graph graph;
    graph.model.align = Align::kTimestamp;
    graph.stage(ms, {graph.camera(0), graph.camera(12), graph.camera(23)});
    const Outcome outcome = simulate(graph.model);
    EXPECT_EQ(outcome.discarded, 0U);
    EXPECT_GE(outcome.between(5, 60).fps, 0.98 * std::min(30.0, 1000 / ms));
  }
}

TEST(Joins, SendMessagesByEdgesAndNotByPaths) {
  Graph graph;
  graph.cv = 0.1;
  std::size_t end = graph.camera();
  // A thousand million paths.
  for (int i = 0; i < 30; ++i)
    end = graph.stage(10, {graph.stage(20, {end}), graph.stage(10, {end})});
  graph.stage(100, {end});
  const Outcome outcome = simulate(graph.model);
  EXPECT_LE(outcome.messages, 12 * outcome.admitted * graph.edges());
  EXPECT_GE(outcome.between(10, 60).fps, 9.3);
}

TEST(Joins, TolerateLostLateAndRepeatedMessages) {
  for (const Policy policy : {Policy::kPredictive, Policy::kReactive}) {
    Graph graph;
    graph.model.settings.policy = policy;
    graph.model.channel = {.lost = 0.1, .repeated = 0.2, .latest_ms = 10};
    graph.stage(
        200, {graph.chain(graph.camera(), {50, 50, 50, 50}), graph.chain(graph.camera(9), {30})});
    const auto seen = simulate(graph.model).between(20, 60);
    EXPECT_GE(seen.fps, 0.88 * 5);
    EXPECT_LE(seen.mean_ms, 400 + 2 * 200);
  }
}

}  // namespace
}  // namespace jit::test
