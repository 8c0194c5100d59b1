// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <cstddef>
#include <map>

#include "gst/core/control/estimator.hpp"

namespace jit::service {

/// What a model takes for a batch of each size. Sizes that it has not had lie on a straight line
/// through those that it has: 32 ms for 1 and 46 ms for 8 give 38 ms for 4.
class BatchCosts {
 public:
  void add(std::size_t size, Duration cost);

  [[nodiscard]] bool known() const { return batches_ > 0; }
  /// Zero until known. After batches of only one size, all sizes are hoped to cost the same.
  [[nodiscard]] Duration of(std::size_t size) const;

 private:
  struct Size {
    Estimator cost;
    double level = 1;  ///< The value of `level_` at its last batch.
  };

  [[nodiscard]] double seconds_of(const Size& size) const;
  void fit();

  std::map<std::size_t, Size> sizes_;
  int batches_ = 0;
  /// A model that slows down for one size does so for all. This is the product of such changes.
  double level_ = 1;
  double base_ = 0;
  double slope_ = 0;
};

}  // namespace jit::service
