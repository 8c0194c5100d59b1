// SPDX-License-Identifier: LGPL-2.1-or-later

#include "plugins/jitnet/link/server.hpp"

#include <pthread.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "gst/runtime/clock.hpp"
#include "gst/runtime/wire.hpp"
#include "plugins/jitnet/wire/caps_codec.hpp"
#include "plugins/jitnet/wire/codec.hpp"
#include "plugins/jitnet/wire/wishes.hpp"

namespace jit::net {
namespace {

constexpr Duration kReviewInterval = 100ms;
constexpr Duration kFarewell = 200ms;
// A peer that floods must not keep the others from being reviewed.
constexpr int kMostAtOnce = 256;
// A subscriber's messages wait in ZeroMQ up to this count and size.
constexpr int kMostWaiting = 64;
constexpr std::int64_t kLargestRequest = kLargestCaps + kEnvelope;

struct Registry {
  std::mutex mutex;
  std::map<std::string, std::unique_ptr<Server>> servers;
};

// Never destroyed, since a program may exit with its pipeline running.
Registry& registry() {
  static auto* const all = new Registry;
  return *all;
}

std::string property_of(zmq::message_t& part, const char* name) {
  const char* value = zmq_msg_gets(part.handle(), name);
  return value != nullptr ? value : "";
}

// A local peer is "localhost:UID:GID:PID".
std::string peer_of(zmq::message_t& part) {
  const std::string address = property_of(part, "Peer-Address");
  const bool local = address.starts_with(':') && !address.starts_with("::");
  return local || address.starts_with("localhost:")
             ? "process " + address.substr(address.rfind(':') + 1)
             : address;
}

std::string turned_away(const std::string& peer, const std::string& cause) {
  return "Turned away " + peer + ". " + cause;
}

}  // namespace

Server::Listing::Listing(const std::string& endpoint, std::string name,
                         std::optional<Security> security, Stream& stream)
    : name_(std::move(name)) {
  const auto keys = security ? std::optional(security->keys) : std::nullopt;
  const std::scoped_lock lock(registry().mutex);
  auto known = registry().servers.find(endpoint);
  if (known == registry().servers.end()) {
    auto server = std::make_unique<Server>(endpoint, keys);
    known = registry().servers.emplace(server->endpoint_, std::move(server)).first;
  }
  server_ = known->second.get();
  if (server_->keys_ != keys) throw NetError("All streams on one port need the same key-file.");
  server_->add(name_, {&stream, security ? std::move(security->trusted) : std::set<std::string>()});
}

// NOLINTNEXTLINE(bugprone-exception-escape): a farewell throws only for want of memory.
Server::Listing::~Listing() {
  const std::scoped_lock lock(registry().mutex);
  if (server_->remove(name_)) registry().servers.erase(std::string(endpoint()));
}

Server::Server(const std::string& endpoint, std::optional<KeyPair> keys) try
    : keys_(std::move(keys)) {
  const auto context = std::make_shared<zmq::context_t>();
  doorman_ = std::make_unique<Socket>(context, zmq::socket_type::rep);
  doorman_->setup().bind("inproc://zeromq.zap.01");
  socket_ = std::make_shared<Socket>(context, zmq::socket_type::router);
  zmq::socket_t& socket = socket_->setup();
  socket.set(zmq::sockopt::router_mandatory, true);
  socket.set(zmq::sockopt::maxmsgsize, kLargestRequest);
  socket.set(zmq::sockopt::rcvhwm, kMostWaiting);
  socket.set(zmq::sockopt::backlog, static_cast<int>(2 * kMostPeers));
  socket.set(zmq::sockopt::handshake_ivl, static_cast<int>(2 * kLongestSilence / 1ms));
  socket.set(zmq::sockopt::ipv6, endpoint.starts_with("tcp://["));
  if (keys_) {
    socket.set(zmq::sockopt::curve_server, true);
    socket.set(zmq::sockopt::curve_secretkey, keys_->secret_key);
  }
  socket.bind(endpoint);
  endpoint_ = socket.get(zmq::sockopt::last_endpoint);
  thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
} catch (const zmq::error_t& error) {
  throw NetError("Cannot listen at " + endpoint + ": " + error.what() + ".");
}

Server::~Server() {
  thread_.request_stop();
  socket_->wake();
  thread_.join();
  doorman_->close();
  socket_->close(kFarewell);
}

void Server::add(const std::string& name, Entry entry) {
  const std::scoped_lock lock(mutex_);
  if (!streams_.emplace(name, std::move(entry)).second)
    throw NetError("The name \"" + name + "\" is taken on this port.");
}

bool Server::remove(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  for (auto each = sessions_.begin(); each != sessions_.end();)
    each = each->second.name == name ? drop(each, {}) : std::next(each);
  streams_.erase(name);
  return streams_.empty();
}

void Server::run(const std::stop_token& stop) {
  pthread_setname_np(pthread_self(), "link:server");
  for (RealClock::time_point next_review; !stop.stop_requested();) {
    std::unique_lock lock(mutex_);
    int handled = 0;
    for (Parts parts; handled < kMostAtOnce && !(parts = doorman_->receive()).empty(); ++handled)
      authenticate(parts);
    for (Parts parts; handled < kMostAtOnce && !(parts = socket_->receive()).empty(); ++handled)
      dispatch(parts);
    if (RealClock::now() >= next_review) {
      // If this process has itself been stopped, its peers have not been silent.
      const auto overslept = RealClock::now() - next_review;
      for (Session& session : sessions_ | std::views::values)
        session.heard = std::min(session.heard + overslept, RealClock::now());
      review();
      next_review = RealClock::now() + kReviewInterval;
    }
    const bool idle = sessions_.empty();
    lock.unlock();
    if (handled < kMostAtOnce) {
      Socket::await({doorman_.get(), socket_.get()},
                    idle ? std::nullopt : std::optional<Duration>(next_review - RealClock::now()));
    }
  }
}

// ZAP, RFC 27 of ZeroMQ. Whether the key may have the stream that it asks for is seen later.
void Server::authenticate(const Parts& request) {
  enum : std::uint8_t { kRequestId = 1, kAddress = 3, kKey = 6, kKeyBytes = 32 };
  std::array<char, 41> key{};
  if (request.size() > kKey && request[kKey].size() == kKeyBytes)
    zmq_z85_encode(key.data(), request[kKey].data<std::uint8_t>(), kKeyBytes);
  const bool trusted = std::ranges::any_of(
      streams_, [&](const auto& each) { return each.second.trusted.contains(key.data()); });
  doorman_->send(parts_of({"1.0", request.at(kRequestId).to_string_view(), trusted ? "200" : "400",
                           "", trusted ? key.data() : "", ""}));
  if (!trusted) {
    turn_away(request.at(kAddress).to_string(),
              std::string("Its key ") + key.data() + " is not trusted.");
  }
}

void Server::dispatch(Parts& parts) {
  const Line line{socket_, peer_of(parts.back()), parts.front().to_string()};
  const auto session = sessions_.find(line.control_id);
  try {
    Reader::require(parts.size() == 2, "a message of several parts");
    Message message = decode(parts.back().to_string_view());
    if (session == sessions_.end()) {
      greet(line, property_of(parts.back(), "User-Id"), std::move(message));
    } else {
      converse(session, std::move(message));
    }
  } catch (const std::exception& error) {
    if (session != sessions_.end()) {
      drop(session, {false, error.what()});
    } else {
      line.tell(Bye{false, error.what()});
      turn_away(line.peer, error.what());
    }
  }
}

void Server::greet(const Line& line, const std::string& key, Message message) {
  if (auto* asked = std::get_if<Subscribe>(&message)) {
    subscribe(line, key, std::move(*asked));
  } else if (const auto* attach = std::get_if<Attach>(&message)) {
    const auto found = std::ranges::find_if(sessions_, [&](const auto& each) {
      return each.second.token == attach->token && each.second.key == key &&
             !each.second.subscriber;
    });
    Reader::require(found != sessions_.end(), "a token that is not its own");
    Session& session = found->second;
    session.line.data_id = line.control_id;
    session.subscriber =
        streams_.at(session.name).stream->serve(session.line, std::move(session.request));
  } else if (std::holds_alternative<Ping>(message)) {
    // All else may still be on its way from one that has been dropped.
    line.tell(Bye{false, "It no longer knows this subscriber."});
  }
}

void Server::subscribe(const Line& line, const std::string& key, Subscribe asked) {
  const auto stream = streams_.find(asked.name);
  // Streams may start in any order, so this is nobody's fault.
  if (stream == streams_.end()) {
    line.tell(Bye{false, "It has no stream of that name."});
    return;
  }
  const auto refuse = [&](const Bye& bye) {
    line.tell(bye);
    stream->second.stream->warn(turned_away(line.peer, bye.reason));
  };
  if (keys_ && !stream->second.trusted.contains(key)) {
    refuse({false, "The key " + key + " is not trusted for that stream."});
    return;
  }
  if (sessions_.size() >= kMostPeers) {
    refuse({false, "The port has its limit of " + std::to_string(kMostPeers) + " subscribers."});
    return;
  }
  try {
    asked.request.wish = within_reason(asked.request.wish.get());
  } catch (const NetError& refusal) {
    refuse({true, refusal.what()});
    return;
  }
  const std::uint64_t token = new_unit_id();
  sessions_.emplace(line.control_id, Session{line, asked.name, key, token, std::move(asked.request),
                                             RealClock::now()});
  line.tell(Accept{token});
}

void Server::converse(Sessions::iterator session, Message message) {
  Session& own = session->second;
  if (own.subscriber) own.heard = RealClock::now();
  if (const auto* bye = std::get_if<Bye>(&message)) {
    if (own.subscriber) own.subscriber->end(bye->reason);
    sessions_.erase(session);
    return;
  }
  if (const auto* ping = std::get_if<Ping>(&message)) own.line.tell(Pong{ping->asked, now()});
  if (auto* request = std::get_if<Request>(&message)) {
    try {
      request->wish = within_reason(request->wish.get());
    } catch (const NetError& refusal) {
      drop(session, {true, refusal.what()});
      return;
    }
    if (!own.subscriber) own.request = std::move(*request);
  }
  if (own.subscriber) own.subscriber->receive(std::move(message));
}

void Server::review() {
  const auto time = RealClock::now();
  for (auto each = sessions_.begin(); each != sessions_.end();) {
    const Session& session = each->second;
    std::optional<Bye> bye = session.subscriber ? session.subscriber->trouble() : std::nullopt;
    if (time - session.heard > kLongestSilence) bye = {false, "The subscriber has fallen silent."};
    each = bye ? drop(each, *bye) : std::next(each);
  }
}

Server::Sessions::iterator Server::drop(Sessions::iterator session, const Bye& bye) {
  session->second.line.tell(bye);
  if (session->second.subscriber) session->second.subscriber->end(bye.reason);
  return sessions_.erase(session);
}

// Of a peer that has named no stream, any one on the port warns.
void Server::turn_away(const std::string& peer, const std::string& cause) {
  if (!streams_.empty()) streams_.begin()->second.stream->warn(turned_away(peer, cause));
}

}  // namespace jit::net
