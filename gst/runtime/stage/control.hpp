// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "gst/base/thread.hpp"
#include "gst/core/control/recent.hpp"
#include "gst/core/control/unit.hpp"
#include "gst/core/sched/measures.hpp"
#include "gst/runtime/exec/running_stage.hpp"
#include "gst/runtime/exec/turns.hpp"
#include "gst/runtime/stage/latency.hpp"
#include "gst/runtime/stage/watchdog.hpp"

namespace jit {

class StageOutput;

/// Connects a stage's control unit to the pipeline: times its pushes, carries its messages, and
/// declares its latency. It has no frames and no pads, so it can also stand beside a stock queue
/// or an application.
///
/// Nothing but the crowd and the clock is called while its lock is held.
class Control final : public WorkTimer, public std::enable_shared_from_this<Control> {
 public:
  /// Takes the messages for upstream. It is also called, with none, whenever the prospect changes.
  using Upstream = std::function<void(const Outbox&)>;

  struct Report {
    std::uint64_t frames = 0;
    std::uint32_t frames_inside = 0;
    Recent::Summary recent;
    Measures::Summary measures;
    std::optional<Bottleneck> bottleneck;
    std::optional<Time> last_done;
  };

  /// `output` is null if the application does the stage's work.
  Control(Upstream upstream, std::unique_ptr<StageOutput> output);
  ~Control() override;
  Control(const Control&) = delete;
  Control& operator=(const Control&) = delete;

  /// The stage that the calling thread is running, if any.
  static std::shared_ptr<Control> current();

  /// Only while no data flows: forgets everything, or only takes its probes off other elements.
  /// The stage of a gate or a join is `first`: see Unit.
  void reset(bool first);
  void let_go();
  /// Has the watchdog look after the stage, until it lets go.
  void watch(Watchdog::Subject subject);
  void set_pacing(const std::optional<Pacing>& pacing);
  /// For a stage with no output to name it after.
  void set_name(std::string name);
  /// After a reset. `pool` is empty if the stage has a thread of its own.
  void set_workplace(const std::string& pool, std::size_t lanes);
  void set_turn(const Turn& turn);
  void flush();
  /// The pipeline has been paused or resumed.
  void interrupt();
  /// Items were discarded, and at most `count` still wait.
  void keep_waiting(std::size_t count);
  /// That many of the oldest or the `newest` waiting items have leaked.
  void discard(std::size_t count, bool newest);
  /// A detached stage sends no messages upstream, so neither it nor those behind it pace the gate.
  void set_detached(bool detached);

  /// Call with no lock held, unless this stage is first, since then its arrivals are news to
  /// nobody.
  void arrive(Time now);
  /// A stage with replicas has handed an item to them.
  void deal();
  /// On the stage's thread, around each push. `buffer` may be null. Returns the starting time.
  /// A replica has `worked` on it before.
  Time start(GstBuffer* buffer, Duration worked = 0ns);
  /// A result of the running item has reached a sink.
  void deliver(GstBuffer* buffer);
  /// It is that old, and about to wait for the pipeline's latency. True if the stream is live.
  bool anticipate_wait(Duration age);
  void finish();
  /// The next or running item says nothing about the cost.
  void spoil();
  /// `missed` if the item is so late that it will be dropped there.
  void begin_sync_wait(Duration longest, bool missed = false);
  void begin_backpressure() override;
  void end_wait() override;

  /// These two return true if the event has been dealt with and goes no further.
  bool take_upstream_event(GstEvent* event);
  bool take_downstream_event(GstEvent* event);
  /// For a join: these go to the head, if they are news.
  void receive(const Bottleneck& claim);
  void receive(const Instant& instant);
  /// Sends it on if it is news and a join behind this stage needs it. Hold no lock.
  void pass_down(const Instant& instant);
  void amend_latency(GstQuery* query);
  /// For a head that adds a latency of its own, when that has changed. Hold no lock.
  void announce_latency() const;

  [[nodiscard]] Prospect prospect(Time now) const;
  [[nodiscard]] std::optional<Pacing> pacing() const;
  [[nodiscard]] std::optional<Bottleneck> bottleneck(Time now) const;
  /// As the last LATENCY event had it.
  [[nodiscard]] Duration pipeline_latency() const;
  [[nodiscard]] Report report() const;
  [[nodiscard]] Watchdog& watchdog() const { return *watchdog_; }

 private:
  struct State {
    explicit State(bool is_first);

    bool first;
    Unit unit;
    Latency latency;
    Recent recent;
    std::uint64_t frames = 0;
    std::optional<Time> last_done;
    std::optional<Passage> passage;
    bool blocked = false;  ///< The running item waits for room downstream.
    bool has_lanes = false;
    Measures measures;
    /// What the running item derives from, and likewise its last result at a sink.
    Measures::Input input;
    std::optional<Measures::Input> delivered;
    bool has_sink = false;
    bool pooled = false;
    bool alone = true;  ///< One thread does all its work, and no other stage's.
    bool spoil_next = true;
    bool uses_latency = false;
    bool detached = false;
    Duration pipeline_latency{};
    std::optional<Time> surveyed;  ///< Nothing if the links may have changed since.
  };

  // A review sends messages through foreign probes, which the timer thread must not wait for.
  struct Reviews {
    explicit Reviews(Control& control)
        : call([&control] { control.review(); }),
          alarm([&control] { control.review_if_running(); }) {}

    BackgroundCall call;
    Alarm alarm;
  };

  /// Runs `change` on the state under the lock, then sends the messages that it returns.
  template <class Change>
  void apply(const Change& change);
  void resurvey();
  void review_if_running();
  void review();
  // These need the lock.
  void plan_review(Time now);
  void follow_load(Time now);
  bool record(Time now, std::optional<Duration> age, const Passage& passage, const Timing& timing);

  const Upstream upstream_;
  const std::unique_ptr<StageOutput> output_;
  const std::shared_ptr<Watchdog> watchdog_ = std::make_shared<Watchdog>();

  mutable std::mutex mutex_;
  State state_{false};
  Place place_;
  std::unique_ptr<Reviews> reviews_;  ///< Null until it is needed, and once it has let go.
};

}  // namespace jit
