// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/core/control/gate_control.hpp"

#include <algorithm>
#include <utility>

namespace jit {
namespace {

using Limit = Verdict::Limit;

// Events behind a hung stage would pile up for ever. Past this count they stay in the slot.
constexpr std::size_t kMaxItemsInStage = 512;
// With this many events in the slot, those that no longer matter are dropped.
constexpr std::size_t kMaxPassengers = 1024;
// A pace within this factor of the source's own period skips too little to leave gaps.
constexpr double kSkippingPace = 1.05;
// Timestamps that go further back at a change of mode have been restarted.
constexpr Duration kMaxStepBack = 1s;
constexpr Duration kOverflowWarningInterval = 10s;
// Stages that need under half of the camera's period work a backlog off in less time than the stall
// has lasted. They count as quick after 8 such frames, and no longer after at most 9 slower ones.
constexpr double kQuickShare = 0.5;
constexpr int kQuickFrames = 8;
// A frame that has waited this long is part of a backlog, whose costs include the stall.
constexpr Duration kBacklogWait = 100ms;
// A join skips frames whenever another input is slower. A recording beside it has a hole only when
// those skipped in a row span 0.25 s + 3 × the pace, and the first few frames have measured that
// pace.
constexpr Duration kMinStall = 250ms;
constexpr int kStallPaces = 3;
constexpr unsigned kSettlingFrames = 8;

Prospect within(Time now, const Window& window, Prospect prospect) {
  prospect.wanted = std::max(prospect.wanted, window.open_since.value_or(now + kLongestDuration));
  // The gate sees the window open, as it sees its own stage free.
  if (window.period > prospect.period) prospect.cost = prospect.period = window.period;
  return prospect;
}

}  // namespace

void GateControl::configure(const GateSettings& settings) {
  settings_ = settings;
  Settings law = static_cast<const Settings&>(settings);
  if (thins()) law.max_rate = 0;
  admission_.configure(law);
}

std::optional<Pacing> GateControl::follow(const GateArrival& frame, const Prospect& prospect) {
  live_ = frame.live;
  const bool controls = settings_.policy != Policy::kOff;
  const bool drains = live_ && controls;
  skip_ = drains ? choose_skip(frame) : Skip::kNever;
  patience_ = drains ? choose_patience(frame) : Patience::kNone;
  admission_.set_destinations(frame.destinations.join,
                              patience_ != Patience::kNone && !frame.destinations.display);
  if (patience_ == Patience::kNone || patience_ == Patience::kEndless) recorder_ = {};
  recorder_.arrived(frame.traits.arrived, prospect.in_turn().period,
                    std::max(admission_.least_period(), frame.supply.interval));
  mode_ = drains ? choose_mode(frame) : Mode::kHold;
  configure(settings_);

  // A live source that is prompted for each frame sheds load too, by those that it never makes.
  const Pacing pacing{
      mode_ == Mode::kRelay ? frame.supply.sole.value_or(Pacing{}).policy : settings_.policy,
      drains || (controls && frame.prompted),
      std::clamp(settings_.weight * frame.supply.weight, kLeastWeight, kMostWeight),
      mode_ == Mode::kHold || mode_ == Mode::kRelay || replaces()};
  return std::exchange(pacing_, pacing) != pacing ? pacing_ : std::nullopt;
}

Skip GateControl::choose_skip(const GateArrival& frame) {
  has_delta_frames_ |= frame.traits.delta;
  switch (settings_.skip) {
    case SkipSetting::kAny:
      return Skip::kAny;
    case SkipSetting::kKeyframe:
      return Skip::kKeyframe;
    case SkipSetting::kNever:
      return Skip::kNever;
    case SkipSetting::kAuto:
      break;
  }
  if (frame.media == Media::kPictures) return Skip::kAny;
  if (frame.media == Media::kContinuous) return Skip::kNever;
  if (has_delta_frames_) return Skip::kKeyframe;
  // Until coded video has shown that it flags its delta frames, any frame may be one.
  return frame.media == Media::kCoded ? Skip::kNever : Skip::kAny;
}

Patience GateControl::choose_patience(const GateArrival& frame) const {
  const Destinations& found = frame.destinations;
  const bool records = settings_.records || found.recorder >= Destinations::Recorder::kBehindJoin;
  // Audio waits in a muxer for as long as the video's encoder looks ahead, however that changes.
  if (skip_ == Skip::kNever && records) return Patience::kEndless;
  if (settings_.skip == SkipSetting::kNever) return Patience::kLong;
  // A join picks its own frames, and would pair a backlog with other cameras' fresh ones. It keeps
  // the backlog of its own recorder, as whole sets.
  if (wants_fresh() || found.join || !frame.copyable || !(records || found.recording_branch))
    return Patience::kNone;
  // A display shows old frames for as long as a backlog lasts.
  if (records && (!found.display || quick_frames_ >= kQuickFrames)) return Patience::kLong;
  return skip_ == Skip::kAny ? Patience::kShort : Patience::kNone;
}

GateControl::Mode GateControl::choose_mode(const GateArrival& frame) const {
  if (patience_ != Patience::kNone &&
      (skip_ == Skip::kAny ? recorder_.queues(frame.traits.arrived) : !recorder_.too_slow()))
    return Mode::kQueue;
  const bool has_settings =
      wants_fresh() || settings_.tune != Tune::kBalanced || settings_.max_rate > 0;
  return frame.supply.sole && !has_settings ? Mode::kRelay : Mode::kSkip;
}

bool GateControl::wants_fresh() const {
  return settings_.skip != SkipSetting::kAuto || settings_.policy != Policy::kPredictive ||
         settings_.tune == Tune::kLatency;
}

GateControl::Warning GateControl::store(PayloadPtr payload, const GateArrival& frame) {
  const FrameTraits& traits = frame.traits;
  if (steps_back(frame) || !is_due(frame)) {
    count_thinned();
    return Warning::kNone;
  }
  Losses losses;
  if (traits.header && !traits.presentation) {
    // Codec set-up in a buffer of its own is not a frame.
    slot_.add_passenger({std::move(payload)});
  } else {
    admission_.frame_arrived(traits.arrived, frame.captured, frame.supply.period);
    std::optional<std::size_t> room;
    if (mode_ == Mode::kQueue)
      room = std::min(RecorderPace::room(traits.bytes, source_period()), frame.memory);
    losses = slot_.offer({std::move(payload), frame.captured, frame.supply.origin}, traits, skip_,
                         source_period(), room);
  }
  count_superseded(losses.superseded);
  counts_.skipped_overflow += losses.overflowed;
  counts_.skipped_undecodable += losses.undecodable;
  if (losses.overflowed > 0) recorder_.lost();
  const bool follows_gap = losses.overflowed > 0 || gap_ == Gap::kSinceLastFrame;
  gap_ = follows_gap ? Gap::kBeforeLastFrame : Gap::kEarlier;

  const Warning warning = warning_for(frame, losses);
  if (warning == Warning::kNone) return warning;
  const auto [last, first] = warned_.try_emplace(warning, traits.arrived);
  const bool repeats =
      warning == Warning::kOverflow && traits.arrived - last->second > kOverflowWarningInterval;
  if (repeats) last->second = traits.arrived;
  return first || repeats ? warning : Warning::kNone;
}

// Without the driver's timestamps, v4l2src dates a frame one period back. So the first of a slower
// mode seems older than the last frame, which muxers refuse.
bool GateControl::steps_back(const GateArrival& frame) {
  const std::optional<Duration> stamp = frame.traits.presentation;
  if (frame.mode != source_mode_ && frame.media == Media::kPictures && stamp && last_picture_ &&
      *stamp <= *last_picture_ && *last_picture_ - *stamp <= kMaxStepBack) {
    return true;
  }
  source_mode_ = frame.mode;
  last_picture_ = stamp;
  return false;
}

bool GateControl::is_due(const GateArrival& frame) {
  if (!thins() || settings_.max_rate <= 0) return true;
  if (frame.traits.second_field) return last_was_due_;
  const Duration at = frame.traits.presentation.value_or(frame.traits.arrived.time_since_epoch());
  if (!cadence_origin_) cadence_origin_ = at;
  return last_was_due_ = cadence_.take(at - *cadence_origin_, frame.duration, settings_.max_rate);
}

GateControl::Warning GateControl::warning_for(const GateArrival& frame,
                                              const Losses& losses) const {
  const bool lost = losses.superseded + losses.overflowed > 0;
  if (skip_ == Skip::kNever) return lost ? Warning::kOverflow : Warning::kNone;
  if (patience_ != Patience::kNone)
    return recording() == Recording::kWhole ? Warning::kNone : Warning::kRecording;
  if (frame.destinations.join && frame.destinations.recorder == Destinations::Recorder::kInDomain &&
      !wants_fresh() && counts_.admitted >= kSettlingFrames &&
      missed_ * source_period() > kMinStall + kStallPaces * admission_.pace()) {
    return Warning::kRecordingBesideJoin;
  }
  return lost && skip_ == Skip::kKeyframe ? Warning::kCodedVideo : Warning::kNone;
}

void GateControl::add_passenger(PayloadPtr payload,
                                const std::function<bool(const Payload*)>& superseded) {
  slot_.add_passenger({std::move(payload)});
  if (slot_.passengers() < kMaxPassengers + 2 * passengers_after_shedding_) return;
  slot_.shed_passengers([&superseded](const Slot<Waiting>::Entry& entry) {
    return superseded(entry.frame ? nullptr : entry.item.payload.get());
  });
  passengers_after_shedding_ = slot_.passengers();
}

GateControl::Step GateControl::step(Time now, const FirstStage& stage, Occasion occasion) {
  if (occasion == Occasion::kBarrier) {
    // A frame that the law has passed over is skipped now, as its successor would have seen to.
    if (replaces() && limit_ != Limit::kFirstStage && limit_ != Limit::kProcessor &&
        stage.prospect.first_free.value_or(Time::max()) <= now)
      count_superseded(slot_.skip_all());
    return empty() ? Step{} : release(now);
  }
  if (const std::optional<Time> horizon = recorder_.horizon(now, patience_); horizon && thins())
    count_superseded(slot_.skip_before(*horizon));
  const Slot<Waiting>::Entry* head = slot_.head();
  if (head == nullptr) return {};
  if (!head->frame) return stage.items < kMaxItemsInStage ? release(now) : Step{};

  const Candidate frame{
      head->frame->arrived, replaces() && !head->frame->second_field,
      head->item.captured,  occasion == Occasion::kArrival,
      head->item.origin,    limit_ == Limit::kBottleneck && occasion != Occasion::kArrival};
  const bool can_wait = can_wait_for_processor(frame, stage);
  const Prospect prospect =
      stage.window && can_wait ? within(now, *stage.window, stage.prospect) : stage.prospect;
  const Verdict verdict =
      mode_ == Mode::kRelay ? Verdict{} : admission_.judge(now, frame, prospect);
  limit_ = verdict.limit == Limit::kNone && !stage.has_room ? Limit::kFirstStage : verdict.limit;
  if (limit_ != Limit::kNone) return {.recheck = verdict.recheck};
  if (can_wait && occasion != Occasion::kProcessor) {
    limit_ = Limit::kProcessor;
    return {.offer = frame.captured};
  }

  const Time instant = admission_.admitted(now, frame.captured, prospect);
  recorder_.admitted(now, now - frame.arrived, patience_);
  note_spare_time(now - frame.arrived, stage.prospect.in_turn().period);
  Step step = release(now);
  if (step.ticket) {
    step.ticket->instant = instant;
    step.ticket->delay = stage.prospect.delay;
    step.ticket->bottleneck = stage.prospect.period;
    step.ticket->leads = verdict.leads;
    step.ticket->can_wait = can_wait;
  }
  return step;
}

// Until a worker or a processor is free for it, a frame is better off in the slot, where a fresher
// one can replace it. An aligned frame must go in with its partners.
bool GateControl::can_wait_for_processor(const Candidate& frame, const FirstStage& stage) const {
  if (!frame.replaceable || stage.prospect.aligned || mode_ == Mode::kRelay) return false;
  return stage.pooled ||
         (frame.origin == Origin::kCamera && settings_.policy == Policy::kPredictive &&
          settings_.tune != Tune::kThroughput);
}

void GateControl::note_spare_time(Duration waited, Duration cost) {
  if (waited >= kBacklogWait) return;
  const bool quick = cost < scale(admission_.least_period(), kQuickShare);
  quick_frames_ = std::clamp(quick_frames_ + (quick ? 1 : -1), 0, 2 * kQuickFrames);
}

GateControl::Step GateControl::release(Time now) {
  auto [waiting, traits] = slot_.take();
  Step step{.releases = true, .payload = std::move(waiting.payload)};
  if (traits) step.ticket = issue_ticket(now, *traits, waiting.captured);
  return step;
}

Ticket GateControl::issue_ticket(Time now, const FrameTraits& traits, Time captured) {
  Ticket ticket{traits, ++counts_.admitted, captured, captured, admission_.least_period()};
  missed_ = 0;
  const Duration pace = admission_.pace();
  if (thins() && settings_.max_rate > 0) {
    ticket.min_duration = bounded(1s, 1 / settings_.max_rate);
  } else if (mode_ != Mode::kQueue && skip_ != Skip::kNever && source_period() > 0ns &&
             pace > scale(source_period(), kSkippingPace)) {
    // Coded frames fall ever further behind until a keyframe, and are still the newest to be had.
    ticket.min_duration = pace + (skip_ == Skip::kKeyframe ? now - traits.arrived : 0ns);
  }
  return ticket;
}

void GateControl::count_superseded(unsigned frames) {
  (limit_ == Limit::kRate ? counts_.skipped_rate : counts_.skipped_busy) += frames;
  if (frames == 0 || limit_ == Limit::kRate) return;
  recorder_.lost();
  missed_ += frames;
  if (mode_ == Mode::kQueue) gap_ = Gap::kSinceLastFrame;
}

Ticket GateControl::pass(const GateArrival& frame, const Prospect& prospect) {
  const Time now = frame.traits.arrived;
  hold_.begin(now);
  const Time instant = admission_.admitted(now, frame.captured, prospect);
  Ticket ticket = issue_ticket(now, frame.traits, frame.captured);
  ticket.instant = instant;
  ticket.delay = prospect.delay;
  return ticket;
}

Time GateControl::hold(Time now, const Prospect& prospect, bool has_waited) {
  const Time wanted = admission_.next_wanted(prospect);
  const Duration gathering = has_waited ? Hold::gathering(prospect.period) : 0ns;
  const Time until = std::max(hold_.release_at(wanted, admission_.pace()) + gathering,
                              admission_.rate_allows() - hold_.production());
  if (until <= now) hold_.end(now, wanted);
  return until;
}

Time GateControl::prompt(Time now, const Prospect& prospect, const Hold::LastFrame& last) {
  const Time wanted = std::max(admission_.next_wanted(prospect), admission_.rate_allows());
  return hold_.prompt(now, wanted, prospect.period, last);
}

std::vector<PayloadPtr> GateControl::flush() {
  std::vector<PayloadPtr> passengers;
  for (Slot<Waiting> slot = std::exchange(slot_, {}); slot.head() != nullptr;) {
    auto [waiting, traits] = slot.take();
    if (!traits) passengers.push_back(std::move(waiting.payload));
  }
  admission_.flush();
  hold_.flush();
  return passengers;
}

Wish GateControl::appetite(const Prospect& prospect) const {
  const Prospect next = prospect.in_turn();
  if (mode_ == Mode::kRelay)
    return {next.wanted, next.period, next.delay, next.frames, next.aligned};
  if (!replaces()) return {};
  // A frame that another gate has asked for only stands in until this gate's own comes.
  const bool goes_in =
      slot_.frames() > 0 &&
      (limit_ == Limit::kFirstStage ||
       (limit_ == Limit::kProcessor && slot_.head()->item.origin != Origin::kOthersRequest));
  return admission_.appetite(next, goes_in);
}

std::optional<CaptureRate::Need> GateControl::need(
    const Prospect& prospect, const std::optional<Bottleneck>& bottleneck) const {
  // The frames of aligned cameras lie up to half a period apart.
  if (mode_ == Mode::kHold || settings_.skip == SkipSetting::kNever || prospect.aligned)
    return CaptureRate::Need{};
  if (!bottleneck) return std::nullopt;
  return CaptureRate::Need{bottleneck->time, settings_.max_rate};
}

GateControl::Recording GateControl::recording() const {
  if (patience_ == Patience::kNone) return Recording::kNone;
  if (recorder_.too_slow()) return Recording::kPaced;
  return gap_ == Gap::kEarlier ? Recording::kWhole : Recording::kWithGaps;
}

}  // namespace jit
