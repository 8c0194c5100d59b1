// SPDX-License-Identifier: LGPL-2.1-or-later

#include "plugins/jitnet/link/session.hpp"

#include <pthread.h>

#include <cstring>
#include <utility>

#include "gst/runtime/clock.hpp"
#include "gst/runtime/wire.hpp"
#include "plugins/jitnet/wire/codec.hpp"

namespace jit::net {
namespace {

// The last acknowledgement and the goodbye have this long to leave.
constexpr Duration kFarewell = 500ms;
// Messages that ZeroMQ reads ahead. The publisher's window bounds them too, if it is honest.
constexpr int kMostWaiting = 8;
// A message that has waited for a longer delivery than this says nothing about the link's speed.
constexpr Duration kShortDelivery = 1ms;
constexpr int kEvents = ZMQ_EVENT_DISCONNECTED | ZMQ_EVENT_HANDSHAKE_SUCCEEDED |
                        ZMQ_EVENT_HANDSHAKE_FAILED_AUTH | ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL;

}  // namespace

Session::Session(const Context& context, Target target, Listener& listener)
    : target_(std::move(target)),
      listener_(listener),
      control_(context, zmq::socket_type::dealer),
      data_(context, zmq::socket_type::dealer),
      control_events_(context, zmq::socket_type::pair),
      data_events_(context, zmq::socket_type::pair) {
  control_.setup().set(zmq::sockopt::maxmsgsize, static_cast<std::int64_t>(kLargestHeader));
  data_.setup().set(zmq::sockopt::maxmsgsize, static_cast<std::int64_t>(kLargestFrame + kEnvelope));
  data_.setup().set(zmq::sockopt::rcvhwm, kMostWaiting);
  connect(control_, control_events_);
}

// NOLINTNEXTLINE(bugprone-exception-escape): a farewell is never too large to send.
Session::~Session() { close(); }

void Session::connect(Socket& connection, Socket& watcher) {
  zmq::socket_t& socket = connection.setup();
  const std::string events = "inproc://events-" + std::to_string(new_unit_id());
  if (zmq_socket_monitor(socket.handle(), events.c_str(), kEvents) != 0) throw zmq::error_t();
  watcher.setup().connect(events);
  socket.set(zmq::sockopt::ipv6, target_.endpoint.starts_with("tcp://["));
  if (target_.keys) {
    socket.set(zmq::sockopt::curve_serverkey, target_.publisher_key);
    socket.set(zmq::sockopt::curve_publickey, target_.keys->public_key);
    socket.set(zmq::sockopt::curve_secretkey, target_.keys->secret_key);
  }
  socket.connect(target_.endpoint);
}

std::optional<Bye> Session::run(const std::stop_token& stop) {
  const std::stop_callback wake(stop, [this] { control_.wake(); });
  heard_ = RealClock::now();
  try {
    tell(Subscribe{target_.name, listener_.request()});
    for (auto next_ping = heard_; !stop.stop_requested() && !is_over();) {
      serve_control();
      check_connections();
      if (const auto time = RealClock::now(); time >= next_ping) {
        // If this process has itself been stopped, its peer has not been silent.
        heard_ = std::min(heard_ + (time - next_ping), time);
        if (time - heard_ > kLongestSilence)
          throw NetError(token_ ? "It has fallen silent." : "Nothing answers there.");
        if (token_) ping();
        next_ping = time + kPingInterval;
      }
      if (!is_over())
        Socket::await({&control_, &control_events_, &data_events_}, next_ping - RealClock::now());
    }
  } catch (const std::exception& error) {
    finish(Bye{false, error.what()});
  }
  finish(std::nullopt);
  const std::scoped_lock lock(mutex_);
  return outcome_;
}

void Session::close() {
  if (std::exchange(closed_, true)) return;
  std::unique_lock lock(mutex_);
  const bool well = !outcome_;
  lock.unlock();
  if (token_) tell(Bye{false, well ? "" : "It has lost the link."});
  data_thread_.request_stop();
  data_.wake();
  if (data_thread_.joinable()) data_thread_.join();
  // ZeroMQ's own thread would wait for ever to tell a watcher that is gone.
  for (Socket* socket : {&data_, &control_}) socket->stop_monitor();
  data_.close();
  control_.close(token_ && well ? kFarewell : 0ns);
}

void Session::tell(const Message& message) { control_.send(parts_of({encode(message)})); }

Duration Session::round_trip() const {
  const std::scoped_lock lock(mutex_);
  return offset_.round_trip();
}

void Session::ping() { tell(Ping{now(), round_trip()}); }

void Session::serve_control() {
  for (Parts parts; !is_over() && !(parts = control_.receive()).empty();) {
    Reader::require(parts.size() == 1, "a message of several parts");
    heard_ = RealClock::now();
    handle(decode(parts[0].to_string_view()));
  }
}

void Session::handle(const Message& message) {
  if (const auto* bye = std::get_if<Bye>(&message)) {
    finish(Bye{bye->final, bye->reason.empty() ? "It has stopped." : "It says: " + bye->reason});
  } else if (const auto* accept = std::get_if<Accept>(&message); accept != nullptr && !token_) {
    token_ = accept->token;
    ping();
  } else if (const auto* pong = std::get_if<Pong>(&message); pong != nullptr && token_) {
    const Attach attach{*token_};
    const Time time = now();
    Reader::require(pong->asked <= time, "an answer to a question that was not asked");
    {
      const std::scoped_lock lock(mutex_);
      offset_.observe(pong->asked, pong->answered, time);
    }
    // Frames can be dated only now.
    if (data_thread_.joinable()) return;
    connect(data_, data_events_);
    data_.send(parts_of({encode(attach)}));
    connected_ = true;
    listener_.connected();
    data_thread_ = std::jthread([this](const std::stop_token& stop) { serve_data(stop); });
  } else if (std::holds_alternative<Bottleneck>(message) ||
             std::holds_alternative<Instant>(message)) {
    listener_.hear(message);
  } else {
    Reader::require(std::holds_alternative<Unknown>(message), "a message that is out of place");
  }
}

void Session::check_connections() {
  for (Socket* watcher : {&control_events_, &data_events_}) {
    for (Parts parts; !(parts = watcher->receive()).empty();) {
      std::uint16_t event = 0;
      std::memcpy(&event, parts[0].data(), std::min(sizeof event, parts[0].size()));
      if (event == ZMQ_EVENT_HANDSHAKE_SUCCEEDED) {
        greeted_ = true;
        continue;
      }
      serve_control();  // It may have said why.
      if (event == ZMQ_EVENT_HANDSHAKE_FAILED_AUTH) throw NetError("It does not trust this key.");
      if (greeted_) throw NetError("The connection has broken.");
      throw NetError(target_.keys ? "It does not have a key that is trusted here."
                                  : "It needs key-file and trusted-keys, or is no brokersink.");
    }
  }
}

void Session::serve_data(const std::stop_token& stop) try {
  pthread_setname_np(pthread_self(), "link:data");
  Time began = now();
  Time ended = began;
  while (!stop.stop_requested()) {
    Parts parts = data_.receive();
    if (parts.empty()) {
      Socket::await({&data_}, std::nullopt);
      began = ended;
      continue;
    }
    Message message = decode(parts[0].to_string_view());
    const bool is_frame = std::holds_alternative<Frame>(message);
    const bool is_end = std::holds_alternative<End>(message);
    Reader::require(parts.size() == (is_frame ? 2 : 1) || std::holds_alternative<Unknown>(message),
                    "a message with the wrong number of parts");
    std::unique_lock lock(mutex_);
    const Duration ahead = offset_.value();
    // The publisher may exit as soon as it has the acknowledgement, which is then no loss.
    over_ = over_ || is_end;
    lock.unlock();
    tell(Ack{ended - began < kShortDelivery});
    began = now();
    listener_.deliver(std::move(message), is_frame ? std::move(parts[1]) : zmq::message_t(), ahead);
    ended = now();
    if (is_end) break;
  }
  control_.wake();
} catch (const std::exception& error) {
  finish(Bye{false, error.what()});
}

bool Session::is_over() const {
  const std::scoped_lock lock(mutex_);
  return over_;
}

void Session::finish(std::optional<Bye> outcome) {
  const std::scoped_lock lock(mutex_);
  if (!std::exchange(over_, true)) outcome_ = std::move(outcome);
  control_.wake();
}

}  // namespace jit::net
