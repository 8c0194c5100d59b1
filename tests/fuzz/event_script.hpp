// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// Bytes as a row of custom events: sound ones, with edits to their fields and their type.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "gst/base/handles.hpp"

namespace jit::fuzz {

struct ScriptedEvent {
  EventPtr event;
  std::uint8_t place;  ///< Where to send it.
  std::uint8_t pause;  ///< How long to wait after it.
};

std::vector<ScriptedEvent> read_script(std::string_view script, std::size_t most_events);
/// Scripts of one event, which set each field of each control event to each extreme that it may
/// have. They take the places in turn, and start with their kind.
std::vector<std::string> sound_scripts(std::uint8_t places);
/// Whether any parser takes it. Checks what that gives.
bool is_control_event(GstEvent* event);

}  // namespace jit::fuzz
