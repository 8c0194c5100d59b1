// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <optional>

#include "gst/core/control/estimator.hpp"
#include "gst/core/time.hpp"

namespace jit {

/// Keeps the thread of a source that is not live waiting after each frame, so that the source makes
/// its next one just in time.
///
/// That thread may feed other streams too, on which ours depends: a demuxer's, say. So a hold that
/// lasts too long is given up, and more frames pass freely each time that happens in a row.
class Hold {
 public:
  /// The source has delivered a frame, and its thread is now held.
  void begin(Time now);
  /// When to let go, given when the next frame is `wanted`, and the time per frame downstream.
  [[nodiscard]] Time release_at(Time wanted, Duration period) const;
  /// How much longer a hold lasts once it has begun, given the time per frame downstream. Packets
  /// then pass in bursts, and not each after a wait of its own.
  static Duration gathering(Duration period);
  /// How long the source takes to deliver a frame once it is let go.
  [[nodiscard]] Duration production() const { return production_.mean(); }
  void end(Time now, Time wanted);
  void flush();

 private:
  Estimator production_;
  Time began_;
  std::optional<Time> released_;
  unsigned free_frames_ = 0;
  unsigned last_grant_ = 0;
};

}  // namespace jit
