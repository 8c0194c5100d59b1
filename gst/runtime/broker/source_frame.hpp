// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include "gst/core/coded/coded_frame.hpp"
#include "gst/runtime/broker/branch_state.hpp"
#include "gst/runtime/stream/nal.hpp"

namespace jit {

/// A source's frame that a broker keeps, to decode it or to begin a recording with it.
struct SourceFrame {
  Sample sample;             ///< It belongs to no pool.
  BufferPtr parameter_sets;  ///< What a stream that starts with it must have first, if anything.
  GateArrival arrival;
  Duration elapsed{};
  CodedFrame coded;  ///< With its running time.

  /// With those sets if it `starts` a stream.
  [[nodiscard]] Sample to_sample(bool starts) const;
};

using SourceFramePtr = std::shared_ptr<const SourceFrame>;

/// Reads each frame of one stream, in order.
class FrameReader {
 public:
  SourceFramePtr read(const Offer& offer, GstPad* sink_pad);

 private:
  ParameterSets sets_;
};

/// The segment that is current on the pad, or else one of all time.
GstSegment segment_at(GstPad* pad);

}  // namespace jit
