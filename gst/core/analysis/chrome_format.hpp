// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// Traces as JSON in Chrome's Trace Event Format. docs/tracing.md describes it.

#include <stdexcept>
#include <string>
#include <string_view>

#include "gst/core/analysis/trace.hpp"

namespace jit::trace {

/// Above the largest trace that the tracer's limits allow.
constexpr std::size_t kLargestFileMib = 64;

/// Its text goes on from the name of the file: "is empty".
class FormatError : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

std::string to_chrome_format(const Trace& trace);
/// Throws FormatError.
Trace from_chrome_format(std::string_view text);

}  // namespace jit::trace
