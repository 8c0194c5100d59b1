// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// How large batches should be, and when one is worth putting off.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "gst/core/service/batch_costs.hpp"

namespace jit::service {

struct BatchSizes {
  std::size_t invited = 1;  ///< So many cameras are asked to have a frame ready for one batch.
  std::size_t limit = 1;    ///< Frames that are there anyway fill it up to this.
};

/// For a lane that takes up to `max` frames, and has that many `cameras` to serve.
inline BatchSizes choose_sizes(const BatchCosts& costs, std::size_t max, std::size_t cameras) {
  // As with tune=balanced: the highest rate whose staleness is within 3% of the least.
  constexpr double kStalenessMargin = 1.03;
  // A larger batch must raise the rate by this factor, since all of its frames wait for its end.
  constexpr double kLeastRateGain = 1.03;
  // Files may make a camera's batch take this many times as long.
  constexpr double kMaxStretch = 1.5;

  if (!costs.known()) return {};
  max = std::min(max, costs.reach());
  // With n cameras in batches of b, a result takes cost(b) and is renewed every n / b batches.
  const auto staleness = [&](std::size_t size) {
    return costs.on_line(size) * (1 + static_cast<double>(cameras) / static_cast<double>(2 * size));
  };
  const auto per_frame = [&](std::size_t size) {
    return costs.on_line(size) / static_cast<double>(size);
  };
  BatchSizes sizes{std::clamp<std::size_t>(cameras, 1, max), max};
  double least = staleness(1);
  for (std::size_t size = 2; size <= sizes.invited; ++size)
    least = std::min(least, staleness(size));
  while (staleness(sizes.invited) > kStalenessMargin * least) --sizes.invited;

  const auto is_too_large = [&](std::size_t size) {
    return per_frame(size / 2) < kLeastRateGain * per_frame(size) ||
           (cameras > 0 && costs.on_line(size) > kMaxStretch * costs.on_line(sizes.invited));
  };
  while (sizes.limit > sizes.invited && is_too_large(sizes.limit)) --sizes.limit;
  return sizes;
}

/// When to start a batch that could start at `start` with the frames that are `present`. It is put
/// off for frames that are `coming`, in that order, if they gain more time than the others lose.
inline Time best_start(const BatchCosts& costs, Time start, std::size_t present,
                       const std::vector<Time>& coming) {
  const double alone = costs.on_line(present);
  Time best = start;
  double best_gain = 0;
  for (std::size_t more = 1; more <= coming.size(); ++more) {
    const double together = to_seconds(coming[more - 1] - start) + costs.on_line(present + more);
    const double gain = static_cast<double>(more) * (alone + costs.on_line(more) - together) -
                        static_cast<double>(present) * (together - alone);
    if (gain <= best_gain) continue;
    best_gain = gain;
    best = coming[more - 1];
  }
  return best;
}

}  // namespace jit::service
