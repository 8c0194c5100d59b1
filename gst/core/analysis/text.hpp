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

/// The verdict, the findings and the table. No name in them can steer a terminal.
std::vector<std::string> to_lines(const Trace& trace, const Summary& summary);
/// With a space for each control character.
std::string printable(const std::string& utf8);
/// At most that many characters, the last of which is an ellipsis if some were cut.
std::string shortened(const std::string& utf8, std::size_t characters);

}  // namespace jit::trace
