// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// What control units tell their neighbours. Messages hold durations, never clock readings, because
// hosts share no clock. Any of them may be lost, late or repeated.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>

#include "gst/core/time.hpp"

namespace jit {

/// Names a control unit among all that can reach one another.
using UnitId = std::uint64_t;

/// No duration in a message is longer. The bound keeps the law's arithmetic far from overflow.
constexpr Duration kLongestDuration = 1h;

/// Keeps sums of foreign counts of frames from wrapping.
constexpr std::uint32_t kMostFramesOnTheWay = 1'000'000;

/// Encoders reorder frames by less than this. A larger step back is a gate that has started anew.
constexpr std::uint64_t kLongestReordering = 64;

/// The range of a stream's weight in a pool.
constexpr double kLeastWeight = 0.001;
constexpr double kMostWeight = 1000;

/// `duration` times `factor`, within that bound either way.
constexpr Duration bounded(Duration duration, double factor) {
  constexpr auto kLimit = static_cast<double>(kLongestDuration.count());
  const double product = static_cast<double>(duration.count()) * factor;
  return Duration(static_cast<Duration::rep>(std::clamp(product, -kLimit, kLimit)));
}

enum class Policy : std::uint8_t { kPredictive, kReactive, kOff };

/// A gate's announcement to the stages of its domain.
struct Pacing {
  Policy policy = Policy::kPredictive;
  bool skips = false;  ///< The gate sheds load itself, so nothing behind it should.
  double weight = 1;
  /// It can skip any frame, so it admits only those that are asked for. A gate that keeps frames in
  /// order cannot, and a broker behind it must do its own skipping.
  bool selects = true;

  bool operator==(const Pacing&) const = default;
};

/// A stage's claim to be the slowest of its domain. It travels both ways.
struct Bottleneck {
  UnitId owner = 0;
  std::uint64_t sequence = 0;
  Duration time{};      ///< Work per admitted frame.
  Duration lifetime{};  ///< The claim lapses unless its owner renews it within this time.
  std::string name;     ///< The user's elements in that stage.
};

/// When the sender and everything behind it can take more.
struct Forecast {
  Duration wanted_in{};        ///< An item that arrives then waits nowhere. Negative when idle.
  std::uint64_t received = 0;  ///< Items that have reached the sender, ever.
  bool aligned = false;  ///< A join behind it needs its gates to admit frames of the same instants.
};

/// Travels upstream. With a forecast it goes one hop and is merged into the receiver's own. Without
/// one it reports a congestion, and every stage up to the gate adds its delay and its frames.
struct Sync {
  UnitId origin = 0;
  std::uint64_t sequence = 0;
  Duration bottleneck_time{};  ///< In a forecast: the longest work per item from the sender on.
  Duration delay{};            ///< Summed work.
  std::uint32_t frames = 0;    ///< Frames on the way.
  std::optional<Forecast> forecast;
};

/// A gate tells those that are aligned with it that it has admitted a frame. It travels down to the
/// joins and from there up to the other gates.
struct Instant {
  UnitId origin = 0;
  std::uint64_t sequence = 0;
  Duration age{};  ///< How long ago the frame was captured.
};

}  // namespace jit
