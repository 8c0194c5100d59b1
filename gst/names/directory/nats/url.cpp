// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/names/directory/nats/url.hpp"

#include <glib.h>

#include <algorithm>
#include <map>
#include <span>
#include <string_view>
#include <utility>

#include "gst/base/handles.hpp"
#include "gst/names/address.hpp"

namespace jit::net::nats {
namespace {

constexpr std::uint16_t kDefaultPort = 4222;
constexpr std::size_t kMostServers = 16;

[[noreturn]] void refuse(const std::string& cause) {
  throw NetError("The directory's URL " + cause + ".");
}

std::string without_scheme(const std::string& text) {
  for (const std::string_view scheme : {"nats://", "tls://"}) {
    if (text.starts_with(scheme)) return text.substr(scheme.size());
  }
  return text;
}

// Takes what GLib has decoded, which is null if it could not. g_uri_split() cannot read the whole
// URL, since that may list several servers and have a # in its password.
std::string checked(gchar* decoded) {
  const StringPtr plain(decoded);
  if (!plain) refuse("has a % that starts no escape. Write %25 for it");
  if (std::ranges::any_of(std::string_view(plain.get()),
                          [](char each) { return g_ascii_iscntrl(each); }))
    refuse("has a control character");
  return plain.get();
}

void read_credentials(const std::string& text, Url& url) {
  if (text.find_first_of("@,/?") != std::string::npos) {
    refuse(
        "must give its credentials once, before the first server. In them, write %40 for @, %2C "
        "for a comma, %2F for / and %3F for ?. In a path, write %40 for @");
  }
  if (text.empty() || text.starts_with(':') || text.find(':') == text.size() - 1)
    refuse("needs USER:PASSWORD or a token before its @");
  const auto decoded = [](const std::string& part) {
    return checked(g_uri_unescape_string(part.c_str(), nullptr));
  };
  const std::size_t colon = text.find(':');
  (colon == std::string::npos ? url.token : url.user) = decoded(text.substr(0, colon));
  if (colon != std::string::npos) url.password = decoded(text.substr(colon + 1));
}

void read_options(const std::string& text, Url& url) {
  const std::map<std::string, std::string*> paths{
      {"creds", &url.creds}, {"ca", &url.ca}, {"cert", &url.cert}, {"key", &url.key}};
  constexpr const char* kOthers =
      "has an option other than creds=PATH, ca=PATH, cert=PATH and key=PATH";
  GUriParamsIter options;
  g_uri_params_iter_init(&options, text.c_str(), -1, "&", G_URI_PARAMS_NONE);
  GError* error = nullptr;
  for (gchar *name = nullptr, *value = nullptr;
       g_uri_params_iter_next(&options, &name, &value, &error);) {
    const auto path = paths.find(StringPtr(name).get());
    const std::string given = checked(value);
    if (path == paths.end() || given.empty()) refuse(kOthers);
    if (!std::exchange(*path->second, given).empty())
      refuse("has the option " + path->first + " twice");
  }
  if (ErrorPtr(error) != nullptr) refuse(kOthers + std::string(". In a path, write %25 for %"));
  if (url.cert.empty() != url.key.empty()) refuse("needs both cert and key, or neither");
  if (!url.creds.empty() && !(url.user.empty() && url.token.empty()))
    refuse("has creds as well as a password or a token");
}

}  // namespace

Server Server::parse(const std::string& text) {
  std::string place = without_scheme(text);
  if (place.ends_with('/')) place.pop_back();
  if (place.ends_with(']') || place.find(':') == std::string::npos)
    place += ":" + std::to_string(kDefaultPort);
  try {
    const Address address = Address::parse("jit://" + place + "/server");
    if (!address.host.empty() && address.name == "server") return {address.host, address.port};
  } catch (const NetError&) {  // NOLINT(bugprone-empty-catch): that one quotes the text.
  }
  refuse("has a server that is not HOST or HOST:PORT");
}

std::string Server::text() const { return bracketed(host) + ":" + std::to_string(port); }

Url Url::parse(const std::string& text) {
  Url url;
  std::string rest = without_scheme(text);
  if (const std::size_t at = rest.rfind('@'); at != std::string::npos) {
    read_credentials(rest.substr(0, at), url);
    rest.erase(0, at + 1);
  }
  if (const std::size_t at = rest.find('?'); at != std::string::npos) {
    read_options(rest.substr(at + 1), url);
    rest.erase(at);
  }
  url.needs_tls = text.starts_with("tls://") || !url.ca.empty() || !url.cert.empty();
  const std::unique_ptr<gchar*, Releaser<g_strfreev>> servers(g_strsplit(rest.c_str(), ",", -1));
  for (const std::string_view server : std::span(servers.get(), g_strv_length(servers.get()))) {
    url.needs_tls |= server.starts_with("tls://");
    url.servers.push_back(Server::parse(std::string(server)));
  }
  if (url.servers.empty() || url.servers.size() > kMostServers)
    refuse("needs 1 to " + std::to_string(kMostServers) + " servers");
  return url;
}

std::string Url::shown() const {
  std::string text;
  for (const Server& server : servers) text += (text.empty() ? "nats://" : ",") + server.text();
  return text;
}

}  // namespace jit::net::nats
