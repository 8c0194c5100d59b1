// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <memory>
#include <string>

#include "gst/names/directory/directory.hpp"

namespace jit::net {

/// The directory of a fleet: a JetStream key-value bucket.
std::shared_ptr<Directory> open_nats_directory(const std::string& url);

}  // namespace jit::net
