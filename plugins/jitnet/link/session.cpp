// SPDX-License-Identifier: LGPL-2.1-or-later

#include "plugins/jitnet/link/session.hpp"

#include <array>
#include <climits>
#include <utility>
#include "gst/base/clock.hpp"
#include "plugins/jitnet/wire/codec.hpp"

namespace jit::net {
namespace {

constexpr int kEvents = ZMQ_EVENT_CONNECTED | ZMQ_EVENT_CONNECT_RETRIED | ZMQ_EVENT_DISCONNECTED |
                        ZMQ_EVENT_HANDSHAKE_SUCCEEDED | ZMQ_EVENT_HANDSHAKE_FAILED_AUTH |
                        ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL;
// ZeroMQ must not connect again behind the meter's back. With -1 for "never" it would also drop the
// messages that have come, such as a Bye. It adds up to as much again at random.
constexpr int kReconnectMilliseconds = INT_MAX / 4;

// The last acknowledgement and the goodbye have this long to leave.
constexpr Duration kFarewell = 500ms;
// A publisher's control messages have about 1 KiB at most.
constexpr ClientSocket::Limits kControlLimits{kLargestHeader, 64, 1 << 20};
// An honest publisher's window holds at most two of the largest frames.
constexpr ClientSocket::Limits kDataLimits{kLargestFrame + kEnvelope, 8,
                                           2 * (kLargestFrame + kLargestHeader + kEnvelope)};
// Room for a booking and a change of each call that a service's client may have, and the rest.
constexpr int kMaxUnsentOfClient = 16 << 10;
// A message that has waited for a longer delivery than this says nothing about the link's speed.
constexpr Duration kShortDelivery = 1ms;

constexpr const char* kNoAnswer = "Nothing answers there.";
constexpr const char* kBreak = "The connection has broken.";
constexpr const char* kTooMuch = "It has sent a message that is too large.";

// ZeroMQ puts smaller messages anywhere in a block that others share.
constexpr std::size_t kLeastUncopied = 16 << 10;

BufferPtr to_buffer(zmq::message_t data) {
  if (data.empty()) return BufferPtr(gst_buffer_new());
  const bool aligned = (reinterpret_cast<std::uintptr_t>(data.data()) & gst_memory_alignment) == 0;
  if (data.size() < kLeastUncopied || !aligned)
    return BufferPtr(gst_buffer_new_memdup(data.data(), data.size()));
  auto* kept = new zmq::message_t(std::move(data));
  return BufferPtr(gst_buffer_new_wrapped_full(
      GstMemoryFlags{}, kept->data(), kept->size(), 0, kept->size(), kept,
      [](gpointer message) { delete static_cast<zmq::message_t*>(message); }));
}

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

Session::Session(const std::shared_ptr<Network>& network, Target target, Listener& listener)
    : target_(std::move(target)),
      listener_(listener),
      control_(network, kControlLimits),
      data_(network, kDataLimits) {}

// NOLINTNEXTLINE(bugprone-exception-escape): a farewell is never too large to send.
Session::~Session() { close(); }

std::optional<Bye> Session::run(const std::stop_token& stop) {
  const std::stop_callback wake(stop, [this] { control_.socket().wake(); });
  try {
    begin();
    heard_ = RealClock::now();
    for (auto next_ping = heard_; !stop.stop_requested() && !is_over();) {
      const auto time = RealClock::now();
      check_door();
      check_control();
      check_data(time >= next_ping);
      if (time >= next_ping) {
        // If this process has itself been stopped, its peer has not been silent.
        heard_ = std::min(heard_ + (time - next_ping), time);
        if (time - heard_ > kLongestSilence) lose(token_ ? "It has fallen silent." : kNoAnswer);
        if (token_) ping();
        next_ping = time + kPingInterval;
      }
      if (is_over()) break;
      std::array door{pollfd{room_query_ ? room_query_->descriptor() : -1, POLLIN, 0}};
      Socket::await({&control_.socket(), control_.events(), data_.events()},
                    next_ping - RealClock::now(), door);
    }
  } catch (const OutOfDescriptors& error) {
    finish(Bye{true, error.what()});
  } catch (const std::exception& error) {
    lose(error.what());
  }
  finish(std::nullopt);
  const std::scoped_lock lock(mutex_);
  return outcome_;
}

void Session::begin() {
  Request request = listener_.request();
  calls_ = request.calls;
  if (calls_) control_.socket().setup().set(zmq::sockopt::sndhwm, kMaxUnsentOfClient);
  subscribe_ = encode(Subscribe{target_.name, std::move(request)});
  if (!target_.endpoint.starts_with(kLocalScheme)) {
    subscribe();
    return;
  }
  const DescriptorClaim claim = DescriptorClaim::require(1);
  room_query_.emplace(target_.endpoint.substr(kLocalScheme.size()));
}

void Session::check_door() {
  if (!room_query_) return;
  RoomQuery& query = *room_query_;
  const RoomQuery::Answer answer = query.answer();
  if (answer == RoomQuery::Answer::kNotYet) return;
  if (answer == RoomQuery::Answer::kRoom && query.ticket() != 0 && DescriptorClaim::are_plenty()) {
    ticket_ = query.ticket();
    memory_ = std::make_shared<MemoryChannel>(query.take_connection());
  }
  room_query_.reset();
  if (answer == RoomQuery::Answer::kRoom) {
    subscribe();
  } else {
    lose(answer == RoomQuery::Answer::kNoRoom ? "It has too many open files." : kNoAnswer);
  }
}

void Session::subscribe() {
  control_.connect(target_);
  control_.socket().send(parts_of({subscribe_}));
}

void Session::close() {
  if (std::exchange(closed_, true)) return;
  std::unique_lock lock(mutex_);
  const bool well = !outcome_;
  lock.unlock();
  if (token_) tell(Bye{false, well ? "" : "It has lost the link."});
  data_thread_.request_stop();
  data_.socket().wake();
  data_thread_.join();
  data_.close();
  control_.close(token_ && well ? kFarewell : 0ns);
}

// A stream can do without a control message, and a call cannot.
void Session::tell(const Message& message) {
  if (!control_.socket().send(parts_of({encode(message)})) && calls_) lose(kBreak);
}

Duration Session::ahead() const {
  const std::scoped_lock lock(mutex_);
  return offset_.value();
}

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
    dismissed_ = bye->reason.empty();
    finish(Bye{bye->final, bye->reason.empty() ? "It has stopped." : "It says: " + bye->reason});
  } else if (const auto* accept = std::get_if<Accept>(&message); accept != nullptr && !token_) {
    token_ = accept->token;
    ping();
  } else if (const auto* pong = std::get_if<Pong>(&message); pong != nullptr && token_) {
    const Attach attach{*token_, ticket_};
    const Time time = now();
    Reader::require(pong->asked <= time, "an answer to a question that was not asked");
    {
      const std::scoped_lock lock(mutex_);
      offset_.observe(pong->asked, pong->answered, time);
    }
    // Frames can be dated only now.
    if (connected_) return;
    data_.connect(target_);
    data_.socket().send(parts_of({encode(attach)}));
    connected_ = true;
    listener_.connected();
  } else if (calls_ || std::holds_alternative<Bottleneck>(message) ||
             std::holds_alternative<Instant>(message) ||
             std::holds_alternative<FramesMissing>(message)) {
    listener_.hear(message);
  } else {
    Reader::require(std::holds_alternative<Unknown>(message), "a message that is out of place");
  }
}

void Session::check_control() {
  using enum ClientSocket::State;
  const ClientSocket::State state = control_.review();
  serve_control();  // If the connection has ended, it may have said why.
  if (state == kAbsent) lose(kNoAnswer);
  if (state == kDistrusted) lose("It does not trust this key.");
  if (state == kBroken) lose(kBreak);
  if (state == kOverrun) lose(kTooMuch);
  if (state == kRefused) {
    lose(target_.keys
             ? "It does not have a key that is trusted here, or has no room."
             : std::string("It needs key-file and trusted-keys, does not admit this user, has no "
                           "room, or is no ") +
                   (calls_ ? "jitserve." : "brokersink."));
  }
}

void Session::check_data(bool ticks) {
  using enum ClientSocket::State;
  const ClientSocket::State state = data_.review();
  if (state == kOpen && !data_thread_.joinable())
    data_thread_.start("link:data", [this](const std::stop_token& stop) { serve_data(stop); });
  if (state == kOverrun) lose(kTooMuch);
  // A publisher cuts this connection as it says Bye on the other, so the Bye has a tick to come.
  if (ticks && state != kConnecting && state != kOpen && std::exchange(data_is_lost_, true))
    lose(kBreak);
}

void Session::serve_data(const std::stop_token& stop) try {
  Time began = now();
  Time ended = began;
  while (!stop.stop_requested()) {
    Parts parts = data_.receive();
    if (parts.empty()) {
      Socket::await({&data_.socket()}, std::nullopt);
      began = ended;
      continue;
    }
    Message message = decode(parts[0].to_string_view());
    const bool is_frame = std::holds_alternative<Frame>(message);
    const bool is_end = !calls_ && std::holds_alternative<End>(message);
    Reader::require(parts.size() == (is_frame ? 2 : 1) || std::holds_alternative<Unknown>(message),
                    "a message with the wrong number of parts");
    BufferPtr data = is_frame ? data_of(std::get<Frame>(message), std::move(parts[1])) : nullptr;
    std::unique_lock lock(mutex_);
    const Duration ahead = offset_.value();
    // The publisher may exit as soon as it has the acknowledgement, which is then no loss.
    over_ = over_ || is_end;
    lock.unlock();
    tell(Ack{ended - began < kShortDelivery});
    began = now();
    listener_.deliver(std::move(message), std::move(data), ahead);
    ended = now();
    if (is_end) break;
  }
  control_.socket().wake();
} catch (const std::exception& error) {
  lose(error.what());
}

BufferPtr Session::data_of(const Frame& frame, zmq::message_t part) {
  return frame.loan ? borrow(memory_.get(), *frame.loan) : to_buffer(std::move(part));
}

bool Session::is_over() const {
  const std::scoped_lock lock(mutex_);
  return over_;
}

void Session::finish(std::optional<Bye> outcome) {
  const std::scoped_lock lock(mutex_);
  if (!std::exchange(over_, true)) outcome_ = std::move(outcome);
  control_.socket().wake();
}

}  // namespace jit::net
