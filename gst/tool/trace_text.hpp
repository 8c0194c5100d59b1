// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <string>

#include "gst/core/analysis/trace.hpp"

namespace jit::tool {

/// The figures of a whole run and the advice, for a terminal.
std::string describe_run(const trace::Trace& trace);
/// Writes to stdout at once. Throws if that fails.
void print(const std::string& text);

}  // namespace jit::tool
