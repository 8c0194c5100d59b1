// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "gst/names/directory/stoppable_thread.hpp"
#include "plugins/jitnet/link/network.hpp"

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

}  // namespace jit::net
