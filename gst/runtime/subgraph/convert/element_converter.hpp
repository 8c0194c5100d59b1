// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <memory>
#include <string>

#include "gst/runtime/subgraph/convert/converter.hpp"

namespace jit {

/// Runs a launch description outside the pipeline, so that its errors concern only the consumers
/// behind it. The description must push its results in the thread that it is given a frame in.
std::unique_ptr<Converter> make_element_converter(const std::string& description, CapsPtr target);

}  // namespace jit
