// SPDX-License-Identifier: LGPL-2.1-or-later

// All that we know of other people's elements.

#pragma once

#include <gst/gst.h>

#include <cstdint>

#include "gst/core/time.hpp"

namespace jit {

enum class Trait : std::uint8_t {
  /// A bin that only groups what the user wrote, unlike decodebin, whose insides mean nothing to
  /// them.
  kGrouping,
  kUnnamed,  ///< It does no work, so stages are not named after it.
  kQueue,    ///< The plain `queue`, whose properties tell its state.
  /// What comes out of it is not in step with what one thread puts in.
  kDecoupling,
  /// It may hold one sink pad's thread until another's comes, as `adder` and `concat` do.
  kGathering,
  kCropping,  ///< Its `left`, `right`, `top` and `bottom` are what it takes off a picture.
  kMuxer,
  kMixer,
  kSink,
  kSinkBin,  ///< Such as splitmuxsink and autovideosink.
  kDisplay,  ///< A sink that waits for the clock.
  kFileSink,
  /// It may hold a frame because that is early, not because it is slow: a sink that prerolls or
  /// waits for the clock, `clocksync`, a mixer, or a muxer that interleaves.
  kWaiting,
  kAudioSink,
  /// It holds a GOP, and any serialized query behind that, until the next keyframe has come.
  kGopHolding,
  kLiveSource,  ///< As far as that shows before it has started.
  kNetworkSource,
  kFedByApplication,
  kMultipartDemuxer,
  kGate,  ///< One of ours, in which a domain begins.
  kJoin,  ///< Ours too.
};

bool is(Trait trait, GstElement* element);

/// Whether a `queue` hands on every buffer as soon as it can.
bool queue_is_plain(GstElement* queue);
guint queue_level(GstElement* queue);
/// Whether the next buffer may have to wait at the element. Only `queue` tells that it will not.
bool may_be_full(GstElement* element);

/// Whether it has been told to end the stream after some number of buffers.
bool has_buffer_limit(GstElement* element);
/// How long it may keep a packet while it waits for an earlier one.
Duration jitter_buffer_of(GstElement* element);

}  // namespace jit
