// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>

namespace jit {

/// Tells a stream that has stopped from one that is slow, by looking at it once a second.
///
/// It counts looks and not time, so a process that was suspended finds nothing wrong. A stream of
/// 30 frames a second is overdue after 5 looks, and one with a frame every 8 s after 21.
class StallTimer {
 public:
  /// A shorter stall is no news.
  static constexpr int kLeast = 5;
  /// Until a stream has shown its pace. A detector loads its model, and a camera connects.
  static constexpr int kAtFirst = 30;

  /// The stream has `moved` since the last look. If not, a frame may be `owed`.
  void look(bool moved, bool owed) {
    if (moved) stalls_.at(moves_++ % stalls_.size()) = stalled_;
    stalled_ = !moved && owed ? stalled_ + 1 : 0;
  }

  /// The looks in a row that have found a frame owed.
  [[nodiscard]] int stalled() const { return stalled_; }
  [[nodiscard]] bool overdue() const {
    return stalled_ >= std::max(moves_ < kMovesToLearn ? kAtFirst : kLeast,
                                kMargin * std::ranges::max(stalls_));
  }

 private:
  static constexpr int kMargin = 3;
  /// Events come first, and two frames then show a gap.
  static constexpr std::size_t kMovesToLearn = 3;

  std::array<int, 8> stalls_{};  ///< Before each of the last moves.
  std::size_t moves_ = 0;
  int stalled_ = 0;
};

}  // namespace jit
