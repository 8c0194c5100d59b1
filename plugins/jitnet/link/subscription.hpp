// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include "plugins/jitnet/link/dialer.hpp"

namespace jit::net {

/// Keeps a subscriber connected until its stream ends: finds the publisher, tries again whenever
/// the link is lost, and posts what happens.
class Subscription final : public Dialer {
 public:
  /// Throws NetError. Messages are posted in the name of `owner`.
  Subscription(GstElement* owner, const LinkPlace& place, Session::Listener& listener)
      : Dialer(owner, listener), route_(place) {}
  ~Subscription() override { stop(); }
  Subscription(const Subscription&) = delete;
  Subscription& operator=(const Subscription&) = delete;

 private:
  std::variant<Target, Bye> find(const std::stop_token& stop, std::size_t misses) override;
  void report(Bye& bye, bool was_connected) override;
  [[nodiscard]] bool is_warning_due() const;

  Route route_;
  bool warned_ = false;  ///< For its thread.
};

}  // namespace jit::net
