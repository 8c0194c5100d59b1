// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <condition_variable>
#include <memory>
#include <mutex>
#include <variant>

#include "gst/names/directory/directory.hpp"
#include "gst/names/threads.hpp"
#include "plugins/jitnet/link/session.hpp"
#include "plugins/jitnet/link_settings.hpp"

namespace jit::net {

/// Keeps a subscriber connected until its stream ends: finds the publisher, tries again whenever
/// the link is lost, and posts what happens.
class Subscription {
 public:
  /// Throws NetError. Messages are posted in the name of `owner`.
  Subscription(GstElement* owner, const LinkPlace& place, Session::Listener& listener);
  ~Subscription() { stop(); }
  Subscription(const Subscription&) = delete;
  Subscription& operator=(const Subscription&) = delete;

  /// Call these two one at a time. They do not wait. A pause gives the link up.
  void play();
  void pause();
  /// It waits for a delivery in progress.
  void stop();
  /// Any thread may call this, which does not wait.
  void give_up() { thread_.request_stop(); }

  /// It is lost if there is no link.
  void tell(const Message& message) const;
  /// Nothing if there is no link.
  [[nodiscard]] std::optional<Duration> round_trip() const;

 private:
  void run(const std::stop_token& stop);
  std::optional<Bye> attempt(const std::shared_ptr<Network>& network, const std::stop_token& stop);
  /// Or why there is none.
  std::variant<Target, Bye> find(const std::stop_token& stop);
  [[nodiscard]] std::shared_ptr<Session> session() const;
  void report(const Bye& bye, bool was_connected);

  GstElement* owner_;
  Session::Listener& listener_;
  Address address_;
  std::shared_ptr<Directory> directory_;
  std::optional<KeyPair> keys_;
  std::vector<std::string> trusted_;

  // For its thread.
  std::size_t next_key_ = 0;
  RealClock::time_point waiting_since_;
  bool warned_ = false;

  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  std::stop_source playing_{std::nostopstate};  ///< Ends the session in progress.
  std::shared_ptr<Session> session_;
  StoppableThread thread_;
};

}  // namespace jit::net
