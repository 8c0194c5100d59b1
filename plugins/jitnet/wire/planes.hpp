// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// Metas can put planes and rows anywhere. On the wire, audio's planes follow one another, and a
// Bayer mosaic has its default stride. A Packer does that for other raw video.

#include <gst/audio/audio.h>

#include <optional>

#include "gst/base/handles.hpp"

namespace jit::net {

/// Only the data counts. Any other buffer stays as it is. `caps` may be null. Throws NetError.
BufferPtr with_planes_packed(GstBuffer* buffer, const GstCaps* caps);

/// Nothing unless the fixed caps are of planar audio.
std::optional<GstAudioInfo> planar_audio(const GstCaps* caps);
/// For a writable buffer.
void mark_planes(GstBuffer* buffer, const GstAudioInfo& info);

}  // namespace jit::net
