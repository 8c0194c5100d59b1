// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <memory>

#include "gst/tool/clip.hpp"
#include "gst/tool/frame_times.hpp"

namespace jit::tool {

/// A live source that sends each frame of a clip's loop when `times` says that it is due. It
/// skips none: after being blocked it catches up. Its caps state the rate of `times` if
/// `restate_rate` is set and downstream accepts that.
ObjectPtr<GstElement> make_replay_source(std::shared_ptr<const Clip> clip,
                                         std::shared_ptr<FrameTimes> times, bool restate_rate);

}  // namespace jit::tool
