// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/names/address.hpp"

#include <glib.h>

#include <algorithm>
#include <array>
#include <vector>

#include "gst/base/handles.hpp"
#include "gst/base/text.hpp"

namespace jit::net {
namespace {

constexpr std::size_t kLongestHost = 253;

// ZeroMQ gives other characters, such as `;`, meanings of their own.
bool is_valid_host(const std::string& host) {
  return host.size() <= kLongestHost && std::ranges::all_of(host, [](char each) {
           return g_ascii_isalnum(each) || each == '.' || each == '-' || each == '_' || each == ':';
         });
}

}  // namespace

bool is_valid_name(const std::string& name) {
  return !name.empty() && name.size() <= kLongestName &&
         g_utf8_validate(name.data(), static_cast<gssize>(name.size()), nullptr) &&
         std::ranges::none_of(name, [](char each) { return g_ascii_iscntrl(each); });
}

std::string bracketed(const std::string& host) {
  return host.find(':') != std::string::npos ? "[" + host + "]" : host;
}

Address Address::parse(const std::string& uri) {
  const auto bad = [&](const std::string& cause) {
    return NetError("\"" + truncated(uri, 2 * kLongestName) + "\" " + cause +
                    ". Write jit:///NAME or jit://HOST:PORT/NAME.");
  };
  // Not g_uri_parse(), which would take the dots out of a name such as a/../b.
  enum : std::uint8_t { kScheme, kUser, kHost, kPath, kQuery, kFragment, kParts };
  std::array<gchar*, kParts> raw{};
  int port = 0;
  const bool split =
      g_uri_split(uri.c_str(), G_URI_FLAGS_NONE, &raw[kScheme], &raw[kUser], &raw[kHost], &port,
                  &raw[kPath], &raw[kQuery], &raw[kFragment], nullptr) != FALSE;
  const std::vector<StringPtr> owned(raw.begin(), raw.end());
  if (!split || g_strcmp0(raw[kScheme], "jit") != 0 || raw[kHost] == nullptr ||
      raw[kUser] != nullptr)
    throw bad("is not a stream's URI");
  if (raw[kQuery] != nullptr || raw[kFragment] != nullptr)
    throw bad("has a ? or a #, which in a name are %3F and %23");

  const std::string path = raw[kPath];
  Address address{raw[kHost], static_cast<std::uint16_t>(std::max(port, 0)),
                  path.empty() ? "" : path.substr(1)};
  if (!is_valid_host(address.host)) throw bad("has a bad host");
  if (address.host.empty() != (port <= 0)) throw bad("needs both a host and a port, or neither");
  if (!is_valid_name(address.name)) {
    throw bad("needs a name of 1 to " + std::to_string(kLongestName) +
              " bytes of UTF-8, with no control characters");
  }
  return address;
}

std::string Address::uri() const {
  const StringPtr escaped(g_uri_escape_string(name.c_str(), nullptr, TRUE));
  const std::string place = host.empty() ? "" : bracketed(host) + ":" + std::to_string(port);
  return "jit://" + place + "/" + escaped.get();
}

}  // namespace jit::net
