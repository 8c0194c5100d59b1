// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

namespace jit::stress {

/// Stands in for an H.264 encoder, since real ones crash under abuse. It replaces each buffer with
/// the next frame of a loop that has B-frames, open GOPs and two sizes.
constexpr const char* kEncoder =
    "stressenc ! capssetter join=false replace=true "
    "caps=video/x-h264,stream-format=byte-stream,alignment=au,framerate=500/1";

void register_encoder();

}  // namespace jit::stress
