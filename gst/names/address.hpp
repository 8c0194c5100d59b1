// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>

namespace jit::net {

/// A setting or a peer is at fault. The text is a sentence for the user.
class NetError : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A stream's name is UTF-8 of 1 to this many bytes, with no control characters.
constexpr std::size_t kLongestName = 255;
bool is_valid_name(const std::string& name);

/// The host as it stands before a port: an IPv6 address in brackets, and any other as it is.
std::string bracketed(const std::string& host);

/// `jit:///NAME` or `jit://HOST:PORT/NAME`.
struct Address {
  std::string host;  ///< Empty if the name is to be looked up. An IPv6 address has no brackets.
  std::uint16_t port = 0;
  std::string name;

  /// Throws NetError.
  static Address parse(const std::string& uri);
  [[nodiscard]] std::string uri() const;

  bool operator==(const Address&) const = default;
};

}  // namespace jit::net
