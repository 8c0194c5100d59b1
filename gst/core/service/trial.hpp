// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <limits>

#include "gst/core/service/terms.hpp"

namespace jit::service {

/// Any frame that was with a server when it failed may be the cause. Such a frame, or the next one
/// of such a camera, is on trial. Its turn is booked in this caller's name, and it is not sent
/// until the server has told that turn. A server tells one such turn at a time, so a second failure
/// points at one frame, whichever processes the others are in.
constexpr CallerId kOnTrial = std::numeric_limits<CallerId>::max();

}  // namespace jit::service
