// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <string>
#include <vector>

namespace jit::tool {

constexpr const char* kSweepUsage =
    "usage: gst-jit-1.0 sweep [OPTION...] \"PIPELINE\"\n"
    "\n"
    "Feeds a pipeline at ever higher rates, to find its peak throughput and trough latency.\n"
    "\n"
    "  --json               print JSON in place of the table\n"
    "  --plot FILE.svg      also draw the curves\n"
    "  --step-time SECONDS  measure each rate for at least this long (1.5)\n"
    "  --min-rate FPS       try no lower rate (0.1)\n"
    "  --max-rate FPS       try no higher rate (200000)\n";

/// Returns the exit code: 130 after Ctrl-C. Throws if the sweep fails, after reporting its steps.
int run_sweep(const std::vector<std::string>& words);

}  // namespace jit::tool
