// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <algorithm>
#include <optional>

#include "gst/core/time.hpp"

namespace jit {

/// How old a live source's frames are when they arrive, by their timestamps.
///
/// A camera that comes back may count from zero again, or from where it left off. Its frames are no
/// older for that.
class CaptureAge {
 public:
  /// `apparent` is how far the pipeline's running time is past the frame's. `drained` says that
  /// nothing holds this source's frames up, so that a leap in their age can only be the
  /// timestamps'.
  Duration correct(Duration running_time, Duration apparent, bool drained) {
    const bool restarted = last_running_time_ && (drained || running_time < *last_running_time_);
    if (restarted && apparent - bias_ > last_age_ + kLeap) {
      usual_age_ = last_age_;
      bias_ = apparent;
    }
    // If the frames really were that old, fresher ones follow and put this right.
    bias_ = std::min(bias_, non_negative(apparent - usual_age_));
    last_running_time_ = running_time;
    last_age_ = non_negative(apparent - bias_);
    return last_age_;
  }

  /// More than reordering or a driver's ring explains.
  static constexpr Duration kLeap = 500ms;

 private:
  std::optional<Duration> last_running_time_;
  Duration last_age_{};
  Duration usual_age_{};
  Duration bias_{};
};

}  // namespace jit
