// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>

#include "gst/core/control/estimator.hpp"

namespace jit::service {

/// What a model takes for a batch of each size, by its recent batches. Sizes that it has not had
/// lie on a straight line through those that it has: 32 ms for 1 and 46 ms for 8 give 38 ms for 4.
class BatchCosts {
 public:
  /// The first batch does not count, since it may include loading the model.
  void add(std::size_t size, Duration cost);

  [[nodiscard]] bool known() const { return !sizes_.empty(); }
  /// Zero until known.
  [[nodiscard]] Duration of(std::size_t size) const;
  /// In seconds. It is less noisy than of(), and so better for comparing sizes. After batches of
  /// only one size, all sizes are hoped to cost the same.
  [[nodiscard]] double on_line(std::size_t size) const {
    return base_ + slope_ * static_cast<double>(size);
  }
  /// The line is trusted up to twice the largest recent batch.
  [[nodiscard]] std::size_t reach() const { return known() ? 2 * sizes_.rbegin()->first : 1; }
  /// All recent batches had this size, so only another one would show the slope.
  [[nodiscard]] bool knows_only(std::size_t size) const {
    return sizes_.size() == 1 && sizes_.contains(size);
  }

 private:
  struct Size {
    Estimator cost;
    int samples = 0;
    std::uint64_t last_batch = 0;
  };

  void fit();

  std::map<std::size_t, Size> sizes_;
  std::uint64_t batches_ = 0;
  double base_ = 0;
  double slope_ = 0;
};

}  // namespace jit::service
