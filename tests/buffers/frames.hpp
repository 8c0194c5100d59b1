// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// A picture to convert, and a sink's record of what has come of it.

#include <mutex>
#include <string>

#include "gst/base/probe.hpp"
#include "tests/support/consumers.hpp"
#include "tests/support/pictures.hpp"

namespace jit::test {

constexpr Colour kOrange{220, 110, 30};
constexpr Colour kTeal{20, 160, 190};
constexpr Colour kBlack{0, 0, 0};
constexpr Colour kUnchecked{NAN, NAN, NAN};

/// Orange in the top left quarter, and teal elsewhere. Pixels near an edge between the two are not
/// checked, by `margin`.
inline Scene corner(int width, int height, int margin = 0) {
  return [=](int x, int y) {
    if (x < width / 2 - margin && y < height / 2 - margin) return kOrange;
    return x >= width / 2 + margin || y >= height / 2 + margin ? kTeal : kUnchecked;
  };
}

inline ObjectPtr<GstPad> sink_pad_of(const Pipeline& pipeline, const std::string& element) {
  return ObjectPtr<GstPad>(gst_element_get_static_pad(pipeline.element(element).get(), "sink"));
}

/// Keeps all frames that reach an element.
class Kept {
 public:
  Kept(const Pipeline& pipeline, const std::string& element)
      : probe_(sink_pad_of(pipeline, element).get(), GST_PAD_PROBE_TYPE_BUFFER,
               [this](GstPad* pad, GstPadProbeInfo* info) {
                 const std::scoped_lock lock(mutex_);
                 frames_.push_back({BufferPtr(gst_buffer_ref(GST_PAD_PROBE_INFO_BUFFER(info))),
                                    CapsPtr(gst_pad_get_current_caps(pad))});
                 return GST_PAD_PROBE_OK;
               }) {}

  /// For when the stream is at rest.
  [[nodiscard]] const Samples& frames() const { return frames_; }

 private:
  std::mutex mutex_;
  Samples frames_;
  Probe probe_;
};

}  // namespace jit::test
