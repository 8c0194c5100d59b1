// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <optional>

#include "gst/core/time.hpp"

namespace jit {

/// The typical value of a noisy duration, such as a stage's cost or a camera's period.
///
/// It averages over jitter, shrugs off a lone outlier, and follows a step within two samples:
/// 20 21 150 20 stays near 20, and 20 21 150 150 gives 150.
class Estimator {
 public:
  void add(Duration sample);

  [[nodiscard]] bool known() const { return samples_ > 0; }
  /// Zero until known.
  [[nodiscard]] Duration mean() const { return mean_; }
  /// The mean distance of the samples from it.
  [[nodiscard]] Duration deviation() const { return deviation_; }
  /// The most that ordinary jitter explains.
  [[nodiscard]] Duration ceiling() const { return mean_ + reach(); }
  /// The mean, or the last sample if that may have been the start of a step up.
  [[nodiscard]] Duration cautious() const;

 private:
  struct Outlier {
    Duration value;
    Duration reach;  ///< As it was before this sample widened it.
  };

  [[nodiscard]] Duration reach() const;

  int samples_ = 0;
  Duration mean_{};
  Duration deviation_{};
  std::optional<Outlier> outlier_;
};

}  // namespace jit
