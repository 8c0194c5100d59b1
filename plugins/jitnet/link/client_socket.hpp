// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "gst/names/keys.hpp"
#include "plugins/jitnet/link/descriptor_claim.hpp"
#include "plugins/jitnet/link/network.hpp"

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

}  // namespace jit::net
