// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <optional>

#include "gst/core/time.hpp"

namespace jit {

/// Tells whether a stage shares its gate with other branches, as it does behind a `tee`.
class ForkWatch {
 public:
  /// Call from the thread that feeds `input`, with no lock held.
  bool behind_fork(GstPad* input, Time now);

 private:
  std::optional<Time> looked_;
  bool behind_fork_ = false;
};

}  // namespace jit
