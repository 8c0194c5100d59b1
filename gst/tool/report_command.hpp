// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <string>
#include <vector>

namespace jit::tool {

constexpr const char* kReportUsage =
    "usage: gst-jit-1.0 report [OPTION...] RUN [RUN]\n"
    "\n"
    "Writes a page with the graph, latency and rate over time, a timeline of frames, and advice.\n"
    "A RUN is a \"PIPELINE\" or the file of a saved trace. Two runs are compared.\n"
    "\n"
    "  --output FILE.html  write the page there (report.html; with --json, nowhere)\n"
    "  --json              print JSON in place of the table\n"
    "  --duration SECONDS  run each pipeline for at most this long (10)\n"
    "  --trace FILE.json   also save the trace of the one pipeline\n";

/// Returns the exit code. Throws if a pipeline fails, after reporting what was measured.
int run_report(const std::vector<std::string>& words);

}  // namespace jit::tool
