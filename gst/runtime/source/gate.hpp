// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>

#include "gst/base/clock.hpp"
#include "gst/core/control/admission.hpp"
#include "gst/core/control/hold.hpp"
#include "gst/core/control/slot.hpp"
#include "gst/runtime/exec/turns.hpp"
#include "gst/runtime/source/gate_settings.hpp"
#include "gst/runtime/source/memory_share.hpp"
#include "gst/runtime/source/recorder_watch.hpp"
#include "gst/runtime/source/skipping.hpp"
#include "gst/runtime/stage/stage_element.hpp"
#include "gst/runtime/stream/capture_time.hpp"

namespace jit {

/// Where a domain begins: stands before a stage, and lets frames in when the control law says so.
///
/// A live source is drained into a slot and never waits. Any other is held back and loses nothing.
class Gate final : public PadHead, public Configurable {
 public:
  struct Counts {
    std::uint64_t admitted = 0;
    std::uint64_t skipped_busy = 0;
    std::uint64_t skipped_rate = 0;
    std::uint64_t skipped_overflow = 0;
    std::uint64_t skipped_undecodable = 0;
  };

  /// Warnings are posted in the name of `owner`.
  Gate(Stage& stage, GstElement* owner);

  [[nodiscard]] bool paces() const override { return true; }
  void set_active(bool active) override { active ? start() : stop(); }
  GstFlowReturn chain(Item data) override;
  void describe(GstStructure* fields) const override;

  [[nodiscard]] GateSettings settings() const override;
  void configure(const std::function<void(GateSettings&)>& change) override;

  /// Forgets the stream and the counts.
  void start();
  /// Wakes a held source and empties the slot.
  void stop();

  /// What a broker knows of a frame, beyond the buffer that stands for it.
  struct Supply {
    GstBuffer* content = nullptr;
    std::optional<bool> live;
    Duration interval{};              ///< The consumer's own, if it wishes a lower rate.
    Duration period{};                ///< The camera's, if not all of its frames come here.
    bool on_request = false;          ///< A gate upstream lets through what the broker asks for...
    bool requested = false;           ///< ...and the broker has asked for this frame for this gate.
    double weight = 1;                ///< That gate's.
    std::optional<Pacing> sole = {};  ///< That gate's pacing, if all its frames are for this one.
  };

  /// Call hold() after take(). It keeps a source that is not live waiting.
  GstFlowReturn take(BufferPtr buffer, const Supply& supply);
  GstFlowReturn hold();
  /// For a frame that is not offered because of the consumer's rate.
  void count_thinned();
  void forget_caps() { input_.skipping.forget_caps(); }
  bool sink_event(EventPtr event) override;
  bool sink_query(GstQuery* query) override;
  /// Call whenever the stage has news, with the messages that it passes upstream.
  void reconsider(const Outbox& messages) override;
  /// A pool's worker has come for the frame that the stage was offered.
  void take_offer() override;

  /// When a frame should arrive to go in without waiting.
  [[nodiscard]] Wish appetite(Time now) const;
  /// Whether it leaves the choice of frames to the gate upstream, and so is part of that domain. It
  /// does if it is that gate's sole consumer, and has no settings of its own.
  [[nodiscard]] bool relays() const { return relays_; }
  /// When a source that is held back should deliver its next frame. Nothing if none is taken.
  [[nodiscard]] std::optional<Time> next_wanted(Time now) const;
  /// For a source that goes by that. `listener` is called under the lock when it may have moved.
  void set_listener(std::function<void()> listener);
  /// Whether a frame waits that the next would replace.
  [[nodiscard]] bool holds_skippable() const;
  /// Whether frames wait in order, so that the next may have long to wait.
  [[nodiscard]] bool backs_up() const;
  enum class Recording : std::uint8_t { kNone, kWhole, kWithGaps, kPaced };
  /// What becomes of a live source's frames for the consumer, if that is a recorder.
  [[nodiscard]] Recording recording() const;
  [[nodiscard]] Counts counts() const;
  /// Whether the last frame was treated as a live source's.
  [[nodiscard]] bool live() const;
  /// Zero unless frames of a live source have been timed.
  [[nodiscard]] Duration source_period() const override;

 private:
  struct Frame {
    BufferPtr buffer;
    Time captured;
    Origin origin = Origin::kCamera;
    Time instant = captured;
    Duration delay{};  ///< The work ahead of it, on its longest path.
  };
  enum class Occasion : std::uint8_t { kArrival, kTurn, kOther };
  using Waiting = std::variant<Frame, Item>;

  struct State {
    UnitId origin = 0;
    Admission admission;
    Hold hold;
    Slot<Waiting> slot;
    Counts counts;
    Skip skip = Skip::kNever;  ///< kNever also while a recorder's frames wait in order.
    Patience patience = Patience::kNone;
    RecorderPace recorder;
    bool queues = false;   ///< Frames wait in order for a recorder...
    bool thinned = false;  ///< ...and any may be skipped, so `max_rate` applies as they come.
    bool skipped = false;  ///< One of them has been skipped since the last frame came.
    bool has_gap = false;  ///< So it was when that frame came, or it found no room.
    Verdict::Limit limit = Verdict::Limit::kNone;  ///< What last kept the slot's frame out.
    std::optional<Pacing> announced;
    std::size_t passengers_after_shedding = 0;
    Duration turn{};       ///< As the control was last told, which spares most frames its lock.
    bool stopgap = false;  ///< The frame on offer was asked for by another gate.
    bool live = false;
    bool flushing = true;
  };

  // Only the source's thread uses this.
  struct Input {
    Skipping skipping;
    Capture capture;
    RecorderWatch recorders;
    bool holds = false;
  };

  bool is_live(LiveSetting setting, const Supply& supply);
  GstFlowReturn drain(Frame frame, const FrameTraits& traits, Skip skip, const Supply& supply);
  GstFlowReturn pass(Frame frame, const FrameTraits& traits);

  // These need the lock.
  /// Settles whether it relays, and tells its stages how it paces them.
  void announce(const Supply& supply, bool sheds, bool selects);
  /// Whether this frame is to wait in order for a recorder.
  bool follow_recorder(Patience patience, Skip skip, Time now, Duration interval);
  void configure_law();
  void add_passenger(Item item);
  /// Returns what aligned gates must be told, which is only ever so for a frame that has just come.
  std::optional<Instant> pump(Time now, Occasion occasion = Occasion::kOther);
  void thin_backlog(Time now);
  Verdict judge(Time now, const Candidate& frame, const Prospect& prospect) const;
  void admit(Frame& frame, Time now, const Prospect& prospect);
  void count_turn(Time now, bool can_wait);
  void release_head(Time now);
  BufferPtr stamp(Frame frame, const FrameTraits& traits, Time now);
  void count_superseded(unsigned frames);
  void settle();
  void empty_slot();

  GstElement* owner_;
  GstPad* pad_;
  GstPad* output_;
  Input input_;
  std::atomic<bool> relays_ = false;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::function<void()> listener_;
  GateSettings settings_;
  State state_;
  MemoryShare memory_;
  // Last, so that they have stopped ringing before the rest goes.
  Turns turns_;
  Alarm alarm_;
};

/// The gate of a jitsrc's element. Null if that has another head.
inline Gate* gate_of(StageElement& element) { return dynamic_cast<Gate*>(&element.head()); }

}  // namespace jit
