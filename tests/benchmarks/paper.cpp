// SPDX-License-Identifier: LGPL-2.1-or-later

// The published experiments, static and in six phases, under each policy. The filters sleep, so all
// six runs go side by side.

#include <array>
#include <filesystem>
#include <fstream>
#include <list>
#include <stdexcept>

#include "tests/benchmarks/bench.hpp"
#include "tests/support/reference_graph.hpp"

namespace jit::test {
namespace {

constexpr std::array kPolicies{"off", "reactive", "predictive"};
// Blocking takes over 30 s to fill the graph, and the reactive policy about as long to drain it.
constexpr double kPhase = 60;
constexpr double kSettling = 45;
constexpr std::array kSlowFilters{0, 8, 0, 9, 0, 5};
constexpr double kSeconds = kPhase * kSlowFilters.size();
constexpr double kStaticSeconds = 2 * kPhase;

struct Run {
  Run(const char* its_policy, const ReferenceGraph::Slow& slow)
      : policy(its_policy),
        pipeline(ReferenceGraph::description(policy, 100)),
        graph(pipeline, slow) {}
  ~Run() { pipeline.set_state(GST_STATE_NULL); }
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;

  /// Sources 1 and 2 as one.
  [[nodiscard]] double near(double from, double until) const {
    return (graph.mean(8, 1, from, until) + graph.mean(8, 2, from, until)) / 2;
  }

  const char* policy;
  Pipeline pipeline;
  ReferenceGraph graph;
};

// gnuplot runs in the folder, so that no path of the user's is in its script.
void plot(const std::string& name, const char* title, const std::list<Run>& runs, double seconds) {
  const gchar* chosen = g_getenv("PLOT_DIR");
  const std::filesystem::path folder = chosen != nullptr ? chosen : "plots";
  std::filesystem::create_directories(folder);
  std::ofstream script(folder / (name + ".gnuplot"));
  script << "set terminal svg size 1000,340 background 'white'\nset output '" << name << ".svg'\n"
         << "set multiplot layout 1,3 title '" << title
         << "'\nset logscale y\nset grid\nset key top right samplen 2\n"
         << "set xrange [0:" << seconds << "]\nset xtics " << kPhase << "\nset yrange [0.2:500]\n"
         << "set xlabel 'time (s)'\nset ylabel 'delay (s)'\n";
  for (const auto& [sink, source] : {std::pair(8, 1), {8, 3}, {10, 3}}) {
    script << "set title 'source " << source << " at sink " << sink << "'\nplot";
    for (const Run& run : runs)
      script << " '-' with lines linewidth 1.5 title '" << run.policy << "',";
    script << "\n";
    for (const Run& run : runs) {
      double last = -1;
      for (const ReferenceGraph::Delay& delay : run.graph.delays(sink, source)) {
        // Two points a second keep the picture small.
        if (delay.second < last + 0.5) continue;
        last = delay.second;
        script << delay.second << " " << delay.seconds << "\n";
      }
      script << "e\n";
    }
  }
  script.close();

  std::string program = "gnuplot";
  std::string file = name + ".gnuplot";
  std::array<gchar*, 3> arguments{program.data(), file.data(), nullptr};
  gint status = 0;
  GError* failure = nullptr;
  if (!g_spawn_sync(folder.c_str(), arguments.data(), nullptr, G_SPAWN_SEARCH_PATH, nullptr,
                    nullptr, nullptr, nullptr, &status, &failure) ||
      !g_spawn_check_wait_status(status, &failure)) {
    throw std::runtime_error(std::string("gnuplot: ") + ErrorPtr(failure)->message);
  }
  g_print("  plot: %s.svg\n", (folder / name).c_str());
}

bool report_static(const std::list<Run>& runs) {
  g_print("\nSink 8 is the bottleneck: mean delay in seconds\n  %-22s %14s %10s %16s %10s\n", "",
          "sources 1, 2", "source 3", "at sink 10", "results/s");
  g_print("  %-22s %14.2f %10.2f\n  %-22s %14.2f %10.2f\n", "paper, blocking", 7.2, 37.5,
          "paper, its control", 0.5, 1.7);
  for (const Run& run : runs) {
    g_print("  %-22s %14.2f %10.2f %16.2f %10.2f\n", run.policy, run.near(kPhase, kStaticSeconds),
            run.graph.mean(8, 3, kPhase, kStaticSeconds),
            run.graph.mean(10, 3, kPhase, kStaticSeconds),
            static_cast<double>(run.graph.delays(8, 3, kPhase, kStaticSeconds).size()) / kPhase);
  }
  g_print("  %-22s %14.2f %10.2f %16.2f\n", "the work alone", 0.3, 1.4, 1.4);
  plot("static", "Sink 8 takes 1000 ms, and every other filter 100 ms", runs, kStaticSeconds);
  const auto far = [](const Run& run) { return run.graph.mean(8, 3, kPhase, kStaticSeconds); };
  return at_most("source 3, predictive over blocking", far(runs.back()) / far(runs.front()), 0.1);
}

bool report_phases(const std::list<Run>& runs) {
  g_print(
      "\nSix phases of %.0f s: mean delay at sink 8 in the last %.0f s of each, sources 1, 2 / "
      "source 3\n  %-12s",
      kPhase, kPhase - kSettling, "slow filter");
  for (const Run& run : runs) g_print(" %15s", run.policy);
  double worst = 0;
  for (std::size_t phase = 0; phase < kSlowFilters.size(); ++phase) {
    const double from = static_cast<double>(phase) * kPhase + kSettling;
    const double until = static_cast<double>(phase + 1) * kPhase;
    const int slow = kSlowFilters.at(phase);
    g_print("\n  %-12s", slow == 0 ? "none" : std::to_string(slow).c_str());
    for (const Run& run : runs)
      g_print("   %5.2f / %5.2f", run.near(from, until), run.graph.mean(8, 3, from, until));
    const double ratio =
        runs.back().graph.mean(8, 3, from, until) / runs.front().graph.mean(8, 3, from, until);
    if (slow != 0) worst = worse(worst, ratio);
  }
  g_print("\n");
  plot("phases", "Filters 8, 9 and 5 take 1000 ms in the second, fourth and sixth minute", runs,
       kSeconds);
  return at_most("source 3, predictive over blocking, worst slow phase", worst, 0.2);
}

}  // namespace

bool compare_with_paper() {
  g_print("\nThe published experiments, %.0f s\n", kSeconds);
  std::list<Run> fixed;
  std::list<Run> phased;
  for (const char* policy : kPolicies) {
    fixed.emplace_back(policy, [](double) { return 8; }).pipeline.play_until(0);
    phased
        .emplace_back(policy,
                      [](double second) {
                        return kSlowFilters.at(static_cast<std::size_t>(second / kPhase) %
                                               kSlowFilters.size());
                      })
        .pipeline.play_until(0);
  }
  for (Run& run : fixed) run.pipeline.play_until(kStaticSeconds);
  const bool holds = report_static(fixed);
  fixed.clear();
  for (Run& run : phased) run.pipeline.play_until(kSeconds);
  return report_phases(phased) && holds;
}

}  // namespace jit::test
