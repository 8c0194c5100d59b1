// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// A meta can put audio's planes anywhere. On the wire they follow one another. A Packer does the
// like for video.

#include <gst/audio/audio.h>

#include <optional>

#include "gst/base/handles.hpp"

namespace jit::net {

/// Only the data counts. Any other buffer stays as it is.
BufferPtr with_planes_packed(GstBuffer* buffer);

/// Nothing unless the fixed caps, which may be a peer's, are of raw audio that makes sense.
std::optional<GstAudioInfo> raw_audio(const GstCaps* caps);
/// Nothing unless the fixed caps are of planar audio.
std::optional<GstAudioInfo> planar_audio(const GstCaps* caps);
/// For a writable buffer.
void mark_planes(GstBuffer* buffer, const GstAudioInfo& info);

}  // namespace jit::net
