// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// The core's messages as the public API's events, and back.

#include <optional>

#include "gst/base/handles.hpp"
#include "gst/core/control/messages.hpp"

namespace jit {

/// Fields may be added within a version. It changes only if an existing one changes its meaning.
constexpr guint kEventVersion = 1;

struct EventKind {
  GstEventType type;
  const char* name;
};
constexpr EventKind kGateEvent{GST_EVENT_CUSTOM_DOWNSTREAM_STICKY, "jit-gate"};
constexpr EventKind kBottleneckEvent{GST_EVENT_CUSTOM_BOTH_OOB, "jit-bottleneck"};
constexpr EventKind kSyncEvent{GST_EVENT_CUSTOM_UPSTREAM, "jit-sync"};
constexpr EventKind kInstantEvent{GST_EVENT_CUSTOM_BOTH_OOB, "jit-instant"};

EventPtr to_event(const Pacing& pacing);
EventPtr to_event(const Bottleneck& claim);
EventPtr to_event(const Sync& sync);
EventPtr to_event(const Instant& instant);

std::optional<Pacing> parse_pacing(GstEvent* event);
std::optional<Bottleneck> parse_bottleneck(GstEvent* event);
std::optional<Sync> parse_sync(GstEvent* event);
std::optional<Forecast> parse_forecast(GstEvent* event);
std::optional<Instant> parse_instant(GstEvent* event);

UnitId new_unit_id();

}  // namespace jit
