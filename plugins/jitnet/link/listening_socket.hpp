// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>
#include "gst/names/keys.hpp"
#include "gst/names/threads.hpp"
#include "plugins/jitnet/link/network.hpp"
#include "plugins/jitnet/link/socket.hpp"

namespace jit::net {

class ListeningSocket;

/// Decides which connections come in, at all endpoints of the process. It answers each RoomQuery,
/// and ZeroMQ's requests for authentication, before which no message is read.
///
/// Its thread never calls a stream, so no pipeline can hold it up. Its lock comes before the
/// meter's.
class AccessControl {
 public:
  /// There can be one at a time. Throws NetError or zmq::error_t.
  AccessControl();
  ~AccessControl();
  AccessControl(const AccessControl&) = delete;
  AccessControl& operator=(const AccessControl&) = delete;

 private:
  friend class ListeningSocket;

  void run(const std::stop_token& stop);
  // These need the lock.
  std::optional<Duration> serve(const std::vector<pollfd>& doors);
  void take_events();
  [[nodiscard]] ListeningSocket* listener_at(const std::string& endpoint) const;
  /// False if the answer must wait.
  bool authenticate();

  std::shared_ptr<Network> network_;
  Socket requests_;
  Socket events_;

  // For its thread.
  Parts request_;
  /// Connections that were cut before the request came, and so may be its origin.
  std::vector<std::shared_ptr<Connection>> suspects_;

  std::mutex mutex_;
  std::condition_variable closed_;
  std::map<std::string, ListeningSocket*> listeners_;  ///< By their ZAP domains.
  StoppableThread thread_;
};

/// Who may connect to an endpoint.
struct Access {
  std::optional<KeyPair> keys;
  /// Only this user and the members of `group`. It is for a loopback port.
  bool checks_user = false;
  std::optional<gid_t> group = {};

  bool operator==(const Access&) const = default;
};

/// A ROUTER socket that listens at one endpoint, behind AccessControl.
class ListeningSocket {
 public:
  static constexpr std::size_t kMostConnections = 640;
  /// ZeroMQ may hold so much of one connection: 16 of the largest requests.
  static constexpr std::size_t kMostHeld = 1 << 20;

  /// `endpoint` is ZeroMQ's. Throws NetError or zmq::error_t.
  ListeningSocket(AccessControl& access_control, const std::string& endpoint, Access access);
  /// The endpoint is free again when it returns.
  ~ListeningSocket();
  ListeningSocket(const ListeningSocket&) = delete;
  ListeningSocket& operator=(const ListeningSocket&) = delete;

  [[nodiscard]] const std::shared_ptr<Socket>& socket() const { return socket_; }
  /// With the port that the system has chosen, if it was left open.
  [[nodiscard]] const std::string& endpoint() const { return endpoint_; }
  [[nodiscard]] const Access& access() const { return access_; }

  /// The keys that may connect.
  void trust(std::set<std::string> keys);
  /// Where a message has come from. Null if that connection has closed.
  std::shared_ptr<Connection> origin_of(zmq::message_t& part);
  /// The connection to the door that was given this ticket. None if that has lapsed.
  Descriptor redeem(std::uint64_t ticket);

  /// A peer and why it was turned away. The socket is woken for each.
  using Refusal = std::pair<std::string, std::string>;
  std::vector<Refusal> take_refusals();

 private:
  friend class AccessControl;

  void note(Refusal refusal);
  // These need AccessControl's lock.
  void answer_door();
  void admit(int descriptor);
  [[nodiscard]] std::optional<std::string> objection_to(int descriptor);

  AccessControl& access_control_;
  Access access_;
  std::string domain_;
  std::shared_ptr<Socket> socket_;
  std::string endpoint_;
  Descriptor door_;

  std::mutex refusals_mutex_;  ///< A leaf.
  std::vector<Refusal> refusals_;

  std::mutex connections_mutex_;  ///< Only AccessControl changes them, so it reads without this.
  std::map<int, std::shared_ptr<Connection>> connections_;

  // These need AccessControl's lock.
  std::set<std::string> trusted_;
  std::vector<std::shared_ptr<Connection>> cut_;
  /// One for each connection that a RoomQuery has announced, and when it lapses.
  std::deque<std::pair<DescriptorClaim, RealClock::time_point>> expected_;
  struct Visitor {
    std::uint64_t ticket;
    Descriptor connection;
    RealClock::time_point lapses;
  };
  std::deque<Visitor> visitors_;
  bool door_is_stuck_ = false;
  bool is_closed_ = false;
};

}  // namespace jit::net
