// SPDX-License-Identifier: LGPL-2.1-or-later

// Processor time and memory as consumers and brokers multiply, with packets of 16 KiB.

#include <optional>

#include "tests/benchmarks/bench.hpp"
#include "tests/support/pipeline.hpp"

namespace jit::test {
namespace {

// At the start, every sink has the latency of all the others worked out again.
constexpr double kWarmUp = 3;
constexpr double kSeconds = 4;
constexpr int kFps = 30;

struct Cost {
  double cpu_us;  ///< For one frame at one consumer.
  double kib;     ///< For one consumer.
};

Cost measure(const char* fork, const char* joint, int forks, int consumers_each) {
  std::string description;
  for (int i = 0; i < forks; ++i) {
    const std::string name = "fork" + std::to_string(i);
    description +=
        " videotestsrc is-live=true pattern=black ! "
        "video/x-raw,format=GRAY8,width=128,height=128,framerate=" +
        std::to_string(kFps) + "/1 ! " + fork + " name=" + name;
    for (int n = 0; n < consumers_each; ++n)
      description += " " + name + ". ! " + joint + " fakesink async=false";
  }
  std::optional<Pipeline> running(description);
  Pipeline& pipeline = *running;
  pipeline.play_until(kWarmUp);
  const double began = pipeline.second();
  const double before = cpu_seconds();
  pipeline.play_until(began + kSeconds);
  const double consumers = forks * consumers_each;
  const double cpu_us =
      1e6 * (cpu_seconds() - before) / ((pipeline.second() - began) * kFps * consumers);
  const double heap = heap_kib();
  running.reset();
  return {cpu_us, (heap - heap_kib()) / consumers};
}

void series(const char* what, std::initializer_list<int> counts, bool of_brokers) {
  g_print("\n%s, at %d fps: cost for each\n  %8s %12s %10s %12s %10s\n", what, kFps, "",
          "us a frame", "tee's", "heap KiB", "tee's");
  for (const int count : counts) {
    const Cost ours = measure("typebroker", "", of_brokers ? count : 1, of_brokers ? 1 : count);
    const Cost tee = measure("tee", "queue !", of_brokers ? count : 1, of_brokers ? 1 : count);
    g_print("  %8d %12.0f %10.0f %12.0f %10.0f\n", count, ours.cpu_us, tee.cpu_us, ours.kib,
            tee.kib);
  }
}

}  // namespace

bool compare_scaling() {
  measure("typebroker", "", 1, 1);  // Loads the plugins.
  series("Consumers of one broker", {1, 16, 64, 256}, false);
  series("Brokers with one consumer each", {16, 64}, true);
  return true;
}

}  // namespace jit::test
