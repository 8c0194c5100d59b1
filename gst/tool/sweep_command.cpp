// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/tool/sweep_command.hpp"

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <iostream>

#include "gst/tool/bench.hpp"
#include "gst/tool/launch.hpp"
#include "gst/tool/plot.hpp"
#include "gst/tool/report.hpp"
#include "gst/tool/usage.hpp"

namespace jit::tool {
namespace {

constexpr Duration kDefaultStepTime = 1500ms;
// A step keeps a record of each frame, so neither its length nor its rate can be unbounded.
constexpr double kLeastValue = 0.01;
constexpr double kLongestStep = 600;
constexpr double kHighestRate = 1'000'000;
// As a shell reports a death by SIGINT.
constexpr int kExitInterrupted = 130;

std::atomic<bool> interrupted = false;

struct Options {
  std::string pipeline;
  bool json = false;
  std::optional<std::string> plot;
  Duration step_time = kDefaultStepTime;
  sweep::Limits limits;
};

double parse_number(const std::string& option, const std::string& text, double most) {
  double value = 0;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, value).ptr == end && value >= kLeastValue && value <= most)
    return value;
  throw UsageError(option + " takes a number from 0.01 to " + figure(most) + ", not \"" + text +
                   "\".\n");
}

Options parse_options(const std::vector<std::string>& words) {
  Options options;
  std::optional<double> lowest;
  std::optional<double> highest;
  for (auto word = words.begin(); word != words.end(); ++word) {
    const std::string option = word->substr(0, word->find('='));
    const auto value = [&] {
      if (option != *word) return word->substr(option.size() + 1);
      if (++word == words.end()) throw UsageError(option + " needs a value.\n");
      return *word;
    };
    if (*word == "--json") {
      options.json = true;
    } else if (option == "--plot") {
      options.plot = value();
    } else if (option == "--step-time") {
      options.step_time = scale(1s, parse_number(option, value(), kLongestStep));
    } else if (option == "--min-rate") {
      lowest = parse_number(option, value(), kHighestRate);
    } else if (option == "--max-rate") {
      highest = parse_number(option, value(), kHighestRate);
    } else if (word->starts_with('-')) {
      throw UsageError("Unknown option: " + *word + "\n");
    } else {
      options.pipeline += (options.pipeline.empty() ? "" : " ") + *word;
    }
  }
  if (options.pipeline.empty()) throw UsageError("");
  // A default gives way to the limit that the user has set.
  sweep::Limits& limits = options.limits;
  limits.lowest = lowest.value_or(std::min(limits.lowest, highest.value_or(limits.lowest)));
  limits.highest = highest.value_or(std::max(limits.highest, limits.lowest));
  if (limits.lowest > limits.highest) throw UsageError("--min-rate is above --max-rate.\n");
  return options;
}

void write_plot(const std::string& path, const std::string& svg, std::ios::openmode mode) {
  std::ofstream file(path, mode);
  if (!(file << svg << std::flush))
    throw std::runtime_error("The plot cannot be written to " + path + ": " + g_strerror(errno));
}

// Before the sweep has cost any time. It leaves things as they were.
void try_plot_file(const std::string& path) {
  std::error_code ignored;
  const bool existed = std::filesystem::exists(std::filesystem::symlink_status(path, ignored));
  write_plot(path, "", std::ios::app);
  if (!existed) std::filesystem::remove(path, ignored);
}

// Keeps the report up to date, so that it is of use if this throws.
void sweep_into(Report& report, const Options& options) {
  g_printerr("Sampling the input\n");
  Bench bench(options.pipeline, interrupted);
  for (const Sample::Input& input : bench.sample().inputs) {
    const GstCaps* caps = input.clip->caps();
    report.inputs.push_back({input.name,
                             caps != nullptr ? StringPtr(gst_caps_to_string(caps)).get() : "",
                             input.clip->size()});
  }
  std::vector<sweep::Trial> trials;
  while (const std::optional<double> rate = sweep::next_rate(trials, options.limits)) {
    g_printerr("Step %2zu: %6s fps in", trials.size() + 1, figure(*rate).c_str());
    try {
      trials.push_back(bench.measure(*rate, options.step_time));
    } catch (...) {
      g_printerr("\n");
      throw;
    }
    report.sinks = bench.sinks();
    report.findings = sweep::analyse(trials);
    const sweep::Reading& reading =
        std::ranges::find(report.findings.steps, *rate, &sweep::Step::rate)->overall;
    g_printerr(", %6s fps out, latency %s ms\n", figure(reading.throughput).c_str(),
               figure(in_ms(reading.latency())).c_str());
  }
  report.complete = true;
}

void publish(const Report& report, const Options& options) {
  std::cout << (options.json ? to_json(report) : to_table(report)) << std::flush;
  if (options.plot && !report.findings.steps.empty())
    write_plot(*options.plot, to_svg(report), std::ios::trunc);
  if (!std::cout) throw std::runtime_error("The report cannot be written.");
}

}  // namespace

int run_sweep(const std::vector<std::string>& words) {
  const Options options = parse_options(words);
  if (options.plot) try_plot_file(*options.plot);
  // NOLINTNEXTLINE(cert-err33-c): it fails only for a signal that does not exist.
  std::signal(SIGINT, [](int) { interrupted = true; });

  Report report;
  report.pipeline = options.pipeline;
  try {
    sweep_into(report, options);
  } catch (const Interrupted&) {
    publish(report, options);
    return kExitInterrupted;
  } catch (const std::runtime_error&) {
    if (!report.findings.steps.empty()) publish(report, options);
    throw;
  }
  publish(report, options);
  return 0;
}

}  // namespace jit::tool
