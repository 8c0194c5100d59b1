// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <string>
#include <vector>

#include "gst/core/analysis/trace.hpp"

namespace jit::tool {

/// A page that needs no other file and runs no script, about one run or comparing two. Each has a
/// title.
std::string to_html(const std::vector<trace::Trace>& traces,
                    const std::vector<std::string>& titles);

/// What the first and the second of two runs are called.
const char* run_name(std::size_t place);

}  // namespace jit::tool
