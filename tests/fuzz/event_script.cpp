// SPDX-License-Identifier: LGPL-2.1-or-later

#include "tests/fuzz/event_script.hpp"

#include <array>
#include <bit>
#include <cstring>

#include "gst/jit/gstjitevent.h"
#include "tests/fuzz/reader.hpp"

namespace jit::fuzz {
namespace {

constexpr std::uint8_t kControlKinds = 5;
constexpr guint64 kLongest = GST_JIT_MAX_DURATION;
constexpr std::array<guint64, 12> kEdges{
    0,         1,           GST_MSECOND, GST_SECOND,  kLongest,        kLongest + 1,
    -kLongest, G_MAXUINT32, G_MAXINT64,  1ULL << 63U, G_MAXUINT64 - 1, G_MAXUINT64};
constexpr std::array kTypes{GST_EVENT_CUSTOM_UPSTREAM,       GST_EVENT_CUSTOM_DOWNSTREAM,
                            GST_EVENT_CUSTOM_DOWNSTREAM_OOB, GST_EVENT_CUSTOM_DOWNSTREAM_STICKY,
                            GST_EVENT_CUSTOM_BOTH,           GST_EVENT_CUSTOM_BOTH_OOB};
// The other custom events that the elements send or look at.
constexpr std::array kOthers{
    "jit-branch-drain", "jit-branch-close", "GstEventStillFrame, still-state=true",
    "GstForceKeyUnit, running-time=(guint64)0, all-headers=true, count=(uint)1"};

// It gives zeros past the end.
class Bytes {
 public:
  explicit Bytes(std::string_view bytes) : rest_(bytes) {}

  [[nodiscard]] bool empty() const { return rest_.empty(); }
  std::string_view take(std::size_t size) {
    const std::string_view part = rest_.substr(0, size);
    rest_.remove_prefix(part.size());
    return part;
  }
  std::uint8_t byte() { return empty() ? 0 : take(1).front(); }
  guint64 number() {
    if (const std::uint8_t choice = byte(); choice < kEdges.size()) return kEdges.at(choice);
    guint64 value = 0;
    for (const char each : take(sizeof value)) value = value << 8U | static_cast<guchar>(each);
    return value;
  }

 private:
  std::string_view rest_;
};

GstEvent* sound_event(std::uint8_t kind, guint64 sequence) {
  kind %= kControlKinds + kOthers.size();
  if (kind == 0) return gst_jit_event_new_gate(GST_JIT_POLICY_REACTIVE, TRUE, 2);
  if (kind == 1) return gst_jit_event_new_bottleneck(7, sequence, GST_SECOND, GST_SECOND, "far");
  if (kind == 2) return gst_jit_event_new_instant(7, sequence, GST_MSECOND);
  if (kind >= kControlKinds) {
    return gst_event_new_custom(GST_EVENT_CUSTOM_DOWNSTREAM,
                                gst_structure_new_from_string(kOthers.at(kind - kControlKinds)));
  }
  GstEvent* sync = gst_jit_event_new_sync(7, sequence, GST_SECOND, GST_SECOND, 2);
  if (kind == 4) gst_jit_event_set_sync_forecast(sync, GST_MSECOND, sequence, TRUE);
  return sync;
}

void set_field(GstStructure* fields, const char* name, GType type, Bytes& bytes) {
  const guint64 number = bytes.number();
  if (type == G_TYPE_STRING) {
    std::string text;
    const std::string_view part = bytes.take(4);
    for (guint64 copies = number % 512; copies > 0; --copies) text += part;
    // GStreamer refuses any other text.
    const StringPtr valid(number == 0 ? nullptr : g_utf8_make_valid(text.c_str(), -1));
    gst_structure_set(fields, name, type, valid.get(), nullptr);
  } else if (type == G_TYPE_DOUBLE) {
    gst_structure_set(fields, name, type, std::bit_cast<double>(number), nullptr);
  } else if (type == G_TYPE_UINT64 || type == G_TYPE_INT64) {
    gst_structure_set(fields, name, type, number, nullptr);
  } else {
    gst_structure_set(fields, name, type, static_cast<guint>(number), nullptr);
  }
}

void edit(StructurePtr& fields, GstEventType& type, Bytes& bytes) {
  constexpr std::array kValueTypes{G_TYPE_STRING, G_TYPE_DOUBLE, G_TYPE_UINT64, G_TYPE_INT64,
                                   G_TYPE_UINT,   G_TYPE_INT,    G_TYPE_BOOLEAN};
  const std::uint8_t way = bytes.byte() % 8;
  const std::uint8_t choice = bytes.byte();
  if (way == 0) type = kTypes.at(choice % kTypes.size());
  if (way == 0 || gst_structure_n_fields(fields.get()) == 0) return;
  const char* name =
      gst_structure_nth_field_name(fields.get(), choice % gst_structure_n_fields(fields.get()));
  if (way == 1) {
    gst_structure_remove_field(fields.get(), name);
  } else if (way == 2) {
    set_field(fields.get(), name, kValueTypes.at(bytes.byte() % kValueTypes.size()), bytes);
  } else {
    set_field(fields.get(), name, gst_structure_get_field_type(fields.get(), name), bytes);
  }
}

}  // namespace

std::vector<ScriptedEvent> read_script(std::string_view script, std::size_t most_events) {
  std::vector<ScriptedEvent> events;
  for (Bytes bytes(script); !bytes.empty() && events.size() < most_events;) {
    const EventPtr sound(sound_event(bytes.byte(), events.size() + 1));
    const std::uint8_t place = bytes.byte();
    const std::uint8_t pause = bytes.byte();
    StructurePtr fields(gst_structure_copy(gst_event_get_structure(sound.get())));
    GstEventType type = GST_EVENT_TYPE(sound.get());
    for (int edits = bytes.byte() % 4; edits > 0; --edits) edit(fields, type, bytes);
    events.push_back({EventPtr(gst_event_new_custom(type, fields.release())), place, pause});
  }
  return events;
}

std::vector<std::string> sound_scripts(std::uint8_t places) {
  constexpr char kMostFields = 9;
  constexpr char kEdgeCount = kEdges.size();
  std::vector<std::string> scripts;
  for (char kind = 0; kind < kControlKinds; ++kind) {
    for (char field = 0; field < kMostFields; ++field) {
      for (char edge = 0; edge < kEdgeCount; ++edge) {
        std::string script{kind, static_cast<char>(scripts.size() % places), 0, 1, 3, field, edge};
        // A name goes on with its letters.
        if (kind == 1 && field % 6 == 5) script += "name";
        if (is_control_event(read_script(script, 1).front().event.get())) scripts.push_back(script);
      }
    }
  }
  return scripts;
}

bool is_control_event(GstEvent* event) {
  // No parser may touch its outputs unless it succeeds.
  constexpr guint64 kUnset = kLongest + 7;
  guint64 time = kUnset;
  guint64 other = kUnset;
  gint64 wanted_in = kUnset;
  GstJitPolicy policy{};
  gdouble weight = -1;
  const gchar* name = nullptr;
  if (gst_jit_event_parse_gate(event, &policy, nullptr, &weight)) {
    FUZZ_REQUIRE(policy <= GST_JIT_POLICY_OFF && weight >= 0.001 && weight <= 1000);
  } else if (gst_jit_event_parse_bottleneck(event, nullptr, nullptr, &time, &other, &name)) {
    FUZZ_REQUIRE(time <= kLongest && other <= kLongest);
    FUZZ_REQUIRE(std::strlen(name) <= GST_JIT_MAX_NAME_LENGTH &&
                 g_utf8_validate(name, -1, nullptr));
  } else if (gst_jit_event_parse_sync(event, nullptr, nullptr, &time, &other, nullptr)) {
    FUZZ_REQUIRE(time <= kLongest && other <= kLongest);
    const bool forecast = gst_jit_event_parse_sync_forecast(event, &wanted_in, nullptr, nullptr);
    FUZZ_REQUIRE(forecast == gst_structure_has_field(gst_event_get_structure(event), "wanted-in"));
    FUZZ_REQUIRE(!forecast || static_cast<guint64>(wanted_in) + kLongest <= 2 * kLongest);
  } else if (gst_jit_event_parse_instant(event, nullptr, nullptr, &time)) {
    FUZZ_REQUIRE(time <= kLongest);
  } else {
    FUZZ_REQUIRE(time == kUnset && other == kUnset && weight == -1 && name == nullptr);
    return false;
  }
  return true;
}

}  // namespace jit::fuzz
