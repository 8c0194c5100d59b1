// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <string>
#include <vector>

namespace jit::tool {

constexpr const char* kTopUsage =
    "usage: gst-jit-1.0 top [OPTION...] \"PIPELINE\"\n"
    "\n"
    "Runs a pipeline and shows its latency, each element's time, the drops and the bottleneck.\n"
    "\n"
    "  --json              print a line of JSON for each interval, and one for the whole run\n"
    "  --interval SECONDS  show new figures this often (1)\n"
    "  --duration SECONDS  stop after this long, and not only at the end or at Ctrl-C\n"
    "  --trace FILE.json   also save the trace\n";

/// Returns the exit code. Throws if the pipeline fails, after reporting what was measured.
int run_top(const std::vector<std::string>& words);

}  // namespace jit::tool
