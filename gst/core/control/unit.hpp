// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "gst/core/control/consensus.hpp"
#include "gst/core/control/demand.hpp"
#include "gst/core/control/forecaster.hpp"
#include "gst/core/control/gain.hpp"
#include "gst/core/control/messages.hpp"
#include "gst/core/control/repeats.hpp"
#include "gst/core/control/schedule.hpp"

namespace jit {

/// Messages for a unit's upstream neighbours. At a gate's own stage, that is the gate.
struct Outbox {
  std::optional<Sync> sync;
  std::optional<Bottleneck> bottleneck;
  std::optional<Instant> instant = {};
};

/// When a stream is next due in a pool that it shares, and how often. Zero if there is no limit.
struct Turn {
  Time next;
  Duration period{};

  bool operator==(const Turn&) const = default;
};

/// A limit on how many of a gate's stages work at once. See Overlap.
struct Window {
  Duration period{};               ///< The time between frames that it leads to.
  std::optional<Time> open_since;  ///< Nothing while that many are busy.
};

/// What a gate or a join needs to know of the stages behind it to time a frame.
struct Prospect {
  std::optional<Time> first_free;  ///< When the first stage is free. Nothing: when it finishes.
  std::optional<Time> due;         ///< A frame started then waits at no later stage.
  Time wanted;                     ///< A frame admitted then waits nowhere.
  Duration period{};               ///< The slowest stage's time per admitted frame.
  Time heard;                      ///< When a later stage last sent a message.
  Duration cost{};                 ///< The first stage's own.
  Duration delay{};                ///< The work on the longest path to a sink.
  std::uint32_t frames = 0;        ///< The most frames on one path.
  bool aligned = false;
  Turn turn = {};  ///< The first stage's, for a new frame. It is in none of the above.

  /// As it is for whoever must send a frame ahead of time, and cannot wait for a worker to ask.
  [[nodiscard]] Prospect in_turn() const {
    Prospect later = *this;
    later.wanted = std::max(wanted, turn.next);
    later.period = std::max(period, turn.period);
    return later;
  }
};

/// The control unit of one stage. What happens goes in with its time, and messages come out.
class Unit {
 public:
  /// The stage of a gate or a join is `first`: it sends no forecasts, and is asked for its
  /// prospect.
  Unit(UnitId id, bool first) : id_(id), first_(first), consensus_(id), forecaster_(id) {}

  /// Nothing if no gate is upstream.
  void set_pacing(std::optional<Pacing> pacing) { pacing_ = pacing; }
  void set_name(std::string name) { name_ = std::move(name); }
  void set_lanes(std::size_t lanes) { schedule_.set_lanes(lanes); }
  /// For a stage at which a stream enters a pool, or that shares an application's thread. The name
  /// is for people, and by default the stage's own.
  void set_pool_name(std::string name) { pool_name_ = std::move(name); }
  void set_turn(const Turn& turn) { turn_ = turn; }

  Outbox arrive(Time now);
  /// `frame` is the gate's number for the item, if it still bears one.
  void start(Time now, std::optional<std::uint64_t> frame, Duration worked = 0ns);
  /// See Schedule for these six.
  void deal() { schedule_.deal(); }
  Outbox begin_wait(Time now, std::optional<Time> until);
  void end_wait(Time now) { schedule_.end_wait(now); }
  void spoil() { schedule_.spoil(); }
  void miss() { schedule_.miss(); }
  void interrupt(Time now) { schedule_.interrupt(now); }
  std::pair<std::optional<Timing>, Outbox> finish(Time now);
  /// Items were discarded, and at most `count` still wait.
  void keep_waiting(std::size_t count) { schedule_.keep_waiting(count); }
  void discard(std::size_t count, bool newest) { schedule_.discard(count, newest); }
  void flush();
  /// Call at `next_review`. That an item is still running is news too.
  Outbox review(Time now) { return {forecast(now, Occasion::kOwnProgress), {}}; }
  [[nodiscard]] std::optional<Time> next_review(Time now) const {
    return under(Policy::kPredictive) ? schedule_.next_review(now) : std::nullopt;
  }

  Outbox receive(Time now, const Sync& sync);
  Outbox receive(Time now, const Bottleneck& claim);
  /// An instant on its way up to the gates, and whether one on its way down should go on.
  Outbox receive(Time now, const Instant& instant);
  bool passes_down(Time now, const Instant& instant);
  /// The claim that downstream neighbours have not had yet.
  std::optional<Bottleneck> take_downstream_news(Time now);

  [[nodiscard]] Prospect prospect(Time now) const;
  [[nodiscard]] const Bottleneck* bottleneck(Time now) const { return consensus_.current(now); }
  [[nodiscard]] const std::optional<Pacing>& pacing() const { return pacing_; }
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::uint32_t frames() const;
  [[nodiscard]] const Estimator& cost() const { return schedule_.cost(); }

 private:
  using Occasion = Forecaster::Occasion;

  [[nodiscard]] bool under(Policy policy) const { return pacing_ && pacing_->policy == policy; }
  std::optional<Sync> forecast(Time now, Occasion occasion);
  std::optional<Bottleneck> spread_bottleneck(Time now);

  UnitId id_;
  bool first_;
  std::string name_;
  std::string pool_name_;
  std::optional<Pacing> pacing_;
  Turn turn_;

  Schedule schedule_;
  Demand demand_;
  Consensus consensus_;
  Forecaster forecaster_;
  Repeats congestions_;
  Repeats instants_up_;
  Repeats instants_down_;
  ItemsPerFrame items_per_frame_;

  std::uint64_t started_ = 0;
  Time heard_;
  bool downstream_news_ = false;
};

}  // namespace jit
