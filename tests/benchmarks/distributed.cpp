// SPDX-License-Identifier: LGPL-2.1-or-later

// The published graph on two hosts with a slow network between them. The filters sleep, so all runs
// go side by side, each on a network of its own.

#include <sys/resource.h>

#include <array>
#include <list>

#include "tests/benchmarks/bench.hpp"
#include "tests/benchmarks/hosts.hpp"
#include "tests/support/reference_graph.hpp"

namespace jit::test {
namespace {

constexpr std::array kPolicies{"off", "reactive", "predictive"};
constexpr std::array<std::size_t, 4> kPayloads{1, 1000, 50'000, 100'000};
constexpr int kFps = 50;
constexpr double kFrom = 120;
constexpr double kUntil = 180;

struct Run {
  // Within a process, an address and a port must mean one listener.
  Run(const std::string& policy, std::size_t bytes, std::size_t port)
      : pipeline(ReferenceGraph::description(policy, kFps, bytes,
                                             [&](int host, int number) {
                                               const std::string uri = " uri=jit://10.0.0." +
                                                                       std::to_string(host + 1) +
                                                                       ":" + std::to_string(port) +
                                                                       "/" + std::to_string(number);
                                               return std::pair("brokersink insecure=true" + uri,
                                                                "brokersrc policy=" + policy + uri);
                                             })),
        graph(pipeline, [](double) { return 9; }) {
    // A picture has at least four bytes.
    for (const char* source : {"filter1", "filter2", "filter3"})
      pipeline.on_buffer(source, [bytes](GstBuffer* frame) {
        gst_buffer_set_size(frame, static_cast<gssize>(bytes));
      });
    // The paper's 11 Mbit/s were shared by both directions.
    hosts[0].connect(hosts[1], "10.0.0", "5.5mbit");
    const ObjectPtr<GstElement> far = pipeline.element("host1");
    gst_element_set_locked_state(far.get(), TRUE);
    hosts[0].run([&] { pipeline.play_until(0); });
    gst_element_set_locked_state(far.get(), FALSE);
    hosts[1].run([&] { gst_element_sync_state_with_parent(far.get()); });
  }
  ~Run() { pipeline.set_state(GST_STATE_NULL); }
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;

  std::array<Host, 2> hosts;
  Pipeline pipeline;
  ReferenceGraph graph;
};

}  // namespace

bool compare_distributed() {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);

  g_print(
      "\nThe published graph on two hosts at 11 Mbit/s, for %.0f s, with filter 9 slow\n"
      "At sink 8: mean delay in seconds of sources 1, 2 / source 3, and results a second\n  %8s",
      kUntil, "bytes");
  for (const char* policy : kPolicies) g_print(" %24s", policy);
  std::list<Run> runs;
  for (const std::size_t bytes : kPayloads) {
    for (const char* policy : kPolicies) runs.emplace_back(policy, bytes, 5000 + runs.size());
  }
  double worst_delay = 0;
  double worst_rate = 1;
  auto run = runs.begin();
  for (const std::size_t bytes : kPayloads) {
    g_print("\n  %8zu", bytes);
    std::vector<std::pair<double, double>> seen;
    for (std::size_t i = 0; i < kPolicies.size(); ++i, ++run) {
      run->pipeline.play_until(kUntil);
      const auto delay = [&](int source) { return run->graph.mean(8, source, kFrom, kUntil); };
      seen.emplace_back(
          delay(3),
          static_cast<double>(run->graph.delays(8, 3, kFrom, kUntil).size()) / (kUntil - kFrom));
      g_print("    %6.2f / %6.2f %5.2f", (delay(1) + delay(2)) / 2, delay(3), seen.back().second);
    }
    worst_delay = worse(worst_delay, seen.back().first / seen.front().first);
    worst_rate = std::min(worst_rate, seen.back().second / seen.front().second);
  }
  g_print("\n");
  const bool quick =
      at_most("source 3's delay, predictive over blocking, worst payload", worst_delay, 0.25);
  return at_least("its rate over blocking's, worst payload", worst_rate, 0.8) && quick;
}

}  // namespace jit::test
