// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// The pictures of the page, as HTML.

#include <string>
#include <vector>

#include "gst/core/analysis/summary.hpp"

namespace jit::tool {

struct Run {
  const trace::Trace& trace;
  trace::Summary summary;
  std::string name;  ///< Empty if it is the only one.
};

/// The elements and their links, with the bottleneck marked.
std::string draw_graph(const Run& run);
/// Latency and rate over time, with a curve for each sink of each run.
std::string draw_charts(const std::vector<Run>& runs);
/// The last frames on their way through the bottleneck to a sink.
std::string draw_timeline(const Run& run);

}  // namespace jit::tool
