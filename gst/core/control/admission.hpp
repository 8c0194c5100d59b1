// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "gst/core/control/arrivals.hpp"
#include "gst/core/control/balance.hpp"
#include "gst/core/control/instants.hpp"
#include "gst/core/control/messages.hpp"
#include "gst/core/control/unit.hpp"

namespace jit {

enum class Tune : std::uint8_t { kBalanced, kLatency, kThroughput };

struct Settings {
  Policy policy = Policy::kPredictive;
  Tune tune = Tune::kBalanced;
  double max_rate = 0;  ///< Frames a second. Zero for no limit.
  double weight = 1;
};

/// Why a frame has come. Behind a broker, a gate further up may send only what some branch asks
/// for.
enum class Origin : std::uint8_t { kCamera, kOwnRequest, kOthersRequest };

/// The frame at the head of a gate's slot.
struct Candidate {
  Time arrived;
  bool replaceable = false;  ///< The source's next frame would take its place.
  Time captured = {};
  bool just_arrived = false;
  Origin origin = Origin::kCamera;
  bool passed_over = false;  ///< It was too early when it was last judged.
};

struct Verdict {
  enum class Limit : std::uint8_t { kNone, kFirstStage, kBottleneck, kRate, kProcessor };

  Limit limit = Limit::kNone;   ///< What keeps the frame out. With none, it goes in now.
  std::optional<Time> recheck;  ///< When to ask again if nothing else happens.
  bool leads = false;           ///< The gates that are aligned with this one must be told.
};

/// Decides when frames pass a gate.
///
/// A free-running camera cannot be triggered. With a 33 ms period and a bottleneck that wants its
/// next frame in 30 ms, the choice is this frame and 30 ms of waiting, or the next frame and 3 ms
/// of idling. `Tune` makes that choice.
class Admission {
 public:
  void configure(const Settings& settings) { settings_ = settings; }

  /// A live source has delivered a frame. See Arrivals.
  void frame_arrived(Time now, Time captured, Duration period) {
    arrivals_.add(now, captured, period);
  }
  /// Takes what the gate's own stage passes upstream.
  void receive(Time now, const Outbox& messages);

  /// Whether there is a join among the stages, and whether they end in a recording. That gains
  /// nothing from fresher frames, so its bottleneck never idles for one.
  void set_destinations(bool joined, bool recorded) {
    joined_ = joined;
    recorded_ = recorded;
  }

  void flush();

  /// For a live source: may this frame go in?
  [[nodiscard]] Verdict judge(Time now, const Candidate& frame, const Prospect& prospect) const;
  /// For a source that can be held back: when its next frame should arrive.
  [[nodiscard]] Time next_wanted(const Prospect& prospect) const;
  /// For a broker: when to ask for this gate's next frame. `one_waits` if the slot's will go in.
  [[nodiscard]] Wish appetite(const Prospect& prospect, bool one_waits) const;
  /// When `max_rate` lets the next frame in.
  [[nodiscard]] Time rate_allows() const;
  /// Returns the instant that the frame stands for: its capture, unless it follows another gate's.
  Time admitted(Time now, Time captured, const Prospect& prospect);

  /// Zero until two frames have arrived.
  [[nodiscard]] Duration source_period() const { return arrivals_.period(); }
  /// The least time between admitted frames, whatever the stages do.
  [[nodiscard]] Duration least_period() const { return std::max(source_period(), rate_interval()); }
  /// The time between admitted frames that the bottleneck and `max_rate` allow.
  [[nodiscard]] Duration pace() const;

 private:
  [[nodiscard]] Verdict predict(Time now, const Candidate& frame, const Prospect& prospect) const;
  [[nodiscard]] Verdict align(Time now, const Candidate& frame, const Prospect& prospect) const;
  [[nodiscard]] bool before_rate_slot(const Candidate& frame) const;
  [[nodiscard]] Time probe() const;
  [[nodiscard]] Duration tolerated_wait(const Prospect& prospect) const;
  [[nodiscard]] bool may_fall_behind(const Prospect& prospect) const;
  [[nodiscard]] Duration margin(const Prospect& prospect) const;
  [[nodiscard]] bool needs_head_start(const Prospect& prospect) const;
  [[nodiscard]] Time successor_overdue(const Candidate& frame) const;
  [[nodiscard]] Duration rate_interval() const;
  [[nodiscard]] Duration patience() const;
  [[nodiscard]] Time timer() const;

  Settings settings_;
  Arrivals arrivals_;
  Instants instants_;
  std::optional<Time> last_admission_;
  Duration answered_interval_{};
  std::optional<Time> rate_slot_;  ///< The last admission, on the grid of `max_rate`.
  Balance balance_;
  bool joined_ = false;
  bool recorded_ = false;
  Duration time_lost_{};  ///< What admissions have fallen behind the bottleneck's own pace.
  Time foreseen_;         ///< When the next frame would be wanted if no stage were late.
  Duration slip_{};       ///< By how much that is missed, on average.
  Duration bottleneck_time_{};
  Time bottleneck_lapses_;

  // The reactive policy's timer.
  Time last_tick_;
  Duration postponement_{};
};

}  // namespace jit
