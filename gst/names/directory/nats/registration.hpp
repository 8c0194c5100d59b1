// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <memory>

#include "gst/names/directory/directory.hpp"
#include "gst/names/directory/nats/client.hpp"

namespace jit::net::nats {

/// Lists the entry, and renews it on a thread of its own. See Directory::add().
std::unique_ptr<Directory::Registration> keep_listed(std::shared_ptr<Client> client,
                                                     const Entry& entry,
                                                     Directory::Trouble trouble);

}  // namespace jit::net::nats
