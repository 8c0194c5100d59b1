// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// What the kernel knows of the two ends of a connection.

#include <sys/types.h>

#include <optional>
#include <string>

namespace jit::net {

/// This end as ZeroMQ writes it: tcp://ADDRESS:PORT or ipc://PATH. Empty unless the descriptor is a
/// connection.
std::string local_endpoint(int descriptor);
/// The other end's IP address. Empty if it has none.
std::string peer_address(int descriptor);

/// Who owns the other end of a TCP connection. Nothing unless that is open, and on this host.
std::optional<uid_t> peer_user(int descriptor);
/// By the host's user database.
bool is_in_group(uid_t user, gid_t group);

}  // namespace jit::net
