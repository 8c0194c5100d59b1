// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <cstddef>
#include <cstdint>

#include "gst/core/control/estimator.hpp"
#include "gst/core/time.hpp"

namespace jit {

/// What a task would do if it started now.
enum class Next : std::uint8_t {
  kNothing,
  kEvent,  ///< Anything that is not data. It needs no room, and is charged to nobody.
  kData,
  kOffer,  ///< A live frame that is still in a gate's slot, where a fresher one may replace it.
};

/// The state of the queues around a task.
struct Load {
  Next next = Next::kNothing;
  std::uint32_t input = 0;   ///< Buffers that wait for the task.
  std::uint32_t output = 0;  ///< Buffers that the task has pushed, and that wait for other tasks.
  bool output_full = false;
  Time captured = {};  ///< Of the frame on offer.

  [[nodiscard]] bool ready() const {
    return next == Next::kEvent || (next != Next::kNothing && !output_full);
  }
};

/// (I + 1) / ((O + 1)(I + O + 1)). It is 1 for a task whose output is empty, and falls as buffers
/// gather behind the task, so buffers in the pipeline are finished before more come in.
constexpr double priority(std::uint32_t input, std::uint32_t output) {
  const double in = input;
  const double out = output;
  return (in + 1) / ((out + 1) * (in + out + 1));
}

/// The work that one stream has had: that of its entry task, and of all tasks that the entry feeds.
struct Account {
  double weight = 1;
  double served = 0;  ///< Seconds of work over weight.
  Estimator per_frame;
  Duration unsettled{};    ///< Work that is not yet in `per_frame`.
  std::size_t frames = 0;  ///< That the unsettled work was for.

  void charge(Duration work) {
    served += to_seconds(work) / weight;
    unsettled += work;
  }
  void settle() {
    if (frames == 0) return;
    per_frame.add(unsettled / static_cast<std::int64_t>(frames));
    unsettled = 0ns;
    frames = 0;
  }
  /// What a frame adds to `served`.
  [[nodiscard]] double frame_charge() const { return to_seconds(per_frame.mean()) / weight; }
};

}  // namespace jit
