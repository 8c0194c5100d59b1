// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <string>
#include <vector>

#include "gst/core/analysis/figures.hpp"
#include "gst/core/analysis/sweep.hpp"
#include "gst/tool/sampler.hpp"

namespace jit::tool {

struct Report {
  std::string pipeline;
  std::vector<Sample::Input> inputs;
  std::vector<std::string> sinks;
  sweep::Findings findings;
  bool complete = false;
};

std::string to_table(const Report& report);
std::string to_json(const Report& report);

/// An SVG of throughput and latency over the input rate. The report must have a step.
std::string to_svg(const Report& report);

}  // namespace jit::tool
