// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/video/video.h>
#include <libyuv/convert_argb.h>

namespace jit {

/// libyuv's constants from that YUV to RGB. With `mirrored` they are for swapped chroma planes,
/// which swaps red and blue. Null if there are none that are right.
const libyuv::YuvConstants* yuv_matrix(const GstVideoColorimetry& colorimetry, bool mirrored);

}  // namespace jit
