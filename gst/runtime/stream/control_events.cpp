// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/stream/control_events.hpp"

#include <random>

#include "gst/base/clock.hpp"
#include "gst/jit/gstjitevent.h"

namespace jit {
namespace {

static_assert(to_clock_time(kLongestDuration) == GST_JIT_MAX_DURATION);
static_assert(static_cast<int>(Policy::kPredictive) == GST_JIT_POLICY_PREDICTIVE &&
              static_cast<int>(Policy::kReactive) == GST_JIT_POLICY_REACTIVE &&
              static_cast<int>(Policy::kOff) == GST_JIT_POLICY_OFF);

// Only brokers read this field of a gate's event, so the public API has no call for it.
constexpr const char* kSelects = "selects";

// The parsers have checked the range.
Duration checked(GstClockTime time) { return Duration(static_cast<Duration::rep>(time)); }

}  // namespace

EventPtr to_event(const Pacing& pacing) {
  EventPtr event(gst_jit_event_new_gate(static_cast<GstJitPolicy>(pacing.policy), pacing.skips,
                                        pacing.weight));
  gst_structure_set(gst_event_writable_structure(event.get()), kSelects, G_TYPE_BOOLEAN,
                    static_cast<gboolean>(pacing.selects), nullptr);
  return event;
}

EventPtr to_event(const Bottleneck& claim) {
  return EventPtr(gst_jit_event_new_bottleneck(claim.owner, claim.sequence,
                                               to_clock_time(claim.time),
                                               to_clock_time(claim.lifetime), claim.name.c_str()));
}

EventPtr to_event(const Sync& sync) {
  EventPtr event(gst_jit_event_new_sync(sync.origin, sync.sequence,
                                        to_clock_time(sync.bottleneck_time),
                                        to_clock_time(sync.delay), sync.frames));
  if (sync.forecast) {
    gst_jit_event_set_sync_forecast(event.get(), sync.forecast->wanted_in.count(),
                                    sync.forecast->received, sync.forecast->aligned);
  }
  return event;
}

EventPtr to_event(const Instant& instant) {
  return EventPtr(
      gst_jit_event_new_instant(instant.origin, instant.sequence, to_clock_time(instant.age)));
}

std::optional<Pacing> parse_pacing(GstEvent* event) {
  GstJitPolicy policy{};
  gboolean skips = FALSE;
  gdouble weight = 1;
  if (!gst_jit_event_parse_gate(event, &policy, &skips, &weight)) return std::nullopt;
  gboolean selects = TRUE;
  gst_structure_get_boolean(gst_event_get_structure(event), kSelects, &selects);
  return Pacing{static_cast<Policy>(policy), skips != FALSE, weight, selects != FALSE};
}

std::optional<Bottleneck> parse_bottleneck(GstEvent* event) {
  guint64 owner = 0;
  guint64 sequence = 0;
  GstClockTime time = 0;
  GstClockTime lifetime = 0;
  const gchar* name = nullptr;
  if (!gst_jit_event_parse_bottleneck(event, &owner, &sequence, &time, &lifetime, &name)) {
    return std::nullopt;
  }
  return Bottleneck{owner, sequence, checked(time), checked(lifetime), name};
}

std::optional<Sync> parse_sync(GstEvent* event) {
  guint64 origin = 0;
  guint64 sequence = 0;
  GstClockTime time = 0;
  GstClockTime delay = 0;
  guint frames = 0;
  if (!gst_jit_event_parse_sync(event, &origin, &sequence, &time, &delay, &frames)) {
    return std::nullopt;
  }
  Sync sync{origin, sequence, checked(time), checked(delay), frames, std::nullopt};
  GstClockTimeDiff wanted_in = 0;
  guint64 received = 0;
  gboolean aligned = FALSE;
  if (gst_jit_event_parse_sync_forecast(event, &wanted_in, &received, &aligned)) {
    sync.forecast = Forecast{Duration(wanted_in), received, aligned != FALSE};
  }
  return sync;
}

std::optional<Instant> parse_instant(GstEvent* event) {
  guint64 origin = 0;
  guint64 sequence = 0;
  GstClockTime age = 0;
  if (!gst_jit_event_parse_instant(event, &origin, &sequence, &age)) return std::nullopt;
  return Instant{origin, sequence, checked(age)};
}

UnitId new_unit_id() {
  // Not g_random: applications seed that, and two processes would then draw the same ids.
  std::random_device entropy;
  return std::uniform_int_distribution<UnitId>()(entropy);
}

}  // namespace jit
