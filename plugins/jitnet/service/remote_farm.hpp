// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <memory>

#include "gst/runtime/service/farm.hpp"
#include "plugins/jitnet/link_settings.hpp"

namespace jit::net {

/// The servers under a jit: URI. Callers with the same settings share it, and so one link to each
/// server. Throws NetError.
std::shared_ptr<service::Farm> remote_farm(const LinkPlace& place);

}  // namespace jit::net
