// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <cstddef>
#include <deque>

#include "gst/core/time.hpp"

namespace jit {

/// A stage's last results, for its statistics.
class Recent {
 public:
  /// Figures cover this long before the last result, and at most this many results.
  static constexpr Duration kSpan = 5s;
  static constexpr std::size_t kMostResults = 1000;

  struct Result {
    Time done;
    Duration age{};
    Duration waiting{};
    Duration working{};
  };
  struct Summary {
    double rate = 0;
    Duration age_mean{};
    Duration age_p99{};
    Duration waiting{};
    Duration working{};
  };

  void add(const Result& result);
  [[nodiscard]] Summary summary(Time now) const;

 private:
  std::deque<Result> results_;
};

}  // namespace jit
