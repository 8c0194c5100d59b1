// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <cstdint>
#include <optional>

#include "gst/core/control/estimator.hpp"
#include "gst/core/control/messages.hpp"

namespace jit::service {

/// A camera's turns as its servers have told them. Over a long link a frame must leave before its
/// turn is told, and these show when that will be.
class ToldTurns {
 public:
  /// The turn of its frame with that `number`, which `waits` for it or else is served as it comes.
  void hear(std::uint64_t number, Time start, bool waits) {
    if (last_ && number < last_->number) return;
    if (last_ && number > last_->number)
      cycle_.add(bounded(start - last_->start, 1 / static_cast<double>(number - last_->number)));
    last_ = {number, start, waits};
  }

  /// Nothing unless its frames are kept waiting, since they then come as fast as they are served.
  [[nodiscard]] std::optional<Time> guess(std::uint64_t number) const {
    if (!last_ || !last_->waits || number <= last_->number) return std::nullopt;
    return last_->start + bounded(cycle_.mean(), static_cast<double>(number - last_->number));
  }

 private:
  struct Turn {
    std::uint64_t number;
    Time start;
    bool waits;
  };

  std::optional<Turn> last_;
  Estimator cycle_;
};

}  // namespace jit::service
