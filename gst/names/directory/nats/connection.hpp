// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <nats/nats.h>

#include <chrono>
#include <memory>
#include <string>
#include <vector>

#include <variant>
#include "gst/base/handles.hpp"
#include "gst/names/address.hpp"
#include "gst/names/directory/nats/url.hpp"

namespace jit::net::nats {

/// A request on a connection has failed in a way that may pass. Any other NetError needs a setting
/// to be changed.
class Outage : public NetError {
  using NetError::NetError;
};

/// How long a server has for one answer.
constexpr std::chrono::milliseconds kAnswerTime{2000};

using ConnectionPtr = std::unique_ptr<natsConnection, Releaser<natsConnection_Destroy>>;

/// Throws NetError if a file that the URL names is of no use.
void check_files(const Url& url);

/// Returns why there is none if that may pass, as when the server is absent. Throws a refusal.
///
/// The connection is not restored when it breaks: the store behind it may be a new one by then.
/// This can block for any time, as libnats sets no limit on DNS or on a TLS handshake.
std::variant<ConnectionPtr, std::string> connect(const Url& url, const Server& server);

/// The rest of the cluster, as `server` tells of it.
std::vector<Server> peers_of(const Server& server, natsConnection* connection);

/// Why this thread's last call of libnats failed, as valid UTF-8.
std::string cause_of(natsStatus status);

}  // namespace jit::net::nats
