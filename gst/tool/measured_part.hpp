// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// Where the measured part of a pipeline begins and ends.

#include <gst/gst.h>

#include <vector>

#include "gst/base/handles.hpp"

namespace jit::tool {

struct Supply {
  /// The elements that belong to the source.
  std::vector<ObjectPtr<GstElement>> elements;
  /// The pad that they feed. Null if the last of them has yet to add its outputs.
  ObjectPtr<GstPad> input_point;
};

/// Follows a source's output, as far as the stream neither forks nor joins. The supply ends at a
/// jitsrc if there is one, and else after the source and its caps. With `packed`, whatever
/// unpacks and decodes the stream is part of it too. Throws if the output is not linked.
Supply trace_supply(GstPad* output, bool packed);

/// False for cameras and generators, whose buffers are frames already.
bool gives_packed_stream(GstElement* source);

/// The output pad past the queues and gates that directly follow `output`. Until a frame gets
/// there, it has only waited.
ObjectPtr<GstPad> end_of_waiting(GstPad* output);

/// The pads at which frames count as complete: the sink's inputs, or those of a muxer that feeds
/// it. A muxer's buffers are pages and clusters, which say little about frames.
std::vector<ObjectPtr<GstPad>> end_points(GstElement* sink);

}  // namespace jit::tool
