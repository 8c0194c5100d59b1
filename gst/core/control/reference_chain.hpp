// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <cstdint>

#include "gst/core/control/slot.hpp"

namespace jit {

/// Tells which frames of one stream can still be decoded when others have been left out.
class ReferenceChain {
 public:
  /// A frame has been left out.
  void cut() { state_ = State::kCut; }

  /// For each frame that is not left out, in order.
  bool can_decode(const FrameTraits& frame) {
    if (!frame.delta) state_ = state_ == State::kCut ? State::kFirstGop : State::kWhole;
    return state_ == State::kWhole || (state_ == State::kFirstGop && !frame.leading);
  }

 private:
  enum class State : std::uint8_t { kWhole, kCut, kFirstGop };

  State state_ = State::kWhole;
};

}  // namespace jit
