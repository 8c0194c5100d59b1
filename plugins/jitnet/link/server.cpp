// SPDX-License-Identifier: LGPL-2.1-or-later

#include "plugins/jitnet/link/server.hpp"

#include <algorithm>
#include <ranges>
#include <thread>
#include <utility>

#include "gst/base/clock.hpp"
#include "gst/base/guard.hpp"
#include "gst/base/log.hpp"
#include "gst/runtime/stream/control_events.hpp"
#include "gst/runtime/stream/untrusted_caps.hpp"
#include "plugins/jitnet/link/local_socket.hpp"
#include "plugins/jitnet/link_settings.hpp"
#include "plugins/jitnet/wire/codec.hpp"

namespace jit::net {
namespace {

constexpr Duration kReviewInterval = 100ms;
// A peer that floods must not keep the others from being reviewed.
constexpr int kMaxMessagesAtOnce = 256;
// A ListeningSocket has up to five, and AccessControl three.
constexpr int kServerDescriptors = 8;

struct Registry {
  std::mutex mutex;
  std::map<const Network*, std::weak_ptr<AccessControl>> access_controls;
  std::map<std::string, std::unique_ptr<Server>> servers;
};

// Never destroyed, since a program may exit with its pipeline running.
Registry& registry() {
  static auto* const all = new Registry;
  return *all;
}

// It needs the registry's lock.
std::unique_ptr<Server> make_server(const std::string& endpoint, const Access& access) {
  const DescriptorClaim claim = DescriptorClaim::require(kServerDescriptors);
  const std::shared_ptr<Network> network = Network::get();
  std::weak_ptr<AccessControl>& known = registry().access_controls[network.get()];
  std::shared_ptr<AccessControl> access_control = known.lock();
  if (!access_control) known = access_control = std::make_shared<AccessControl>();
  return std::make_unique<Server>(std::move(access_control), endpoint, access);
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

Server::Listing::Listing(const std::string& endpoint, std::string name, const Access& access,
                         std::set<std::string> trusted, Stream& stream) try
    : name_(std::move(name)) {
  const std::scoped_lock lock(registry().mutex);
  const std::string path =
      endpoint.starts_with(kLocalScheme) ? endpoint.substr(kLocalScheme.size()) : "";
  server_ = path.empty() ? at_port(endpoint, access) : at_path(path, access);
  server_->add(name_, {&stream, std::move(trusted), path});
} catch (const zmq::error_t& error) {
  throw NetError("Cannot listen at " + endpoint + ": " + error.what() + ".");
}

Server* Server::Listing::at_port(const std::string& endpoint, const Access& access) {
  const auto known = registry().servers.find(endpoint);
  if (known == registry().servers.end()) return enrol(make_server(endpoint, access));
  const Access& theirs = known->second->listener_.access();
  if (theirs.keys != access.keys) throw NetError("All streams on one port need the same key-file.");
  if (theirs != access)
    throw NetError("All streams on a loopback port need the same insecure and group.");
  return known->second.get();
}

Server* Server::Listing::at_path(const std::string& path, const Access& access) {
  const std::string folder = std::string(kLocalScheme) + path.substr(0, path.rfind('/') + 1);
  std::vector<Server*> alike;
  for (const auto& [endpoint, server] : registry().servers) {
    // A retired stream's path leads to another server by now.
    if (endpoint.substr(0, endpoint.rfind('/') + 1) == folder &&
        server->listener_.access() == access &&
        std::ranges::none_of(server->streams_ | std::views::values, &Entry::retired))
      alike.push_back(server.get());
  }
  if (alike.size() >= kMostLocal) {
    Server* least = std::ranges::min(alike, {}, [](Server* each) { return each->streams_.size(); });
    if (link_socket(least->streams_.begin()->second.path, path)) return least;
  }
  const DraftSocket draft(path);
  std::unique_ptr<Server> server = make_server(std::string(kLocalScheme) + draft.path(), access);
  if (!link_socket(draft.path(), path)) throw zmq::error_t();
  return enrol(std::move(server));
}

Server* Server::Listing::enrol(std::unique_ptr<Server> server) {
  const std::string endpoint = server->listener_.endpoint();
  return registry().servers.emplace(endpoint, std::move(server)).first->second.get();
}

// So only one server's thread at a time asks the stream to serve.
void Server::Listing::retire() {
  const std::scoped_lock all(registry().mutex);
  const std::scoped_lock lock(server_->mutex_);
  server_->streams_.at(name_).retired = true;
  for (auto each = server_->sessions_.begin(); each != server_->sessions_.end();) {
    const bool unattached = each->second.name == name_ && !each->second.subscriber;
    each = unattached ? server_->drop(each, {}) : std::next(each);
  }
}

bool Server::Listing::has_subscribers() const {
  const std::scoped_lock lock(server_->mutex_);
  return std::ranges::count(server_->sessions_ | std::views::values, name_, &Session::name) > 0;
}

// NOLINTNEXTLINE(bugprone-exception-escape): a farewell throws only for want of memory.
Server::Listing::~Listing() {
  const std::scoped_lock lock(registry().mutex);
  if (server_->remove(name_)) registry().servers.erase(std::string(endpoint()));
}

Server::Server(std::shared_ptr<AccessControl> access_control, const std::string& endpoint,
               const Access& access)
    : access_control_(std::move(access_control)), listener_(*access_control_, endpoint, access) {
  GST_CAT_INFO(link_log(), "listening at %s", listener_.endpoint().c_str());
  thread_.start("link:server", [this](const std::stop_token& stop) { run(stop); });
}

Server::~Server() {
  thread_.request_stop();
  listener_.socket()->wake();
}

void Server::add(const std::string& name, Entry entry) {
  const std::scoped_lock lock(mutex_);
  if (!streams_.emplace(name, std::move(entry)).second)
    throw NetError("The name \"" + name + "\" is taken on this port.");
  renew_trust();
}

bool Server::remove(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  for (auto each = sessions_.begin(); each != sessions_.end();)
    each = each->second.name == name ? drop(each, {}) : std::next(each);
  streams_.erase(name);
  renew_trust();
  return streams_.empty();
}

void Server::renew_trust() {
  std::set<std::string> keys;
  for (const Entry& each : streams_ | std::views::values)
    keys.insert(each.trusted.begin(), each.trusted.end());
  listener_.trust(std::move(keys));
}

void Server::run(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    try {
      std::unique_lock lock(mutex_);
      if (!serve()) continue;
      const bool idle = sessions_.empty();
      lock.unlock();
      Socket::await({listener_.socket().get()},
                    idle ? std::nullopt : std::optional<Duration>(next_review_ - RealClock::now()));
    } catch (const std::exception&) {
      report_exception(nullptr);
      std::this_thread::sleep_for(kReviewInterval);
    }
  }
}

bool Server::serve() {
  for (const auto& [peer, cause] : listener_.take_refusals()) turn_away(peer, cause);
  int handled = 0;
  for (Parts parts;
       handled < kMaxMessagesAtOnce && !(parts = listener_.socket()->receive()).empty(); ++handled)
    dispatch(parts);
  if (RealClock::now() >= next_review_) {
    // If this process has itself been stopped, its peers have not been silent.
    const auto overslept = RealClock::now() - next_review_;
    for (Session& session : sessions_ | std::views::values)
      session.heard = std::min(session.heard + overslept, RealClock::now());
    review();
    next_review_ = RealClock::now() + kReviewInterval;
  }
  return handled < kMaxMessagesAtOnce;
}

void Server::dispatch(Parts& parts) {
  const Caller caller{{listener_.socket(), peer_of(parts.back()), parts.front().to_string()},
                      property_of(parts.back(), "User-Id"),
                      listener_.origin_of(parts.back())};
  if (caller.connection) caller.connection->count(parts);
  const auto session = sessions_.find(caller.channel.control_id);
  try {
    Reader::require(parts.size() == 2, "a message of several parts");
    Message message = decode(parts.back().to_string_view());
    if (session != sessions_.end()) {
      converse(session, std::move(message));
    } else if (caller.connection) {
      greet(caller, std::move(message));
    }
  } catch (const std::exception& error) {
    if (const auto known = sessions_.find(caller.channel.control_id); known != sessions_.end()) {
      drop(known, {false, error.what()});
    } else {
      caller.channel.tell(Bye{false, error.what()});
      turn_away(caller.channel.peer, error.what());
    }
  }
}

void Server::greet(const Caller& caller, Message message) {
  if (auto* asked = std::get_if<Subscribe>(&message)) {
    subscribe(caller, std::move(*asked));
  } else if (const auto* attaching = std::get_if<Attach>(&message)) {
    attach(caller, *attaching);
  } else if (std::holds_alternative<Ping>(message)) {
    // All else may still be on its way from one that has been dropped.
    caller.channel.tell(Bye{false, "It no longer knows this subscriber."});
  }
}

void Server::attach(const Caller& caller, const Attach& asked) {
  const auto found = std::ranges::find_if(sessions_, [&](const auto& each) {
    return each.second.token == asked.token && each.second.key == caller.key &&
           !each.second.subscriber;
  });
  Reader::require(found != sessions_.end(), "a token that is not its own");
  Session& session = found->second;
  session.channel.data_id = caller.channel.control_id;
  session.data = caller.connection;
  // The subscriber alone holds this, since its end runs the code of the frames' pools.
  SubscriberChannel channel = session.channel;
  if (Descriptor door = listener_.redeem(asked.ticket))
    channel.memory = std::make_shared<MemoryChannel>(std::move(door));
  session.subscriber =
      streams_.at(session.name).stream->serve(std::move(channel), std::move(session.request));
}

void Server::subscribe(const Caller& caller, Subscribe asked) {
  const SubscriberChannel& channel = caller.channel;
  const auto stream = streams_.find(asked.name);
  // Streams may start in any order, so this is nobody's fault.
  if (stream == streams_.end() || stream->second.retired) {
    GST_CAT_DEBUG(link_log(), "%s asks for %s, which is not here", channel.peer.c_str(),
                  asked.name.c_str());
    channel.tell(Bye{false, asked.request.calls ? "It has no service of that name."
                                                : "It has no stream of that name."});
    return;
  }
  const auto refuse = [&](const Bye& bye) {
    channel.tell(bye);
    stream->second.stream->warn(turned_away(channel.peer, bye.reason));
  };
  if (listener_.access().keys && !stream->second.trusted.contains(caller.key)) {
    refuse({false, "The key " + caller.key + " is not trusted for that stream."});
    return;
  }
  if (asked.request.calls != stream->second.stream->is_service()) {
    refuse({false, asked.request.calls ? kIsStream : kIsService});
    return;
  }
  if (sessions_.size() >= kMostPeers) {
    refuse({false, "The port has its limit of " + std::to_string(kMostPeers) + " subscribers."});
    return;
  }
  if (const auto refusal = untrusted::limit_wish(asked.request.wish)) {
    refuse({true, *refusal});
    return;
  }
  const std::uint64_t token = new_unit_id();
  sessions_.emplace(channel.control_id, Session{channel, asked.name, caller.key, token,
                                                std::move(asked.request), RealClock::now()});
  GST_CAT_DEBUG(link_log(), "accepted %s for %s, awaiting its data connection",
                channel.peer.c_str(), asked.name.c_str());
  channel.tell(Accept{token});
}

void Server::converse(Sessions::iterator session, Message message) {
  Session& own = session->second;
  if (own.subscriber) own.heard = RealClock::now();
  if (const auto* bye = std::get_if<Bye>(&message)) {
    forget(session, bye->reason);
    return;
  }
  if (const auto* ping = std::get_if<Ping>(&message)) own.channel.tell(Pong{ping->asked, now()});
  if (auto* request = std::get_if<Request>(&message)) {
    if (const auto refusal = untrusted::limit_wish(request->wish)) {
      drop(session, {true, *refusal});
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
  session->second.channel.tell(bye);
  return forget(session, bye.reason);
}

// ZeroMQ keeps the frames of a peer that does not read for as long as its connection lasts, and one
// that subscribed again and again would pile them up.
Server::Sessions::iterator Server::forget(Sessions::iterator session, const std::string& cause) {
  const auto next = std::next(session);
  const Session gone = std::move(sessions_.extract(session).mapped());
  GST_CAT_DEBUG(link_log(), "%s leaves %s. %s", gone.channel.peer.c_str(), gone.name.c_str(),
                cause.c_str());
  if (gone.data) gone.data->cut();
  if (gone.subscriber) gone.subscriber->end(cause);
  return next;
}

// Of a peer that has named no stream, any one on the port warns.
void Server::turn_away(const std::string& peer, const std::string& cause) {
  if (!streams_.empty()) streams_.begin()->second.stream->warn(turned_away(peer, cause));
}

}  // namespace jit::net
