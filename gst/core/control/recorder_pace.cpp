// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/core/control/recorder_pace.hpp"

#include <algorithm>
#include <utility>

namespace jit {
namespace {

// A wait that grows by this much is a step up. Jitter stays below it.
constexpr Duration kStepUp = 100ms;
// One that shrinks by this much shows that the recorder is catching up.
constexpr Duration kStepDown = 250ms;
constexpr int kMostStepsUp = 4;
// A disk that stalls for 5 s may do so in many slow writes.
constexpr Duration kLongestSlowness = 6s;
constexpr Duration kShortWait = 500ms;
// A recorder has kept up once this many frames have waited for less than a step.
constexpr int kProofFrames = 8;
// It has recovered when it has needed under this share of the time for this long.
constexpr double kRecoveredShare = 0.9;
constexpr Duration kRecovery = 2s;

constexpr std::size_t kLeastRoom = std::size_t{128} << 20U;
constexpr Duration kLongestStall = 10s;
// The frames of a burst come microseconds apart, which is not their camera's period.
constexpr Duration kLeastPeriod = 4ms;

}  // namespace

void RecorderPace::admitted(Time now, Duration waited, Patience patience) {
  if (too_slow() || patience == Patience::kNone) return;
  const bool lost = std::exchange(lost_, false);
  if (waited < kStepUp && !lost) prompt_frames_ = std::min(prompt_frames_ + 1, kProofFrames);
  if ((waited < kStepUp && !lost) || waited < mark_ - kStepDown) {
    mark_ = waited;
    steps_up_ = 0;
    return;
  }
  // A full buffer keeps the wait from growing, so each loss counts in its place.
  if (waited < mark_ + kStepUp && !lost) return;
  mark_ = std::max(mark_, waited);
  if (steps_up_ == 0) first_step_ = now;
  steps_up_ = std::min(steps_up_, kMostStepsUp) + 1;
  const bool trusted = patience == Patience::kLong && prompt_frames_ == kProofFrames &&
                       now - first_step_ < kLongestSlowness;
  if (steps_up_ <= kMostStepsUp || trusted || patience == Patience::kEndless) return;
  busy_at_ = now;
  thinned_until_ = now + waited;
}

void RecorderPace::arrived(Time now, Duration cost, Duration period) {
  if (!too_slow()) return;
  if (std::exchange(lost_, false) || cost > scale(period, kRecoveredShare)) busy_at_ = now;
  if (now - busy_at_ >= kRecovery) *this = {};
}

std::optional<Time> RecorderPace::horizon(Time now, Patience patience) const {
  if (!thinned_until_ && patience == Patience::kShort) return now - kShortWait;
  if (!thinned_until_ || now >= *thinned_until_) return std::nullopt;
  return now - (*thinned_until_ - now);
}

std::size_t RecorderPace::room(std::size_t frame_bytes, Duration period) {
  const auto frames = static_cast<std::size_t>(kLongestStall / std::max(period, kLeastPeriod));
  const std::size_t most = SIZE_MAX / std::max<std::size_t>(frames, 1);
  return std::max(kLeastRoom, frames * std::min(frame_bytes, most));
}

}  // namespace jit
