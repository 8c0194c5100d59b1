// SPDX-License-Identifier: LGPL-2.1-or-later

// The side of a gate that the source's thread runs: what comes in, as far as the slot.

#include <algorithm>
#include <utility>

#include "gst/runtime/exec/running_stage.hpp"
#include "gst/runtime/source/gate.hpp"
#include "gst/runtime/stream/allocation.hpp"
#include "gst/runtime/stream/control_events.hpp"

namespace jit {
namespace {

// With this many events in the slot, those that no longer matter are dropped.
constexpr std::size_t kMostPassengers = 1024;

}  // namespace

GstFlowReturn Gate::chain(Item data) {
  GstFlowReturn flow = GST_FLOW_OK;
  if (const auto* list = std::get_if<BufferListPtr>(&data)) {
    for (guint i = 0; i < gst_buffer_list_length(list->get()) && flow == GST_FLOW_OK; ++i)
      flow = chain(BufferPtr(gst_buffer_ref(gst_buffer_list_get(list->get(), i))));
    return flow;
  }
  flow = take(std::get<BufferPtr>(std::move(data)), {});
  if (flow == GST_FLOW_OK) flow = hold();
  // A gate reports even while its stage hangs.
  stage_.stats().post_if_due();
  return flow;
}

GstFlowReturn Gate::take(BufferPtr buffer, const Supply& supply) {
  if (const GstFlowReturn flow = stage_.flow(); flow != GST_FLOW_OK) return flow;
  std::unique_lock lock(mutex_);
  const GateSettings settings = settings_;
  const bool fed = listener_ != nullptr;
  lock.unlock();
  FrameTraits traits =
      traits_of(supply.content != nullptr ? supply.content : buffer.get(), pad_, now());

  const bool live = is_live(settings.live, supply);
  const bool drains = live && settings.policy != Policy::kOff;
  const Skip skip = drains ? input_.skipping.choose(settings.skip, traits, pad_) : Skip::kNever;
  traits.second_field = drains && input_.skipping.is_second_field(buffer.get());
  if (drains && input_.skipping.steps_back(traits)) {
    count_thinned();
    return GST_FLOW_OK;
  }
  const Patience patience =
      drains ? input_.recorders.patience(settings, skip, pad_, output_, traits.arrived)
             : Patience::kNone;
  // A live source that is asked for each frame sheds load too, by those that it never makes.
  const bool sheds =
      drains || (fed && settings.policy != Policy::kOff && input_.capture.live(pad_));
  lock.lock();
  if (state_.flushing) return GST_FLOW_FLUSHING;
  state_.live = live;
  const bool queues = follow_recorder(patience, skip, traits.arrived, supply.interval);
  announce(supply, sheds, !drains || (skip == Skip::kAny && !queues));
  const bool thinned = state_.thinned && settings.max_rate > 0;
  lock.unlock();
  if (thinned && !input_.recorders.is_due(traits, buffer.get(), settings.max_rate)) {
    count_thinned();
    return GST_FLOW_OK;
  }
  if (drains && supply.content == nullptr && backs_up()) buffer = out_of_pool(buffer.get(), pad_);
  const Time captured = input_.capture.time_of(buffer.get(), pad_, traits.arrived, drains);
  Frame frame{std::move(buffer), captured};
  if (supply.on_request)
    frame.origin = supply.requested ? Origin::kOwnRequest : Origin::kOthersRequest;
  return drains ? drain(std::move(frame), traits, skip, supply) : pass(std::move(frame), traits);
}

bool Gate::is_live(LiveSetting setting, const Supply& supply) {
  if (setting != LiveSetting::kAuto) return setting == LiveSetting::kTrue;
  return supply.live ? *supply.live : input_.capture.live(pad_);
}

bool Gate::follow_recorder(Patience patience, Skip skip, Time now, Duration interval) {
  RecorderPace& recorder = state_.recorder;
  state_.patience = patience;
  if (patience == Patience::kNone || patience == Patience::kEndless) recorder = {};
  if (recorder.too_slow()) {
    recorder.arrived(now, stage_.control().prospect(now).in_turn().period,
                     std::max(state_.admission.least_period(), interval));
  }
  state_.queues = patience != Patience::kNone &&
                  (skip == Skip::kAny ? recorder.queues(now) : !recorder.too_slow());
  const bool thinned = state_.queues && skip == Skip::kAny;
  if (std::exchange(state_.thinned, thinned) != thinned) configure_law();
  return state_.queues;
}

GstFlowReturn Gate::drain(Frame frame, const FrameTraits& traits, Skip skip, const Supply& supply) {
  std::unique_lock lock(mutex_);
  if (state_.flushing) return GST_FLOW_FLUSHING;
  state_.skip = state_.queues ? Skip::kNever : skip;
  Losses losses;
  if (traits.header && !traits.presentation) {
    // Codec set-up in a buffer of its own is not a frame.
    add_passenger(std::move(frame.buffer));
  } else {
    state_.admission.frame_arrived(traits.arrived, supply.period);
    const Duration period = state_.admission.source_period();
    std::optional<std::size_t> room;
    if (state_.queues) room = std::min(RecorderPace::room(traits.bytes, period), memory_.limit());
    losses = state_.slot.offer(std::move(frame), traits, skip, period, room);
    memory_.hold(state_.slot.bytes());
  }
  count_superseded(losses.superseded);
  state_.counts.skipped_overflow += losses.overflowed;
  state_.counts.skipped_undecodable += losses.undecodable;
  if (losses.overflowed > 0) state_.recorder.lost();
  state_.has_gap = losses.overflowed > 0 || std::exchange(state_.skipped, false);
  const std::optional<Instant> instant = pump(now(), Occasion::kArrival);
  // A branch itself tells of a recorder that it skips for.
  const bool branch = supply.content != nullptr;
  const bool told = branch && state_.patience != Patience::kNone && skip != Skip::kNever;
  lock.unlock();
  if (instant) stage_.control().pass_down(*instant);
  if (!told) input_.skipping.warn(owner_, branch ? output_ : nullptr, losses, skip, traits.arrived);
  return GST_FLOW_OK;
}

GstFlowReturn Gate::pass(Frame frame, const FrameTraits& traits) {
  std::unique_lock lock(mutex_);
  settle();
  state_.skip = Skip::kNever;
  state_.hold.begin(traits.arrived);
  admit(frame, traits.arrived, stage_.control().prospect(traits.arrived));
  BufferPtr buffer = stamp(std::move(frame), traits, traits.arrived);
  lock.unlock();
  input_.holds = true;
  return stage_.chain(std::move(buffer));
}

GstFlowReturn Gate::hold() {
  if (!std::exchange(input_.holds, false)) return GST_FLOW_OK;
  std::optional<Blocked> blocked;
  std::unique_lock lock(mutex_);
  while (!state_.flushing && stage_.flow() == GST_FLOW_OK) {
    const Time time = now();
    const Prospect prospect = stage_.control().prospect(time);
    const Time wanted = state_.admission.next_wanted(prospect);
    const Time release = state_.hold.release_at(wanted, state_.admission.pace());
    const Time until = std::max(release + (blocked ? Hold::gathering(prospect.period) : 0ns),
                                state_.admission.rate_allows() - state_.hold.production());
    if (until <= time) {
      state_.hold.end(time, wanted);
      return GST_FLOW_OK;
    }
    if (!blocked) blocked.emplace();
    alarm_.set(until);
    changed_.wait(lock);
  }
  return state_.flushing ? GST_FLOW_FLUSHING : stage_.flow();
}

bool Gate::sink_event(EventPtr event) {
  const GstEventType type = GST_EVENT_TYPE(event.get());
  if (type == GST_EVENT_FLUSH_START) {
    stop();
  } else if (type == GST_EVENT_FLUSH_STOP) {
    const std::scoped_lock lock(mutex_);
    empty_slot();
    state_.admission.flush();
    state_.hold.flush();
    state_.flushing = false;
  } else if (type == GST_EVENT_EOS) {
    const std::scoped_lock lock(mutex_);
    settle();
  } else if (GST_EVENT_IS_SERIALIZED(event.get())) {
    if (parse_pacing(event.get())) return true;  // Another gate's domain ends here.
    if (type == GST_EVENT_CAPS || type == GST_EVENT_SEGMENT) forget_caps();
    if (type == GST_EVENT_SEGMENT) input_.skipping.forget_timestamps();
    if (type == GST_EVENT_STREAM_START || type == GST_EVENT_SEGMENT) input_.capture.forget();
    const std::scoped_lock lock(mutex_);
    if (type == GST_EVENT_STREAM_START) state_.slot.join_stream(now());
    add_passenger(std::move(event));
    pump(now());
    return true;
  }
  return stage_.sink_event(std::move(event));
}

bool Gate::sink_query(GstQuery* query) {
  if (GST_QUERY_IS_SERIALIZED(query)) {
    const std::scoped_lock lock(mutex_);
    settle();
  }
  return stage_.sink_query(query);
}

void Gate::count_thinned() {
  const std::scoped_lock lock(mutex_);
  ++state_.counts.skipped_rate;
}

void Gate::announce(const Supply& supply, bool sheds, bool selects) {
  const bool relays = supply.sole && !state_.queues && settings_.policy == Policy::kPredictive &&
                      settings_.tune == Tune::kBalanced && settings_.skip == SkipSetting::kAuto &&
                      settings_.max_rate == 0;
  relays_ = relays;
  const Pacing pacing{relays ? supply.sole.value_or(Pacing{}).policy : settings_.policy, sheds,
                      std::clamp(settings_.weight * supply.weight, kLeastWeight, kMostWeight),
                      selects || relays};
  if (std::exchange(state_.announced, pacing) != pacing) add_passenger(to_event(pacing));
}

void Gate::add_passenger(Item item) {
  state_.slot.add_passenger(std::move(item));
  if (state_.slot.passengers() < kMostPassengers + 2 * state_.passengers_after_shedding) return;

  Superseded superseded;
  state_.slot.shed_passengers([&superseded](const Slot<Waiting>::Entry& entry) {
    return superseded(entry.frame ? nullptr : as_event(std::get<Item>(entry.item)));
  });
  state_.passengers_after_shedding = state_.slot.passengers();
}

// Empties the slot for something that cannot wait in it. A frame that the law has passed over is
// skipped now, as its successor would have seen to. All else goes in.
void Gate::settle() {
  const Time time = now();
  pump(time);
  if (state_.skip == Skip::kAny && state_.limit != Verdict::Limit::kFirstStage) {
    count_superseded(state_.slot.skip_all());
  }
  while (state_.slot.head() != nullptr) release_head(time);
}

}  // namespace jit
