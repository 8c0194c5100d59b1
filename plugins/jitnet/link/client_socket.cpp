// SPDX-License-Identifier: LGPL-2.1-or-later

#include "plugins/jitnet/link/client_socket.hpp"

#include <climits>
#include <utility>

namespace jit::net {
namespace {

constexpr int kEvents = ZMQ_EVENT_CONNECTED | ZMQ_EVENT_CONNECT_RETRIED | ZMQ_EVENT_DISCONNECTED |
                        ZMQ_EVENT_HANDSHAKE_SUCCEEDED | ZMQ_EVENT_HANDSHAKE_FAILED_AUTH |
                        ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL;
// ZeroMQ must not connect again behind the meter's back. With -1 for "never" it would also drop the
// messages that have come, such as a Bye. It adds up to as much again at random.
constexpr int kReconnectMilliseconds = INT_MAX / 4;

}  // namespace

ClientSocket::ClientSocket(std::shared_ptr<Network> network, Limits limits)
    : network_(std::move(network)),
      most_bytes_(limits.bytes),
      claim_(DescriptorClaim::require(2)),
      socket_(network_->context(), zmq::socket_type::dealer) {
  claim_ = {};
  socket_.setup().set(zmq::sockopt::maxmsgsize, static_cast<std::int64_t>(limits.part));
  socket_.setup().set(zmq::sockopt::rcvhwm, limits.messages);
  // On one thread, ZeroMQ tells of a connection before it tells of that one's handshake.
  socket_.setup().set(zmq::sockopt::affinity, network_->next_affinity());
  socket_.setup().set(zmq::sockopt::reconnect_ivl, kReconnectMilliseconds);
}

void ClientSocket::connect(const Target& target) {
  claim_ = DescriptorClaim::require(1);
  const DescriptorClaim for_monitor = DescriptorClaim::require(2);
  events_.emplace(network_->context(), zmq::socket_type::pair, Socket::Threads::kOne);
  socket_.monitor(kEvents, *events_);
  zmq::socket_t& socket = socket_.setup();
  socket.set(zmq::sockopt::ipv6, target.endpoint.starts_with("tcp://["));
  if (target.keys) {
    socket.set(zmq::sockopt::curve_serverkey, target.publisher_key);
    socket.set(zmq::sockopt::curve_publickey, target.keys->public_key);
    socket.set(zmq::sockopt::curve_secretkey, target.keys->secret_key);
  }
  socket.connect(target.endpoint);
}

ClientSocket::State ClientSocket::review() {
  for (Parts parts; events_ && !(parts = events_->receive()).empty();) {
    take(parse_monitor_event(parts));
    if (state_ != State::kConnecting) end_handshake();
  }
  if (state_ == State::kOpen && !(connection_ && connection_->is_open())) state_ = State::kBroken;
  return overrun_ ? State::kOverrun : state_;
}

void ClientSocket::take(const MonitorEvent& event) {
  claim_ = {};
  switch (event.kind) {
    case ZMQ_EVENT_CONNECTED:
      connection_.emplace(network_->meter(), event.descriptor, most_bytes_,
                          [this] { overrun_ = true; });
      break;
    case ZMQ_EVENT_HANDSHAKE_SUCCEEDED:
      state_ = State::kOpen;
      break;
    case ZMQ_EVENT_CONNECT_RETRIED:
      state_ = State::kAbsent;
      break;
    case ZMQ_EVENT_HANDSHAKE_FAILED_AUTH:
      state_ = State::kDistrusted;
      break;
    default:
      state_ = State::kRefused;
  }
}

void ClientSocket::end_handshake() {
  socket_.stop_monitor();
  events_.reset();
}

void ClientSocket::close(Duration linger) {
  end_handshake();
  socket_.close(linger);
}

Parts ClientSocket::receive() {
  Parts parts = socket_.receive();
  if (connection_) connection_->count(parts);
  return parts;
}

}  // namespace jit::net
