// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <string>
#include <vector>
#include "gst/core/analysis/figures.hpp"
#include "gst/core/analysis/sweep.hpp"

namespace jit::tool {

struct Report {
  struct Input {
    std::string name;
    std::string caps;
    std::size_t frames;
  };

  std::string pipeline;
  std::vector<Input> inputs;
  std::vector<std::string> sinks;
  sweep::Findings findings;
  bool complete = false;
};

std::string to_table(const Report& report);
std::string to_json(const Report& report);

const char* name_of(sweep::Range range);
/// The peak throughput and the trough latency with their units, or why they are not known.
std::string describe_peak(const Report& report);
std::string describe_trough(const Report& report);

/// An SVG of throughput and latency over the input rate. The report must have a step.
std::string to_svg(const Report& report);

}  // namespace jit::tool
