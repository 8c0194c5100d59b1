// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/core/control/estimator.hpp"

#include <algorithm>

namespace jit {
namespace {

// Averaging over 16 samples leaves a fifth of the jitter in the mean, and still follows drift.
constexpr int kMemory = 16;
// The deviation adapts faster, so that detection is keen again soon after an outlier.
constexpr int kDeviationMemory = 8;
// Three mean deviations are 2.4 standard ones: two such samples in a row, on one side, are chance
// about once in 7000.
constexpr int kOutlierDeviations = 3;
// A perfectly steady series must not take a small change, or scheduling noise, for a step.
constexpr double kLeastStepShare = 0.15;
constexpr Duration kLeastStep = 500us;
// Where ordinary jitter reaches this share of the mean, a lone outlier is seldom the start of a
// step.
constexpr double kWildShare = 0.4;

}  // namespace

void Estimator::add(Duration sample) {
  sample = non_negative(sample);
  if (!known()) {
    mean_ = sample;
    samples_ = 1;
    return;
  }

  const Duration error = sample - mean_;
  if (outlier_ && abs(error) > outlier_->reach && (sample > mean_) == (outlier_->value > mean_)) {
    // The earlier sample may straddle the step, so the later one stands alone.
    deviation_ = std::min(abs(sample - outlier_->value), scale(sample, kLeastStepShare)) / 2;
    mean_ = sample;
    samples_ = 1;
    outlier_.reset();
    return;
  }

  const Duration limit = reach();
  outlier_ = abs(error) > limit ? std::optional(Outlier{sample, limit}) : std::nullopt;
  samples_ = std::min(samples_ + 1, kMemory);
  mean_ += std::clamp(error, -limit, limit) / samples_;
  // Outliers count in full here, so those that recur become part of the usual jitter.
  deviation_ += (abs(error) - deviation_) / kDeviationMemory;
}

Duration Estimator::cautious() const {
  const bool telling =
      outlier_ && outlier_->reach < std::max(scale(mean_, kWildShare), 2 * kLeastStep);
  return telling ? std::max(mean_, outlier_->value) : mean_;
}

Duration Estimator::reach() const {
  return std::max({kOutlierDeviations * deviation_, scale(mean_, kLeastStepShare), kLeastStep});
}

}  // namespace jit
