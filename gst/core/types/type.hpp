// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// A type is a domain and attributes. A pattern is a set of types, such as a consumer's wish.

#include <compare>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace jit::types {

/// In lowest terms.
struct Fraction {
  int numerator = 0;
  int denominator = 1;
  auto operator<=>(const Fraction&) const = default;
};

/// A value of some other kind, written out. It can only be equal to another, or not.
struct Opaque {
  std::string text;
  auto operator<=>(const Opaque&) const = default;
};

using Value = std::variant<int, double, Fraction, std::string, Opaque>;
using Attributes = std::map<std::string, Value>;

/// Nothing unless the value is a number.
std::optional<double> magnitude(const Value& value);

struct Type {
  std::string domain;
  Attributes attributes;
  bool operator==(const Type&) const = default;
};

/// Of numbers.
struct Range {
  Value least;
  Value most;
  int step = 1;  ///< For integers.
  auto operator<=>(const Range&) const = default;
};

/// A list is never empty.
using Allowed = std::variant<std::vector<Value>, Range>;

bool allows(const Allowed& allowed, const Value& value);
/// Null unless exactly one value is allowed.
const Value* only_value(const Allowed& allowed);

struct Pattern {
  std::string domain;
  std::map<std::string, Allowed> attributes;  ///< Any that is absent may have any value.

  static Pattern of(const Type& type);
  /// Whether nothing that both of them state is in conflict.
  [[nodiscard]] bool admits(const Type& type) const;
  /// The attributes that have one value.
  [[nodiscard]] Type fixed_part() const;
  auto operator<=>(const Pattern&) const = default;
};

/// Null if absent.
template <class Map>
const typename Map::mapped_type* find(const Map& attributes, const std::string& name) {
  const auto found = attributes.find(name);
  return found != attributes.end() ? &found->second : nullptr;
}

/// Attributes whose values are ordered, and which change together, as width and height do. Each
/// type of a map stands for a whole family, which differ only on its scales.
struct Scale {
  std::string name;
  std::vector<std::string> attributes;
  std::vector<std::string> values;  ///< From the lowest up, if they are words and not numbers.
  bool paced = false;               ///< Frames a second. A broker meets it by choosing frames.
  int line = 0;
  /// Of a wish that has a structure for each value, the one with the source's counts.
  bool kept = false;

  /// Higher is better. Nothing for a value that has no place on the scale, such as a rate of zero.
  [[nodiscard]] std::optional<double> rank(const Value& value) const;
  /// The lowest value that is allowed and no lower than `wanted`, or else the highest.
  [[nodiscard]] Value nearest(const Allowed& allowed, const Value& wanted) const;
  [[nodiscard]] Value lowest(const Allowed& allowed) const;
  [[nodiscard]] Value highest(const Allowed& allowed) const;
};

}  // namespace jit::types
