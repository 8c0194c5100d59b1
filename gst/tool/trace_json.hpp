// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gst/core/analysis/trace.hpp"

namespace jit::tool {

/// One line of `top --json`: for the interval that ends at `time`, or else for the whole run.
std::string top_json(const trace::Trace& trace, std::optional<Duration> time);
std::string report_json(const std::vector<trace::Trace>& runs);

}  // namespace jit::tool
