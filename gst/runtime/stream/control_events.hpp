// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// The core's messages as the public API's events, and back.

#include <optional>

#include "gst/base/handles.hpp"
#include "gst/core/control/messages.hpp"

namespace jit {

EventPtr to_event(const Pacing& pacing);
EventPtr to_event(const Bottleneck& claim);
EventPtr to_event(const Sync& sync);
EventPtr to_event(const Instant& instant);

std::optional<Pacing> parse_pacing(GstEvent* event);
std::optional<Bottleneck> parse_bottleneck(GstEvent* event);
std::optional<Sync> parse_sync(GstEvent* event);
std::optional<Instant> parse_instant(GstEvent* event);

UnitId new_unit_id();

}  // namespace jit
