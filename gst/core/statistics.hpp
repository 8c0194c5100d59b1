// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// Means and percentiles, so that the stats of elements, the tracer and the tool agree on them.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <utility>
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

/// Bins of durations are 2% apart: there are 1400 from 1 µs to a week.
constexpr double kBinStep = 0.02;

inline int bin_of(Duration value) {
  const double seconds = to_seconds(std::max<Duration>(value, 1us));
  return static_cast<int>(std::ceil(std::log(seconds) / kBinStep));
}

/// In seconds.
inline double top_of_bin(int bin) { return std::exp(bin * kBinStep); }

/// Counts any number of durations in bounded memory.
class Histogram {
 public:
  void add(Duration value) {
    ++bins_[bin_of(value)];
    max_ = std::max(max_, value);
    ++count_;
  }

  [[nodiscard]] std::optional<Duration> p99() const {
    std::uint64_t seen = 0;
    for (const auto& [bin, count] : bins_) {
      seen += count;
      if (seen >= p99_rank(count_)) return std::min(scale(1s, top_of_bin(bin)), max_);
    }
    return std::nullopt;
  }

 private:
  std::map<int, std::uint64_t> bins_;
  std::uint64_t count_ = 0;
  Duration max_{};
};

/// The age of the newest result, over time. It rises with the clock and falls at each result:
/// results that are 100 ms old and 40 ms apart give a mean of 120 ms and a p99 of 139.6 ms.
/// Its memory is bounded.
class Staleness {
 public:
  struct Summary {
    Duration mean{};
    Duration p99{};  ///< It is exceeded for 1% of the time. Within 2%.

    bool operator==(const Summary&) const = default;
  };

  /// Time counts from the first result on. One that was captured before the newest changes nothing.
  void add(Time done, Duration age) {
    count_until(done);
    captured_ = std::max(captured_.value_or(Time::min()), done - age);
    counted_ = std::max(counted_.value_or(done), done);
  }

  /// The stream has ended or paused. Time counts again from the next result on.
  void stop(Time now) {
    count_until(now);
    captured_ = counted_ = std::nullopt;
  }

  /// Forgets the time until now, but not the newest result.
  void restart(Time now) {
    seconds_ = area_ = 0;
    ends_.clear();
    if (counted_) counted_ = std::max(*counted_, now);
  }

  /// Nothing if there has been no result.
  [[nodiscard]] std::optional<Summary> until(Time now) const {
    Staleness all = *this;
    all.count_until(now);
    if (all.seconds_ > 0) return Summary{rounded(all.area_ / all.seconds_), rounded(all.p99())};
    if (!captured_ || !counted_) return std::nullopt;
    return Summary{*counted_ - *captured_, *counted_ - *captured_};
  }

 private:
  // A rise from age a to age b spends max(b - x, 0) - max(a - x, 0) above x. So with each b added
  // and each a subtracted, the ends above x give the time above x as `sum - count * x`.
  struct Ends {
    double count = 0;
    double sum = 0;
  };

  static Duration rounded(double seconds) {
    return std::chrono::round<Duration>(std::chrono::duration<double>(seconds));
  }

  void count_until(Time now) {
    if (!captured_ || !counted_ || now <= *counted_) return;
    const Duration from = *counted_ - *captured_;
    const Duration to = now - *captured_;
    seconds_ += to_seconds(to - from);
    area_ += to_seconds(to - from) * (to_seconds(from) + to_seconds(to)) / 2;
    for (const auto& [age, sign] : {std::pair(from, -1), std::pair(to, 1)}) {
      Ends& ends = ends_[bin_of(age)];
      ends.count += sign;
      ends.sum += sign * to_seconds(age);
    }
    counted_ = now;
  }

  [[nodiscard]] double p99() const {
    const double allowed = seconds_ / 100;
    Ends above;
    for (const auto& [bin, ends] : ends_) {
      const double top = top_of_bin(bin);
      if (above.sum - above.count * top >= allowed) return (above.sum - allowed) / above.count;
      above.count += ends.count;
      above.sum += ends.sum;
      const double bottom = top_of_bin(bin - 1);
      if (above.sum - above.count * bottom < allowed) continue;
      // With no more peaks than troughs in and above the bin, there is no slope to solve for.
      return above.count > 0 ? std::min((above.sum - allowed) / above.count, top) : top;
    }
    return 0;
  }

  std::optional<Time> captured_;  ///< Of the newest result.
  std::optional<Time> counted_;   ///< The sums reach up to here.
  double seconds_ = 0;
  double area_ = 0;                           ///< The integral of the age.
  std::map<int, Ends, std::greater<>> ends_;  ///< By falling bin.
};

}  // namespace jit
