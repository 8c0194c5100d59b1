// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// What the NAL units of H.264 and H.265 say about where a stream can be cut.

#include <gst/gst.h>

namespace jit {

struct NalPicture {
  /// It is no IDR picture in H.264, and no random-access point in H.265. Parsers and encoders flag
  /// some such pictures as keyframes, and decoders give wrong pictures if the frames before those
  /// were skipped.
  bool dependent = false;
  /// In H.264 such a flag marks the start of an open GOP or of an intra refresh. In H.265 it marks
  /// any I picture, which later pictures may refer past.
  bool flag_is_recovery_point = false;
  bool open_gop = false;  ///< A CRA picture.
  bool leading = false;   ///< A RASL picture, which needs the GOP before its CRA picture.
};

/// All is false for other media, and for a buffer with no slice. The caps may be null.
NalPicture read_nal_picture(GstBuffer* buffer, const GstCaps* caps);

}  // namespace jit
