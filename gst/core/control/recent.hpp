// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>

#include "gst/core/statistics.hpp"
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
    std::uint64_t count = 1;  ///< What it adds to the rate.
  };
  struct Summary {
    double rate = 0;
    Duration age_mean{};
    Duration age_p99{};
    Duration waiting{};
    Duration working{};
    Staleness::Summary staleness{};  ///< It also covers the time since the last result.
  };

  void add(const Result& result);
  /// Takes the last result back. There must be one.
  void retract() { results_.pop_back(); }
  [[nodiscard]] Summary summary(Time now) const;

 private:
  [[nodiscard]] Staleness::Summary staleness(Time now) const;

  std::deque<Result> results_;
  std::optional<Result> expired_;  ///< The one before those. A stall may have followed it.
};

}  // namespace jit
