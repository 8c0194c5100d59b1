// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/core/service/batch_costs.hpp"

#include <algorithm>

#include "gst/core/control/messages.hpp"

namespace jit::service {
namespace {

// A size is forgotten after so many batches of others, and may then be tried again.
constexpr std::uint64_t kBatchesRemembered = 100;
// With this many samples a size's own mean is better than the line, and has its full weight in it.
constexpr int kSettledSamples = 8;
// A settled mean that one batch moves by this share has made a step, which outdates all sizes.
constexpr double kCostStepShare = 0.15;

}  // namespace

void BatchCosts::add(std::size_t size, Duration cost) {
  if (++batches_ == 1) return;
  Size& own = sizes_[size];
  const Duration before = own.cost.mean();
  own.cost.add(std::clamp<Duration>(cost, 1us, kLongestDuration));
  const bool has_stepped = own.samples == kSettledSamples &&
                           abs(own.cost.mean() - before) > scale(before, kCostStepShare);
  own.samples = has_stepped ? 1 : std::min(own.samples + 1, kSettledSamples);
  own.last_batch = batches_;
  std::erase_if(sizes_, [&](const auto& each) {
    return batches_ - each.second.last_batch > (has_stepped ? 0 : kBatchesRemembered);
  });
  fit();
}

// By weighted least squares, with neither the slope nor the base below zero.
void BatchCosts::fit() {
  double count = 0;
  double mean_size = 0;
  double mean_cost = 0;
  for (const auto& [size, own] : sizes_) {
    count += own.samples;
    mean_size += own.samples * static_cast<double>(size);
    mean_cost += own.samples * to_seconds(own.cost.mean());
  }
  mean_size /= count;
  mean_cost /= count;
  double spread = 0;
  double together = 0;
  for (const auto& [size, own] : sizes_) {
    const double offset = static_cast<double>(size) - mean_size;
    spread += own.samples * offset * offset;
    together += own.samples * offset * (to_seconds(own.cost.mean()) - mean_cost);
  }
  slope_ = sizes_.size() > 1 ? std::clamp(together / spread, 0.0, mean_cost / mean_size) : 0;
  base_ = mean_cost - slope_ * mean_size;
}

Duration BatchCosts::of(std::size_t size) const {
  const auto own = sizes_.find(size);
  if (own != sizes_.end() && own->second.samples == kSettledSamples) return own->second.cost.mean();
  return bounded(1s, on_line(size));
}

}  // namespace jit::service
