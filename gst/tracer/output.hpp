// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <string>
#include <vector>
#include "gst/core/analysis/summary.hpp"

namespace jit::trace {

/// The verdict, the findings and the table, for a terminal, which no name in them can steer.
std::vector<std::string> to_lines(const Trace& trace, const Summary& summary);

/// Replaces a regular file in one step, so that a reader never sees half of it. Throws a sentence
/// that begins with `what`.
void save(const std::string& what, const std::string& path, const std::string& text);
/// Throws as save() would, and leaves things as they were.
void try_saving(const std::string& what, const std::string& path);

}  // namespace jit::trace
