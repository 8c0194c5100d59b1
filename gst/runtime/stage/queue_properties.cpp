// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/stage/queue_properties.hpp"

#include <array>

#include "gst/base/properties.hpp"

namespace jit {
namespace {

constexpr std::array kLeaks{
    row(Leaky::kNo, "no", "Wait for room"), row(Leaky::kUpstream, "upstream", "Drop new buffers"),
    row(Leaky::kDownstream, "downstream", "Drop old buffers"), GEnumValue{}};

GParamSpec* spec_of(const char* name, const char* nick, const char* blurb, guint usual,
                    GParamFlags flags) {
  return g_param_spec_uint(name, nick, blurb, 0, G_MAXUINT, usual, flags);
}
GParamSpec* spec_of(const char* name, const char* nick, const char* blurb, guint64 usual,
                    GParamFlags flags) {
  return g_param_spec_uint64(name, nick, blurb, 0, G_MAXUINT64, usual, flags);
}
GParamSpec* spec_of(const char* name, const char* nick, const char* blurb, bool usual,
                    GParamFlags flags) {
  return g_param_spec_boolean(name, nick, blurb, usual, flags);
}

void to_value(GValue* value, guint from) { g_value_set_uint(value, from); }
void to_value(GValue* value, guint64 from) { g_value_set_uint64(value, from); }
void to_value(GValue* value, bool from) { g_value_set_boolean(value, from); }
void load(const GValue* value, guint& into) { into = g_value_get_uint(value); }
void load(const GValue* value, guint64& into) { into = g_value_get_uint64(value); }
void load(const GValue* value, bool& into) { into = g_value_get_boolean(value) != FALSE; }

template <class Value>
Property<Stage> setting(const char* name, const char* nick, const char* blurb,
                        Value QueueSettings::* field) {
  return {spec_of(name, nick, blurb, QueueSettings{}.*field, kMutablePlaying),
          [field](Stage& stage, GValue* value) { to_value(value, stage.settings().*field); },
          [field](Stage& stage, const GValue* value) {
            stage.configure([&](QueueSettings& settings) { load(value, settings.*field); });
          }};
}

template <class Value>
Property<Stage> level(const char* name, const char* nick, const char* blurb,
                      Value Fifo::Level::* field) {
  return {spec_of(name, nick, blurb, Value{}, kReadOnly),
          [field](Stage& stage, GValue* value) { to_value(value, stage.level().*field); }, nullptr};
}

}  // namespace

std::vector<Property<Stage>> queue_properties() {
  return {
      setting("max-size-buffers", "Max. size (buffers)", "How many buffers may wait (0 = no limit)",
              &QueueSettings::max_buffers),
      setting("max-size-bytes", "Max. size (bytes)", "How many bytes may wait (0 = no limit)",
              &QueueSettings::max_bytes),
      setting("max-size-time", "Max. size (ns)",
              "How much of the stream may wait (in ns, 0 = no limit)", &QueueSettings::max_time),
      choice<Stage>("leaky", "Leaky",
                    "Which buffers are dropped at a limit. Behind a tee, a leaky stage does not "
                    "slow the gate down",
                    enum_type("GstJitLeaky", kLeaks), &QueueSettings::leaky),
      setting("flush-on-eos", "Flush on EOS", "Drop the buffers that wait when EOS comes",
              &QueueSettings::flush_on_eos),
      setting("silent", "Silent", "For lines written for queue: there are no signals to turn off",
              &QueueSettings::silent),
      level("current-level-buffers", "Current level (buffers)", "How many buffers wait",
            &Fifo::Level::buffers),
      level("current-level-bytes", "Current level (bytes)", "How many bytes wait",
            &Fifo::Level::bytes),
      level("current-level-time", "Current level (ns)", "How much of the stream waits (in ns)",
            &Fifo::Level::time),
  };
}

}  // namespace jit
