// SPDX-License-Identifier: LGPL-2.1-or-later

// What one hop from stage to stage costs, with no work in the stages.

#include <cmath>

#include "tests/benchmarks/bench.hpp"
#include "tests/benchmarks/recipes.hpp"

namespace jit::test {
namespace {

constexpr int kChain = 16;
constexpr int kRounds = 5;
constexpr int kBuffers = 20'000;
constexpr double kWarmUp = 0.5;
constexpr double kSeconds = 2.5;
constexpr double kMaxHopUs = 100;

// With no gate, a jitfilter has the 200 slots of a default queue.
constexpr std::array kRecipes{kDefaultQueues,
                              Recipe{"jitfilter, no gate", "jitfilter", "jitfilter"},
                              Recipe{"jitfilter behind jitsrc", "jitsrc", "jitfilter"},
                              Recipe{"pooled, no gate", kPooled.later, kPooled.later},
                              Recipe{"pooled behind jitsrc", kPooled.first, kPooled.later}};

struct Cost {
  double wall_us;
  double cpu_us;
};
using Measure = Cost (*)(const std::string& hops);

std::string hops(const Recipe& recipe, int count) {
  std::string text = std::string(" ! ") + recipe.first;
  for (int i = 1; i < count; ++i) text += std::string(" ! ") + recipe.later;
  return text;
}

// For each buffer, when buffers come as fast as they are taken.
Cost saturated(const std::string& hops) {
  Pipeline pipeline("fakesrc num-buffers=" + std::to_string(kBuffers) + hops + " ! fakesink");
  const gint64 began = g_get_monotonic_time();
  const double cpu = cpu_seconds();
  pipeline.play_until(INFINITY);
  return {static_cast<double>(g_get_monotonic_time() - began) / kBuffers,
          1e6 * (cpu_seconds() - cpu) / kBuffers};
}

// For each frame of a camera, which finds every thread asleep.
Cost live(const std::string& hops) {
  Pipeline pipeline(camera() + hops + " ! fakesink name=sink");
  pipeline.meter("sink");
  pipeline.play_until(kWarmUp);
  const std::size_t early = pipeline.shown().size();
  const double cpu = cpu_seconds();
  pipeline.play_until(kSeconds);
  const double used = cpu_seconds() - cpu;
  const std::vector<Shown> shown = pipeline.shown();
  std::vector<double> ages;
  for (std::size_t i = early; i < shown.size(); ++i) ages.push_back(shown[i].age_ms);
  return {1e3 * median(ages), 1e6 * used / static_cast<double>(ages.size())};
}

// Returns each recipe's cost for one hop. A camera's own cost is left out.
std::vector<Cost> compare(const char* title, Measure measure, int count) {
  g_print("\n%s: microseconds a hop, over %d hops, median of %d rounds\n", title, count, kRounds);
  std::array<std::vector<double>, kRecipes.size()> wall;
  std::array<std::vector<double>, kRecipes.size()> cpu;
  for (int round = 0; round < kRounds; ++round) {
    // A saturated source runs beside the hops, so its time cannot be taken off theirs.
    const Cost bare = measure == live ? measure("") : Cost{0, 0};
    for (std::size_t i = 0; i < kRecipes.size(); ++i) {
      const Cost cost = measure(hops(kRecipes.at(i), count));
      wall.at(i).push_back((cost.wall_us - bare.wall_us) / count);
      cpu.at(i).push_back((cost.cpu_us - bare.cpu_us) / count);
    }
  }

  g_print("  %-24s %8s %8s %11s %10s\n", "", "time", "CPU", "time ratio", "CPU ratio");
  std::vector<Cost> costs;
  for (std::size_t i = 0; i < kRecipes.size(); ++i) {
    const Cost cost{median(wall.at(i)), median(cpu.at(i))};
    costs.push_back(cost);
    g_print("  %-24s %8.2f %8.2f %11.2f %10.2f\n", kRecipes.at(i).name, cost.wall_us, cost.cpu_us,
            cost.wall_us / costs[0].wall_us, cost.cpu_us / costs[0].cpu_us);
  }
  return costs;
}

}  // namespace

bool compare_hops() {
  const std::vector<Cost> costs = compare("A 30 fps camera", live, kChain);
  bool holds = true;
  for (std::size_t i = 1; i < kRecipes.size(); ++i) {
    const std::string name = kRecipes.at(i).name;
    holds &= at_most(name + ": microseconds of latency", costs[i].wall_us, kMaxHopUs);
    holds &= at_most(name + ": microseconds of CPU", costs[i].cpu_us, kMaxHopUs);
  }
  for (const int count : {1, kChain}) compare("Buffers as fast as they go", saturated, count);
  return holds;
}

}  // namespace jit::test
