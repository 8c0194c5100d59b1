// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>

#include "plugins/jitnet/link/session.hpp"
#include "plugins/jitnet/wire/calls.hpp"

namespace jit::net {

/// A farm's end of one Session with a server. Any thread may call.
///
/// Its lock comes before the farm's and the session's.
class ClientLink final : public service::ServerEnd {
 public:
  ClientLink(std::shared_ptr<Session> session, std::shared_ptr<service::ClientEnd> farm)
      : session_(std::move(session)), answers_(session_->memory().get()), farm_(std::move(farm)) {}

  void book(const service::Booking& booking) override;
  void cancel(service::CallId call) override;
  void submit(service::Call call) override;

  /// What has come on the control and on the data connection. These throw NetError.
  void hear(const Message& message);
  void deliver(const Message& message, Duration ahead);
  /// Tells the farm that the server is gone, and then does nothing more. Call it once.
  void lose(const std::string& cause);

 private:
  struct Waiting {
    service::CallId id;
    Records records;
    bool wants_frames;
  };
  struct Sent {
    std::size_t weight;
    bool wants_frames;
  };

  // These need the lock.
  void send_calls();
  bool start_next_call();

  const std::shared_ptr<Session> session_;
  CallReader answers_;  ///< For the data connection's thread.

  std::mutex mutex_;
  std::shared_ptr<service::ClientEnd> farm_;  ///< Null once the server is lost.
  bool is_open_ = false;
  std::set<service::CallId> paced_;  ///< Of the calls that are booked and not submitted.
  /// A camera's frame is timed for its turn, so it overtakes those of files.
  std::deque<Waiting> urgent_;
  std::deque<Waiting> others_;
  PieceWriter pieces_;
  std::map<service::CallId, Sent> sent_;
  std::size_t sent_weight_ = 0;
};

}  // namespace jit::net
