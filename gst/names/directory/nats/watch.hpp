// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <memory>

#include "gst/names/directory/directory.hpp"
#include "gst/names/directory/nats/client.hpp"

namespace jit::net::nats {

std::unique_ptr<Directory::Watch> watch_bucket(std::shared_ptr<Client> client,
                                               Directory::Listener listener,
                                               Directory::Trouble trouble);

}  // namespace jit::net::nats
