// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/core/service/batch_costs.hpp"

#include <algorithm>

#include "gst/core/control/messages.hpp"

namespace jit::service {

void BatchCosts::add(std::size_t size, Duration cost) {
  // The first batch may include loading the model.
  if (batches_ == 1) sizes_.clear();
  batches_ = std::min(batches_ + 1, 2);
  Size& own = sizes_[size];
  const double before = seconds_of(own);
  own.cost.add(std::clamp<Duration>(cost, 1us, kLongestDuration));
  if (before > 0) level_ *= to_seconds(own.cost.mean()) / before;
  own.level = level_;
  fit();
}

double BatchCosts::seconds_of(const Size& size) const {
  return to_seconds(size.cost.mean()) * level_ / size.level;
}

// By least squares, with neither the slope nor the base below zero.
void BatchCosts::fit() {
  const auto count = static_cast<double>(sizes_.size());
  double mean_size = 0;
  double mean_cost = 0;
  for (const auto& [size, own] : sizes_) {
    mean_size += static_cast<double>(size) / count;
    mean_cost += seconds_of(own) / count;
  }
  double spread = 0;
  double together = 0;
  for (const auto& [size, own] : sizes_) {
    const double offset = static_cast<double>(size) - mean_size;
    spread += offset * offset;
    together += offset * (seconds_of(own) - mean_cost);
  }
  slope_ = sizes_.size() > 1 ? std::clamp(together / spread, 0.0, mean_cost / mean_size) : 0;
  base_ = mean_cost - slope_ * mean_size;
}

Duration BatchCosts::of(std::size_t size) const {
  const auto known = sizes_.find(size);
  return bounded(1s, known != sizes_.end() ? seconds_of(known->second)
                                           : base_ + slope_ * static_cast<double>(size));
}

}  // namespace jit::service
