// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <memory>
#include <stdexcept>

#include "gst/core/types/type_map.hpp"
#include "gst/runtime/subgraph/subgraph.hpp"

namespace jit {

/// No frame of these caps can be converted.
class CannotConvert : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// This frame is damaged. The next may be fine.
class BadFrame : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Where a conversion may put its result, in place of memory of its own.
class FrameSupply {
 public:
  virtual ~FrameSupply() = default;
  /// A buffer for raw video of these caps, or null. It never waits.
  virtual BufferPtr take(const CapsPtr& caps) = 0;
};

/// Runs one transform of a type map, and returns when its results are there. Not thread-safe.
class Converter {
 public:
  Converter() = default;
  virtual ~Converter() = default;
  Converter(const Converter&) = delete;
  Converter& operator=(const Converter&) = delete;

  /// Appends whatever the frame yields. Throws either of the errors above.
  virtual void convert(const Sample& input, Samples& outputs) = 0;
  /// The same, into a buffer of the supply if it can.
  virtual void convert_into(FrameSupply& /*supply*/, const Sample& input, Samples& outputs) {
    convert(input, outputs);
  }
  /// Appends what it still holds, at the end of the stream.
  virtual void drain(Samples& /*outputs*/) {}
};

/// Results fit `target`, and are otherwise as like the input as they can be. Elements get their
/// contexts by way of `owner`. Throws CannotConvert.
std::unique_ptr<Converter> make_converter(const types::Transform& transform, CapsPtr target,
                                          GstElement* owner = nullptr);

/// The transform "jit-video": any raw video to any other, on vector code where there is some.
/// Borders make up for a display aspect that `target` does not let it keep. Results are
/// made with the frame allocator of `owner`.
std::unique_ptr<Converter> make_video_converter(CapsPtr target, GstElement* owner = nullptr);

/// `target`, with each field that it does not rule out as `input` has it.
CapsPtr nearest_caps(const GstCaps* input, const GstCaps* target);

}  // namespace jit
