// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/stream/control_events.hpp"

#include <cstring>
#include <random>
#include <utility>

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

// Reads the fields of a message, and remembers whether all of them were there and in range.
class FieldReader {
 public:
  FieldReader(GstEvent* event, EventKind kind)
      : fields_(gst_event_get_structure(event)),
        valid_(GST_EVENT_TYPE(event) == kind.type && fields_ != nullptr &&
               gst_structure_has_name(fields_, kind.name)) {
    require(count("version") == kEventVersion);
  }

  guint count(const char* field) { return read(gst_structure_get_uint, field); }
  guint64 number(const char* field) { return read(gst_structure_get_uint64, field); }
  gdouble real(const char* field) { return read(gst_structure_get_double, field); }
  bool flag(const char* field) { return read(gst_structure_get_boolean, field) != FALSE; }

  Duration duration(const char* field) {
    const GstClockTime value = number(field);
    require(value <= GST_JIT_MAX_DURATION);
    return Duration(value);
  }

  Duration offset(const char* field) {
    const GstClockTimeDiff value = read(gst_structure_get_int64, field);
    require(value >= -GST_JIT_MAX_DURATION && value <= GST_JIT_MAX_DURATION);
    return Duration(value);
  }

  const char* name(const char* field) {
    const char* value = valid_ ? gst_structure_get_string(fields_, field) : nullptr;
    require(value != nullptr && std::strlen(value) <= GST_JIT_MAX_NAME_LENGTH &&
            g_utf8_validate(value, -1, nullptr));
    return valid_ ? value : "";
  }

  bool has(const char* field) const { return valid_ && gst_structure_has_field(fields_, field); }
  bool has(const char* field, GType type) const {
    return valid_ && gst_structure_has_field_typed(fields_, field, type);
  }
  void require(bool condition) { valid_ = valid_ && condition; }

  template <class Message>
  [[nodiscard]] std::optional<Message> if_valid(Message message) const {
    return valid_ ? std::optional(std::move(message)) : std::nullopt;
  }

 private:
  template <class Value>
  Value read(gboolean (*get)(const GstStructure*, const gchar*, Value*), const char* field) {
    Value value{};
    valid_ = valid_ && get(fields_, field, &value);
    return value;
  }

  const GstStructure* fields_;
  bool valid_;
};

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
  FieldReader fields(event, kGateEvent);
  const guint policy = fields.count("policy");
  Pacing pacing{static_cast<Policy>(policy), fields.flag("skips"), fields.real("weight")};
  fields.require(policy <= GST_JIT_POLICY_OFF);
  fields.require(pacing.weight >= kLeastWeight && pacing.weight <= kMostWeight);
  if (fields.has(kSelects, G_TYPE_BOOLEAN)) pacing.selects = fields.flag(kSelects);
  return fields.if_valid(pacing);
}

std::optional<Bottleneck> parse_bottleneck(GstEvent* event) {
  FieldReader fields(event, kBottleneckEvent);
  return fields.if_valid(Bottleneck{fields.number("owner"), fields.number("sequence"),
                                    fields.duration("time"), fields.duration("lifetime"),
                                    fields.name("name")});
}

std::optional<Sync> parse_sync(GstEvent* event) {
  FieldReader fields(event, kSyncEvent);
  const Sync sync{
      fields.number("origin"),  fields.number("sequence"), fields.duration("bottleneck-time"),
      fields.duration("delay"), fields.count("frames"),    parse_forecast(event)};
  // A broken forecast must not pass for a congestion report.
  fields.require(sync.forecast || !fields.has("wanted-in"));
  return fields.if_valid(sync);
}

std::optional<Forecast> parse_forecast(GstEvent* event) {
  FieldReader fields(event, kSyncEvent);
  return fields.if_valid(
      Forecast{fields.offset("wanted-in"), fields.number("received"), fields.flag("aligned")});
}

std::optional<Instant> parse_instant(GstEvent* event) {
  FieldReader fields(event, kInstantEvent);
  return fields.if_valid(
      Instant{fields.number("origin"), fields.number("sequence"), fields.duration("age")});
}

UnitId new_unit_id() {
  // Not g_random: applications seed that, and two processes would then draw the same ids.
  std::random_device entropy;
  return std::uniform_int_distribution<UnitId>()(entropy);
}

}  // namespace jit
