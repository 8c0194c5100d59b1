// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <span>

#include "gst/core/coded/coded_frame.hpp"
#include "gst/core/control/cadence.hpp"

namespace jit {

/// Which pictures one consumer wants next.
struct PictureNeed {
  double rate = 0;  ///< Frames a second, if it wishes fewer than the stream has.
  Cadence cadence = {};
  Duration period{};        ///< The stream's, as the cadence is told it.
  Time wanted = {};         ///< When the consumer of a live stream will be free for a picture.
  std::uint64_t first = 0;  ///< The number of the first frame since it has joined.
  /// How far the decoder may fall behind before frames are skipped. Nothing unless it is live.
  std::optional<Duration> patience = {};
};

/// Chooses the frames of coded video that a decoder gets, so that it makes the wanted pictures and
/// as few others as it can.
///
/// Frames wait here, from their keyframe on. With GOPs of 30 frames at 30 a second:
///
/// | The consumers want | The decoder gets                                                  |
/// |--------------------|-------------------------------------------------------------------|
/// | Nothing            | Nothing                                                           |
/// | 1 a second         | Frame 0 of each GOP                                               |
/// | 2 a second         | Frames 0 to 15, less those before 15 that no other frame needs    |
///
/// A live stream's frames are decoded as they come if a later picture of their GOP will be wanted,
/// so that it is on time. A wrong guess costs time or work, and never a picture.
class DecodePlan {
 public:
  /// Frames are numbered from 0 as they are added.
  using Number = std::uint64_t;
  using Needs = std::span<const PictureNeed>;

  /// Beyond these the oldest frames are dropped, and decoding resumes at the next keyframe.
  static constexpr std::size_t kMostFrames = 4096;
  static constexpr std::size_t kMostBytes = std::size_t{128} << 20U;

  struct Step {
    enum class Action : std::uint8_t {
      kWait,
      kStart,   ///< Decode the frame. The decoder has not had those before it.
      kDecode,  ///< Decode the frame.
      kDrain,   ///< Have the decoder give up its pictures and forget all.
    };
    Action action = Action::kWait;
    Number frame = 0;
  };

  Number add(const CodedFrame& frame);
  /// Call take() for each picture of the last step first. If the stream `pauses`, no picture stays
  /// in the decoder.
  Step next(Needs needs, bool pauses);
  /// The decoder has made this frame's picture. False if it is of no use.
  bool take(Number frame, Needs needs);
  /// The decoder is gone. With `retry`, the next one gets the same frames. Otherwise it starts at
  /// the next keyframe.
  void lose_decoder(bool retry);

  /// The frames before this one are no longer needed.
  [[nodiscard]] Number first() const { return first_; }
  [[nodiscard]] Number end() const { return first_ + frames_.size(); }
  /// The time between keyframes, if those alone meet all the consumers' rates.
  [[nodiscard]] std::optional<Duration> keyframe_period(Needs needs) const;
  /// Whether a consumer at that rate gets every keyframe, while it gets nothing else.
  static bool takes_each_keyframe(Duration keyframe_period, double rate);

 private:
  struct Frame : CodedFrame {
    bool done = false;  ///< Its picture has been made or passed over.
  };
  /// What the needs come to.
  struct Demand {
    Needs needs;
    std::optional<Duration> keyframe_period;
  };

  [[nodiscard]] const Frame& at(Number number) const { return frames_[number - first_]; }
  [[nodiscard]] bool is_fed(Number number) const { return next_ && number < *next_; }
  [[nodiscard]] bool is_wanted(Number number, const Demand& demand) const;
  [[nodiscard]] std::optional<Number> first_wanted(const Demand& demand) const;
  [[nodiscard]] std::optional<Number> start_for(Number number) const;
  [[nodiscard]] std::optional<Number> start_for(Number wanted, const Demand& demand) const;
  [[nodiscard]] bool foresees_want(const Demand& demand) const;
  [[nodiscard]] std::optional<Number> first_held() const;
  Step begin();
  Step feed(const Demand& demand);
  Step drain();
  Step rest(bool drains);
  void drop_before(Number number);

  std::deque<Frame> frames_;
  Number first_ = 0;
  std::size_t bytes_ = 0;

  // The decoder.
  std::optional<Number> next_;       ///< The frame that it gets next. Nothing if it has had none.
  std::optional<CodedFrame> start_;  ///< The frame that it has started at, until the next keyframe.
  /// After a start at a recovery point, the pictures before this time may be wrong.
  std::optional<Duration> right_from_;
  bool repeats_start_ = false;
  bool draining_ = false;
  bool behind_ = false;  ///< It has had frames waiting ever since the last picture was taken.
  std::optional<Duration> drained_at_;  ///< The last picture that a drain has given in this GOP.

  // The stream.
  std::optional<CodedFrame> last_key_;
  Duration newest_{};           ///< The latest picture since that keyframe.
  std::deque<Duration> gops_;   ///< The lengths of the last few.
  bool needed_in_gop_ = false;  ///< A picture after the last keyframe has been wanted.
};

}  // namespace jit
