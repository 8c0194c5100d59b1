// SPDX-License-Identifier: LGPL-2.1-or-later

// Many cameras whose stages burn processor time. The recipes fill the machine, so each runs alone.

#include <algorithm>
#include <numeric>

#include "gst/runtime/exec/processors.hpp"
#include "tests/benchmarks/bench.hpp"
#include "tests/benchmarks/recipes.hpp"

namespace jit::test {
namespace {

constexpr double kWarmUp = 4;
constexpr double kMinSeconds = 12;
// Two processors give 50 results a second, so each camera then has about 25.
constexpr double kSecondsPerCamera = 0.5;
constexpr std::array kRecipes{kLeakyOnce, kPooled, kPooledFifo, kThreads};

struct Outcome {
  Figures all;
  double evenness;  ///< The slowest camera's rate over the fastest's.
  Figures sleeper;
};

Outcome measure(const Recipe& recipe, int cameras, bool with_sleeper = false) {
  const double seconds = std::max(kMinSeconds, kWarmUp + kSecondsPerCamera * cameras);
  std::string description;
  for (int i = 0; i < cameras; ++i) {
    const std::string n = std::to_string(i);
    description += " " + camera(30, "camera" + n) +
                   recipe.join({"identity name=prepare" + n, "identity name=detector" + n}) +
                   " ! fakesink async=false name=sink" + n;
  }
  const PoolFor pool(recipe);
  Pipeline pipeline(description);
  for (int i = 0; i < cameras; ++i) {
    const std::string n = std::to_string(i);
    // Real cameras are not in step.
    g_object_set(pipeline.element("camera" + n).get(), "timestamp-offset",
                 static_cast<gint64>(GST_SECOND / 30 * i / cameras), nullptr);
    pipeline.on_buffer("prepare" + n, [](GstBuffer*) { burn(10); });
    pipeline.on_buffer("detector" + n, [](GstBuffer*) { burn(30); });
    pipeline.meter("sink" + n);
  }
  Pipeline beside(camera() + recipe.join({"identity name=device"}) + " ! fakesink name=sink");
  beside.set_cost("device", 100);
  beside.meter("sink");
  if (with_sleeper) beside.play_until(0);
  pipeline.play_until(seconds);

  std::vector<double> rates(cameras);
  for (int i = 0; i < cameras; ++i)
    rates[i] = pipeline.figures(kWarmUp, seconds, "sink" + std::to_string(i)).fps;
  Figures all = pipeline.figures(kWarmUp, seconds);
  // Cameras that run free finish in bursts, so a count of all results would be off by up to a
  // burst.
  all.fps = std::accumulate(rates.begin(), rates.end(), 0.0);
  return {all, std::ranges::min(rates) / std::ranges::max(rates), beside.figures(kWarmUp, seconds)};
}

}  // namespace

bool compare_crowds() {
  const std::size_t processors = usable_processors();
  bool holds = true;
  for (const int cameras : {1, 2, 8, 64}) {
    g_print("\nCameras: %d, at 30 fps with 10 + 30 ms of work a frame, on %zu processors\n",
            cameras, processors);
    g_print("  %-24s %8s %8s %6s %9s %14s %11s\n", "", "mean ms", "p99 ms", "fps", "evenness",
            "latency ratio", "rate ratio");
    std::vector<Figures> seen;
    for (const Recipe& recipe : kRecipes) {
      const auto [all, evenness, sleeper] = measure(recipe, cameras);
      seen.push_back(all);
      g_print("  %-24s %8.0f %8.0f %6.1f %9.2f %14.2f %11.2f\n", recipe.name, all.mean_ms,
              all.p99_ms, all.fps, evenness, all.mean_ms / seen[0].mean_ms, all.fps / seen[0].fps);
    }
    const bool crowded = static_cast<std::size_t>(cameras) >= 4 * processors;
    for (const std::size_t i : {1, 3}) {
      const std::string name = kRecipes.at(i).name;
      holds &= at_most(name + ": latency over one leaky queue's", seen[i].mean_ms / seen[0].mean_ms,
                       crowded ? 0.35 : 1.05);
      holds &= at_least(name + ": rate over one leaky queue's", seen[i].fps / seen[0].fps, 0.93);
    }
  }

  g_print("\nA camera whose stage sleeps for 100 ms, beside %zu of those above\n", 4 * processors);
  const Figures alone = measure(kLeakyOnce, static_cast<int>(4 * processors), true).sleeper;
  const auto [others, evenness, sleeper] =
      measure(kThreads, static_cast<int>(4 * processors), true);
  g_print(
      "  With no pool: %.0f ms at %.1f fps, and the others %.0f ms. Leaky: %.0f ms at %.1f fps\n",
      sleeper.mean_ms, sleeper.fps, others.mean_ms, alone.mean_ms, alone.fps);
  holds &= at_most("its latency over a leaky queue's", sleeper.mean_ms / alone.mean_ms, 1.03);
  holds &= at_least("its rate over a leaky queue's", sleeper.fps / alone.fps, 0.97);
  return holds;
}

}  // namespace jit::test
