// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <algorithm>
#include <deque>
#include <optional>
#include <utility>
#include <vector>

#include "gst/core/coded/coded_frame.hpp"

namespace jit {

/// The recent past of a stream, from the last frame that is old enough and can be started at.
template <class Item>
class History {
 public:
  /// Timestamps that go further back have been restarted, and what came before is forgotten.
  static constexpr Duration kLongestStepBack = 1s;
  /// A stream with no keyframe for this long is started wherever it can be.
  static constexpr Duration kLongestGop = 30s;
  /// For buffers that have next to no bytes.
  static constexpr std::size_t kMostFrames = 100'000;

  /// A frame with no time goes by how much later than the last one it has arrived.
  void add(Item item, const CodedFrame& frame) {
    if (frame.at && newest_ && *newest_ - *frame.at > kLongestStepBack) *this = {};
    const Duration at = frame.at.value_or(newest_ ? *newest_ + (frame.arrived - arrived_) : 0ns);
    newest_ = std::max(newest_.value_or(at), at);
    arrived_ = frame.arrived;
    if (frame.is_key()) last_key_ = at;
    if (frame.is_key() ||
        (frame.entry != EntryPoint::kNone && (!last_key_ || at - *last_key_ > kLongestGop)))
      runs_.push_back({frame, at});
    if (runs_.empty()) return;
    Run& run = runs_.back();
    run.frames.emplace_back(std::move(item), frame.leads(run.entry));
    run.bytes += frame.bytes;
    bytes_ += frame.bytes;
    ++frames_;
  }

  /// Keeps what it takes to start at `since`, within `room` bytes. False if that is too little.
  bool trim(Duration since, std::size_t room) {
    while (runs_.size() > 1 && runs_[1].at <= since) drop_oldest();
    const auto overflows = [&] { return bytes_ > room || frames_ > kMostFrames; };
    const bool fits = !overflows();
    while (overflows()) drop_oldest();
    return fits;
  }

  /// When its first and its latest frame are shown.
  [[nodiscard]] std::optional<Duration> start() const {
    return runs_.empty() ? std::nullopt : std::optional(runs_.front().at);
  }
  [[nodiscard]] Duration newest() const { return newest_.value_or(0ns); }

  /// All that can be decoded, in order.
  [[nodiscard]] std::vector<Item> items() const {
    std::vector<Item> all;
    for (const Run& run : runs_) {
      for (const auto& [item, leading] : run.frames) {
        if (!leading || &run != &runs_.front()) all.push_back(item);
      }
    }
    return all;
  }

 private:
  /// The frames from one entry up to the next.
  struct Run {
    CodedFrame entry;
    Duration at{};
    std::vector<std::pair<Item, bool>> frames = {};  ///< With whether each needs the run before.
    std::size_t bytes = 0;
  };

  void drop_oldest() {
    bytes_ -= runs_.front().bytes;
    frames_ -= runs_.front().frames.size();
    runs_.pop_front();
  }

  std::deque<Run> runs_;
  std::size_t bytes_ = 0;
  std::size_t frames_ = 0;
  std::optional<Duration> newest_;
  Time arrived_;
  std::optional<Duration> last_key_;
};

}  // namespace jit
