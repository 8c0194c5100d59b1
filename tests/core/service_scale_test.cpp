// SPDX-License-Identifier: LGPL-2.1-or-later

// Prints the table of docs/benchmarks.md for large farms.

#include <gtest/gtest.h>

#include <cstdio>

#include "tests/core/service_simulation.hpp"

namespace jit::test::farm {
namespace {

TEST(Scale, UpToAThousandCamerasOnAHundredServers) {
  constexpr double kCostMs = 40;
  std::puts(
      "| Servers | Cameras | Processes | Frames/s | Of linear | Mean latency | Evenness | Messages "
      "a frame |");
  std::puts("|---|---|---|---|---|---|---|---|");
  for (const std::size_t servers : {1, 3, 10, 30, 100}) {
    for (const std::size_t processes : {1, 10, 100}) {
      const std::size_t cameras = 10 * servers;
      if (processes > cameras) continue;
      Model model =
          farm_of(cameras, servers, {.cost = costing(kCostMs), .jitter = 0.05}, processes);
      model.seconds = 25;
      const Outcome outcome = simulate(model);
      const Outcome::Figures figures = outcome.of();
      const double linear = figures.fps * kCostMs / 1000 / static_cast<double>(servers);
      std::printf("| %zu | %zu | %zu | %.0f | %.2f | %.0f ms | %.2f | %.1f |\n", servers, cameras,
                  processes, figures.fps, linear, figures.mean_ms, figures.evenness,
                  outcome.messages_per_frame);
      EXPECT_EQ(outcome.faults, std::vector<std::string>());
      EXPECT_GE(linear, 0.95);
      EXPECT_LE(figures.mean_ms, 65);
      EXPECT_GE(figures.evenness, 0.85);
    }
  }
}

}  // namespace
}  // namespace jit::test::farm
