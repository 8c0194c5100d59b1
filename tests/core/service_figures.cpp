// SPDX-License-Identifier: LGPL-2.1-or-later

// The figures of a simulated service, and the rival that they are compared with.

#include <algorithm>
#include <cmath>
#include <map>
#include <random>

#include "tests/core/service_simulation.hpp"

namespace jit::test::farm {

BatchCost costing(double base_ms, double each_ms) {
  return [=](std::size_t size, double) { return base_ms + each_ms * static_cast<double>(size); };
}

Model farm_of(std::size_t cameras, std::size_t servers, const ServerModel& server,
              std::size_t processes) {
  Model model{{}, std::vector(servers, server)};
  for (std::size_t i = 0; i < cameras; ++i) model.callers.push_back({.process = i % processes});
  return model;
}

// With no results the means are NaN, which fails every comparison.
Outcome::Figures Outcome::of(std::optional<std::size_t> caller, std::optional<Span> span) const {
  const Span within = span.value_or(measured);
  Figures figures;
  double count = 0;
  double least = kNever;
  double covered = 0;
  for (std::size_t i = caller.value_or(0); i <= caller.value_or(callers.size() - 1); ++i) {
    const double before = count;
    const Result* last = nullptr;
    for (const Result& result : callers[i].results) {
      if (!within.has(result.second)) continue;
      ++count;
      figures.mean_ms += result.age_ms;
      figures.worst_ms = std::max(figures.worst_ms, result.age_ms);
      if (last != nullptr) {
        const double gap = result.second - last->second;
        figures.staleness_ms += gap * (last->age_ms + 500 * gap);
        covered += gap;
      }
      last = &result;
    }
    least = std::min(least, count - before);
  }
  figures.fps = count / (within.until - within.from);
  figures.mean_ms /= count;
  figures.staleness_ms /= covered;
  figures.evenness = least * static_cast<double>(caller ? 1 : callers.size()) / count;
  return figures;
}

Outcome simulate_fixed_batch(const Model& model, double timeout_ms) {
  constexpr double kTick = 0.0001;
  const ServerModel& server = model.servers.at(0);
  Outcome outcome;
  outcome.measured = {model.settled, model.seconds};
  outcome.callers.resize(model.callers.size());
  std::mt19937_64 random(model.seed);
  std::vector<double> periods;
  std::vector<double> next;
  for (const CallerModel& each : model.callers) {
    periods.push_back(std::uniform_real_distribution(0.998, 1.002)(random) / each.fps);
    next.push_back(std::uniform_real_distribution(0.0, periods.back())(random));
  }
  const double link = model.link_ms / 1000;
  std::map<std::size_t, double> newest;
  double first = kNever;
  for (double now = 0; now < model.seconds;) {
    for (std::size_t i = 0; i < next.size(); ++i) {
      for (; next[i] + link + model.frame_ms / 1000 <= now; next[i] += periods[i]) {
        newest[i] = next[i];
        first = std::min(first, next[i]);
      }
    }
    if (newest.size() < server.max && now < first + timeout_ms / 1000) {
      now += kTick;
      continue;
    }
    now += server.cost(newest.size(), now) / 1000;
    for (const auto& [i, captured] : newest)
      outcome.callers[i].results.push_back({now + link, 1000 * (now + link - captured)});
    newest.clear();
    first = kNever;
  }
  return outcome;
}

}  // namespace jit::test::farm
