// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/names/directory/nats/connection.hpp"

#include <openssl/ssl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <nlohmann/json.hpp>
#include <span>

#include "gst/base/text.hpp"

namespace jit::net::nats {
namespace {

using OptionsPtr = std::unique_ptr<natsOptions, Releaser<natsOptions_Destroy>>;

// A frozen server is left after three periods, well before the entries that we renew expire.
constexpr std::chrono::milliseconds kPingPeriod{1000};
constexpr int kUnansweredPings = 2;
// If this runs out while it waits for its login to be answered, libnats 3.4 spins until the server
// speaks. So it is long, and Client does not wait for it.
constexpr std::chrono::milliseconds kConnectTime{30'000};

// libnats pastes credentials into JSON as they are.
std::string json_escaped(const std::string& text) {
  const std::string quoted = nlohmann::json(valid_utf8(text)).dump();
  return quoted.substr(1, quoted.size() - 2);
}

void require(natsStatus status, const std::string& what = "The NATS client") {
  if (status != NATS_OK) throw NetError(what + " cannot be used: " + cause_of(status) + ".");
}

void set_credentials(natsOptions* options, const Url& url) {
  if (!url.user.empty()) {
    require(natsOptions_SetUserInfo(options, json_escaped(url.user).c_str(),
                                    json_escaped(url.password).c_str()));
  }
  if (!url.token.empty()) require(natsOptions_SetToken(options, json_escaped(url.token).c_str()));
  if (!url.creds.empty())
    require(natsOptions_SetUserCredentialsFromFiles(options, url.creds.c_str(), nullptr));
}

// The TLS context that OpenSSL has last made on this thread.
thread_local SSL_CTX* newest_context = nullptr;

// libnats 3.4 adds a CA to the system's, and does not show its TLS context. But OpenSSL tells of
// each new one, so the system's CAs can be taken out of it. No earlier call may have made the
// context.
void trust_only(natsOptions* options, const std::string& ca) {
  [[maybe_unused]] static const int hook = SSL_CTX_get_ex_new_index(
      0, nullptr,
      [](void* context, void*, CRYPTO_EX_DATA*, int, long, void*) {  // NOLINT(google-runtime-int)
        newest_context = static_cast<SSL_CTX*>(context);
      },
      nullptr, nullptr);
  const std::string what = "The directory's CA file " + ca;
  newest_context = nullptr;
  require(natsOptions_LoadCATrustedCertificates(options, ca.c_str()), what);
  X509_STORE* empty = newest_context != nullptr ? X509_STORE_new() : nullptr;
  if (empty == nullptr)
    throw NetError(what + " cannot replace the system's CAs, as libnats has another OpenSSL.");
  SSL_CTX_set_cert_store(newest_context, empty);
  require(natsOptions_LoadCATrustedCertificates(options, ca.c_str()), what);
}

// The files are read for each connection, so that they can be renewed while we run.
void set_tls(natsOptions* options, const Url& url, const Server& server) {
  if (!url.ca.empty()) trust_only(options, url.ca);
  if (url.needs_tls) require(natsOptions_SetSecure(options, true));
  if (!url.cert.empty()) {
    require(natsOptions_LoadCertificatesChain(options, url.cert.c_str(), url.key.c_str()),
            "The directory's certificate " + url.cert + " with the key " + url.key);
  }
  if (url.needs_tls) {
    const std::string& name = server.certified_as.empty() ? server.host : server.certified_as;
    require(natsOptions_SetExpectedHostname(options, name.c_str()));
  }
}

OptionsPtr options_for(const Url& url, const Server& server) {
  natsOptions* options = nullptr;
  require(natsOptions_Create(&options));
  OptionsPtr owned(options);
  require(natsOptions_SetURL(options, ("nats://" + server.text()).c_str()));
  require(natsOptions_SetName(options, PACKAGE));
  require(natsOptions_SetAllowReconnect(options, false));
  require(natsOptions_SetSendAsap(options, true));
  require(natsOptions_SetTimeout(options, kConnectTime.count()));
  require(natsOptions_SetWriteDeadline(options, kAnswerTime.count()));
  require(natsOptions_SetPingInterval(options, kPingPeriod.count()));
  require(natsOptions_SetMaxPingsOut(options, kUnansweredPings));
  // Without a handler it prints them. The requests that they concern fail too.
  require(natsOptions_SetErrorHandler(
      options, [](natsConnection*, natsSubscription*, natsStatus, void*) {}, nullptr));
  set_credentials(options, url);
  set_tls(options, url, server);
  return owned;
}

}  // namespace

void check_files(const Url& url) {
  for (const std::string& path : {url.creds, url.ca, url.cert, url.key}) {
    if (path.empty() || access(path.c_str(), R_OK) == 0) continue;
    const char* cause = g_strerror(errno);
    throw NetError("The directory's file " + path + " cannot be read: " + cause + ".");
  }
  options_for(url, url.servers.front());
}

std::variant<ConnectionPtr, std::string> connect(const Url& url, const Server& server) {
  const OptionsPtr options = options_for(url, server);
  natsConnection* connection = nullptr;
  const natsStatus status = natsConnection_Connect(&connection, options.get());
  if (status == NATS_OK) return ConnectionPtr(connection);

  const std::string cause = cause_of(status);
  const std::string start = "The NATS server " + server.text();
  if (status == NATS_CONNECTION_AUTH_FAILED)
    throw NetError(start + " does not accept our credentials: " + cause + ".");
  if (status == NATS_SECURE_CONNECTION_WANTED) throw NetError(start + " does not offer TLS.");
  // The status does not tell a bad certificate from a connection that broke in the handshake.
  if (cause.find("cert") != std::string::npos)
    throw NetError(start + " and this client do not trust each other: " + cause + ".");
  // In TLS 1.3 the server judges our certificate after the handshake, and libnats drops its alert.
  if (url.needs_tls && (status == NATS_PROTOCOL_ERROR || status == NATS_IO_ERROR))
    return start + " has hung up. It may want a client certificate that it trusts.";
  if (!url.creds.empty() && cause.find(url.creds) != std::string::npos)
    throw NetError("The directory's credentials cannot be used: " + cause + ".");
  return "The directory " + url.shown() + " is out of reach: " + cause + ".";
}

std::vector<Server> peers_of(const Server& server, natsConnection* connection) {
  char** texts = nullptr;
  int count = 0;
  if (natsConnection_GetDiscoveredServers(connection, &texts, &count) != NATS_OK) return {};
  const std::unique_ptr<void, Releaser<free>> owned(static_cast<void*>(texts));
  std::vector<Server> peers;
  for (char* each : std::span(texts, count)) {
    const std::unique_ptr<char, Releaser<free>> text(each);
    try {
      peers.push_back(Server::parse(text.get()));
    } catch (const NetError&) {
      continue;
    }
    // Servers tell of each other by address, and their certificates share a name.
    if (g_hostname_is_ip_address(peers.back().host.c_str()))
      peers.back().certified_as = server.certified_as.empty() ? server.host : server.certified_as;
  }
  return peers;
}

std::string cause_of(natsStatus status) {
  natsStatus last = NATS_OK;
  const char* detail = nats_GetLastError(&last);
  std::string text = detail != nullptr && last == status ? detail : natsStatus_GetText(status);
  // It starts with the place in libnats' source.
  if (const std::size_t end = text.find("): "); text.starts_with('(') && end != std::string::npos)
    text.erase(0, end + 3);
  if (text.empty()) text = natsStatus_GetText(status);
  return valid_utf8(text);
}

}  // namespace jit::net::nats
