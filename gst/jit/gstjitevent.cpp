// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/jit/gstjitevent.h"

#include "gst/base/clock.hpp"
#include "gst/base/guard.hpp"
#include "gst/runtime/stream/control_events.hpp"

namespace {

using jit::to_clock_time;

// `fields` are names, types and values, as gst_structure_new() takes them.
GstEvent* new_event(jit::EventKind kind, auto... fields) {
  return gst_event_new_custom(kind.type, gst_structure_new(kind.name, "version", G_TYPE_UINT,
                                                           jit::kEventVersion, fields..., nullptr));
}

template <class Output>
void store(Output* output, auto value) {
  if (output != nullptr) *output = static_cast<Output>(value);
}

}  // namespace

GstEvent* gst_jit_event_new_gate(GstJitPolicy policy, gboolean skips, gdouble weight) {
  return new_event(jit::kGateEvent, "policy", G_TYPE_UINT, static_cast<guint>(policy), "skips",
                   G_TYPE_BOOLEAN, skips, "weight", G_TYPE_DOUBLE, weight);
}

gboolean gst_jit_event_parse_gate(GstEvent* event, GstJitPolicy* policy, gboolean* skips,
                                  gdouble* weight) {
  g_return_val_if_fail(GST_IS_EVENT(event), FALSE);
  const std::optional<jit::Pacing> pacing = jit::parse_pacing(event);
  if (!pacing) return FALSE;
  store(policy, pacing->policy);
  store(skips, pacing->skips);
  store(weight, pacing->weight);
  return TRUE;
}

GstEvent* gst_jit_event_new_bottleneck(guint64 owner, guint64 sequence, GstClockTime time,
                                       GstClockTime lifetime, const gchar* name) {
  g_return_val_if_fail(name != nullptr, nullptr);
  return new_event(jit::kBottleneckEvent, "owner", G_TYPE_UINT64, owner, "sequence", G_TYPE_UINT64,
                   sequence, "time", G_TYPE_UINT64, time, "lifetime", G_TYPE_UINT64, lifetime,
                   "name", G_TYPE_STRING, name);
}

gboolean gst_jit_event_parse_bottleneck(GstEvent* event, guint64* owner, guint64* sequence,
                                        GstClockTime* time, GstClockTime* lifetime,
                                        const gchar** name) {
  g_return_val_if_fail(GST_IS_EVENT(event), FALSE);
  const auto claim = jit::guarded(nullptr, std::optional<jit::Bottleneck>(),
                                  [event] { return jit::parse_bottleneck(event); });
  if (!claim) return FALSE;
  store(owner, claim->owner);
  store(sequence, claim->sequence);
  store(time, to_clock_time(claim->time));
  store(lifetime, to_clock_time(claim->lifetime));
  // The caller borrows the event's own copy.
  store(name, gst_structure_get_string(gst_event_get_structure(event), "name"));
  return TRUE;
}

GstEvent* gst_jit_event_new_sync(guint64 origin, guint64 sequence, GstClockTime bottleneck_time,
                                 GstClockTime delay, guint frames) {
  return new_event(jit::kSyncEvent, "origin", G_TYPE_UINT64, origin, "sequence", G_TYPE_UINT64,
                   sequence, "bottleneck-time", G_TYPE_UINT64, bottleneck_time, "delay",
                   G_TYPE_UINT64, delay, "frames", G_TYPE_UINT, frames);
}

gboolean gst_jit_event_parse_sync(GstEvent* event, guint64* origin, guint64* sequence,
                                  GstClockTime* bottleneck_time, GstClockTime* delay,
                                  guint* frames) {
  g_return_val_if_fail(GST_IS_EVENT(event), FALSE);
  const std::optional<jit::Sync> sync = jit::parse_sync(event);
  if (!sync) return FALSE;
  store(origin, sync->origin);
  store(sequence, sync->sequence);
  store(bottleneck_time, to_clock_time(sync->bottleneck_time));
  store(delay, to_clock_time(sync->delay));
  store(frames, sync->frames);
  return TRUE;
}

void gst_jit_event_set_sync_forecast(GstEvent* event, GstClockTimeDiff wanted_in, guint64 received,
                                     gboolean aligned) {
  g_return_if_fail(GST_IS_EVENT(event) && gst_event_has_name(event, jit::kSyncEvent.name));
  g_return_if_fail(gst_event_is_writable(event));
  gst_structure_set(gst_event_writable_structure(event), "wanted-in", G_TYPE_INT64, wanted_in,
                    "received", G_TYPE_UINT64, received, "aligned", G_TYPE_BOOLEAN, aligned,
                    nullptr);
}

gboolean gst_jit_event_parse_sync_forecast(GstEvent* event, GstClockTimeDiff* wanted_in,
                                           guint64* received, gboolean* aligned) {
  g_return_val_if_fail(GST_IS_EVENT(event), FALSE);
  const std::optional<jit::Forecast> forecast = jit::parse_forecast(event);
  if (!forecast) return FALSE;
  store(wanted_in, forecast->wanted_in.count());
  store(received, forecast->received);
  store(aligned, forecast->aligned);
  return TRUE;
}

GstEvent* gst_jit_event_new_instant(guint64 origin, guint64 sequence, GstClockTime age) {
  return new_event(jit::kInstantEvent, "origin", G_TYPE_UINT64, origin, "sequence", G_TYPE_UINT64,
                   sequence, "age", G_TYPE_UINT64, age);
}

gboolean gst_jit_event_parse_instant(GstEvent* event, guint64* origin, guint64* sequence,
                                     GstClockTime* age) {
  g_return_val_if_fail(GST_IS_EVENT(event), FALSE);
  const std::optional<jit::Instant> instant = jit::parse_instant(event);
  if (!instant) return FALSE;
  store(origin, instant->origin);
  store(sequence, instant->sequence);
  store(age, to_clock_time(instant->age));
  return TRUE;
}
