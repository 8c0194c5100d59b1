// SPDX-License-Identifier: LGPL-2.1-or-later

// The parsers of control events.

#include "tests/fuzz/event_script.hpp"
#include "tests/fuzz/reader.hpp"

namespace jit::fuzz {

std::vector<std::string> seeds() { return sound_scripts(1); }

bool feed(std::string_view bytes) {
  const std::vector<ScriptedEvent> script = read_script(bytes, 1);
  return !script.empty() && is_control_event(script.front().event.get());
}

}  // namespace jit::fuzz
