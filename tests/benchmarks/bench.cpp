// SPDX-License-Identifier: LGPL-2.1-or-later

#include "tests/benchmarks/bench.hpp"

#include <gst/gst.h>
#include <malloc.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <exception>
#include <string_view>
#include <vector>

namespace jit::test {
namespace {

bool claim(bool holds, const std::string& what, double value, const char* relation, double limit) {
  g_print("  %-5s %s: %.2f, %s %.2f\n", holds ? "ok" : "SHORT", what.c_str(), value, relation,
          limit);
  return holds;
}

struct Benchmark {
  std::string_view name;
  bool (*run)();
};
constexpr std::array kBenchmarks{
    Benchmark{"recipes", compare_recipes},       Benchmark{"hops", compare_hops},
    Benchmark{"memory", compare_memory},         Benchmark{"joins", compare_joins},
    Benchmark{"paper", compare_with_paper},      Benchmark{"fanout", compare_fanout},
    Benchmark{"adaptation", compare_adaptation}, Benchmark{"scaling", compare_scaling},
    Benchmark{"crowds", compare_crowds},         Benchmark{"scheduling", compare_scheduling},
    Benchmark{"replicas", compare_replicas},     Benchmark{"distributed", compare_distributed},
    Benchmark{"transport", compare_transport},   Benchmark{"directory", compare_directory},
    Benchmark{"tracing", compare_tracing},       Benchmark{"decoding", compare_decoding},
    Benchmark{"batches", compare_batches},       Benchmark{"farm", compare_farm},
    Benchmark{"sharing", compare_sharing}};

int run(const std::vector<std::string_view>& names) {
  for (const std::string_view name : names) {
    if (std::ranges::count(kBenchmarks, name, &Benchmark::name) == 0) {
      g_printerr("usage: ./dev bench");
      for (const Benchmark& each : kBenchmarks) g_printerr(" [%s]", std::string(each.name).c_str());
      g_printerr("\n");
      return 2;
    }
  }
  bool all_hold = true;
  for (const Benchmark& benchmark : kBenchmarks) {
    if (names.empty() || std::ranges::count(names, benchmark.name) > 0) all_hold &= benchmark.run();
  }
  return all_hold ? 0 : 1;
}

}  // namespace

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values.at(values.size() / 2);
}

double worse(double first, double second) {
  return std::isnan(second) ? second : std::max(first, second);
}

double heap_kib() {
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<double>(heap.uordblks + heap.hblkhd) / 1024;
}

bool at_most(const std::string& what, double value, double limit) {
  return claim(value <= limit, what, value, "at most", limit);
}

bool at_least(const std::string& what, double value, double limit) {
  return claim(value >= limit, what, value, "at least", limit);
}

}  // namespace jit::test

int main(int argc, char** argv) try {
  gst_init(&argc, &argv);
  return jit::test::run({argv + 1, argv + argc});
} catch (const std::exception& error) {
  g_printerr("bench: %s\n", error.what());
  return 1;
}
