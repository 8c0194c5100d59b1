// SPDX-License-Identifier: LGPL-2.1-or-later

// What the elements and the errors of an owned source tell about it.

#pragma once

#include <gst/gst.h>

#include <cstdint>
#include <string>

#include "gst/core/time.hpp"

namespace jit {

/// What is known of a source before it has delivered anything.
struct SourceFacts {
  /// A camera, or the like. A source that is only on the `network` may be one, or may be a file.
  bool live = false;
  bool network = false;
  /// An application feeds it, and so decides when frames come and when they end.
  bool fed = false;
  /// It has been told to end after some number of buffers.
  bool counted = false;
  /// How long its jitter buffer may keep a frame.
  Duration buffering{};
};

SourceFacts facts_of(GstElement* bin);

/// Whether the stream at the src pad of that bin has a length, in time or in bytes.
bool has_length(GstElement* bin, GstPad* output);

struct SourceFailure {
  enum class Kind : std::uint8_t {
    kOther,
    kNotFound,
    kLoginRefused,
    kMisfit,  ///< The stream is there, but the description cannot take it.
  };

  /// Sentences for the user.
  std::string cause;
  Kind kind = Kind::kOther;
  std::string detail = {};
};

/// Of an error or a warning.
SourceFailure failure_in(GstMessage* message, const SourceFacts& facts);
bool is_warning_of_reading(GstMessage* message);

}  // namespace jit
