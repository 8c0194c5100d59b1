// SPDX-License-Identifier: LGPL-2.1-or-later

// When a live source counts as lost, when it is tried again, and where its timestamps go on.

#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "gst/core/time.hpp"

namespace jit {

/// Decides that a live source has been silent for too long.
///
/// It is given only the time in which the source could have delivered, in small steps. So a pause,
/// a pipeline that holds the source back and a process that was stopped all count for nothing.
class SilenceTimer {
 public:
  /// A new connection has been started.
  void begin_try() { try_ = {}; }

  /// `period` is what the stream's caps state, or zero.
  void frame(Duration period) {
    const Duration gap = try_.age ? try_.silent : 0ns;
    gaps_.longest = std::max(gaps_.longest, gap);
    try_ = {.age = try_.age.value_or(0ns) + gap};
    if (!young()) misses_ = 0;
    period_ = period;
  }

  /// True if the source is now lost. `timeout` is the user's, or zero for the automatic one.
  /// `buffering` is how long the source's jitter buffer may keep a frame.
  bool pass(Duration step, Duration timeout, Duration buffering) {
    try_.silent += step;
    gaps_.age += step;
    if (gaps_.age >= kGapMemory) gaps_ = {.earlier = gaps_.longest};
    if (try_.silent <= limit(timeout, buffering)) return false;
    const bool unproven = timeout > 0ns ? !try_.age : young();
    misses_ = unproven ? std::min(misses_ + 1, kMostMisses) : 0;
    return true;
  }

  [[nodiscard]] Duration silent() const { return try_.silent; }

  [[nodiscard]] Duration limit(Duration timeout, Duration buffering) const {
    if (timeout > 0ns) return try_.age ? timeout : stretched(timeout) + buffering;
    const Duration usual = kGapsToLoss * std::max({gaps_.longest, gaps_.earlier, period_});
    return std::max(young() ? stretched(kYoung) : kShortest, usual) + buffering;
  }

 private:
  /// TCP takes a few seconds to get over a glitch of a wireless network.
  static constexpr Duration kShortest = 5s;
  /// Until a connection has delivered for this long, its rhythm is unknown, and this is the limit.
  /// It also covers the wait for a first keyframe.
  static constexpr Duration kYoung = 10s;
  static constexpr int kGapsToLoss = 4;
  /// A gap is remembered for between one and two of these.
  static constexpr Duration kGapMemory = 600s;
  static constexpr int kMostMisses = 3;

  [[nodiscard]] bool young() const { return try_.age.value_or(0ns) < kYoung; }
  /// A source that times out again and again before it has shown its rhythm may just be slow. Its
  /// limit doubles each time, so that it is not cut off for ever.
  [[nodiscard]] Duration stretched(Duration limit) const { return limit * (1 << misses_); }

  struct Try {
    std::optional<Duration> age = {};  ///< From its first frame to its last.
    Duration silent{};
  };
  struct Gaps {
    Duration longest{};
    Duration earlier{};
    Duration age{};
  };

  Try try_;
  Gaps gaps_;
  Duration period_{};
  int misses_ = 0;
};

/// Notices that one connection's video goes on without its audio.
class AudioWatch {
 public:
  enum class Verdict : std::uint8_t { kFine, kStopped, kAbsent };

  void audio() {
    heard_ = true;
    alone_ = 0ns;
  }

  /// `held` says that the video waits downstream, maybe in a muxer that waits for the audio. But
  /// audio that has been heard may only have stopped because it shares the video's thread.
  Verdict pass(Duration step, Duration video_silent, bool held, Duration buffering) {
    if (held ? !heard_ : video_silent < kRecentVideo) alone_ += step;
    if (alone_ <= kLongestAlone + buffering) return Verdict::kFine;
    alone_ = 0ns;
    return heard_ ? Verdict::kStopped : Verdict::kAbsent;
  }

 private:
  static constexpr Duration kLongestAlone = 5s;
  static constexpr Duration kRecentVideo = 1s;

  bool heard_ = false;
  Duration alone_{};
};

/// The wait before a lost source's next try, given the last wait, which is zero after a frame.
constexpr Duration next_retry_delay(Duration last, bool login_refused) {
  // A glitch costs few frames, and a camera that stays away costs little work.
  constexpr Duration kFirst = 100ms;
  constexpr Duration kLongest = 2s;
  // Cameras lock an account that fails often, but some refuse all logins while they boot.
  constexpr Duration kLongestIfRefused = 30s;
  return login_refused ? std::clamp(2 * last, kLongest, kLongestIfRefused)
                       : std::clamp(2 * last, kFirst, kLongest);
}

/// Keeps the running time of a restarted source going forward, as muxers demand. Most sources stamp
/// by the pipeline's clock and need nothing, but some count from zero at each connection.
class Continuity {
 public:
  void restart() { offset_.reset(); }
  [[nodiscard]] bool decided() const { return offset_.has_value(); }

  /// For the first buffer after a restart, which would be stamped `due` by the clock.
  Duration decide(Duration stamped, Duration due) {
    const bool fits = (!last_ || stamped > *last_) && stamped > due - kLongestLag;
    offset_ = fits ? 0ns : std::max(due, last_ ? *last_ + kStep : 0ns) - stamped;
    return *offset_;
  }

  void pass(Duration stamped) {
    const Duration shifted = stamped + offset_.value_or(0ns);
    last_ = std::max(last_.value_or(shifted), shifted);
  }

 private:
  /// More than a decoder's delay explains.
  static constexpr Duration kLongestLag = 2s;
  /// Enough to tell two frames apart in any container's time scale.
  static constexpr Duration kStep = 40ms;

  std::optional<Duration> offset_ = 0ns;
  std::optional<Duration> last_;
};

}  // namespace jit
