// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "gst/runtime/stream/allocation.hpp"
#include "gst/runtime/subgraph/convert/converter.hpp"

namespace jit {

/// The transform "jit-decode": the video decoder of the highest rank that works for a stream, with
/// its pictures in system memory. Not thread-safe.
class Decoder {
 public:
  struct Picture {
    Sample sample;
    std::uint64_t frame;  ///< The number that its coded frame was given.
  };
  using Pictures = std::vector<Picture>;

  /// The element has failed before its first picture. The next in rank needs the frames again.
  class TryNext : public BadFrame {
    using BadFrame::BadFrame;
  };

  /// The element gets its contexts by way of `owner`. For a `live` stream it is told to hold no
  /// more frames than it must.
  Decoder(GstElement* owner, bool live, const GstSegment& segment)
      : owner_(owner), live_(live), segment_(segment) {}

  /// Returns what comes out, in the order in which it is shown. Throws TryNext or BadFrame, after
  /// which it must start at a keyframe, or CannotConvert if no element is left to try.
  Pictures decode(Sample frame, std::uint64_t number);
  /// Returns the pictures that it holds. It must then start at a keyframe.
  Pictures drain();

  /// The element's. Empty if none runs.
  [[nodiscard]] std::string name() const { return subgraph_ ? name_ : ""; }

 private:
  void start(GstCaps* caps);
  bool announce(GstCaps* caps);
  Pictures pictures_of(Subgraph::Result result);

  GstElement* owner_;
  bool live_;
  GstSegment segment_;
  std::map<std::string, std::string> failures_;  ///< The elements not to try again, and why.
  std::string name_;
  bool is_last_ = false;  ///< No element of a lower rank takes the stream.
  bool has_worked_ = false;
  std::unique_ptr<Subgraph> subgraph_;
  std::map<std::uint64_t, std::uint64_t> numbers_;  ///< The frame of each recent call.
  PoolGuard pool_;
};

}  // namespace jit
