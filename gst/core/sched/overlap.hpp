// SPDX-License-Identifier: LGPL-2.1-or-later

#pragma once

#include <cstddef>
#include <map>
#include <optional>

#include "gst/core/control/unit.hpp"

namespace jit {

/// Finds how many of one camera's stages should work at once.
///
/// Stages that compute slow one another when they wait for a processor, and also when they share a
/// core or the memory bus, which the kernel does not report. Three stages of 60 ms on one processor
/// give the same rate with one frame in flight as with three, at a third of the latency. So this
/// measures the staleness at the present limit, now and then tries the next lower or higher one,
/// and keeps the better. It does nothing until the stages are seen to compete.
///
/// The limits are 1, 1.5, 2, 3 and so on. Under 1.5 the next frame starts shortly before the last
/// is done. That suits a detector that fills all processors, before an encoder that leaves some
/// idle.
class Overlap {
 public:
  using StageId = const void*;

  /// The stages compete, with `busy` of them at work on average.
  void suspect(Time now, double busy, std::size_t processors);
  /// What a frame takes in all stages together, and in the slowest.
  void set_work(Duration work, Duration slowest, StageId slowest_stage);
  /// Whether it needs to hear of the calls below.
  [[nodiscard]] bool measuring() const { return top_ > 0; }
  /// They compete no more. It goes on for as long as a limit is the fresher.
  void relax();

  /// The stage has a frame, and should be done with it by then.
  void occupy(StageId stage, Time until) { busy_[stage] = until; }
  /// True if that may have opened the window.
  bool vacate(Time now, StageId stage);
  /// The stage has done with a frame.
  void result(Time now, StageId stage, Time captured);
  void forget(StageId stage);

  /// Both are nothing if there is no limit.
  [[nodiscard]] std::optional<double> limit() const {
    return limited() ? std::optional(level_.limit) : std::nullopt;
  }
  [[nodiscard]] std::optional<Window> window() const;

 private:
  /// The staleness of one stage's results, in seconds, weighted towards the recent ones.
  struct Score {
    void add(Time now, Time captured);
    [[nodiscard]] double mean() const { return span > 0 ? area / span : 0; }
    /// Of that mean.
    [[nodiscard]] double variance() const;

    std::optional<Time> last_result;
    Time last_capture;
    double count = 0;
    double span = 0;
    double area = 0;
    double squares = 0;
  };
  struct Level {
    /// That of the stalest stage, which is the last one.
    [[nodiscard]] Score score() const;

    double limit = 0;  ///< From 1 to `top_`.
    std::map<StageId, Score> scores = {};
  };

  [[nodiscard]] bool limited() const { return level_.limit < top_; }
  [[nodiscard]] bool full() const;
  [[nodiscard]] std::optional<Duration> work_after(StageId stage) const;
  [[nodiscard]] bool may_stagger() const;
  [[nodiscard]] std::optional<Time> opens() const;
  [[nodiscard]] double neighbour() const;
  void consider_trial(Time now, const Score& score);
  void judge(Time now, const Score& score, Level& rival);
  void change_to(Time now, Level& other);

  double top_ = 0;  ///< The limit that stands for none.
  std::size_t processors_ = 1;
  Level level_;
  Time since_;
  std::optional<Level> rival_;  ///< During a trial, the level that is not in force.
  bool goes_down_ = true;       ///< Of this trial, or of the next.
  double rest_ = 0;             ///< The count of results at which the next trial begins.
  double patience_ = 1;
  double settled_at_ = 0;  ///< The staleness at the last verdict.

  Duration work_{};
  Duration lead_{};  ///< How long before a frame is done the next may start, under 1.5.
  StageId slowest_ = nullptr;
  std::map<StageId, Time> busy_;
  std::map<StageId, Duration> ages_;  ///< The mean age of the frames that each has done with.
  Time room_since_;
};

}  // namespace jit
