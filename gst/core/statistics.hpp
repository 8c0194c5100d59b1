// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// Means and percentiles, so that the stats of elements, the tracer and the tool agree on them.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "gst/core/time.hpp"

namespace jit {

/// Nothing for a count of 0.
inline std::optional<Duration> mean(Duration sum, std::uint64_t count) {
  if (count == 0) return std::nullopt;
  return Duration(static_cast<std::uint64_t>(sum.count()) / count);
}

/// The mean of a duration that `part` takes from each item, or 0 if there is none.
Duration mean_of(const auto& items, const auto& part) {
  // A double does not overflow, and is exact up to a sum of 104 days.
  std::chrono::duration<double, std::nano> sum{};
  for (const auto& item : items) sum += std::invoke(part, item);
  return items.empty() ? 0ns : std::chrono::duration_cast<Duration>(sum / std::ssize(items));
}

/// The place of the p99 among sorted values, from 1 on: 99 of 100, and 50 of 50.
constexpr std::uint64_t p99_rank(std::uint64_t count) { return count - count / 100; }

/// Its arguments are those of mean_of().
Duration p99_of(const auto& items, const auto& part) {
  if (items.empty()) return 0ns;
  std::vector<Duration> values(items.size());
  std::ranges::transform(items, values.begin(), part);
  const auto p99 = values.begin() + static_cast<std::ptrdiff_t>(p99_rank(values.size()) - 1);
  std::ranges::nth_element(values, p99);
  return *p99;
}

/// Counts any number of durations in bins that are 2% apart: 1400 from 1 µs to a week.
class Histogram {
 public:
  void add(Duration value) {
    const double seconds = to_seconds(std::max<Duration>(value, 1us));
    ++bins_[static_cast<int>(std::ceil(std::log(seconds) / kStep))];
    max_ = std::max(max_, value);
    ++count_;
  }

  [[nodiscard]] std::optional<Duration> p99() const {
    std::uint64_t seen = 0;
    for (const auto& [bin, count] : bins_) {
      seen += count;
      if (seen >= p99_rank(count_)) return std::min(scale(1s, std::exp(bin * kStep)), max_);
    }
    return std::nullopt;
  }

 private:
  static constexpr double kStep = 0.02;

  std::map<int, std::uint64_t> bins_;
  std::uint64_t count_ = 0;
  Duration max_{};
};

}  // namespace jit
