// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <cstdint>

namespace jit {

/// What there is downstream of a gate. All but the recorders are looked for up to the next gates.
struct Destinations {
  /// Where the nearest muxer, or sink that writes files, is. The last gate or join before it keeps
  /// its backlog.
  enum class Recorder : std::uint8_t { kNone, kAtSubscriber, kBehindGate, kBehindJoin, kInDomain };

  Recorder recorder = Recorder::kNone;
  bool recording_branch = false;  ///< A broker with a branch that records each of its frames.
  bool join = false;
  bool display = false;  ///< A sink that waits for the clock.

  /// Whether a recorder takes the stream in these very caps, with no link in between.
  [[nodiscard]] bool records_here() const { return recorder >= Recorder::kBehindGate; }
};

}  // namespace jit
