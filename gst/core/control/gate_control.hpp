// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "gst/core/control/cadence.hpp"
#include "gst/core/control/capture_rate.hpp"
#include "gst/core/control/gate_terms.hpp"
#include "gst/core/control/hold.hpp"
#include "gst/core/control/recorder_pace.hpp"

namespace jit {

/// All that a gate decides: which frames wait, which are skipped, and when each goes in.
///
/// For each frame, call follow(). Then, in Mode::kHold, call pass() and keep the source waiting for
/// as long as hold() says. In any other mode, call store(). After that and after any other news,
/// call step() for as long as it releases something.
class GateControl {
 public:
  enum class Mode : std::uint8_t {
    kHold,   ///< Every frame goes in, and the source is held back.
    kSkip,   ///< A live source is drained into the slot, where newer frames replace older ones.
    kQueue,  ///< Likewise, but the frames wait in order for a recorder.
    kRelay,  ///< The gate upstream chooses the frames for this one, its sole consumer.
  };
  enum class Occasion : std::uint8_t {
    kNews,
    kArrival,    ///< The newest frame has just been stored.
    kProcessor,  ///< A processor is free for the frame on offer.
    kBarrier,    ///< Something follows that cannot wait in the slot, such as EOS or a query.
  };
  struct Step {
    bool releases = false;  ///< The payload goes to the stage.
    PayloadPtr payload = {};
    std::optional<Ticket> ticket = {};  ///< If the payload is a frame.
    std::optional<Time> recheck = {};   ///< When to step again if nothing else happens.
    /// The capture of a frame that waits only for a processor, or for a pool's worker.
    std::optional<Time> offer = {};
  };
  enum class Warning : std::uint8_t {
    kNone,
    kCodedVideo,
    kOverflow,
    kRecording,
    kRecordingBesideJoin
  };
  /// What becomes of a live source's frames for the consumer, if that is a recorder.
  enum class Recording : std::uint8_t { kNone, kWhole, kWithGaps, kPaced };

  void configure(const GateSettings& settings);
  [[nodiscard]] const GateSettings& settings() const { return settings_; }
  /// Takes what the gate's own stage passes upstream.
  void receive(Time now, const Outbox& messages) { admission_.receive(now, messages); }

  /// Chooses the mode for this frame. Returns what the stages must be told first, if that is news.
  std::optional<Pacing> follow(const GateArrival& frame, const Prospect& prospect);
  /// Returns what the user must be told.
  Warning store(PayloadPtr payload, const GateArrival& frame);
  /// For a frame that the caller has left out because of the consumer's rate.
  void count_thinned() { ++counts_.skipped_rate; }
  /// A passenger keeps its place among the frames. Once too many wait, `superseded` is shown every
  /// payload from the newest back, with null for a frame, and picks those to drop.
  void add_passenger(PayloadPtr payload, const std::function<bool(const Payload*)>& superseded);
  [[nodiscard]] bool empty() const { return slot_.head() == nullptr; }
  Step step(Time now, const FirstStage& stage, Occasion occasion);

  /// Call once the slot is empty.
  Ticket pass(const GateArrival& frame, const Prospect& prospect);
  [[nodiscard]] bool holding() const { return hold_.holding(); }
  /// When to let the source go. If that is not after `now`, it counts as let go.
  Time hold(Time now, const Prospect& prospect, bool has_waited);
  /// When to prompt a source for its next frame. If that is not after `now`, it counts as prompted.
  Time prompt(Time now, const Prospect& prospect, const Hold::LastFrame& last);

  void start_stream(Time now) { slot_.join_stream(now); }
  void start_segment() { last_picture_.reset(); }
  /// Empties the slot, and returns its passengers.
  std::vector<PayloadPtr> flush();

  /// For a broker: when a frame should arrive to go in without waiting.
  [[nodiscard]] Wish appetite(const Prospect& prospect) const;
  /// What the camera's rate must serve. Nothing while that is unknown.
  [[nodiscard]] std::optional<CaptureRate::Need> need(
      const Prospect& prospect, const std::optional<Bottleneck>& bottleneck) const;
  [[nodiscard]] Mode mode() const { return mode_; }
  [[nodiscard]] Pacing pacing() const { return pacing_.value_or(Pacing{}); }
  /// What last kept the slot's frame out.
  [[nodiscard]] Verdict::Limit limit() const { return limit_; }
  /// Whether a frame waits that the next would replace.
  [[nodiscard]] bool holds_skippable() const { return replaces() && slot_.frames() > 0; }
  /// Whether frames wait in order, so that the next may have long to wait.
  [[nodiscard]] bool backs_up() const { return !replaces() && slot_.frames() > 0; }
  [[nodiscard]] std::size_t bytes() const { return slot_.bytes(); }
  [[nodiscard]] Recording recording() const;
  [[nodiscard]] GateCounts counts() const { return counts_; }
  /// Whether the last frame was treated as a live source's.
  [[nodiscard]] bool live() const { return live_; }
  /// Zero unless frames of a live source have been timed.
  [[nodiscard]] Duration source_period() const { return admission_.source_period(); }

 private:
  struct Waiting {
    PayloadPtr payload;
    Time captured = {};
    Origin origin = Origin::kCamera;
  };
  /// When a recording last lost a frame.
  enum class Gap : std::uint8_t { kEarlier, kBeforeLastFrame, kSinceLastFrame };

  [[nodiscard]] bool replaces() const { return skip_ == Skip::kAny && mode_ != Mode::kQueue; }
  /// A backlog must leave at full speed, so `max_rate` thins a recorder's frames as they come.
  [[nodiscard]] bool thins() const { return skip_ == Skip::kAny && mode_ == Mode::kQueue; }

  Skip choose_skip(const GateArrival& frame);
  [[nodiscard]] Patience choose_patience(const GateArrival& frame) const;
  [[nodiscard]] Mode choose_mode(const GateArrival& frame) const;
  [[nodiscard]] bool wants_fresh() const;
  bool steps_back(const GateArrival& frame);
  bool is_due(const GateArrival& frame);
  [[nodiscard]] Warning warning_for(const GateArrival& frame, const Losses& losses) const;

  [[nodiscard]] bool can_wait_for_processor(const Candidate& frame, const FirstStage& stage) const;
  void note_spare_time(Duration waited, Duration cost);
  Step release(Time now);
  Ticket issue_ticket(Time now, const FrameTraits& traits, Time captured);
  void count_superseded(unsigned frames);

  GateSettings settings_;
  Admission admission_;
  Hold hold_;
  RecorderPace recorder_;
  Slot<Waiting> slot_;
  GateCounts counts_;

  Mode mode_ = Mode::kHold;
  Skip skip_ = Skip::kNever;  ///< What the stream allows, whatever the mode makes of that.
  Patience patience_ = Patience::kNone;
  int quick_frames_ = 0;  ///< Goes up with a frame that leaves the stages time to spare, else down.
  Verdict::Limit limit_ = Verdict::Limit::kNone;
  unsigned missed_ = 0;  ///< Frames skipped for busy stages since the last went in.
  Gap gap_ = Gap::kEarlier;
  std::optional<Pacing> pacing_;
  std::size_t passengers_after_shedding_ = 0;

  // What the stream has shown.
  bool live_ = false;
  bool has_delta_frames_ = false;
  unsigned source_mode_ = 0;
  std::optional<Duration> last_picture_;

  // For `max_rate` while it thins.
  Cadence cadence_;
  std::optional<Duration> cadence_origin_;
  bool last_was_due_ = true;

  std::map<Warning, Time> warned_;
};

}  // namespace jit
