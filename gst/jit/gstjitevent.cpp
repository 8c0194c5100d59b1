// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/jit/gstjitevent.h"

#include <cstring>
#include <optional>

#include "gst/core/control/messages.hpp"

namespace {

// Fields may be added within a version. It changes only if an existing one changes its meaning.
constexpr guint kEventVersion = 1;

constexpr const char* kGate = "jit-gate";
constexpr const char* kBottleneck = "jit-bottleneck";
constexpr const char* kSync = "jit-sync";
constexpr const char* kInstant = "jit-instant";

GstStructure* new_message(const char* name) {
  return gst_structure_new(name, "version", G_TYPE_UINT, kEventVersion, nullptr);
}

// Reads the fields of a message, and remembers whether all of them were there and in range.
class FieldReader {
 public:
  FieldReader(GstEvent* event, GstEventType type, const char* name)
      : fields_(gst_event_get_structure(event)),
        valid_(GST_EVENT_TYPE(event) == type && fields_ != nullptr &&
               gst_structure_has_name(fields_, name)) {
    require(count("version") == kEventVersion);
  }

  guint count(const char* field) { return read(gst_structure_get_uint, field); }
  guint64 number(const char* field) { return read(gst_structure_get_uint64, field); }
  gdouble real(const char* field) { return read(gst_structure_get_double, field); }
  gboolean flag(const char* field) { return read(gst_structure_get_boolean, field); }

  GstClockTime duration(const char* field) {
    const GstClockTime value = number(field);
    require(value <= GST_JIT_MAX_DURATION);
    return value;
  }

  GstClockTimeDiff offset(const char* field) {
    const GstClockTimeDiff value = read(gst_structure_get_int64, field);
    require(value >= -GST_JIT_MAX_DURATION && value <= GST_JIT_MAX_DURATION);
    return value;
  }

  const char* name(const char* field) {
    const char* value = valid_ ? gst_structure_get_string(fields_, field) : nullptr;
    require(value != nullptr && std::strlen(value) <= GST_JIT_MAX_NAME_LENGTH &&
            g_utf8_validate(value, -1, nullptr));
    return value;
  }

  bool has(const char* field) const { return valid_ && gst_structure_has_field(fields_, field); }
  void require(bool condition) { valid_ = valid_ && condition; }
  [[nodiscard]] bool valid() const { return valid_; }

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

template <class Value>
void store(Value* output, Value value) {
  if (output != nullptr) *output = value;
}

struct Forecast {
  GstClockTimeDiff wanted_in;
  guint64 received;
  gboolean aligned;
};

std::optional<Forecast> read_forecast(FieldReader& reader) {
  if (!reader.has("wanted-in")) return std::nullopt;
  return Forecast{reader.offset("wanted-in"), reader.number("received"), reader.flag("aligned")};
}

}  // namespace

GstEvent* gst_jit_event_new_gate(GstJitPolicy policy, gboolean skips, gdouble weight) {
  GstStructure* fields = new_message(kGate);
  gst_structure_set(fields, "policy", G_TYPE_UINT, static_cast<guint>(policy), "skips",
                    G_TYPE_BOOLEAN, skips, "weight", G_TYPE_DOUBLE, weight, nullptr);
  return gst_event_new_custom(GST_EVENT_CUSTOM_DOWNSTREAM_STICKY, fields);
}

gboolean gst_jit_event_parse_gate(GstEvent* event, GstJitPolicy* policy, gboolean* skips,
                                  gdouble* weight) {
  g_return_val_if_fail(GST_IS_EVENT(event), FALSE);
  FieldReader reader(event, GST_EVENT_CUSTOM_DOWNSTREAM_STICKY, kGate);
  const guint its_policy = reader.count("policy");
  const gboolean it_skips = reader.flag("skips");
  const gdouble its_weight = reader.real("weight");
  reader.require(its_policy <= GST_JIT_POLICY_OFF);
  reader.require(its_weight >= jit::kLeastWeight && its_weight <= jit::kMostWeight);
  if (!reader.valid()) return FALSE;
  store(policy, static_cast<GstJitPolicy>(its_policy));
  store(skips, it_skips);
  store(weight, its_weight);
  return TRUE;
}

GstEvent* gst_jit_event_new_bottleneck(guint64 owner, guint64 sequence, GstClockTime time,
                                       GstClockTime lifetime, const gchar* name) {
  g_return_val_if_fail(name != nullptr, nullptr);
  GstStructure* fields = new_message(kBottleneck);
  gst_structure_set(fields, "owner", G_TYPE_UINT64, owner, "sequence", G_TYPE_UINT64, sequence,
                    "time", G_TYPE_UINT64, time, "lifetime", G_TYPE_UINT64, lifetime, "name",
                    G_TYPE_STRING, name, nullptr);
  return gst_event_new_custom(GST_EVENT_CUSTOM_BOTH_OOB, fields);
}

gboolean gst_jit_event_parse_bottleneck(GstEvent* event, guint64* owner, guint64* sequence,
                                        GstClockTime* time, GstClockTime* lifetime,
                                        const gchar** name) {
  g_return_val_if_fail(GST_IS_EVENT(event), FALSE);
  FieldReader reader(event, GST_EVENT_CUSTOM_BOTH_OOB, kBottleneck);
  const guint64 its_owner = reader.number("owner");
  const guint64 its_sequence = reader.number("sequence");
  const GstClockTime its_time = reader.duration("time");
  const GstClockTime its_lifetime = reader.duration("lifetime");
  const char* its_name = reader.name("name");
  if (!reader.valid()) return FALSE;
  store(owner, its_owner);
  store(sequence, its_sequence);
  store(time, its_time);
  store(lifetime, its_lifetime);
  store(name, its_name);
  return TRUE;
}

GstEvent* gst_jit_event_new_sync(guint64 origin, guint64 sequence, GstClockTime bottleneck_time,
                                 GstClockTime delay, guint frames) {
  GstStructure* fields = new_message(kSync);
  gst_structure_set(fields, "origin", G_TYPE_UINT64, origin, "sequence", G_TYPE_UINT64, sequence,
                    "bottleneck-time", G_TYPE_UINT64, bottleneck_time, "delay", G_TYPE_UINT64,
                    delay, "frames", G_TYPE_UINT, frames, nullptr);
  return gst_event_new_custom(GST_EVENT_CUSTOM_UPSTREAM, fields);
}

gboolean gst_jit_event_parse_sync(GstEvent* event, guint64* origin, guint64* sequence,
                                  GstClockTime* bottleneck_time, GstClockTime* delay,
                                  guint* frames) {
  g_return_val_if_fail(GST_IS_EVENT(event), FALSE);
  FieldReader reader(event, GST_EVENT_CUSTOM_UPSTREAM, kSync);
  const guint64 its_origin = reader.number("origin");
  const guint64 its_sequence = reader.number("sequence");
  const GstClockTime its_time = reader.duration("bottleneck-time");
  const GstClockTime its_delay = reader.duration("delay");
  const guint its_frames = reader.count("frames");
  // A broken forecast must not pass for a congestion report.
  read_forecast(reader);
  if (!reader.valid()) return FALSE;
  store(origin, its_origin);
  store(sequence, its_sequence);
  store(bottleneck_time, its_time);
  store(delay, its_delay);
  store(frames, its_frames);
  return TRUE;
}

void gst_jit_event_set_sync_forecast(GstEvent* event, GstClockTimeDiff wanted_in, guint64 received,
                                     gboolean aligned) {
  g_return_if_fail(GST_IS_EVENT(event) && gst_event_has_name(event, kSync));
  g_return_if_fail(gst_event_is_writable(event));
  gst_structure_set(gst_event_writable_structure(event), "wanted-in", G_TYPE_INT64, wanted_in,
                    "received", G_TYPE_UINT64, received, "aligned", G_TYPE_BOOLEAN, aligned,
                    nullptr);
}

gboolean gst_jit_event_parse_sync_forecast(GstEvent* event, GstClockTimeDiff* wanted_in,
                                           guint64* received, gboolean* aligned) {
  g_return_val_if_fail(GST_IS_EVENT(event), FALSE);
  FieldReader reader(event, GST_EVENT_CUSTOM_UPSTREAM, kSync);
  const std::optional<Forecast> forecast = read_forecast(reader);
  if (!forecast || !reader.valid()) return FALSE;
  store(wanted_in, forecast->wanted_in);
  store(received, forecast->received);
  store(aligned, forecast->aligned);
  return TRUE;
}

GstEvent* gst_jit_event_new_instant(guint64 origin, guint64 sequence, GstClockTime age) {
  GstStructure* fields = new_message(kInstant);
  gst_structure_set(fields, "origin", G_TYPE_UINT64, origin, "sequence", G_TYPE_UINT64, sequence,
                    "age", G_TYPE_UINT64, age, nullptr);
  return gst_event_new_custom(GST_EVENT_CUSTOM_BOTH_OOB, fields);
}

gboolean gst_jit_event_parse_instant(GstEvent* event, guint64* origin, guint64* sequence,
                                     GstClockTime* age) {
  g_return_val_if_fail(GST_IS_EVENT(event), FALSE);
  FieldReader reader(event, GST_EVENT_CUSTOM_BOTH_OOB, kInstant);
  const guint64 its_origin = reader.number("origin");
  const guint64 its_sequence = reader.number("sequence");
  const GstClockTime its_age = reader.duration("age");
  if (!reader.valid()) return FALSE;
  store(origin, its_origin);
  store(sequence, its_sequence);
  store(age, its_age);
  return TRUE;
}
