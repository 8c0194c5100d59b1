// SPDX-License-Identifier: LGPL-2.1-or-later

// What one hop from thread to thread costs, with no work in the stages.

#include <algorithm>
#include <cmath>

#include "tests/benchmarks/bench.hpp"
#include "tests/benchmarks/recipes.hpp"

namespace jit::test {
namespace {

constexpr int kHops = 16;
constexpr int kRounds = 5;
constexpr int kBuffers = 20'000;
constexpr double kLiveSeconds = 2;

constexpr std::array kRecipes{kBlocking, Recipe{"jitfilter, no gate", "jitfilter", "jitfilter"},
                              Recipe{"jitfilter behind jitsrc", "jitsrc", "jitfilter"},
                              Recipe{"pooled, no gate", kPooled.later, kPooled.later},
                              Recipe{"pooled behind jitsrc", kPooled.first, kPooled.later}};
constexpr std::size_t kFirstPooled = 3;

struct Cost {
  double wall_us;
  double cpu_us;
};

std::string hops(const Recipe& recipe) {
  std::string text = std::string(" ! ") + recipe.first;
  for (int i = 1; i < kHops; ++i) text += std::string(" ! ") + recipe.later;
  return text + " ! fakesink name=sink";
}

// Buffers come as fast as they are taken.
Cost saturated(const Recipe& recipe) {
  Pipeline pipeline("fakesrc num-buffers=" + std::to_string(kBuffers) + hops(recipe));
  const gint64 began = g_get_monotonic_time();
  const double cpu = cpu_seconds();
  pipeline.play_until(INFINITY);
  return {static_cast<double>(g_get_monotonic_time() - began) / kBuffers / kHops,
          1e6 * (cpu_seconds() - cpu) / kBuffers / kHops};
}

// Each frame finds every thread asleep. The camera's own share is the same for all.
Cost sparse(const Recipe& recipe) {
  Pipeline pipeline(camera(200) + hops(recipe));
  pipeline.meter("sink");
  const double cpu = cpu_seconds();
  pipeline.play_until(kLiveSeconds);
  const double used = cpu_seconds() - cpu;
  std::vector<double> ages;
  for (const Shown& frame : pipeline.shown()) ages.push_back(frame.age_ms);
  return {1e3 * median(ages) / kHops, 1e6 * used / static_cast<double>(ages.size()) / kHops};
}

struct Ratios {
  double own_thread = 0;
  double pooled = 0;
};

// Returns the worst of our ratios to the queue.
Ratios compare(const char* title, Cost (*measure)(const Recipe&)) {
  g_print("\n%s: microseconds a hop, over %d hops, median of %d rounds\n", title, kHops, kRounds);
  std::array<std::vector<double>, kRecipes.size()> wall;
  std::array<std::vector<double>, kRecipes.size()> cpu;
  for (int round = 0; round < kRounds; ++round) {
    for (std::size_t i = 0; i < kRecipes.size(); ++i) {
      const Cost cost = measure(kRecipes.at(i));
      wall.at(i).push_back(cost.wall_us);
      cpu.at(i).push_back(cost.cpu_us);
    }
  }

  g_print("  %-24s %8s %8s %11s %10s\n", "", "time", "CPU", "time ratio", "CPU ratio");
  Ratios worst;
  for (std::size_t i = 0; i < kRecipes.size(); ++i) {
    const double wall_ratio = median(wall.at(i)) / median(wall[0]);
    const double cpu_ratio = median(cpu.at(i)) / median(cpu[0]);
    g_print("  %-24s %8.2f %8.2f %11.2f %10.2f\n", kRecipes.at(i).name, median(wall.at(i)),
            median(cpu.at(i)), wall_ratio, cpu_ratio);
    double& of_kind = i < kFirstPooled ? worst.own_thread : worst.pooled;
    if (i > 0) of_kind = std::max({of_kind, wall_ratio, cpu_ratio});
  }
  return worst;
}

}  // namespace

bool compare_hops() {
  const Ratios busy = compare("Buffers as fast as they go", saturated);
  bool holds = at_most("worst cost over a one-slot queue's", busy.own_thread, 1);
  holds &= at_most("likewise in a pool", busy.pooled, 0.2);
  holds &= at_most("worst pooled cost over a one-slot queue's",
                   compare("A 200 fps camera", sparse).pooled, 0.2);
  return holds;
}

}  // namespace jit::test
