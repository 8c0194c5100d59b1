// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// Properties for the fields of a part that has `settings()` and `configure(change)`.

#include <array>
#include <cstddef>

#include "gst/base/clock.hpp"
#include "gst/base/element.hpp"

namespace jit {

/// GLib keeps a pointer to `values`, which end in an empty row.
template <std::size_t kCount>
GType enum_type(const char* name, const std::array<GEnumValue, kCount>& values) {
  const GType type = g_type_from_name(name);
  return type != 0 ? type : g_enum_register_static(name, values.data());
}

template <class Enum>
constexpr GEnumValue row(Enum value, const char* nick, const char* description) {
  return {static_cast<gint>(value), description, nick};
}

template <class Part, class Value, class Holder>
void change(Part& part, Value Holder::* setting, Value value) {
  part.configure([&](auto& settings) { settings.*setting = value; });
}

/// The first value is the default.
template <class Part, class Enum, class Holder>
Property<Part> choice(const char* name, const char* nick, const char* blurb, GType type,
                      Enum Holder::* setting) {
  return {g_param_spec_enum(name, nick, blurb, type, 0, kMutablePlaying),
          [setting](Part& part, GValue* value) {
            g_value_set_enum(value, static_cast<gint>(part.settings().*setting));
          },
          [setting](Part& part, const GValue* value) {
            change(part, setting, static_cast<Enum>(g_value_get_enum(value)));
          }};
}

/// Zero is the default.
template <class Part, class Holder>
Property<Part> duration(const char* name, const char* nick, const char* blurb, Duration longest,
                        Duration Holder::* setting) {
  return {g_param_spec_uint64(name, nick, blurb, 0, to_clock_time(longest), 0, kMutablePlaying),
          [setting](Part& part, GValue* value) {
            g_value_set_uint64(value, to_clock_time(part.settings().*setting));
          },
          [setting](Part& part, const GValue* value) {
            change(part, setting, to_duration(g_value_get_uint64(value)).value_or(0ns));
          }};
}

}  // namespace jit
