// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/core/analysis/sweep.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace jit::sweep {
namespace {

// A step of a second or two cannot tell a smaller shortfall from jitter.
constexpr double kKeepingUp = 0.97;
// Latency this near to the trough is the trough. The fixed part covers the waking of threads.
constexpr double kTroughFactor = 1.1;
constexpr Duration kTroughSlack = 500us;
// Skipping delivers a share of the input that falls with the rate. A share that holds this well
// over so wide a span of rates comes from merging.
constexpr double kSameShare = 0.9;
constexpr double kShareSpan = 2;

// Slow enough for most pipelines to idle, and quick enough for a step to see several frames.
constexpr double kFirstRate = 10;
// Reaches 100,000 frames a second in eight steps.
constexpr double kClimb = 4;
// In multiples of the peak: a rate well into overload, and one that should idle.
constexpr double kDeepOverload = 2;
constexpr double kLightLoad = 0.35;
// Also in multiples of the peak, where the curves bend.
constexpr std::array kNearPeak{0.65, 0.95, 1.1};
// Rates within this factor would only measure each other's noise.
constexpr double kSameRate = 1.06;
// The end of a range is known well enough between two rates within this factor.
constexpr double kResolution = 1.2;
// Ends the sweep of a pipeline whose speed keeps changing.
constexpr std::size_t kMostTrials = 20;

// Buffers at this sink for each input frame, when none is skipped.
double yield_of(std::span<const Trial> trials, std::size_t sink) {
  const auto share = [sink](const Trial& trial) {
    return trial.sinks[sink].throughput / trial.rate;
  };
  double best = 0;
  for (const Trial& trial : trials) best = std::max(best, share(trial));
  if (best <= 0 || best >= kSameShare) return 1;
  std::vector<double> rates;
  for (const Trial& trial : trials) {
    if (share(trial) >= kSameShare * best) rates.push_back(trial.rate);
  }
  return std::ranges::max(rates) >= kShareSpan * std::ranges::min(rates) ? best : 1;
}

std::vector<Step> to_steps(std::span<const Trial> trials) {
  std::vector<Step> steps;
  for (const Trial& trial : trials) {
    Step& step = steps.emplace_back(Step{trial.rate, trial.sinks, {}});
    for (std::size_t sink = 0; sink < step.sinks.size(); ++sink) {
      // Any more than the input is a backlog that drains.
      double& throughput = step.sinks[sink].throughput;
      throughput = std::min(step.rate, throughput / yield_of(trials, sink));
    }
    const auto slowest = std::ranges::min_element(step.sinks, {}, &Reading::throughput);
    step.slowest_sink = static_cast<std::size_t>(slowest - step.sinks.begin());
    step.overall = std::ranges::max(step.sinks, {}, &Reading::latency);
    step.overall.throughput = slowest->throughput;
    for (const Reading& sink : step.sinks) {
      Staleness::Summary& worst = step.overall.staleness;
      worst = {std::max(worst.mean, sink.staleness.mean), std::max(worst.p99, sink.staleness.p99)};
    }
  }
  std::ranges::sort(steps, {}, &Step::rate);
  return steps;
}

// How many steps there are up to the last one that passes. Noise only ever makes a step worse, so a
// pass at a higher rate outweighs a failure at a lower one.
template <class Test>
std::size_t reach(std::span<const Step> steps, Test passes) {
  while (!steps.empty() && !passes(steps.back())) steps = steps.first(steps.size() - 1);
  return steps.size();
}

double round_rate(double rate) {
  constexpr double kBase = 10;
  constexpr int kDigits = 3;
  const double shift = kDigits - 1 - std::floor(std::log10(rate));
  const double unit = std::pow(kBase, std::abs(shift));
  return shift > 0 ? std::round(rate * unit) / unit : std::round(rate / unit) * unit;
}

// The rates that would tell the most, best first.
std::vector<double> wanted_rates(const Findings& findings) {
  const std::vector<Step>& steps = findings.steps;
  if (steps.empty()) return {kFirstRate};
  if (!findings.peak_throughput) return {steps.back().rate * kClimb};

  const double peak = *findings.peak_throughput;
  std::vector<double> rates;
  // The shortfall may be merging, and a quicker step shows that sooner than a slower one.
  if (steps.size() == 1) rates.push_back(steps.back().rate * kClimb);
  if (steps.back().rate * kResolution < peak * kDeepOverload) rates.push_back(peak * kDeepOverload);
  if (steps.front().rate > peak * kLightLoad * kResolution) rates.push_back(peak * kLightLoad);
  if (!findings.idling) rates.push_back(steps.front().rate / 2);
  for (const double share : kNearPeak) rates.push_back(peak * share);
  for (std::size_t upper = steps.size() - 1; upper > 0; --upper) {
    const Step& below = steps[upper - 1];
    const Step& above = steps[upper];
    if (below.range != above.range && above.rate > below.rate * kResolution)
      rates.push_back(std::sqrt(below.rate * above.rate));
  }
  return rates;
}

}  // namespace

Reading summarize(std::span<const Passage> passages) {
  if (passages.empty()) return {};
  const auto elapsed = [&](const Passage& each) {
    return each.completed - passages.front().completed;
  };
  const Duration middle = mean_of(passages, elapsed);
  // The slope of a least-squares line, which neither bursts nor one late frame upset.
  double covariance = 0;
  double variance = 0;
  for (std::size_t index = 0; index < passages.size(); ++index) {
    const double offset = to_seconds(elapsed(passages[index]) - middle);
    covariance += offset * static_cast<double>(index);
    variance += offset * offset;
  }
  Staleness staleness;
  for (const Passage& each : passages) staleness.add(each.completed, each.completed - each.arrived);
  return {variance > 0 ? covariance / variance : 0,
          mean_of(passages, [](const Passage& each) { return each.entered - each.arrived; }),
          mean_of(passages, [](const Passage& each) { return each.completed - each.entered; }),
          staleness.until(passages.back().completed).value_or(Staleness::Summary{})};
}

Findings analyse(std::span<const Trial> trials) {
  Findings findings;
  std::vector<Step>& steps = findings.steps;
  steps = to_steps(trials);
  const auto keeps_up = [](const Step& step) {
    return step.overall.throughput >= kKeepingUp * step.rate;
  };
  const std::size_t sustained = reach(steps, keeps_up);
  const auto sustained_steps = std::span(steps).first(sustained);

  Duration trough = Duration::max();
  for (const Step& step : sustained_steps) trough = std::min(trough, step.overall.latency());
  const std::size_t idle = reach(sustained_steps, [trough](const Step& step) {
    return step.overall.latency() <= scale(trough, kTroughFactor) + kTroughSlack;
  });
  for (std::size_t index = idle; index < steps.size(); ++index)
    steps[index].range = index < sustained ? Range::kWorking : Range::kOverload;

  std::optional<double> knee;
  if (sustained < steps.size()) {
    double peak = 0;
    for (const Step& step : steps) peak = std::max(peak, step.overall.throughput);
    findings.peak_throughput = peak;
    // A pipeline that skips frames may begin to do so below its peak.
    knee = std::clamp(peak, sustained > 0 ? steps[sustained - 1].rate : 0, steps[sustained].rate);
    findings.overload = {*knee, {}};
  }
  if (idle > 0) {
    findings.trough_latency = trough;
    findings.idling = {0, {}};
    if (idle < steps.size()) {
      findings.idling->to = steps[idle - 1].rate;
      findings.working = {steps[idle - 1].rate, knee};
    }
  }
  return findings;
}

std::optional<double> next_rate(std::span<const Trial> trials, const Limits& limits) {
  if (trials.size() >= kMostTrials) return std::nullopt;
  for (const double wanted : wanted_rates(analyse(trials))) {
    const double rate =
        std::clamp(round_rate(std::max(wanted, limits.lowest)), limits.lowest, limits.highest);
    const auto is_near = [rate](const Trial& trial) {
      return std::max(rate, trial.rate) < kSameRate * std::min(rate, trial.rate);
    };
    if (std::ranges::none_of(trials, is_near)) return rate;
  }
  return std::nullopt;
}

}  // namespace jit::sweep
