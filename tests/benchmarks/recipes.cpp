// SPDX-License-Identifier: LGPL-2.1-or-later

// Latency, rate and wasted work of each recipe. The stages sleep, as one that waits for an
// accelerator does, so all recipes run side by side and meet the same noise.

#include "tests/benchmarks/recipes.hpp"

#include <atomic>
#include <cmath>
#include <list>
#include <numeric>
#include <random>

#include "tests/benchmarks/bench.hpp"

namespace jit::test {
namespace {

constexpr double kWarmUp = 5;
constexpr double kSeconds = 35;
constexpr Recipe kForLatency{"gst-jit tune=latency", "jitsrc tune=latency", "jitfilter"};

std::vector<std::string> stage_names(std::size_t count) {
  std::vector<std::string> stages;
  stages.reserve(count);
  for (std::size_t i = 0; i < count; ++i) stages.push_back("identity name=s" + std::to_string(i));
  return stages;
}

/// Draws a cost's factor, whose mean is 1.
using Jitter = std::function<double(std::mt19937&)>;

Jitter log_normal(double variation) {
  const double sigma = std::sqrt(std::log1p(variation * variation));
  return std::lognormal_distribution(-sigma * sigma / 2, sigma);
}

double pareto(std::mt19937& random) {
  constexpr double kShape = 2.5;
  return (kShape - 1) / kShape / std::pow(1 - std::uniform_real_distribution()(random), 1 / kShape);
}

struct Contender {
  Contender(const Recipe& recipe, const std::vector<double>& costs_ms, const Jitter& jitter)
      : name(recipe.name),
        pipeline(camera() + recipe.join(stage_names(costs_ms.size())) + " ! fakesink name=sink") {
    for (std::size_t i = 0; i < costs_ms.size(); ++i) {
      // Every recipe meets the same series of costs.
      pipeline.set_cost("s" + std::to_string(i),
                        [ms = costs_ms[i], random = std::mt19937(i), factor = jitter]() mutable {
                          return ms * factor(random);
                        });
    }
    pipeline.on_buffer("s0",
                       [this](GstBuffer*) { started += pipeline.second() >= kWarmUp ? 1 : 0; });
    pipeline.meter("sink");
  }

  const char* name;
  std::atomic<int> started = 0;
  Pipeline pipeline;
};

// The figures are in the order of the recipes, and the ratios are to the first.
std::vector<Figures> race(const char* title, const std::vector<double>& costs_ms,
                          const Jitter& jitter, const std::vector<Recipe>& recipes) {
  g_print("\n%s, 30 fps camera, %.0f s\n", title, kSeconds);
  std::list<Contender> contenders;
  for (const Recipe& recipe : recipes) contenders.emplace_back(recipe, costs_ms, jitter);
  for (Contender& contender : contenders) contender.pipeline.play_until(0);
  for (Contender& contender : contenders) contender.pipeline.play_until(kSeconds);

  g_print("  %-24s %9s %8s %8s %6s %15s %14s %11s\n", "", "staleness", "mean ms", "p99 ms", "fps",
          "started/result", "latency ratio", "rate ratio");
  std::vector<Figures> all;
  for (const Contender& contender : contenders) {
    const Figures& seen = all.emplace_back(contender.pipeline.figures(kWarmUp));
    g_print("  %-24s %9.0f %8.0f %8.0f %6.2f %15.2f %14.2f %11.2f\n", contender.name,
            seen.staleness_ms, seen.mean_ms, seen.p99_ms, seen.fps,
            contender.started / static_cast<double>(seen.count), seen.mean_ms / all[0].mean_ms,
            seen.fps / all[0].fps);
  }
  return all;
}

}  // namespace

bool compare_recipes() {
  const std::vector<Figures> chain =
      race("Stages of 45, 70 and 110 ms with 10% jitter", {45, 70, 110}, log_normal(0.1),
           {kJit,
            kBlocking,
            kLeakyEach,
            kLeakyOnce,
            kForLatency,
            {"gst-jit tune=throughput", "jitsrc tune=throughput", "jitfilter"},
            {"gst-jit policy=reactive", "jitsrc policy=reactive", "jitfilter"}});
  bool holds = at_most("latency over one leaky queue's", chain[0].mean_ms / chain[3].mean_ms, 1.03);
  holds &= at_least("rate over that of one-slot queues", chain[0].fps / chain[1].fps, 0.95);

  const std::vector<Recipe> rivals{kJit, kForLatency, kLeakyEach, kLeakyOnce};
  race("The same with 30% jitter", {45, 70, 110}, log_normal(0.3), rivals);
  race("The same with a heavy tail", {45, 70, 110}, pareto, rivals);

  const std::vector<Figures> single = race(
      "One stage of 110 ms with 30% jitter", {110}, log_normal(0.3),
      {kJit, kBlocking, kLeakyOnce, {"gst-jit, idle jitfilter", "jitsrc ! jitfilter", nullptr}});
  holds &= at_most("latency over one leaky queue's", single[0].mean_ms / single[2].mean_ms, 1.03);
  holds &= at_least("rate over one leaky queue's", single[0].fps / single[2].fps, 0.97);
  return holds;
}

}  // namespace jit::test
