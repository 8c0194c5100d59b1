// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/names/directory/nats/client.hpp"

#include <openssl/ssl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <condition_variable>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <nlohmann/json.hpp>
#include <random>
#include <span>
#include <thread>
#include <variant>

#include "gst/base/guard.hpp"
#include "gst/base/log.hpp"
#include "gst/base/text.hpp"
#include "gst/base/thread.hpp"
#include "gst/core/time.hpp"

namespace jit::net::nats {
namespace {

// When a thread has been at one server for this long, another goes on to the next.
constexpr auto kStuckTime = kAnswerTime;
constexpr unsigned kMostThreads = 16;
// Long enough to pass over one silent server.
constexpr auto kPatience = kStuckTime + 1s;
constexpr auto kPause = 100ms;
constexpr auto kPartingTime = 500ms;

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

// Throws NetError if a file that the URL names is of no use.
void check_files(const Url& url) {
  for (const std::string& path : {url.creds, url.ca, url.cert, url.key}) {
    if (path.empty() || access(path.c_str(), R_OK) == 0) continue;
    const char* cause = g_strerror(errno);
    throw NetError("The directory's file " + path + " cannot be read: " + cause + ".");
  }
  options_for(url, url.servers.front());
}

// Returns why there is none if that may pass, as when the server is absent. Throws a refusal.
//
// The connection is not restored when it breaks: the store behind it may be a new one by then.
// This can block for any time, as libnats sets no limit on DNS or on a TLS handshake.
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

// The rest of the cluster, as `server` tells of it.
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

}  // namespace

// Connecting can block for any time, so it has a thread that nobody need wait for.
struct Client::Shared {
  explicit Shared(Url from) : url(std::move(from)), servers(url.servers) { shuffle(); }

  void shuffle() { std::ranges::shuffle(servers, std::minstd_rand(g_random_int())); }

  void dial(unsigned attempt) {
    guarded(nullptr, [&] { try_servers(attempt); });
    const std::scoped_lock lock(mutex);
    --threads;
    changed.notify_all();
  }

  // Tries each once, or until a later attempt takes over.
  void try_servers(unsigned attempt) {
    std::exception_ptr refused;
    std::string cause;
    std::unique_lock lock(mutex);
    for (std::size_t left = servers.size(); left > 0 && attempt == attempts && !bucket; --left) {
      // The one that we use goes last, for when it fails.
      const Server server = servers.front();
      std::ranges::rotate(servers, servers.begin() + 1);
      stuck_at = Clock::now() + kStuckTime;
      lock.unlock();
      std::shared_ptr<Bucket> made;
      std::vector<Server> peers;
      try {
        auto result = connect(url, server);
        if (auto* connection = std::get_if<ConnectionPtr>(&result)) {
          peers = peers_of(server, connection->get());
          made = std::make_shared<Bucket>(std::move(*connection), url.shown());
        } else {
          cause = std::get<std::string>(result);
        }
      } catch (const Outage& broken) {
        cause = broken.what();
      } catch (const std::exception&) {
        refused = std::current_exception();
      }
      GST_CAT_DEBUG(directory_log(), "%s %s", made ? "connected to" : "cannot connect to",
                    server.text().c_str());
      lock.lock();
      if (made && !bucket && !is_closed) adopt(std::move(made), server, peers);
    }
    if (attempt == attempts) {
      refusal = refused;
      outage = cause;
      stuck_at = {};
      ++results;
    }
  }

  void adopt(std::shared_ptr<Bucket> made, const Server& server, const std::vector<Server>& peers) {
    bucket = std::move(made);
    servers.clear();
    for (const std::vector<Server>& list : {url.servers, peers}) {
      for (const Server& each : list) {
        if (each.text() != server.text() &&
            std::ranges::count(servers, each.text(), &Server::text) == 0)
          servers.push_back(each);
      }
    }
    shuffle();
    servers.push_back(server);
  }

  const Url url;
  std::mutex mutex;
  std::condition_variable_any changed;
  std::vector<Server> servers;
  std::shared_ptr<Bucket> bucket;
  // Of the last attempt.
  std::exception_ptr refusal;
  std::string outage;
  Clock::time_point stuck_at;  ///< In the past if no attempt is under way.
  unsigned attempts = 0;
  unsigned results = 0;
  unsigned threads = 0;
  bool is_closed = false;
};

Client::Client(Url url) : shown_(url.shown()), shared_(std::make_shared<Shared>(std::move(url))) {
  check_files(shared_->url);
}

Client::~Client() {
  std::shared_ptr<Bucket> last;
  std::unique_lock lock(shared_->mutex);
  ++shared_->attempts;
  shared_->is_closed = true;
  last = std::move(shared_->bucket);
  // The process may be about to exit, and take OpenSSL away from under a handshake. An attempt
  // that has already taken that long is at a silent server, and is not worth waiting for.
  shared_->changed.wait_until(lock, shared_->stuck_at - kStuckTime + kPartingTime,
                              [&] { return shared_->threads == 0; });
}

std::string Client::run(const std::function<void(const std::shared_ptr<Bucket>&)>& action,
                        const std::stop_token& stop) {
  const Clock::time_point deadline = Clock::now() + kPatience;
  while (true) {
    std::string outage;
    const std::shared_ptr<Bucket> bucket = connection(deadline, stop, outage);
    if (!bucket) return outage;
    try {
      action(bucket);
      return "";
    } catch (const Outage& broken) {
      GST_CAT_DEBUG(directory_log(), "a request has failed: %s", broken.what());
      if (stop.stop_requested() || Clock::now() + kPause >= deadline) return broken.what();
    }
    std::this_thread::sleep_for(kPause);
  }
}

std::shared_ptr<Bucket> Client::connection(Clock::time_point deadline, const std::stop_token& stop,
                                           std::string& outage) {
  Shared& shared = *shared_;
  std::unique_lock lock(shared.mutex);
  if (shared.bucket && shared.bucket->is_connected()) return shared.bucket;
  shared.bucket.reset();
  const unsigned before = shared.results;
  while (!stop.stop_requested() && Clock::now() < deadline) {
    if (Clock::now() >= shared.stuck_at) {
      if (shared.threads >= kMostThreads) break;
      start_thread("directory:dial",
                   [own = shared_, attempt = ++shared.attempts] { own->dial(attempt); });
      shared.stuck_at = Clock::now() + kStuckTime;
      ++shared.threads;
    }
    const Clock::time_point until = std::min(deadline, shared.stuck_at);
    shared.changed.wait_until(lock, stop, until,
                              [&] { return shared.bucket || shared.results != before; });
    if (shared.bucket) return shared.bucket;
    if (shared.results == before) continue;
    if (shared.refusal) std::rethrow_exception(shared.refusal);
    outage = shared.outage;
    break;
  }
  if (outage.empty()) outage = "The directory " + shown_ + " is out of reach: no server answers.";
  return nullptr;
}

std::chrono::milliseconds retry_time() {
  constexpr std::chrono::milliseconds kShortest = 250ms;
  constexpr std::chrono::milliseconds kLongest = 1s;
  return std::chrono::milliseconds(g_random_int_range(kShortest.count(), kLongest.count()));
}

}  // namespace jit::net::nats
