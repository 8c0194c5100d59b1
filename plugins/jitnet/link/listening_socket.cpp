// SPDX-License-Identifier: LGPL-2.1-or-later

#include "plugins/jitnet/link/listening_socket.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

#include "gst/runtime/stream/control_events.hpp"
#include "plugins/jitnet/link/room_query.hpp"
#include "plugins/jitnet/link/socket_ends.hpp"
#include "plugins/jitnet/wire/caps_codec.hpp"
#include "plugins/jitnet/wire/protocol.hpp"

namespace jit::net {
namespace {

constexpr Duration kFarewell = 200ms;
// A subscriber's messages wait in ZeroMQ up to this count and size.
constexpr int kMostWaiting = 64;
constexpr std::int64_t kLargestRequest = kLargestCaps + kEnvelope;
// More than a stream would post.
constexpr std::size_t kMostRefusals = 16;

}  // namespace

ListeningSocket::ListeningSocket(AccessControl& access_control, const std::string& endpoint,
                                 Access access)
    : access_control_(access_control),
      access_(std::move(access)),
      domain_(std::to_string(new_unit_id())),
      socket_(
          std::make_shared<Socket>(access_control.network_->context(), zmq::socket_type::router)) {
  zmq::socket_t& socket = socket_->setup();
  socket.set(zmq::sockopt::router_mandatory, true);
  socket.set(zmq::sockopt::maxmsgsize, kLargestRequest);
  socket.set(zmq::sockopt::rcvhwm, kMostWaiting);
  socket.set(zmq::sockopt::backlog, static_cast<int>(kMostConnections));
  socket.set(zmq::sockopt::handshake_ivl, static_cast<int>(2 * kLongestSilence / 1ms));
  socket.set(zmq::sockopt::ipv6, endpoint.starts_with("tcp://["));
  socket.set(zmq::sockopt::zap_domain, domain_);
  // On one thread, ZeroMQ tells of a connection before it asks to authenticate that.
  socket.set(zmq::sockopt::affinity, access_control.network_->next_affinity());
  if (access_.keys) {
    socket.set(zmq::sockopt::curve_server, true);
    socket.set(zmq::sockopt::curve_secretkey, access_.keys->secret_key);
  }
  if (endpoint.starts_with(kLocalScheme)) door_ = open_door(endpoint.substr(kLocalScheme.size()));

  const std::scoped_lock lock(access_control_.mutex_);
  socket_->monitor(ZMQ_EVENT_ACCEPTED | ZMQ_EVENT_CLOSED, access_control_.events_);
  access_control_.requests_.wake();
  try {
    socket.bind(endpoint);
    endpoint_ = socket.get(zmq::sockopt::last_endpoint);
    access_control_.listeners_.emplace(domain_, this);
  } catch (const std::exception&) {
    socket_->stop_monitor();
    throw;
  }
}

ListeningSocket::~ListeningSocket() {
  socket_->close(kFarewell);
  std::unique_lock lock(access_control_.mutex_);
  access_control_.closed_.wait(lock, [this] { return is_closed_; });
  access_control_.listeners_.erase(domain_);
  access_control_.requests_.wake();
}

void ListeningSocket::trust(std::set<std::string> keys) {
  const std::scoped_lock lock(access_control_.mutex_);
  trusted_ = std::move(keys);
}

std::shared_ptr<Connection> ListeningSocket::origin_of(zmq::message_t& part) {
  const std::scoped_lock lock(connections_mutex_);
  const auto found = connections_.find(zmq_msg_get(part.handle(), ZMQ_SRCFD));
  return found != connections_.end() ? found->second : nullptr;
}

std::vector<ListeningSocket::Refusal> ListeningSocket::take_refusals() {
  const std::scoped_lock lock(refusals_mutex_);
  return std::exchange(refusals_, {});
}

void ListeningSocket::note(Refusal refusal) {
  const std::scoped_lock lock(refusals_mutex_);
  if (refusals_.size() < kMostRefusals) refusals_.push_back(std::move(refusal));
  socket_->wake();
}

void ListeningSocket::answer_door() {
  const Descriptor caller(accept4(door_.get(), nullptr, nullptr, SOCK_CLOEXEC));
  if (!caller && errno != EMFILE && errno != ENFILE) return;
  // The query stays, and would wake AccessControl again at once.
  door_is_stuck_ = !caller;
  std::optional<DescriptorClaim> control = DescriptorClaim::try_for(1);
  std::optional<DescriptorClaim> data = DescriptorClaim::try_for(1);
  const bool has_room = control && data;
  if (answer_room_query(caller, has_room) && control && data) {
    const auto lapses = RealClock::now() + kLongestSilence;
    expected_.emplace_back(std::move(*control), lapses);
    expected_.emplace_back(std::move(*data), lapses);
  }
  if (!has_room) note({"a subscriber", OutOfDescriptors().what()});
}

void ListeningSocket::admit(int descriptor) {
  const auto known = connections_.find(descriptor);
  if (known != connections_.end() && known->second->is_open()) return;
  const std::string address = peer_address(descriptor);
  const std::string peer = address.empty() ? "a subscriber" : address;
  const std::shared_ptr<Meter>& meter = access_control_.network_->meter();
  if (const std::optional<std::string> objection = objection_to(descriptor)) {
    std::erase_if(cut_, [](const auto& each) { return !each->is_open(); });
    cut_.emplace_back(std::make_shared<Connection>(meter, descriptor, kMostHeld, [] {}))->cut();
    note({peer, *objection});
    return;
  }
  const std::scoped_lock lock(connections_mutex_);
  connections_[descriptor] = std::make_shared<Connection>(
      meter, descriptor, kMostHeld,
      [this, peer] { note({peer, "It has sent a message that is too large."}); });
}

std::optional<std::string> ListeningSocket::objection_to(int descriptor) {
  if (!expected_.empty()) {
    expected_.pop_front();
  } else if (!DescriptorClaim::try_for(0)) {
    return OutOfDescriptors().what();
  }
  if (connections_.size() >= kMostConnections) {
    const std::scoped_lock lock(connections_mutex_);
    std::erase_if(connections_, [](const auto& each) { return !each.second->is_open(); });
  }
  if (connections_.size() >= kMostConnections)
    return "There are " + std::to_string(kMostConnections) + " connections already.";
  if (!access_.checks_user) return std::nullopt;
  const std::optional<uid_t> user = peer_user(descriptor);
  if (user && (*user == geteuid() || (access_.group && is_in_group(*user, *access_.group))))
    return std::nullopt;
  return (user ? "It belongs to the user " + std::to_string(*user) : "Its user is not known") +
         ". To admit other users, set group, keys or insecure=true.";
}

}  // namespace jit::net
