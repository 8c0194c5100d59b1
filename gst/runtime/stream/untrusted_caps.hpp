// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// The checks on caps that anyone may have written: as text in a type map or a directory's entry, or
// as bytes on a link. GStreamer meets a bad name, fraction or range with a failed assertion, so a
// reader checks each part before it builds it.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "gst/base/handles.hpp"

namespace jit::untrusted {

/// A list or an array may hold others, which hold none.
constexpr int kMaxListDepth = 2;

struct Fraction {
  int numerator = 0;
  int denominator = 1;
};

bool is_media_type(std::string_view name);
bool is_fraction(Fraction value);
bool is_fraction_range(Fraction min, Fraction max);
bool is_int_range(int min, int max, int step);
/// Interns a peer's name for a structure or a field. GLib keeps each for ever, so this returns null
/// for a new one once the process has taken 20,000.
const char* intern(const std::string& name);
/// Likewise for a detector's label, of which a reader of number plates has ever more. They are
/// counted apart, and those past the limit become "unknown".
GQuark intern_label(const std::string& label);

enum class Author : std::uint8_t { kUser, kPeer };
/// Null unless the caps are well formed, and have only the usual types. A peer's names go through
/// intern().
CapsPtr parse_caps(const std::string& text, Author author);

/// Takes the sizes and rates that would exhaust a publisher out of a subscriber's wish. If nothing
/// would be left, it returns why, as a sentence.
std::optional<std::string> limit_wish(CapsPtr& wish);

}  // namespace jit::untrusted
