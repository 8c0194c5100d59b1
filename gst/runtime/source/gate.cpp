// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/source/gate.hpp"

#include <gst/video/video-event.h>

#include <algorithm>
#include <utility>

#include "gst/base/log.hpp"
#include "gst/jit/gstjitmeta.h"
#include "gst/runtime/graph/topology.hpp"
#include "gst/runtime/stream/control_events.hpp"

namespace jit {
namespace {

using Limit = Verdict::Limit;

// Events behind a hung stage would pile up for ever. Past this count they stay in the slot.
constexpr std::size_t kMostItemsInStage = 512;
// A pace within this factor of the source's own period skips too little to leave gaps.
constexpr double kSkippingPace = 1.05;

}  // namespace

Gate::Gate(Stage& stage, GstElement* owner)
    : PadHead(stage),
      owner_(owner),
      pad_(stage.sink_pad()),
      output_(stage.src_pad()),
      turns_([this] { reconsider({}); }),
      alarm_([this] { reconsider({}); }) {
  mark_domain_start(output_);
}

void Gate::describe(GstStructure* fields) const {
  const Counts counts = this->counts();
  set_field(fields, "admitted", counts.admitted);
  set_field(fields, "skipped",
            counts.skipped_busy + counts.skipped_rate + counts.skipped_overflow +
                counts.skipped_undecodable);
  set_field(fields, "skipped-busy", counts.skipped_busy);
  set_field(fields, "skipped-rate", counts.skipped_rate);
  set_field(fields, "skipped-overflow", counts.skipped_overflow);
  set_field(fields, "skipped-undecodable", counts.skipped_undecodable);
}

GateSettings Gate::settings() const {
  const std::scoped_lock lock(mutex_);
  return settings_;
}

void Gate::configure(const std::function<void(GateSettings&)>& change) {
  {
    const std::scoped_lock lock(mutex_);
    change(settings_);
    configure_law();
  }
  reconsider({});
}

void Gate::start() {
  input_ = {};
  relays_ = false;
  const std::scoped_lock lock(mutex_);
  turns_.leave();
  state_ = {};
  state_.origin = new_unit_id();
  configure_law();
  memory_.hold(0);
  state_.flushing = false;
}

void Gate::configure_law() {
  Settings law = static_cast<const Settings&>(settings_);
  if (state_.thinned) law.max_rate = 0;
  state_.admission.configure(law);
}

void Gate::stop() {
  const std::scoped_lock lock(mutex_);
  state_.flushing = true;
  empty_slot();
  turns_.leave();
  alarm_.cancel();
  changed_.notify_all();
  if (listener_) listener_();
}

void Gate::reconsider(const Outbox& messages) {
  const std::scoped_lock lock(mutex_);
  const Time time = now();
  state_.admission.receive(time, messages);
  pump(time);
  changed_.notify_all();
  if (listener_) listener_();
}

void Gate::take_offer() {
  const std::scoped_lock lock(mutex_);
  pump(now(), Occasion::kTurn);
}

Wish Gate::appetite(Time now) const {
  const std::scoped_lock lock(mutex_);
  if (relays_) {
    const Prospect next = stage_.control().prospect(now).in_turn();
    return {next.wanted, next.period, next.delay, next.frames, next.aligned};
  }
  if (state_.skip != Skip::kAny) return {};
  const bool one_waits =
      state_.slot.frames() > 0 && state_.limit == Limit::kFirstStage && !state_.stopgap;
  return state_.admission.appetite(stage_.control().prospect(now).in_turn(), one_waits);
}

std::optional<Time> Gate::next_wanted(Time now) const {
  const std::scoped_lock lock(mutex_);
  if (state_.flushing || stage_.flow() != GST_FLOW_OK) return std::nullopt;
  return std::max(state_.admission.next_wanted(stage_.control().prospect(now)),
                  state_.admission.rate_allows());
}

void Gate::set_listener(std::function<void()> listener) {
  const std::scoped_lock lock(mutex_);
  listener_ = std::move(listener);
}

bool Gate::holds_skippable() const {
  const std::scoped_lock lock(mutex_);
  return state_.skip == Skip::kAny && state_.slot.frames() > 0;
}

bool Gate::backs_up() const {
  const std::scoped_lock lock(mutex_);
  return state_.skip != Skip::kAny && state_.slot.frames() > 0;
}

Gate::Recording Gate::recording() const {
  const std::scoped_lock lock(mutex_);
  if (state_.patience == Patience::kNone) return Recording::kNone;
  if (state_.recorder.too_slow()) return Recording::kPaced;
  return state_.has_gap ? Recording::kWithGaps : Recording::kWhole;
}

Gate::Counts Gate::counts() const {
  const std::scoped_lock lock(mutex_);
  return state_.counts;
}

bool Gate::live() const {
  const std::scoped_lock lock(mutex_);
  return state_.live;
}

Duration Gate::source_period() const {
  const std::scoped_lock lock(mutex_);
  return state_.admission.source_period();
}

// Moves everything that may go in now from the slot to the stage.
std::optional<Instant> Gate::pump(Time now, Occasion occasion) {
  std::optional<Instant> instant;
  std::optional<Time> offer;
  bool awaits_turn = false;
  state_.stopgap = false;
  thin_backlog(now);
  while (auto* head = state_.slot.head()) {
    if (!head->frame) {
      if (stage_.items() >= kMostItemsInStage) break;
      release_head(now);
      continue;
    }
    auto& frame = std::get<Frame>(head->item);
    const Candidate candidate{head->frame->arrived,
                              state_.skip == Skip::kAny && !head->frame->second_field,
                              frame.captured, occasion == Occasion::kArrival, frame.origin};
    const Prospect prospect = stage_.control().prospect(now);
    const Verdict verdict = judge(now, candidate, prospect);
    state_.limit = verdict.limit;
    if (verdict.limit != Limit::kNone) {
      if (verdict.recheck) alarm_.set(*verdict.recheck);
      break;
    }
    // Until a worker or a processor is free for it, a frame is better off in the slot. An aligned
    // one cannot wait.
    const bool can_wait = candidate.replaceable && !prospect.aligned && !relays_;
    if (stage_.pooled() && can_wait && occasion != Occasion::kTurn) {
      state_.limit = Limit::kFirstStage;
      state_.stopgap = frame.origin == Origin::kOthersRequest;
      offer = frame.captured;
      break;
    }
    const bool takes_turns = can_wait && frame.origin == Origin::kCamera &&
                             settings_.policy == Policy::kPredictive &&
                             settings_.tune != Tune::kThroughput;
    awaits_turn = takes_turns && !turns_.may_admit(now, frame.captured);
    if (awaits_turn) {
      state_.limit = Limit::kFirstStage;
      break;
    }
    admit(frame, now, prospect);
    state_.recorder.admitted(now, now - candidate.arrived, state_.patience);
    release_head(now);
    count_turn(now, takes_turns);
    if (verdict.leads) {
      instant = {state_.origin, state_.counts.admitted, bounded(now - candidate.captured, 1)};
    }
  }
  if (!awaits_turn) turns_.withdraw(now);
  if (stage_.pooled()) stage_.offer(offer);
  return instant;
}

void Gate::thin_backlog(Time now) {
  const std::optional<Time> horizon = state_.recorder.horizon(now, state_.patience);
  if (horizon && state_.thinned) count_superseded(state_.slot.skip_before(*horizon));
}

Verdict Gate::judge(Time now, const Candidate& frame, const Prospect& prospect) const {
  const Verdict verdict = relays_ ? Verdict{} : state_.admission.judge(now, frame, prospect);
  if (verdict.limit == Limit::kNone && !stage_.has_room()) return {Limit::kFirstStage, {}};
  return verdict;
}

void Gate::admit(Frame& frame, Time now, const Prospect& prospect) {
  frame.instant = state_.admission.admitted(now, frame.captured, prospect);
  frame.delay = prospect.delay;
}

void Gate::count_turn(Time now, bool can_wait) {
  if (relays_ || stage_.pooled()) return;
  const Duration turn =
      turns_.admitted(now, state_.origin,
                      {state_.admission.least_period(), state_.announced.value_or(Pacing{}).weight,
                       can_wait, state_.counts.admitted});
  if (std::exchange(state_.turn, turn) != turn) stage_.control().set_turn({{}, turn});
}

void Gate::release_head(Time now) {
  auto [waiting, traits] = state_.slot.take();
  memory_.hold(state_.slot.bytes());
  if (traits && traits->needs_fresh_decoder) {
    // A still makes decoders drain and forget their pictures. A flush would lose admitted frames.
    stage_.admit(EventPtr(gst_video_event_new_still_frame(TRUE)));
    stage_.admit(EventPtr(gst_video_event_new_still_frame(FALSE)));
  }
  stage_.admit(traits ? stamp(std::get<Frame>(std::move(waiting)), *traits, now)
                      : std::get<Item>(std::move(waiting)));
}

BufferPtr Gate::stamp(Frame frame, const FrameTraits& traits, Time now) {
  ++state_.counts.admitted;
  GST_CAT_LOG_OBJECT(gate_log(), owner_, "admitting %" GST_PTR_FORMAT, frame.buffer.get());
  // The flag is worth even a copy.
  if (traits.discont && !GST_BUFFER_IS_DISCONT(frame.buffer.get())) {
    frame.buffer.reset(gst_buffer_make_writable(frame.buffer.release()));
    GST_BUFFER_FLAG_SET(frame.buffer.get(), GST_BUFFER_FLAG_DISCONT);
  }
  if (relays_ || !make_editable(frame.buffer)) return std::move(frame.buffer);
  GstBuffer* buffer = frame.buffer.get();

  const GstJitFrameMeta* earlier = gst_jit_buffer_get_frame_meta(buffer);
  const GstClockTime captured =
      earlier != nullptr ? earlier->capture_time : to_clock_time(frame.captured);
  const GstClockTime waited = earlier != nullptr ? earlier->waiting_time : 0;
  const GstClockTime queued = earlier != nullptr ? earlier->queuing_time : GST_CLOCK_TIME_NONE;
  GstJitFrameMeta* meta =
      gst_jit_buffer_add_frame_meta(buffer, state_.origin, state_.counts.admitted, captured);
  meta->queuing_time = queued;
  meta->waiting_time = waited + to_clock_time(now - traits.arrived);
  meta->update_time = to_clock_time(now);
  if (frame.instant != frame.captured) meta->instant = to_clock_time(frame.instant);
  meta->period = to_clock_time(state_.admission.least_period());
  meta->expected_age =
      std::max(to_clock_time(traits.arrived + frame.delay), captured + waited) - captured - waited;

  // The frame stands in for those skipped after it, so sinks and mixers keep it until the next.
  // Coded frames fall ever further behind until a keyframe, and are still the newest to be had.
  const Duration pace = state_.admission.pace();
  const Duration period = state_.admission.source_period();
  const Duration behind = state_.skip == Skip::kKeyframe ? now - traits.arrived : 0ns;
  if (state_.skip != Skip::kNever && period > 0ns && pace > scale(period, kSkippingPace)) {
    const Duration own = to_duration(GST_BUFFER_DURATION(buffer)).value_or(0ns);
    GST_BUFFER_DURATION(buffer) = to_clock_time(std::max(own, pace + behind));
  }
  if (state_.thinned && settings_.max_rate > 0 && GST_BUFFER_DURATION_IS_VALID(buffer)) {
    GST_BUFFER_DURATION(buffer) =
        std::max(GST_BUFFER_DURATION(buffer), to_clock_time(bounded(1s, 1 / settings_.max_rate)));
  }
  return std::move(frame.buffer);
}

void Gate::count_superseded(unsigned frames) {
  Counts& counts = state_.counts;
  (state_.limit == Limit::kRate ? counts.skipped_rate : counts.skipped_busy) += frames;
  if (frames == 0 || state_.limit == Limit::kRate) return;
  state_.recorder.lost();
  state_.skipped = state_.queues;
}

// For a flush. The stage is flushed too, and knows which events must survive that.
void Gate::empty_slot() {
  Slot<Waiting> slot = std::exchange(state_.slot, {});
  memory_.hold(0);
  while (slot.head() != nullptr) {
    auto [waiting, traits] = slot.take();
    if (!traits && as_event(std::get<Item>(waiting)) != nullptr) {
      stage_.admit(std::get<Item>(std::move(waiting)));
    }
  }
}

}  // namespace jit
