// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "gst/core/analysis/trace.hpp"
#include "gst/tool/options.hpp"

namespace jit::tool {

/// What `top` and `report` have in common.
struct RunSettings {
  /// From --duration and --trace.
  explicit RunSettings(const Options& options);

  std::optional<Duration> duration;
  std::optional<std::string> trace_file;
};

struct Watcher {
  Duration interval;
  /// Gets the time since the start, and what has happened in the last interval. False ends the run.
  std::function<bool(Duration, const trace::Trace&)> show;
};

struct TracedRun {
  trace::Trace trace;
  std::optional<std::string> failure;
};

/// Runs a pipeline as it is written, until its end, a failure, an interruption or the end of the
/// duration. Throws if it fails or ends before any buffer has passed.
TracedRun run_traced(const std::string& description, const RunSettings& settings,
                     const std::optional<Watcher>& watcher = std::nullopt);

}  // namespace jit::tool
