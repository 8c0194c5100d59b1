// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

namespace jit {

/// Whether a buffer with these caps is H.264, and holds a picture that is not an IDR picture.
///
/// Parsers and encoders also flag the starts of open GOPs and of intra refreshes as keyframes.
/// Decoders give wrong pictures if the frames before such a one were skipped.
bool is_h264_without_idr(GstBuffer* buffer, const GstCaps* caps);

}  // namespace jit
