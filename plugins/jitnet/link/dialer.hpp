// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <variant>
#include <vector>

#include "gst/names/directory/directory.hpp"
#include "gst/names/threads.hpp"
#include "plugins/jitnet/link/session.hpp"
#include "plugins/jitnet/link_settings.hpp"

namespace jit::net {

/// What a subscriber needs to make a Target: its keys, and its directory or the one address.
class Route {
 public:
  /// Throws NetError.
  explicit Route(const LinkPlace& place);

  [[nodiscard]] const Address& address() const { return address_; }
  /// Null if the address is direct.
  [[nodiscard]] Directory* directory() const { return directory_.get(); }
  /// With no directory to say which key the publisher has, each `miss` leads to the next.
  [[nodiscard]] Entry direct_entry(std::size_t misses) const;
  /// Or why there is none. Throws NetError.
  [[nodiscard]] std::variant<Target, Bye> target_of(const Entry& entry) const;

 private:
  Address address_;
  std::shared_ptr<Directory> directory_;
  std::optional<KeyPair> keys_;
  std::vector<std::string> trusted_;
};

/// Runs one Session after another on a thread of its own, until one ends for good. A derived class
/// must stop() it in its destructor.
class Dialer {
 public:
  /// `owner` is for the log, and may be null.
  Dialer(GstElement* owner, Session::Listener& listener) : owner_(owner), listener_(listener) {}
  virtual ~Dialer() = default;
  Dialer(const Dialer&) = delete;
  Dialer& operator=(const Dialer&) = delete;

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

 protected:
  // These are for its thread.
  /// Or why there is none. So many sessions have failed to connect.
  virtual std::variant<Target, Bye> find(const std::stop_token& stop, std::size_t misses) = 0;
  /// A try has failed. It goes on unless `bye` is final afterwards.
  virtual void report(Bye& bye, bool was_connected) = 0;
  /// How long it has been without a link.
  [[nodiscard]] Duration waited() const { return RealClock::now() - waiting_since_; }

  [[nodiscard]] GstElement* owner() const { return owner_; }
  [[nodiscard]] std::shared_ptr<Session> session() const;

 private:
  void run(const std::stop_token& stop);
  std::optional<Bye> attempt(const std::shared_ptr<Network>& network, const std::stop_token& stop);

  GstElement* owner_;
  Session::Listener& listener_;

  // For its thread.
  std::size_t misses_ = 0;
  RealClock::time_point waiting_since_;

  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  std::stop_source playing_{std::nostopstate};  ///< Ends the session in progress.
  std::shared_ptr<Session> session_;
  StoppableThread thread_;
};

}  // namespace jit::net
