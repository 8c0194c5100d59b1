// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/tool/traced_run.hpp"

#include <algorithm>
#include <map>
#include <stdexcept>
#include <utility>

#include "gst/base/clock.hpp"
#include "gst/core/analysis/chrome_format.hpp"
#include "gst/tool/launch.hpp"
#include "gst/tracer/output.hpp"
#include "gst/tracer/tracing.hpp"

namespace jit::tool {
namespace {

constexpr double kShortestRun = 0.1;
constexpr double kLongestRun = 31'536'000;

using Names = std::map<std::string, std::string>;

// The parser numbers unnamed elements on from one pipeline to the next. Users know them by the
// numbers that they get in a process of their own.
Names fresh_names(const Launch& launch, const std::string& description) {
  std::map<std::string, std::map<guint64, std::string>> numbered;
  for (const auto& element : launch.elements()) {
    const std::string name = launch.name_of(element.get());
    const std::size_t digits = name.find_last_not_of("0123456789") + 1;
    if (digits < name.size() && description.find(name) == std::string::npos)
      numbered[name.substr(0, digits)][g_ascii_strtoull(&name[digits], nullptr, 0)] = name;
  }
  Names names;
  for (const auto& [stem, elements] : numbered) {
    int number = 0;
    for (const auto& [old_number, name] : elements) {
      while (description.find(stem + std::to_string(number)) != std::string::npos) ++number;
      names[name] = stem + std::to_string(number++);
    }
  }
  return names;
}

void rename(trace::Trace& trace, const Names& names) {
  for (trace::Node& node : trace.nodes) {
    const auto found = names.find(node.outer_name());
    if (found == names.end()) continue;
    node.name.replace(0, found->first.size(), found->second);
    if (!node.within.empty()) node.within = found->second;
  }
}

void follow(Launch& launch, const RunSettings& settings, const std::optional<Watcher>& watcher) {
  launch.play();
  const Time start = now();
  Time shown = start;
  launch.wait_until([&] {
    const Time time = now();
    if (watcher && time - shown >= watcher->interval) {
      shown = time - (time - shown) % watcher->interval;
      if (!watcher->show(time - start, trace::take_recent())) return true;
    }
    return launch.ended() || (settings.duration && time - start >= *settings.duration);
  });
}

}  // namespace

RunSettings::RunSettings(const Options& options)
    : duration(options.seconds("duration", kShortestRun, kLongestRun)),
      trace_file(options.text("trace")) {}

TracedRun run_traced(const std::string& description, const RunSettings& settings,
                     const std::optional<Watcher>& watcher) {
  static bool first = true;
  if (settings.trace_file) trace::try_saving("The trace", *settings.trace_file);
  trace::start();
  catch_interruptions();
  Launch launch(description, {}, Launch::Manner::kAsWritten);
  const Names names = std::exchange(first, false) ? Names() : fresh_names(launch, description);

  TracedRun run;
  try {
    follow(launch, settings, watcher);
  } catch (const Interrupted&) {
    run.trace.complete = false;
  } catch (const std::runtime_error& error) {
    run.failure = error.what();
  }
  const bool complete = run.trace.complete && !run.failure;
  run.trace = trace::whole();
  run.trace.pipeline = description;
  run.trace.complete = complete;
  rename(run.trace, names);
  if (!run.failure) launch.finish_files();

  if (run.trace.nodes.empty() && interruption_code() == 0)
    throw std::runtime_error(run.failure.value_or("No buffer has passed through the pipeline."));
  if (settings.trace_file && !run.trace.nodes.empty())
    trace::save("The trace", *settings.trace_file, trace::to_chrome_format(run.trace));
  return run;
}

}  // namespace jit::tool
