// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <string>
#include <vector>

namespace jit::tool {

constexpr const char* kTypesUsage =
    "usage: gst-jit-1.0 types check [--json] MAP...\n"
    "       gst-jit-1.0 types dot MAP\n"
    "       gst-jit-1.0 types explain [--json] [--map MAP] [--source CAPS] WISH...\n"
    "\n"
    "MAP is a file, or the name of a type map on the search path, such as video. A WISH is the "
    "caps\n"
    "of one consumer, and CAPS are the modes that the source offers.\n";

/// Returns the exit code: 1 if a map is bad or a wish cannot be met. May also throw for the former.
int run_types(const std::vector<std::string>& words);

}  // namespace jit::tool
