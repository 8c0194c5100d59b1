// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <string>
#include <vector>

namespace jit::tool {

constexpr const char* kKeygenUsage =
    "usage: gst-jit-1.0 keygen FILE\n"
    "\n"
    "Writes a new secret key to FILE, for key-file, and its public key to FILE.pub, for the\n"
    "trusted-keys of its peers. It replaces neither.\n";

/// Returns the exit code, or throws.
int run_keygen(const std::vector<std::string>& words);

}  // namespace jit::tool
