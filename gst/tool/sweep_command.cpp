// SPDX-License-Identifier: LGPL-2.1-or-later

#include <algorithm>
#include <iostream>

#include "gst/tool/launch.hpp"
#include "gst/tool/options.hpp"
#include "gst/tool/sweep_report.hpp"
#include "gst/tool/sweep_runner.hpp"
#include "gst/tracer/output.hpp"

namespace jit::tool {
namespace {

constexpr Duration kDefaultStepTime = 1500ms;
// A step keeps a record of each frame, so neither its length nor its rate can be unbounded.
constexpr double kLeastValue = 0.01;
constexpr double kLongestStep = 600;
constexpr double kHighestRate = 1'000'000;

struct SweepSettings {
  std::string pipeline;
  bool json = false;
  std::optional<std::string> plot;
  Duration step_time;
  sweep::Limits limits{};
};

SweepSettings parse_options(const Words& words) {
  const Options given(words, {"json"}, {"plot", "step-time", "min-rate", "max-rate"});
  SweepSettings options{
      given.pipeline(), given.has("json"), given.text("plot"),
      given.seconds("step-time", kLeastValue, kLongestStep).value_or(kDefaultStepTime)};
  const std::optional<double> lowest = given.number("min-rate", kLeastValue, kHighestRate);
  const std::optional<double> highest = given.number("max-rate", kLeastValue, kHighestRate);
  if (options.pipeline.empty()) throw UsageError("");
  // A default gives way to the limit that the user has set.
  sweep::Limits& limits = options.limits;
  limits.lowest = lowest.value_or(std::min(limits.lowest, highest.value_or(limits.lowest)));
  limits.highest = highest.value_or(std::max(limits.highest, limits.lowest));
  if (limits.lowest > limits.highest) throw UsageError("--min-rate is above --max-rate.");
  return options;
}

// Keeps the report up to date, so that it is of use if this throws.
void sweep_into(Report& report, const SweepSettings& options) {
  g_printerr("Sampling the input\n");
  catch_interruptions();
  SweepRunner runner(options.pipeline);
  report.inputs = runner.sample().inputs;
  std::vector<sweep::Trial> trials;
  while (const std::optional<double> rate = sweep::next_rate(trials, options.limits)) {
    g_printerr("Step %2zu: %6s fps in", trials.size() + 1, figure(*rate).c_str());
    try {
      trials.push_back(runner.measure(*rate, options.step_time));
    } catch (...) {
      g_printerr("\n");
      throw;
    }
    report.sinks = runner.sinks();
    report.findings = sweep::analyse(trials);
    const sweep::Reading& reading =
        std::ranges::find(report.findings.steps, *rate, &sweep::Step::rate)->overall;
    g_printerr(", %6s fps out, latency %s ms\n", figure(reading.throughput).c_str(),
               figure(in_ms(reading.latency())).c_str());
  }
  report.complete = true;
}

void publish_sweep(const Report& report, const SweepSettings& options) {
  std::cout << (options.json ? to_json(report) : to_table(report)) << std::flush;
  if (options.plot && !report.findings.steps.empty())
    trace::save("The plot", *options.plot, to_svg(report));
  if (!std::cout) throw std::runtime_error("The report cannot be written.");
}

int run_sweep(const Words& words) {
  const SweepSettings options = parse_options(words);
  if (options.plot) trace::try_saving("The plot", *options.plot);

  Report report;
  report.pipeline = options.pipeline;
  try {
    sweep_into(report, options);
  } catch (const Interrupted&) {
    publish_sweep(report, options);
    return interruption_code();
  } catch (const std::runtime_error&) {
    if (!report.findings.steps.empty()) publish_sweep(report, options);
    throw;
  }
  publish_sweep(report, options);
  return 0;
}

}  // namespace

const Command kSweep{
    "sweep",
    "usage: gst-jit-1.0 sweep [OPTION...] \"PIPELINE\"\n"
    "\n"
    "Feeds a pipeline at ever higher rates, to find its peak throughput and trough latency.\n"
    "\n"
    "  --json               print JSON in place of the table\n"
    "  --plot FILE.svg      also draw the curves\n"
    "  --step-time SECONDS  measure each rate for at least this long (1.5)\n"
    "  --min-rate FPS       try no lower rate (0.1)\n"
    "  --max-rate FPS       try no higher rate (200000)\n",
    run_sweep};

}  // namespace jit::tool
