// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <optional>

#include "gst/core/control/capture_age.hpp"

namespace jit {

/// Whether the source before a pad is live, and when its frames were captured. For the pad's
/// streaming thread.
class Capture {
 public:
  /// Asks upstream, once for each stream.
  bool live(GstPad* pad);
  void forget() { live_.reset(); }

  /// `arrived`, unless the source is live. Only such a one stamps frames by the pipeline's clock.
  /// See CaptureAge for `drained`.
  Time time_of(GstBuffer* buffer, GstPad* pad, Time arrived, bool drained);

 private:
  std::optional<bool> live_;
  CaptureAge age_;
};

}  // namespace jit
