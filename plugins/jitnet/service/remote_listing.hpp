// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "gst/runtime/service/desk.hpp"
#include "plugins/jitnet/link/publication.hpp"

namespace jit::net {

/// Offers a desk under a jit: URI for as long as it lasts. Any number may share a name.
class RemoteListing final : private Server::Stream {
 public:
  /// Throws NetError. Messages are posted in the name of `owner`.
  RemoteListing(GstElement* owner, const LinkPlace& place, bool insecure,
                std::shared_ptr<service::Desk> desk);

 private:
  class Client;

  [[nodiscard]] bool is_service() const override { return true; }
  std::shared_ptr<Server::Subscriber> serve(SubscriberChannel channel, Request request) override;
  void warn(const std::string& text) override;

  GstElement* owner_;
  std::shared_ptr<service::Desk> desk_;
  WarningLimit warnings_;
  CallQueue posts_;
  Publication publication_;  // Last, since it calls the rest.
};

}  // namespace jit::net
