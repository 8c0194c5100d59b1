// SPDX-License-Identifier: LGPL-2.1-or-later

// What scheduling costs as stages multiply.

#include <algorithm>
#include <cmath>

#include "tests/benchmarks/bench.hpp"
#include "tests/benchmarks/recipes.hpp"

namespace jit::test {
namespace {

constexpr int kRounds = 3;
constexpr int kHopsInAll = 500'000;
constexpr std::array kRecipes{kPooled, kPooledFifo, kThreads, kDefaultQueues};

// Processor microseconds a hop, from when the first buffer is through.
double hop_cost(const Recipe& recipe, int stages) {
  const int buffers = kHopsInAll / stages;
  std::string description =
      "fakesrc num-buffers=" + std::to_string(buffers + 1) + " ! identity name=first";
  for (int i = 0; i < stages; ++i) description += std::string(" ! ") + recipe.later;
  const PoolFor pool(recipe);
  Pipeline pipeline(description + " ! fakesink");
  double began = 0;
  pipeline.on_buffer("first", [&, seen = 0](GstBuffer*) mutable {
    if (++seen != 2) return;
    gst_element_get_state(pipeline.get(), nullptr, nullptr, GST_CLOCK_TIME_NONE);
    began = cpu_seconds();
  });
  pipeline.play_until(INFINITY);
  return 1e6 * (cpu_seconds() - began) / buffers / stages;
}

}  // namespace

bool compare_scheduling() {
  g_print("\nA chain of stages with no work: CPU microseconds a hop, median of %d rounds\n  %8s",
          kRounds, "stages");
  for (const Recipe& recipe : kRecipes) g_print(" %20s", recipe.name);
  for (const int stages : {10, 100, 1000}) {
    g_print("\n  %8d", stages);
    for (const Recipe& recipe : kRecipes) {
      std::vector<double> costs(kRounds);
      std::ranges::generate(costs, [&] { return hop_cost(recipe, stages); });
      g_print(" %20.2f", median(costs));
    }
  }
  g_print("\n");
  return true;
}

}  // namespace jit::test
