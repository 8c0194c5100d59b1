// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <algorithm>
#include <cstddef>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "gst/core/time.hpp"

namespace jit {

/// Chooses the lowest of a camera's frame rates that still serves the bottleneck well.
///
/// A frame waits for half a camera period on average. So for a bottleneck of 250 ms, a camera at 10
/// frames a second in place of 30 costs 33 ms and no results, and saves two thirds of its traffic.
/// Each change stops capture for a moment, so the rate falls late and rises at once.
class CaptureRate {
 public:
  struct Need {
    Duration bottleneck{};  ///< Its time per frame. Zero if every frame is wanted.
    double max_rate = 0;    ///< Frames a second. Zero for no limit.
  };

  /// The camera runs at the last of these rates, which ascend, and may be asked for the others.
  void restart(Time now, std::vector<double> rates) {
    if (step_ + 1 < rates_.size()) note_rise(now);
    rates_ = std::move(rates);
    step_ = rates_.empty() ? 0 : rates_.size() - 1;
    lull_.reset();
  }

  /// Call with each frame, and with no need while that is unknown. Returns the index of the rate to
  /// change to, if any.
  std::optional<std::size_t> observe(Time now, const std::optional<Need>& need) {
    if (!need || rates_.empty()) {
      lull_.reset();
      return std::nullopt;
    }
    const std::size_t ample = lowest_for(*need, kAmpleFrames);
    if (lowest_for(*need, kFewestFrames) > step_) {
      note_rise(now);
      return move_to(ample);
    }
    if (ample >= step_) {
      lull_.reset();
      return std::nullopt;
    }
    if (!lull_) lull_ = {now, ample};
    lull_->step = std::max(lull_->step, ample);
    if (now - lull_->since < patience_) return std::nullopt;
    fell_ = now;
    return move_to(lull_->step);
  }

  /// Camera frames for each that the bottleneck takes. With two, the mean wait is a quarter of its
  /// time. The rate is kept down to the second figure, so that jitter moves nothing.
  static constexpr double kAmpleFrames = 2;
  static constexpr double kFewestFrames = 1.5;
  /// How long a lower rate must have been enough. It doubles whenever a fall is soon taken back.
  static constexpr Duration kLeastPatience = 5s;
  static constexpr Duration kMostPatience = 160s;
  static constexpr Duration kSoon = 60s;

 private:
  /// A time throughout which a lower step would have been enough.
  struct Lull {
    Time since;
    std::size_t step;
  };

  // 30000/1001 is as good as 30.
  static constexpr double kNearEnough = 0.998;

  [[nodiscard]] std::size_t lowest_for(const Need& need, double frames) const {
    double rate = need.bottleneck > 0ns ? frames / to_seconds(need.bottleneck)
                                        : std::numeric_limits<double>::infinity();
    if (need.max_rate > 0) rate = std::min(rate, need.max_rate);
    const auto enough = std::lower_bound(rates_.begin(), rates_.end() - 1, rate * kNearEnough);
    return static_cast<std::size_t>(enough - rates_.begin());
  }

  void note_rise(Time now) {
    if (const std::optional<Time> fell = std::exchange(fell_, std::nullopt))
      patience_ = now - *fell < kSoon ? std::min(2 * patience_, kMostPatience) : kLeastPatience;
  }

  std::size_t move_to(std::size_t step) {
    step_ = step;
    lull_.reset();
    return step;
  }

  std::vector<double> rates_;
  std::size_t step_ = 0;
  std::optional<Lull> lull_;
  std::optional<Time> fell_;
  Duration patience_ = kLeastPatience;
};

}  // namespace jit
