// SPDX-License-Identifier: LGPL-2.1-or-later

// What one hop from thread to thread costs, with no work in the stages.

#include <algorithm>
#include <cmath>

#include "tests/benchmarks/bench.hpp"
#include "tests/benchmarks/recipes.hpp"

namespace jit::test {
namespace {

constexpr int kChain = 16;
constexpr int kRounds = 5;
constexpr int kBuffers = 20'000;
constexpr double kLiveSeconds = 2;

constexpr std::array kRecipes{kBlocking, Recipe{"jitfilter, no gate", "jitfilter", "jitfilter"},
                              Recipe{"jitfilter behind jitsrc", "jitsrc", "jitfilter"},
                              Recipe{"pooled, no gate", kPooled.later, kPooled.later},
                              Recipe{"pooled behind jitsrc", kPooled.first, kPooled.later}};
// With no gate, so that the cost is that of the hop alone.
constexpr std::size_t kPooledHop = 3;

struct Cost {
  double wall_us;
  double cpu_us;
};

std::string hops(const Recipe& recipe, int count) {
  std::string text = std::string(" ! ") + recipe.first;
  for (int i = 1; i < count; ++i) text += std::string(" ! ") + recipe.later;
  return text + " ! fakesink name=sink";
}

// Buffers come as fast as they are taken.
Cost saturated(const Recipe& recipe, int count) {
  Pipeline pipeline("fakesrc num-buffers=" + std::to_string(kBuffers) + hops(recipe, count));
  const gint64 began = g_get_monotonic_time();
  const double cpu = cpu_seconds();
  pipeline.play_until(INFINITY);
  return {static_cast<double>(g_get_monotonic_time() - began) / kBuffers / count,
          1e6 * (cpu_seconds() - cpu) / kBuffers / count};
}

// Each frame finds every thread asleep. The camera's own share is the same for all.
Cost sparse(const Recipe& recipe, int count) {
  Pipeline pipeline(camera(200) + hops(recipe, count));
  pipeline.meter("sink");
  const double cpu = cpu_seconds();
  pipeline.play_until(kLiveSeconds);
  const double used = cpu_seconds() - cpu;
  std::vector<double> ages;
  for (const Shown& frame : pipeline.shown()) ages.push_back(frame.age_ms);
  return {1e3 * median(ages) / count, 1e6 * used / static_cast<double>(ages.size()) / count};
}

struct Ratios {
  double any = 0;
  double pooled = 0;
};

// Returns the worst of our ratios to the queue.
Ratios compare(const char* title, Cost (*measure)(const Recipe&, int), int count) {
  g_print("\n%s: microseconds a hop, over %d hops, median of %d rounds\n", title, count, kRounds);
  std::array<std::vector<double>, kRecipes.size()> wall;
  std::array<std::vector<double>, kRecipes.size()> cpu;
  for (int round = 0; round < kRounds; ++round) {
    for (std::size_t i = 0; i < kRecipes.size(); ++i) {
      const Cost cost = measure(kRecipes.at(i), count);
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
    if (i > 0) worst.any = std::max({worst.any, wall_ratio, cpu_ratio});
    if (i == kPooledHop) worst.pooled = std::max(wall_ratio, cpu_ratio);
  }
  return worst;
}

}  // namespace

bool compare_hops() {
  bool holds = true;
  for (const int count : {1, kChain}) {
    const Ratios busy = compare("Buffers as fast as they go", saturated, count);
    holds &= at_most("worst cost over a one-slot queue's", busy.any, 1);
    holds &= at_most("a pooled hop's", busy.pooled, 0.2);
  }
  compare("A 200 fps camera", sparse, kChain);
  return holds;
}

}  // namespace jit::test
