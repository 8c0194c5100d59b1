// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>

#include "gst/core/control/messages.hpp"
#include "gst/core/sched/overlap.hpp"

namespace jit {

/// Finds the live streams that gain by taking turns, from what their threads have done.
///
/// Eight threads on two processors each take four times their work. If a Scheduler lets in two
/// streams at a time, the rate is the same and every frame runs straight through. That holds for
/// streams that only compute, and want more than their share of the processors. A stream that waits
/// for an accelerator, or needs little, runs free. If turns cost rate after all, all streams run
/// free for a while.
class Overload {
 public:
  /// Gates and stages report this often at most.
  static constexpr Duration kReportInterval = 250ms;

  using StageId = Overlap::StageId;

  struct Supply {
    Duration period{};  ///< The min time between the gate's frames.
    double weight = 1;
    bool can_wait = false;  ///< A fresher frame replaces one that is kept waiting.
    std::uint64_t admitted = 0;
    Duration bottleneck{};  ///< The time of the slowest stage that paces the gate.
  };

  /// What a stage's thread has done since some time.
  struct Usage {
    Time since;
    std::uint64_t frames = 0;  ///< That the gate has admitted meanwhile. Not zero.
    Duration working{};
    Duration computing{};  ///< The part of that on a processor...
    Duration queuing{};    ///< ...and waiting for one.
  };

  /// What a stream that takes turns gets.
  struct Share {
    Duration work{};    ///< Processor time for one frame, in all stages.
    Duration period{};  ///< From one turn to the next.
  };

  void set_processors(std::size_t processors) { processors_ = processors; }

  void describe(Time now, UnitId gate, const Supply& supply);
  /// The gate's camera still delivers.
  void note_frame(Time now, UnitId gate);
  /// Ignored unless the gate has described itself.
  void report(Time now, UnitId gate, StageId id, const Usage& usage);
  void forget(UnitId gate, StageId stage);
  void leave(UnitId gate);

  /// Nothing if the stream runs free.
  [[nodiscard]] std::optional<Share> share(UnitId gate) const;
  [[nodiscard]] bool crowded() const { return !shares_.empty(); }
  /// Null unless the stream runs free, and its own stages compete.
  [[nodiscard]] Overlap* overlap(UnitId gate);
  /// Whether any stream takes turns, or has such an overlap.
  [[nodiscard]] bool active() const { return crowded() || overlapping_; }
  /// All streams run free until then, since turns have cost rate.
  [[nodiscard]] Time rests_until() const { return rests_until_; }

 private:
  /// For each frame of the gate's.
  struct Stage {
    Duration working{};
    Duration computing{};
    Duration queuing{};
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
    Overlap overlap;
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

  std::optional<Need> need_of(Time now, UnitId gate, Stream& stream) const;
  [[nodiscard]] std::map<UnitId, Share> find_shares(Time now);
  void review(Time now);
  void review_overlap(Time now, Stream& stream) const;
  void judge(Time now, const Stage& stage, const Usage& usage);

  std::size_t processors_ = 1;
  std::map<UnitId, Stream> streams_;
  std::map<UnitId, Share> shares_;
  bool overlapping_ = false;
  Time next_review_;
  Trial trial_;
  Duration rest_{};
  Time rests_until_;
};

}  // namespace jit
