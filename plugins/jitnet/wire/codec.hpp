// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// The wire's plain types. A Writer and a Reader take the same calls, so that each message's fields
// are listed once.

#include <bit>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>

#include "gst/names/address.hpp"

namespace jit::net {

/// A peer has broken the protocol or one of its limits.
class Nonsense : public NetError {
 public:
  explicit Nonsense(const std::string& what) : NetError("It has sent " + what + ".") {}
};

template <class Value>
concept Integer = std::integral<Value> && !std::same_as<Value, bool>;

class Writer {
 public:
  template <Integer Value>
  void take(Value value) {
    for (unsigned i = 0; i < sizeof value; ++i)
      bytes_ += static_cast<char>(static_cast<std::uint64_t>(value) >> (8U * i));
  }
  void take(bool value) { take(static_cast<std::uint8_t>(value)); }
  void take(double value) { take(std::bit_cast<std::uint64_t>(value)); }
  void take(std::string_view bytes) {
    take(static_cast<std::uint32_t>(bytes.size()));
    bytes_ += bytes;
  }
  void take(const char*) = delete;  // It would be a bool.
  /// Only a reader checks.
  static void require(bool /*condition*/, const char* /*what*/) {}

  [[nodiscard]] const std::string& bytes() const { return bytes_; }

 private:
  std::string bytes_;
};

/// Throws Nonsense.
class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}

  template <Integer Value>
  void take(Value& value) {
    std::uint64_t bits = 0;
    unsigned shift = 0;
    for (const char byte : next(sizeof value)) {
      bits |= std::uint64_t{static_cast<std::uint8_t>(byte)} << shift;
      shift += 8;
    }
    value = static_cast<Value>(bits);
  }
  void take(bool& value) {
    const auto byte = get<std::uint8_t>();
    require(byte <= 1, "a flag that is neither 0 nor 1");
    value = byte == 1;
  }
  void take(double& value) {
    value = std::bit_cast<double>(get<std::uint64_t>());
    require(std::isfinite(value), "a number that is not finite");
  }
  void take(std::string_view& bytes) { bytes = next(get<std::uint32_t>()); }
  void take(std::string& bytes) { bytes = get<std::string_view>(); }

  template <class Value>
  Value get() {
    Value value{};
    take(value);
    return value;
  }
  [[nodiscard]] bool at_end() const { return rest_.empty(); }
  static void require(bool condition, const char* what) {
    if (!condition) throw Nonsense(what);
  }

 private:
  std::string_view next(std::size_t count) {
    require(count <= rest_.size(), "a message that is cut short");
    const std::string_view part = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return part;
  }

  std::string_view rest_;
};

}  // namespace jit::net
