// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <string>
#include <vector>

#include "gst/core/analysis/summary.hpp"

namespace jit::trace {

/// The verdict, the findings and the table, for a terminal, which no name in them can steer.
std::vector<std::string> to_lines(const Trace& trace, const Summary& summary);

}  // namespace jit::trace
