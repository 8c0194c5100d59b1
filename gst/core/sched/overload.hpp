// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>

#include "gst/core/control/messages.hpp"

namespace jit {

/// Finds the live streams that gain by taking turns, from what their threads have done.
///
/// Those are streams that only compute, and want more than their share of the processors. One that
/// waits for an accelerator, or needs little, runs free. If turns cost rate after all, it gives
/// them up for a while.
class Overload {
 public:
  /// Gates and stages report this often at most.
  static constexpr Duration kReportInterval = 250ms;

  using StageId = const void*;

  struct Supply {
    Duration period{};  ///< The least time between its frames.
    double weight = 1;
    bool can_wait = false;  ///< A fresher frame replaces one that is kept waiting.
    std::uint64_t admitted = 0;
  };

  /// What a stage's thread has done since some time.
  struct Usage {
    Time since;
    std::uint64_t frames = 0;  ///< That the gate has admitted meanwhile. Not zero.
    Duration working{};
    Duration computing{};  ///< The part of that on a processor...
    Duration queuing{};    ///< ...and waiting for one.
  };

  void set_processors(std::size_t processors) { processors_ = processors; }
  [[nodiscard]] std::size_t processors() const { return processors_; }

  void describe(Time now, UnitId gate, const Supply& supply);
  /// Its camera is still there.
  void note_frame(Time now, UnitId gate);
  /// It is ignored unless the gate has described itself.
  void report(Time now, UnitId gate, StageId id, const Usage& usage);
  void forget(UnitId gate, StageId stage);
  void leave(UnitId gate);

  /// The time between the stream's turns. Zero if it runs free.
  [[nodiscard]] Duration turn(UnitId gate) const;
  [[nodiscard]] bool crowded() const { return crowded_; }

 private:
  /// For each frame of the gate's.
  struct Stage {
    Duration computing{};
    Duration sleeping{};
    Duration sleep_past_queuing{};
    Duration last_sleep{};
    std::optional<Duration> computing_when_free;
    std::uint64_t admitted = 0;  ///< The gate's count at the last report.
  };
  struct Stream {
    Supply supply;
    Time heard;
    std::map<StageId, Stage> stages;
    Duration turn{};
  };
  struct Need {
    UnitId gate = 0;
    double weight = 1;
    double processors = 0;  ///< At its full rate.
    Duration frame{};
    bool computes = false;
  };
  /// What the streams that take turns have done since the last verdict.
  struct Trial {
    Time begins;
    bool first = true;
    Duration computing{};
    Duration queuing{};
    Duration expected{};  ///< Of the computing, by what frames took before.
  };

  static std::optional<Need> need_of(Time now, UnitId gate, Stream& stream);
  [[nodiscard]] std::map<UnitId, Duration> find_turns(Time now);
  void review(Time now);
  void judge(Time now, const Stage& stage, const Usage& usage);

  std::size_t processors_ = 1;
  std::map<UnitId, Stream> streams_;
  bool crowded_ = false;
  Time next_review_;
  Trial trial_;
  Duration rest_{};
  Time rests_until_;
};

}  // namespace jit
