// SPDX-License-Identifier: LGPL-2.1-or-later

#include "plugins/jitnet/address.hpp"

#include <glib.h>

#include <algorithm>

#include "gst/jit/internal/handles.hpp"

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

Address Address::parse(const std::string& uri) {
  const auto bad = [&](const std::string& cause) {
    const StringPtr shown(g_utf8_make_valid(uri.substr(0, 2 * kLongestName).c_str(), -1));
    return NetError("\"" + std::string(shown.get()) + "\" " + cause +
                    ". Write jit:///NAME or jit://HOST:PORT/NAME.");
  };
  const std::unique_ptr<GUri, Releaser<g_uri_unref>> parts(
      g_uri_parse(uri.c_str(), G_URI_FLAGS_NONE, nullptr));
  if (!parts || g_strcmp0(g_uri_get_scheme(parts.get()), "jit") != 0 ||
      g_uri_get_host(parts.get()) == nullptr || g_uri_get_userinfo(parts.get()) != nullptr)
    throw bad("is not a stream's URI");
  if (g_uri_get_query(parts.get()) != nullptr || g_uri_get_fragment(parts.get()) != nullptr)
    throw bad("has a ? or a #, which in a name are %3F and %23");

  const std::string path = g_uri_get_path(parts.get());
  const int port = g_uri_get_port(parts.get());
  Address address{g_uri_get_host(parts.get()), static_cast<std::uint16_t>(std::max(port, 0)),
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
  const std::string shown = host.find(':') != std::string::npos ? "[" + host + "]" : host;
  return "jit://" + (host.empty() ? "" : shown + ":" + std::to_string(port)) + "/" + escaped.get();
}

}  // namespace jit::net
