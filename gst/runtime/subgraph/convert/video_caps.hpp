// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// How the open fields of a wish for video are settled.

#include <gst/video/video.h>

#include "gst/base/handles.hpp"
#include "gst/core/types/type.hpp"

namespace jit {

constexpr const char* kPixelAspect = "pixel-aspect-ratio";

/// If a wish fixes only one side of the picture, or only its pixels' shape, fixes the rest so that
/// the picture keeps its shape. If it fixes both sides, keeps all else as it has been `given` so
/// far, which may be null.
void settle_video_wish(types::Pattern& wish, const types::Type& source, const GstCaps* given);

/// A wish for video of another shape than the source's, cut down to the picture between its
/// borders. Any other wish as it is.
types::Pattern without_borders(const types::Pattern& wish, const types::Type& source);

/// Throws CannotConvert unless the caps are raw video.
GstVideoInfo raw_video_info(const GstCaps* caps);

/// The raw caps in full-range BT.601, and in I420 if they are RGB. Throws CannotConvert.
CapsPtr caps_to_encode_as_jpeg(const GstCaps* raw);

/// A copy of fixed caps for system memory, without the fields that only a device's memory has.
CapsPtr in_system_memory(const GstCaps* caps);

/// Whether the caps are equal, or are raw video that differs only in what is left unsaid.
bool look_the_same(const GstCaps* a, const GstCaps* b);

/// The raw caps within `wished` that are nearest to `input`. They state the colorimetry, and an
/// open pixel-aspect-ratio keeps the display aspect. Fields that no conversion touches stay. Throws
/// CannotConvert.
CapsPtr settle_video_caps(const GstCaps* input, const GstCaps* wished);

}  // namespace jit
