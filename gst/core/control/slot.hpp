// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <utility>

#include "gst/core/control/admission.hpp"
#include "gst/core/time.hpp"

namespace jit {

enum class Media : std::uint8_t {
  kPictures,    ///< Every frame stands alone.
  kCoded,       ///< Whole frames of video, which may depend on one another.
  kContinuous,  ///< Nothing can be left out: audio, text, packets, containers, byte streams.
  kUnknown,
};

enum class Skip : std::uint8_t { kAny, kKeyframe, kNever };

/// Some streams have no keyframe but their first. They resume at a recovery point once they have
/// been given this long to send one.
constexpr Duration kLongestFreeze = 10s;

/// What skipping needs to know of a frame.
struct FrameTraits {
  Time arrived;
  std::optional<Duration> presentation;
  std::size_t bytes = 0;
  bool delta = false;  ///< It cannot be decoded without earlier frames.
  bool recovery =
      false;  ///< A delta frame from which a decoder recovers, after some wrong pictures.
  bool last_resort =
      false;              ///< A recovery point that only ends a freeze. No stream is joined at it.
  bool open_gop = false;  ///< A keyframe at which a decoder keeps its older pictures.
  bool leading = false;   ///< It follows such a keyframe, and refers to pictures before that.
  bool header = false;    ///< It carries set-up that later keyframes may rely on.
  bool discont = false;   ///< Something is missing before it.
  /// Set by the slot: frames before this keyframe were lost, in a stream that may have open GOPs.
  /// A decoder that still holds older pictures would take them for the lost ones.
  bool needs_fresh_decoder = false;
  /// It completes the interlaced picture of the buffer before it, and shares that one's fate.
  bool second_field = false;

  /// Whether it will do for a consumer that has waited for a keyframe `since` then.
  [[nodiscard]] bool ends_freeze(Time since) const {
    return recovery && arrived - since > kLongestFreeze;
  }
};

/// Frames lost to one arrival.
struct Losses {
  unsigned superseded = 0;
  unsigned overflowed = 0;
  unsigned undecodable = 0;  ///< They depend on a frame that was lost.
};

/// Where a live source's frames wait at a gate, and the only place where they are skipped.
///
/// Passengers (events, say) keep their place among the frames, take no room and are never skipped.
template <class Item>
class Slot {
 public:
  /// The buffer for frames that cannot be skipped. Its count allows for bursts of RTP packets.
  static constexpr Duration kLongestWait = 2s;
  static constexpr std::size_t kMostFrames = 10'000;
  static constexpr std::size_t kMostBytes = std::size_t{128} << 20U;
  /// A recorder's buffer is bound by bytes. This is for buffers that have next to none.
  static constexpr std::size_t kMostRecordedFrames = 200'000;

  struct Entry {
    Item item;
    std::optional<FrameTraits> frame;  ///< Nothing for a passenger.
  };

  /// `period` is the source's usual time between frames. With `room`, which is for a recorder, no
  /// frame replaces another, and up to so many bytes wait for however long it takes.
  Losses offer(Item item, FrameTraits frame, Skip skip, Duration period,
               std::optional<std::size_t> room = {}) {
    if (frame.second_field && !awaits_field_) return {.undecodable = 1};
    awaits_field_ = false;
    follow_stream(frame, skip);
    Losses losses;
    if (frame.delta && undecodable(frame)) {
      losses.undecodable = 1;
      discont_ |= frame.discont;
      return losses;
    }
    if (!frame.delta && !frame.second_field && !room && supersedes(frame, skip, period)) {
      losses.superseded = evict([&](const FrameTraits& old) {
        return skip == Skip::kAny || !old.header || frame.header;
      });
    }
    if (!frame.second_field && (room ? overflows(frame, *room) : full(frame))) {
      losses.overflowed = 1;
      discont_ = true;
      if (!broken_) broken_ = frame.arrived;
      return losses;
    }
    if (!frame.delta) {
      const bool after_loss = std::exchange(broken_, std::nullopt) || losses.superseded > 0;
      has_previous_gop_ = std::exchange(had_keyframe_, true) && !after_loss;
      resumed_at_ = after_loss ? frame.presentation : std::nullopt;
      frame.needs_fresh_decoder =
          after_loss && (reordered_ || frame.open_gop) && skip != Skip::kAny;
    }
    frame.discont |= std::exchange(discont_, false);
    awaits_field_ = !frame.second_field;
    ++frames_;
    bytes_ += frame.bytes;
    entries_.push_back({std::move(item), frame});
    return losses;
  }

  /// A live stream may be joined anywhere. Its frames are left out until one that a decoder can
  /// start from, for as long as a freeze may last.
  void join_stream(Time now) { joining_ = now; }

  void add_passenger(Item item) { entries_.push_back({std::move(item), std::nullopt}); }

  /// Null if empty.
  [[nodiscard]] const Entry* head() const { return entries_.empty() ? nullptr : &entries_.front(); }

  Entry take() {
    Entry entry = std::move(entries_.front());
    entries_.pop_front();
    if (entry.frame) forget(*entry.frame);
    return entry;
  }

  /// Skips every waiting frame, which is only safe under Skip::kAny. Returns how many.
  unsigned skip_all() {
    return evict([](const FrameTraits&) { return true; });
  }

  /// Likewise for the frames that have arrived before `horizon`, unless no later one waits.
  unsigned skip_before(Time horizon) {
    const auto next_picture = [](auto entry, const auto& end) {
      for (; entry != end; ++entry) {
        if (const auto& frame = entry->frame; frame && !frame->second_field) return frame->arrived;
      }
      return Time::max();
    };
    if (next_picture(entries_.begin(), entries_.end()) >= horizon) return 0;
    horizon = std::min(horizon, next_picture(entries_.rbegin(), entries_.rend()));
    return evict([horizon](const FrameTraits& old) { return old.arrived < horizon; });
  }

  /// Shows `unwanted` every entry, newest first, and removes the passengers that it picks.
  template <class Predicate>
  void shed_passengers(Predicate unwanted) {
    std::deque<Entry> kept;
    for (; !entries_.empty(); entries_.pop_back()) {
      Entry& entry = entries_.back();
      if (!unwanted(std::as_const(entry)) || entry.frame) kept.push_front(std::move(entry));
    }
    entries_ = std::move(kept);
  }

  [[nodiscard]] std::size_t frames() const { return frames_; }
  [[nodiscard]] std::size_t bytes() const { return bytes_; }
  [[nodiscard]] std::size_t passengers() const { return entries_.size() - frames_; }

 private:
  // Coded frames that wait for less than this many periods are a burst, not an overload.
  static constexpr int kBurstPeriods = 3;

  // Settles whether the frame counts as a delta frame, and whether a stream is joined at it.
  void follow_stream(FrameTraits& frame, Skip skip) {
    if (skip == Skip::kAny || (broken_ && frame.ends_freeze(*broken_))) frame.delta = false;
    if (joining_ &&
        (skip != Skip::kKeyframe || !frame.delta || (frame.recovery && !frame.last_resort) ||
         frame.arrived - *joining_ > kLongestFreeze)) {
      joining_.reset();
    }
    reordered_ |= frame.delta && frame.presentation && frame.presentation < last_presentation_;
    last_presentation_ = frame.presentation;
  }

  [[nodiscard]] bool undecodable(const FrameTraits& frame) const {
    // In an open GOP, frames that follow a keyframe but are shown before it use the previous GOP.
    const bool leading = resumed_at_ && frame.presentation && *frame.presentation < *resumed_at_;
    return broken_ || joining_ || leading || (frame.leading && !has_previous_gop_);
  }

  [[nodiscard]] bool supersedes(const FrameTraits& frame, Skip skip, Duration period) const {
    if (skip != Skip::kKeyframe) return skip == Skip::kAny;
    return longest_wait(frame.arrived) > kBurstPeriods * period || full(frame);
  }

  [[nodiscard]] bool full(const FrameTraits& frame) const {
    return frames_ > 0 && (frames_ >= kMostFrames || bytes_ + frame.bytes > kMostBytes ||
                           longest_wait(frame.arrived) > kLongestWait);
  }

  [[nodiscard]] bool overflows(const FrameTraits& frame, std::size_t room) const {
    return frames_ > 0 && (frames_ >= kMostRecordedFrames || bytes_ + frame.bytes > room);
  }

  [[nodiscard]] Duration longest_wait(Time now) const {
    // A header outlives the frames around it, so its age says nothing about the backlog.
    for (const Entry& entry : entries_) {
      if (entry.frame && !entry.frame->header) return now - entry.frame->arrived;
    }
    return 0ns;
  }

  template <class Predicate>
  unsigned evict(Predicate skippable) {
    bool skipped = false;  // The frame before.
    const unsigned count = std::erase_if(entries_, [&](const Entry& entry) {
      if (!entry.frame) return false;
      if (!entry.frame->second_field) skipped = skippable(*entry.frame);
      if (!skipped) return false;
      discont_ |= entry.frame->discont;
      forget(*entry.frame);
      return true;
    });
    awaits_field_ = awaits_field_ && !skipped;
    return count;
  }

  void forget(const FrameTraits& frame) {
    --frames_;
    bytes_ -= frame.bytes;
  }

  std::deque<Entry> entries_;
  std::size_t frames_ = 0;
  std::size_t bytes_ = 0;
  bool discont_ = false;
  bool awaits_field_ = false;   ///< The last frame was no second field, and has not been lost.
  std::optional<Time> broken_;  ///< Since when delta frames have lacked their references.
  std::optional<Time> joining_;
  bool reordered_ = false;
  bool had_keyframe_ = false;
  bool has_previous_gop_ = true;
  std::optional<Duration> last_presentation_;
  std::optional<Duration> resumed_at_;
};

}  // namespace jit
