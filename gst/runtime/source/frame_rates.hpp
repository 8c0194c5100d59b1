// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// The frame rates in caps.

#include <gst/gst.h>

#include <optional>
#include <vector>

#include "gst/base/handles.hpp"

namespace jit {

class SourceControl;

struct FrameRate {
  int frames = 0;
  int seconds = 1;

  [[nodiscard]] double value() const { return static_cast<double>(frames) / seconds; }
  bool operator==(const FrameRate& other) const {
    return gst_util_fraction_compare(frames, seconds, other.frames, other.seconds) == 0;
  }
};

/// The one rate that these caps allow, if it is not the 0/1 of a variable rate. They may be null.
std::optional<FrameRate> rate_of(const GstCaps* caps);
CapsPtr with_rate(const GstCaps* caps, FrameRate rate);

/// The rates at which the source can make frames of that type, ascending up to the
/// type's own. Empty if it has none.
std::vector<FrameRate> rates_up_to(const SourceControl& source, const GstCaps* type);

}  // namespace jit
