// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "gst/core/time.hpp"

namespace jit {

/// How long a gate lets a recorder fall behind before it skips frames for it.
enum class Patience : std::uint8_t {
  kNone,     ///< The consumer is no recorder.
  kShort,    ///< For 0.5 s, since others look at the same frames as they come.
  kLong,     ///< Through any stall, and through 6 s of slow frames if it has ever kept up.
  kEndless,  ///< Only memory bounds the wait.
};

/// Tells a recorder that has stalled from one that cannot keep up, by how long its frames wait.
///
/// After a stall the waits are 0, 5000, 4970, 4940 ms: one step up, then down. A recorder that
/// needs 110 ms for frames that come every 33 has 0, 77, 154, 231 ms: step after step. The first
/// gets every frame. The second has its backlog thinned out, and is then paced as any consumer is,
/// until it has had time to spare for a while.
class RecorderPace {
 public:
  /// A frame has gone in after it has `waited` at the gate.
  void admitted(Time now, Duration waited, Patience patience);
  /// A frame has been skipped, or lost to a full buffer.
  void lost() { lost_ = true; }
  /// Call for each frame that comes. The recorder needs `cost` for it, and has `period`.
  void arrived(Time now, Duration cost, Duration period);

  /// Whether it has been found too slow, and has not recovered.
  [[nodiscard]] bool too_slow() const { return thinned_until_.has_value(); }
  /// Whether frames wait in order, rather than replace one another.
  [[nodiscard]] bool queues(Time now) const { return !thinned_until_ || now < *thinned_until_; }
  /// The frames that have arrived before this are to be skipped. While a backlog is thinned out, it
  /// moves at twice the speed of time, so the recording gets no hole.
  [[nodiscard]] std::optional<Time> horizon(Time now, Patience patience) const;

  /// The bytes that may wait for a recorder: 128 MiB, or 10 s of such frames if that is more.
  static std::size_t room(std::size_t frame_bytes, Duration period);

 private:
  Duration mark_{};  ///< The wait at the last step, up or down.
  int steps_up_ = 0;
  Time first_step_;
  int prompt_frames_ = 0;
  bool lost_ = false;
  std::optional<Time> thinned_until_;
  Time busy_at_;  ///< When a recorder that is too slow last had no time to spare.
};

}  // namespace jit
