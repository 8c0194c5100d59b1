// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <string>
#include <vector>

namespace jit::tool {

constexpr const char* kLsUsage =
    "usage: gst-jit-1.0 ls [--watch] [--json] [--directory=WHERE] [--group=GROUP]\n"
    "\n"
    "Lists the streams that are published, or with --watch each change until it is interrupted.\n"
    "WHERE is a folder or a nats:// URL. It defaults to $GST_JIT_DIRECTORY, and then to the\n"
    "folder of this user or of the Unix group GROUP.\n";

/// Returns the exit code. Throws if the directory cannot be read.
int run_ls(const std::vector<std::string>& words);

}  // namespace jit::tool
