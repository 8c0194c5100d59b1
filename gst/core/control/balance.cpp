// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/core/control/balance.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

namespace jit {
namespace {

// The promise is 3% over the least staleness. The last 1% is left for the errors of the model,
// unless it buys much rate: the slack grows to 3% as the gain in rate goes from 10 to 20%.
constexpr double kMinSlack = 1.02;
constexpr double kMaxSlack = 1.03;
constexpr double kLargeGain = 0.1;
// The slack also spends at most this share of the gain over leaky queues.
constexpr double kMaxGainSpent = 0.75;
// Where the stages nearly fill the camera's period, leaky queues are themselves close to the least.
constexpr double kKeepingUpSlack = 1.01;
// A leaky queue at each stage keeps frames waiting at the other stages too, by about this share of
// what their work exceeds the bottleneck's.
constexpr double kLeakyWaitShare = 0.125;
// With jitter that mixes the phases, the least staleness is at a wait of a third of a camera
// period. Of thresholds that give the same rate, the one nearest to that is the safest.
constexpr double kFreshestWait = 1.0 / 3;
constexpr double kTieShare = 0.002;
// A join idles whenever any of its cameras passes a frame over, and a set is only as fresh as its
// oldest part. So each admits any frame that waits for under this share of its period.
constexpr double kMinJoinedWait = 0.5;

constexpr std::size_t kErrorsKept = 64;
constexpr std::size_t kFramesPlayed = 2 * kErrorsKept;
constexpr int kThresholds = 24;
// It chooses anew after this many frames, or when a period has moved by this share of the camera's.
constexpr std::size_t kFramesPerChoice = 8;
constexpr double kMovedShare = 0.1;
// A bottleneck whose time has changed by this factor does other work.
constexpr double kOtherWork = 1.5;
// Waking a thread adds up to about this much to any cost.
constexpr double kWakeSeconds = 0.0006;

}  // namespace

void Balance::observe(const Path& path, Duration error) {
  // Neither a stall nor the errors of other work say anything about this work's jitter.
  if (std::max(path.period, path_.period) > scale(std::min(path.period, path_.period), kOtherWork))
    errors_ = {0};
  else if (abs(error) < path.period)
    errors_.push_back(to_seconds(error));
  if (errors_.size() > kErrorsKept) errors_.pop_front();
  const Duration moved =
      std::max(abs(path.camera_period - path_.camera_period), abs(path.period - path_.period));
  if (++unplayed_ < kFramesPerChoice && moved <= scale(path.camera_period, kMovedShare)) return;
  unplayed_ = 0;
  path_ = path;
  max_wait_.reset();
  // The paths into a join fall into step first.
  if (path.joined && errors_.size() < kErrorsKept / 2) return;
  // A forecast that is always too early, as when its messages get lost, keeps no frame waiting.
  bias_ = std::reduce(errors_.begin(), errors_.end()) / static_cast<double>(errors_.size());
  max_wait_ = scale(1s, choose());
}

// Times count from the capture of the last admitted frame.
Balance::Played Balance::play(double threshold, bool sees_bottleneck) const {
  const double camera = to_seconds(path_.camera_period);
  const double period = to_seconds(path_.period);
  double waited = 0;
  double area = 0;
  double span = 0;
  for (std::size_t frame = 0; frame < kFramesPlayed; ++frame) {
    const double error = errors_[frame % errors_.size()] - bias_;
    const double foreseen = waited + period + kWakeSeconds * static_cast<double>(frame % 3) / 2;
    const double known = foreseen + (sees_bottleneck ? error : 0);
    const double captured = camera * std::max(1.0, std::ceil((known - threshold) / camera));
    const double started = std::max(captured, foreseen + error);
    const double gap = started - waited;
    area += gap * (waited + gap / 2);
    span += gap;
    waited = started - captured;
  }
  return {threshold, to_seconds(path_.delay) + area / span, kFramesPlayed / span};
}

double Balance::choose() const {
  const double camera = to_seconds(path_.camera_period);
  const double others = to_seconds(non_negative(path_.delay - path_.period));
  // Thresholds are tried up to a camera period, and as far below zero as errors go unseen.
  double range = 0;
  for (const double error : errors_)
    range += 2 * std::abs(error - bias_) / static_cast<double>(errors_.size());
  if (path_.sees_bottleneck) range = 0;
  // Any lower, and the frame would be sent after the bottleneck has been seen to free.
  const double lowest = path_.joined ? kMinJoinedWait * camera
                                     : std::clamp(kFreshestWait * camera - others, -range, 0.0);
  std::vector<Played> tried;
  for (int step = 1; step <= kThresholds; ++step) {
    tried.push_back(
        play(std::lerp(lowest, camera, 1.0 * step / kThresholds), path_.sees_bottleneck));
  }

  const Played freshest = std::ranges::min(tried, {}, &Played::staleness);
  const double least = freshest.staleness;
  const double leaky = play(camera, true).staleness +
                       kLeakyWaitShare * std::max(others - to_seconds(path_.period), 0.0);
  // Stages that keep up on average are given every frame, unless that is clearly staler.
  const bool keeps_up = path_.period <= path_.camera_period;
  const double most =
      keeps_up ? kKeepingUpSlack * least : std::max(std::lerp(least, leaky, kMaxGainSpent), least);
  const double safest = keeps_up ? camera : kFreshestWait * camera;
  const auto merit = [&](const Played& each) {
    const double gain = each.rate / freshest.rate - 1;
    const double slack =
        std::lerp(kMinSlack, kMaxSlack, std::clamp(gain / kLargeGain - 1, 0.0, 1.0));
    const double limit = std::min(most, slack * least);
    const double distance = std::abs(each.threshold - safest) / (camera + range);
    return each.staleness <= limit ? each.rate * (1 - kTieShare * distance) : 0;
  };
  return std::ranges::max(tried, {}, merit).threshold;
}

}  // namespace jit
