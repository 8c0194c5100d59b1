// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include "gst/core/control/estimator.hpp"
#include "gst/core/time.hpp"

namespace jit {

/// What a task would do if a worker took it now.
enum class Next : std::uint8_t {
  kNothing,
  kEvent,  ///< Anything that is not data. It needs no room, and is charged to nobody.
  kData,
  kOffer,  ///< A live frame that is still in a gate's slot, where a fresher one may replace it.
};

/// The state of the streams around a task.
struct Load {
  Next next = Next::kNothing;
  std::uint32_t input = 0;   ///< Messages that wait for it.
  std::uint32_t output = 0;  ///< Messages of its own that wait for other tasks.
  bool output_full = false;
  Time captured = {};  ///< Of the frame on offer.

  [[nodiscard]] bool ready() const {
    return next == Next::kEvent || (next != Next::kNothing && !output_full);
  }
};

/// (I + 1) / ((O + 1)(I + O + 1)). It is 1 for a task whose output is empty, and falls as messages
/// gather behind the task, so those that are in the program are finished before more come in.
constexpr double priority(std::uint32_t input, std::uint32_t output) {
  const double in = input;
  const double out = output;
  return (in + 1) / ((out + 1) * (in + out + 1));
}

/// What one stream has had of a pool: the work of its entry task, and of all that this one feeds.
struct Account {
  double weight = 1;
  double served = 0;  ///< Seconds of work over weight.
  Duration unsettled{};
  std::size_t frames = 0;  ///< Those that the unsettled work was for.
  Estimator per_frame;
  int stages = 0;  ///< On its longest path.

  /// What a frame adds to `served`.
  [[nodiscard]] double charge() const { return to_seconds(per_frame.mean()) / weight; }
};

}  // namespace jit
