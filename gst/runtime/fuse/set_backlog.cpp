// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/fuse/set_backlog.hpp"

#include <utility>

#include "gst/base/clock.hpp"
#include "gst/jit/gstjitmeta.h"
#include "gst/runtime/fuse/set.hpp"
#include "gst/runtime/stream/allocation.hpp"
#include "gst/runtime/stream/carrier.hpp"

namespace jit {
namespace {

// Sets weigh nothing in the stage's own limits. Paced inputs keep it at about one.
constexpr std::size_t kMaxSetsInStage = 4;

// A set weighs as much as its members, and depends on earlier ones if any of them does.
GateArrival arrival_of(const Set& set) {
  GateArrival arrival{.traits = {.arrived = set.formed, .presentation = {}},
                      .media = set.lead().media,
                      .live = false};
  for (const Member& member : set.members) {
    if (!member.buffer) continue;
    arrival.traits.bytes += gst_buffer_get_size(member.buffer.get());
    arrival.live |= member.live;
    arrival.copyable &= !is_device_memory(member.caps.get());
    if (!member.coded) continue;
    arrival.media = Media::kCoded;
    arrival.traits.delta |= member.coded->delta &&
                            !GST_BUFFER_FLAG_IS_SET(member.buffer.get(), GST_BUFFER_FLAG_CORRUPTED);
  }
  return arrival;
}

}  // namespace

struct SetBacklog::Held final : Payload {
  Held(Item held, std::uint64_t frames, Frames& counts)
      : item(std::move(held)), members(frames), all(counts) {
    all.waiting += members;
  }
  ~Held() override {
    all.waiting -= members;
    all.lost += members;
  }
  Held(const Held&) = delete;
  Held& operator=(const Held&) = delete;

  static Item take(const PayloadPtr& payload) {
    auto& held = static_cast<Held&>(*payload);
    held.all.waiting -= std::exchange(held.members, 0);
    return std::move(held.item);
  }

  Item item;
  std::uint64_t members;
  Frames& all;
};

void SetBacklog::reset() {
  state_ = {};
  frames_ = {};
  memory_.hold(0);
}

void SetBacklog::flush() {
  const std::uint64_t lost = frames_.lost;
  for (const PayloadPtr& passenger : state_.control.flush()) stage_.admit(Held::take(passenger));
  frames_.lost = lost;
  memory_.hold(0);
}

SetBacklog::Outcome SetBacklog::admit(BufferPtr carrier, Policy policy, const JoinInputs& inputs) {
  const Set& set = cargo_of<Set>(carrier.get());
  const Time time = state_.last_set = set.formed;
  const bool queued = queues();
  const Destinations& ends = state_.destinations;
  const bool leads_to_recorder = ends.recorder == Destinations::Recorder::kInDomain && !ends.join &&
                                 policy == Policy::kPredictive;
  GateArrival arrival = leads_to_recorder ? arrival_of(set) : GateArrival{};
  state_.records = leads_to_recorder && arrival.live && arrival.copyable;
  if (!state_.records) {
    settle();
    stage_.admit(std::move(carrier));
    return {.changes_mode = queued};
  }

  arrival.memory = memory_.limit();
  arrival.destinations = ends;
  // When it does not queue the sets, the control leaves their choice to the join and its gates.
  arrival.supply = {.live = true, .period = period(time, inputs), .sole = Pacing{}};
  GateControl& control = state_.control;
  control.follow(arrival, stage_.control().prospect(time));
  const GateCounts before = control.counts();
  const std::size_t members = set.present();
  const GateControl::Warning warning =
      control.store(std::make_unique<Held>(std::move(carrier), members, frames_), arrival);
  const GateCounts after = control.counts();
  const bool loses =
      warning == GateControl::Warning::kRecording || warning == GateControl::Warning::kOverflow;
  release(time, GateControl::Occasion::kArrival);
  return {queues() != queued,
          after.skipped_overflow + after.skipped_undecodable >
              before.skipped_overflow + before.skipped_undecodable,
          loses && !std::exchange(state_.warned, true)};
}

void SetBacklog::admit(EventPtr event) {
  if (state_.control.empty()) {
    stage_.admit(std::move(event));
    return;
  }
  Superseded superseded;
  state_.control.add_passenger(
      std::make_unique<Held>(std::move(event), 0, frames_), [&](const Payload* each) {
        return superseded(each != nullptr ? as_event(static_cast<const Held*>(each)->item)
                                          : nullptr);
      });
}

void SetBacklog::settle() { release(now(), GateControl::Occasion::kBarrier); }

std::optional<Time> SetBacklog::release(Time now, GateControl::Occasion occasion) {
  GateControl::Step step;
  while (!state_.control.empty()) {
    step = state_.control.step(
        now, {stage_.control().prospect(now), stage_has_room(), stage_.items(), stage_.pooled()},
        occasion);
    if (!step.releases) break;
    Item item = Held::take(step.payload);
    if (step.ticket) {
      GstJitFrameMeta* meta = gst_jit_buffer_get_frame_meta(first_buffer(item));
      meta->waiting_time += to_clock_time(non_negative(now - step.ticket->traits.arrived));
      meta->update_time = to_clock_time(now);
    }
    stage_.admit(std::move(item));
  }
  memory_.hold(state_.control.bytes());
  return step.recheck;
}

void SetBacklog::hear_from_input(Time now, const Bottleneck& claim) {
  if (state_.claims.is_new(claim.owner, claim.sequence)) state_.before_join.receive(now, claim);
}

bool SetBacklog::lets_up(Time now, const Bottleneck& claim, const JoinInputs& inputs) {
  const bool is_from_behind = state_.claims.is_new(claim.owner, claim.sequence);
  return !is_from_behind || !queues() || claim.time <= period(now, inputs);
}

Outlet SetBacklog::outlet(Time now) const {
  if (queues()) {
    Outlet free{.prospect = {}, .bottleneck_time = bottleneck_before_join(now)};
    free.prospect.first_free = free.prospect.wanted = state_.last_set;
    return free;
  }
  const Control& control = stage_.control();
  return {control.prospect(now).in_turn(), control.bottleneck(now).value_or(Bottleneck{}).time,
          state_.control.empty() && stage_has_room()};
}

bool SetBacklog::stage_has_room() const {
  return stage_.has_room() && stage_.data_items() < kMaxSetsInStage;
}

Duration SetBacklog::bottleneck_before_join(Time now) const {
  const Bottleneck* claim = state_.before_join.current(now);
  return claim != nullptr ? claim->time : 0ns;
}

Duration SetBacklog::period(Time now, const JoinInputs& inputs) const {
  return supply_period(inputs, {.prospect = {}, .bottleneck_time = bottleneck_before_join(now)});
}

}  // namespace jit
