// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include "gst/base/handles.hpp"

namespace jit::net {

/// A subscriber's wish without the sizes and rates that would exhaust the publisher. Throws
/// NetError if it has nothing else.
CapsPtr within_reason(const GstCaps* wish);

}  // namespace jit::net
