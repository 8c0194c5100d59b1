// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include "gst/core/control/clock_offset.hpp"
#include "gst/names/keys.hpp"
#include "gst/names/threads.hpp"
#include "plugins/jitnet/link/local_socket.hpp"
#include "plugins/jitnet/link/network.hpp"
#include "plugins/jitnet/link/socket.hpp"
#include "plugins/jitnet/memory/memory_channel.hpp"
#include "plugins/jitnet/wire/protocol.hpp"

namespace jit::net {

/// Where a subscriber finds its stream.
struct Target {
  std::string endpoint;  ///< ZeroMQ's.
  std::string name;
  std::optional<KeyPair> keys;
  std::string publisher_key;
};

/// One of a subscriber's two connections. It is tried once, and not made again when it breaks.
///
/// It has five descriptors during the handshake, and three afterwards.
class ClientSocket {
 public:
  enum class State : std::uint8_t {
    kConnecting,
    kOpen,
    kAbsent,      ///< Nothing listens there.
    kDistrusted,  ///< The publisher does not trust our key.
    kRefused,     ///< The handshake has failed in another way.
    kBroken,
    kOverrun,  ///< The publisher has sent more than it may.
  };

  struct Limits {
    std::size_t part;
    int messages;       ///< That ZeroMQ reads ahead.
    std::size_t bytes;  ///< Of those, and of one that is unfinished.
  };

  /// These two throw OutOfDescriptors or zmq::error_t.
  ClientSocket(std::shared_ptr<Network> network, Limits limits);
  void connect(const Target& target);
  ~ClientSocket() { end_handshake(); }
  ClientSocket(const ClientSocket&) = delete;
  ClientSocket& operator=(const ClientSocket&) = delete;

  /// For the thread that has connected. It waits on events(), which is null after the handshake.
  State review();
  [[nodiscard]] Socket* events() { return events_ ? &*events_ : nullptr; }
  /// What has not left within `linger` is lost.
  void close(Duration linger = 0ns);

  [[nodiscard]] Socket& socket() { return socket_; }
  /// Another thread may call it once the state has been kOpen.
  Parts receive();

 private:
  void take(const MonitorEvent& event);
  void end_handshake();

  std::shared_ptr<Network> network_;
  std::size_t most_bytes_;
  DescriptorClaim claim_;
  Socket socket_;
  std::optional<Socket> events_;
  State state_ = State::kConnecting;
  std::atomic<bool> overrun_ = false;
  std::optional<Connection> connection_;
};

/// One try of a subscriber to have a stream, from connecting until the link is lost.
///
/// The caller's thread serves the control connection. The data connection has a thread of its own,
/// so a pipeline that stalls is still heard from.
class Session {
 public:
  class Listener {
   public:
    virtual ~Listener() = default;
    /// These five are called on the caller's thread.
    virtual Request request() = 0;
    /// The request has been refused. True if the next will be for less.
    virtual bool relents() = 0;
    /// False once a frame has come that is not a live source's.
    [[nodiscard]] virtual bool is_live() const = 0;
    virtual void connected() = 0;
    /// A claim, an instant or FramesMissing, or whatever else a service says. It
    /// throws NetError to end the session.
    virtual void hear(const Message& message) = 0;
    /// All of the data connection, on its thread. The publisher's clock is `ahead` of ours. It may
    /// block, and throws NetError to end the session. Only a Frame has `data`.
    virtual void deliver(Message message, BufferPtr data, Duration ahead) = 0;
  };

  /// Throws OutOfDescriptors or zmq::error_t.
  Session(const std::shared_ptr<Network>& network, Target target, Listener& listener);
  ~Session();
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  /// Returns why the link is lost, or nothing if the stream has ended or it was told to stop.
  std::optional<Bye> run(const std::stop_token& stop);
  /// After that. It waits for a delivery in progress.
  void close();

  /// Any thread may call these.
  void tell(const Message& message);
  void lose(std::string reason) { finish(Bye{false, std::move(reason)}); }
  [[nodiscard]] Duration round_trip() const;
  /// How far the publisher's clock is ahead of ours.
  [[nodiscard]] Duration ahead() const;
  /// Whether the publisher has ended it, with nothing wrong.
  [[nodiscard]] bool was_dismissed() const { return dismissed_; }
  /// Once it is connected. Null unless the link is within this host.
  [[nodiscard]] const std::shared_ptr<MemoryChannel>& memory() const { return memory_; }
  /// Whether it has got so far.
  [[nodiscard]] bool connected() const { return connected_; }

 private:
  void begin();
  void check_door();
  void subscribe();
  [[nodiscard]] bool is_over() const;
  void serve_control();
  void handle(const Message& message);
  void check_control();
  void check_data(bool ticks);
  void ping();
  void serve_data(const std::stop_token& stop);
  BufferPtr data_of(const Frame& frame, zmq::message_t part);
  void finish(std::optional<Bye> outcome);

  Target target_;
  Listener& listener_;
  ClientSocket control_;
  ClientSocket data_;

  // For the caller's thread.
  RealClock::time_point heard_;
  std::optional<std::uint64_t> token_;
  std::string subscribe_;  ///< The first message. It is made beforehand, as that may block.
  std::optional<RoomQuery> room_query_;
  std::uint64_t ticket_ = 0;
  std::shared_ptr<MemoryChannel> memory_;
  bool data_is_lost_ = false;
  bool closed_ = false;

  std::atomic<bool> calls_ = false;  ///< It is a service's client.
  std::atomic<bool> connected_ = false;
  std::atomic<bool> dismissed_ = false;

  mutable std::mutex mutex_;
  ClockOffset offset_;
  bool over_ = false;
  std::optional<Bye> outcome_;
  StoppableThread data_thread_;
};

}  // namespace jit::net
