// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <string>

#include "gst/tool/sweep_report.hpp"

namespace jit::tool {

/// An SVG of throughput and latency over the input rate. The report must have a step.
std::string to_svg(const Report& report);

}  // namespace jit::tool
