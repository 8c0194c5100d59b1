// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <vector>

#include "gst/base/element.hpp"
#include "gst/runtime/stage/stage.hpp"

namespace jit {

/// The properties of `queue`, with its types and defaults. `min-threshold-*` are left out: a stage
/// that holds frames back on purpose could not tell a gate when it wants the next.
std::vector<Property<Stage>> queue_properties();

}  // namespace jit
