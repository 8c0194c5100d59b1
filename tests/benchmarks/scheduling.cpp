// SPDX-License-Identifier: LGPL-2.1-or-later

// What scheduling costs as stages multiply.

#include <cmath>
#include <deque>
#include <map>

#include "gst/core/sched/scheduler.hpp"
#include "tests/benchmarks/bench.hpp"
#include "tests/benchmarks/recipes.hpp"

namespace jit::test {
namespace {

constexpr int kRounds = 3;
constexpr int kHopsInAll = 1'000'000;
constexpr int kDecisions = 500'000;
constexpr std::array kRecipes{kThreads, kPooled, kPooledFifo};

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

// Nanoseconds to choose, finish and queue again one of this many streams, all of which are ready.
double decision_cost(int count) {
  Scheduler scheduler;
  std::deque<Scheduler::Task> tasks(count);
  Time time;
  for (Scheduler::Task& task : tasks) scheduler.update(task, {Next::kOffer}, time);
  const double began = cpu_seconds();
  for (int i = 0; i < kDecisions; ++i) {
    Scheduler::Task& task = *scheduler.take(time);
    time += 1ms + 1us * (i % 997);
    scheduler.finish(task, 1, time);
    scheduler.update(task, {.next = Next::kOffer, .captured = time}, time);
  }
  return 1e9 * (cpu_seconds() - began) / kDecisions;
}

template <class Measure>
double median_of_rounds(const Measure& measure) {
  std::vector<double> values(kRounds);
  std::ranges::generate(values, measure);
  return median(values);
}

}  // namespace

bool compare_scheduling() {
  g_print("\nA chain of stages with no work: CPU microseconds a hop, median of %d rounds\n  %8s",
          kRounds, "stages");
  for (const Recipe& recipe : kRecipes) g_print(" %20s", recipe.name);
  std::map<int, double> pooled;
  for (const int stages : {10, 100, 1000}) {
    g_print("\n  %8d", stages);
    for (const Recipe& recipe : kRecipes) {
      const double cost = median_of_rounds([&] { return hop_cost(recipe, stages); });
      if (&recipe == &kRecipes[1]) pooled[stages] = cost;
      g_print(" %20.2f", cost);
    }
  }
  g_print("\n");
  bool holds = at_most("growth from 10 to 1000 stages, over the logarithm's",
                       pooled[1000] / pooled[10] / std::log10(1000), 1);

  g_print("\nThe scheduler alone: nanoseconds a decision\n");
  std::map<int, double> decisions;
  for (const int tasks : {10, 100, 1000, 10'000}) {
    decisions[tasks] = median_of_rounds([&] { return decision_cost(tasks); });
    g_print("  %8d ready tasks %8.0f\n", tasks, decisions[tasks]);
  }
  holds &= at_most("growth from 10 to 10,000 tasks, over the logarithm's",
                   decisions[10'000] / decisions[10] / std::log10(10'000), 1);
  return holds;
}

}  // namespace jit::test
