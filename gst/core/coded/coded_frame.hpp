// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "gst/core/time.hpp"

namespace jit {

/// Whether a stream can be started at a frame.
enum class EntryPoint : std::uint8_t {
  kNone,
  kLastResort,  ///< Its own picture may be right, but later ones may refer past it.
  /// Pictures are right from the next such point on. This is an intra refresh, or an open GOP of
  /// H.264, whose first picture avdec_h264 often loses to the gap in the frames' numbers.
  kRecovery,
  kOpenGop,  ///< Yes, without its leading frames.
  kClosedGop,
};

/// A frame of a stream, in the order of decoding.
struct CodedFrame {
  /// When it is shown. Nothing if its buffer does not tell. A jitter buffer blurs the times of
  /// B-frames so much that they do not give their order.
  std::optional<Duration> at;
  Time arrived;
  std::size_t bytes = 0;
  EntryPoint entry = EntryPoint::kNone;
  bool intra = false;       ///< A recovery point that refers to no other frame.
  bool disposable = false;  ///< No other frame refers to it.
  bool clipped = false;     ///< It lies outside the segment, and is there for others to refer to.
  bool leading = false;     ///< It follows a kOpenGop frame, and refers past that.

  [[nodiscard]] bool is_key() const { return entry >= EntryPoint::kOpenGop || intra; }
  /// Whether it needs frames from before `start`, which is the last keyframe.
  [[nodiscard]] bool leads(const CodedFrame& start) const {
    if (start.entry == EntryPoint::kOpenGop) return leading;
    return start.intra && !is_key() && at && start.at && *at < *start.at;
  }
};

}  // namespace jit
