// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <cstdint>
#include <optional>

#include "gst/core/control/estimator.hpp"
#include "gst/core/time.hpp"

namespace jit {

/// Times a source that can wait, so that it makes its next frame just in time. Its thread is held
/// after each frame, and an application that makes the frames is prompted for each.
///
/// The thread may feed other streams too, on which ours depends: a demuxer's, say. So a hold that
/// lasts too long is given up, and more frames pass freely each time that happens in a row.
class Hold {
 public:
  /// The last frame of a source that is prompted.
  struct LastFrame {
    /// Only with kGone do the stages' forecasts cover it, and is the source's thread free.
    enum class Place : std::uint8_t { kBeforeGate, kInTheWay, kGone };

    Place place = Place::kGone;
    Time made;
  };

  /// The source has delivered a frame, and its thread is now held.
  void begin(Time now);
  /// When to let go, given when the next frame is `wanted`, and the time per frame downstream.
  [[nodiscard]] Time release_at(Time wanted, Duration period) const;
  /// How much longer a hold lasts once it has begun, given the time per frame downstream. Packets
  /// then pass in bursts, and not each after a wait of its own.
  static Duration gathering(Duration period);
  /// How long the source takes to deliver a frame once it is let go.
  [[nodiscard]] Duration production() const { return production_.mean(); }
  [[nodiscard]] bool holding() const { return began_.has_value(); }
  void end(Time now, Time wanted);
  /// When to start on the next frame. If that is not after `now`, its production counts from now.
  Time prompt(Time now, Time wanted, Duration period, const LastFrame& last);
  void flush();

 private:
  Estimator production_;
  std::optional<Time> began_;
  std::optional<Time> released_;
  unsigned free_frames_ = 0;
  unsigned last_grant_ = 0;
};

}  // namespace jit
