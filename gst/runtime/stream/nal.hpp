// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// What the NAL units of H.264 and H.265 say about where a stream can be cut.

#include <gst/gst.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "gst/base/handles.hpp"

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
  // Of H.264: it has the SEI message of that name, and is an I picture that begins an open GOP.
  bool recovery_point = false;
  bool intra = false;
  /// Its temporal layer, if no picture of that layer refers to it.
  std::optional<unsigned> unreferenced_in = {};
};

/// All is false for other media, and for a buffer with no slice. The caps may be null.
NalPicture read_nal_picture(GstBuffer* buffer, const GstCaps* caps);

/// Remembers the latest VPS, SPS and PPS that a stream has carried among its frames. Many cameras
/// send them only once, and no keyframe can be decoded without them.
class ParameterSets {
 public:
  /// Call for each frame. True if it has any.
  bool read(GstBuffer* buffer, const GstCaps* caps);
  /// Those that the last frame lacks, in the stream's format. Null if there are none.
  [[nodiscard]] BufferPtr missing() const { return last_has_all_ ? nullptr : share(all_); }
  /// The highest temporal layer. Nothing if no set has told.
  [[nodiscard]] std::optional<unsigned> top_layer() const { return top_layer_; }

 private:
  std::vector<std::vector<std::uint8_t>> sets_;
  BufferPtr all_;
  bool last_has_all_ = false;
  std::optional<unsigned> top_layer_;
};

/// A copy of the frame that begins with those sets, and shares the memory of both.
BufferPtr with_parameter_sets(GstBuffer* frame, const GstCaps* caps, GstBuffer* sets);

}  // namespace jit
