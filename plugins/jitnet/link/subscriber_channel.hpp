// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <memory>
#include <string>

#include "plugins/jitnet/link/socket.hpp"
#include "plugins/jitnet/wire/protocol.hpp"

namespace jit::net {

/// A publisher's way to one subscriber. There are two connections, so that control messages do not
/// wait behind frames.
struct SubscriberChannel {
  std::shared_ptr<Socket> socket;
  std::string peer;  ///< For people.
  std::string control_id;
  std::string data_id = {};

  /// It may be lost.
  void tell(const Message& message) const { socket->send(parts_of({control_id, encode(message)})); }
};

}  // namespace jit::net
