// SPDX-License-Identifier: LGPL-2.1-or-later

// The heap of an overloaded pipeline, early and late in a run.

#include <algorithm>
#include <limits>

#include "tests/benchmarks/bench.hpp"
#include "tests/benchmarks/recipes.hpp"

namespace jit::test {
namespace {

constexpr int kFps = 2000;
// The statistics keep five seconds of results, so the heap has settled by then.
constexpr double kEarly = 6;
constexpr double kLate = 26;

// The least over a second, which leaves out the frames that happen to be on the way.
double settled_heap_kib(Pipeline& pipeline, double from) {
  double least = std::numeric_limits<double>::max();
  for (int i = 0; i < 20; ++i) {
    pipeline.play_until(from + i * 0.05);
    least = std::min(least, heap_kib());
  }
  return least;
}

// Returns the late heap over the early one.
double growth(const Recipe& recipe) {
  Pipeline pipeline(camera(kFps) + recipe.join({"identity sleep-time=200",
                                                "identity sleep-time=1000", "fakesink"}));
  const double early = settled_heap_kib(pipeline, kEarly);
  const double late = settled_heap_kib(pipeline, kLate);
  g_print("  %-24s %10.0f %10.0f %8.3f\n", recipe.name, early, late, late / early);
  return late / early;
}

}  // namespace

bool compare_memory() {
  g_print("\nHeap in KiB, with a %d fps camera into stages of 0.2 and 1 ms\n", kFps);
  g_print("  %-24s %8.0f s %8.0f s %8s\n", "", kEarly, kLate, "growth");
  const double peer = growth(kLeakyEach);
  return at_most("growth over that of leaky queues", growth(kJit) / peer, 1.02);
}

}  // namespace jit::test
