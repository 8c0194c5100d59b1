// SPDX-License-Identifier: LGPL-2.1-or-later

// A stage that burns processor time, with one copy and with two.

#include "gst/runtime/exec/processors.hpp"
#include "tests/benchmarks/bench.hpp"
#include "tests/support/pipeline.hpp"

namespace jit::test {
namespace {

constexpr double kWarmUp = 2;
constexpr double kSeconds = 10;
constexpr double kWorkMs = 100;

Figures measure(const std::string& pool, int replicas) {
  Pipeline pipeline(camera() + " ! jitsrc " + pool + " ! jitfilter name=filter element=identity " +
                    pool + " replicas=" + std::to_string(replicas) + " ! fakesink name=sink");
  for (const auto& each : collect<GstElement>(
           gst_bin_iterate_all_by_element_factory_name(GST_BIN(pipeline.get()), "identity"))) {
    if (!g_str_has_prefix(GST_ELEMENT_NAME(each.get()), "identity")) continue;
    g_signal_connect(each.get(), "handoff", G_CALLBACK(+[] { burn(kWorkMs); }), nullptr);
  }
  pipeline.meter("sink");
  pipeline.play_until(kSeconds);
  const Figures seen = pipeline.figures(kWarmUp);
  g_print("  %-12s %8d %8.0f %6.2f\n", pool.empty() ? "own threads" : "a pool", replicas,
          seen.mean_ms, seen.fps);
  return seen;
}

}  // namespace

bool compare_replicas() {
  g_print("\nA 30 fps camera and %.0f ms of work a frame\n  %-12s %8s %8s %6s\n", kWorkMs, "",
          "replicas", "mean ms", "fps");
  bool holds = true;
  for (const char* pool : {"", "pool=bench"}) {
    const double one = measure(pool, 1).fps;
    const double two = measure(pool, 2).fps;
    if (usable_processors() > 1)
      holds &= at_least("rate of two replicas over one's", two / one, 1.8);
  }
  return holds;
}

}  // namespace jit::test
