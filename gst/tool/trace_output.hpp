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

/// The figures of a whole run and the advice, for a terminal.
std::string describe_run(const trace::Trace& trace);
/// Writes to stdout at once. Throws if that fails.
void print(const std::string& text);

}  // namespace jit::tool
