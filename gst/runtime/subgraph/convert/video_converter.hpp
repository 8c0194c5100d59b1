// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <memory>

#include "gst/runtime/subgraph/convert/converter.hpp"

namespace jit {

/// The transform "jit-video": any raw video to any other, on vector code where there is some.
/// Borders make up for a display aspect that `target` does not let it keep.
std::unique_ptr<Converter> make_video_converter(CapsPtr target);

}  // namespace jit
