// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>

#include "gst/core/control/messages.hpp"

namespace jit {

/// Outputs per input of something that drops or multiplies frames, over its last few yields.
///
/// It is fed running totals, so a missed observation costs nothing.
class Gain {
 public:
  /// Call when `outputs` has grown. Several calls for one input count as one yield.
  void observe(std::uint64_t inputs, std::uint64_t outputs) {
    if (!marks_.empty() && (inputs < marks_.back().inputs || outputs < marks_.back().outputs)) {
      marks_.clear();
    }
    if (!marks_.empty() && inputs == marks_.back().inputs) marks_.pop_back();
    marks_.push_back({inputs, outputs});
    if (marks_.size() > kYields + 1) marks_.pop_front();
  }

  /// One until two yields have been seen.
  [[nodiscard]] double value() const {
    if (marks_.size() < 2 || marks_.back().outputs == marks_.front().outputs) return 1;
    return static_cast<double>(marks_.back().outputs - marks_.front().outputs) /
           static_cast<double>(marks_.back().inputs - marks_.front().inputs);
  }

  void reset() { marks_.clear(); }

 private:
  // Enough to average an irregular pattern, and few enough to forget a closed valve soon.
  static constexpr std::size_t kYields = 6;

  struct Mark {
    std::uint64_t inputs;
    std::uint64_t outputs;
  };
  std::deque<Mark> marks_;
};

/// How many items come to a stage for each frame that the gate admits.
class ItemsPerFrame {
 public:
  /// `frame` is the gate's number for an item, if it still bears one, and `items` came before it.
  void observe(std::optional<std::uint64_t> frame, std::uint64_t items) {
    if (!frame) {
      reset();
    } else if (*frame > newest_ || newest_ - *frame > kLongestReordering) {
      newest_ = *frame;
      gain_.observe(*frame, items);
    }
  }
  [[nodiscard]] double value() const { return gain_.value(); }
  void reset() { gain_.reset(); }

 private:
  Gain gain_;
  std::uint64_t newest_ = 0;
};

}  // namespace jit
