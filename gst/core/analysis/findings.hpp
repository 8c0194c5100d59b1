// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// A summary in words, for a terminal or a page.

#include <string>
#include <vector>

#include "gst/core/analysis/summary.hpp"

namespace jit::trace {

/// The bottleneck, or that there is none, in a sentence or two.
std::string verdict(const Trace& trace, const Summary& summary);
/// A sentence about each sink, and one each about drops, an overflow and a run that was cut short.
std::vector<std::string> findings(const Trace& trace, const Summary& summary);
/// A heading, and a row for each element in the summary's order. The name comes first.
std::vector<std::vector<std::string>> table_cells(const Trace& trace, const Summary& summary);

}  // namespace jit::trace
