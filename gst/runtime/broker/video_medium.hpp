// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// What the choice of a camera's mode must know of video, beyond the type map.

#include "gst/core/types/modes.hpp"

namespace jit {

/// It has nothing to say of other media.
types::Medium video_medium();

/// For a source of 8 bits, takes the deeper formats out of a wish's list, if that leaves any.
void keep_to_depth(types::Pattern& wish, const types::Type& source);

}  // namespace jit
