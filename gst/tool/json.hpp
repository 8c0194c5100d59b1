// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// What --json prints. Each subcommand's page under docs/ describes it.

#include <nlohmann/json.hpp>
#include <optional>
#include <string>

#include "gst/core/analysis/figures.hpp"
#include "gst/runtime/stream/caps_types.hpp"

namespace jit::tool {

using Json = nlohmann::ordered_json;

constexpr int kJsonVersion = 1;

inline Json json_or_null(std::optional<double> value) { return value ? Json(*value) : Json(); }
inline Json json_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }
inline Json json_ms(std::optional<Duration> time) { return time ? Json(in_ms(*time)) : Json(); }
inline Json caps_json(const GstCaps* caps) {
  return caps != nullptr ? Json(to_text(caps)) : Json();
}

/// With a newline, and all in ASCII, so that no name can steer a terminal.
inline std::string json_text(const Json& value, bool one_line = false) {
  return value.dump(one_line ? -1 : 2, ' ', true, Json::error_handler_t::replace) + "\n";
}

}  // namespace jit::tool
