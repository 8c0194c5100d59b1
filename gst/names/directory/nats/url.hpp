// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace jit::net::nats {

struct Server {
  std::string host;  ///< An IPv6 address has no brackets.
  std::uint16_t port = 0;
  std::string certified_as{};  ///< The name that its certificate must have, if not `host`.

  /// `HOST[:PORT]`, after an optional scheme. Throws NetError.
  static Server parse(const std::string& text);
  [[nodiscard]] std::string text() const;
};

/// `nats://[USER:PASSWORD@|TOKEN@]HOST[:PORT][,HOST[:PORT]...][?OPTION=PATH&...]`
struct Url {
  std::vector<Server> servers;
  bool needs_tls = false;
  std::string user;
  std::string password;
  std::string token;
  // Paths.
  std::string creds;
  std::string ca;
  std::string cert;
  std::string key;

  /// Throws NetError. It never quotes the text, as a password may be anywhere in a mistyped URL.
  static Url parse(const std::string& text);
  /// The directory's name in messages. It has no secrets.
  [[nodiscard]] std::string shown() const;
};

}  // namespace jit::net::nats
