// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/runtime/broker/branch_state.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "gst/base/log.hpp"
#include "gst/runtime/stream/media.hpp"

namespace jit {

BranchState::Standing BranchState::standing() const {
  const bool ready = status == Status::kEnded || (has_wish() && !refusal_stands);
  const std::optional<Time> asked_at = caps_asked_at ? caps_asked_at : allocation_asked_at;
  const bool hopeless =
      status == Status::kFailed || (status == Status::kRefused && !ready && !stale());
  return {status, has_wish() ? wish : nullptr, ready, hopeless,
          phase == Phase::kActive ? asked_at : std::nullopt};
}

std::string BranchState::set_status(Status next, const std::string& why) {
  constexpr std::array kNames{"served", "unlinked", "ended", "refused", "failed"};
  if (std::exchange(status, next) != next) {
    GST_CAT_INFO_OBJECT(broker_log(), src_pad, "the consumer is now %s",
                        kNames.at(static_cast<std::size_t>(next)));
  }
  cause = why;
  return why.empty() ? "" : "gets no frames: " + why;
}

BranchState BranchState::restart() {
  return std::exchange(*this, {.src_pad = src_pad,
                               .phase = std::max(phase, Phase::kActive),
                               .limit = share(limit),
                               .store = store,
                               .changes = changes + 1});
}

void BranchState::doubt() {
  if (leaving()) return;
  ++changes;
  if (status == Status::kUnlinked) wish.reset();
  // kRefused lasts until a frame finds a route, so that the refusal is posted once.
  if (status != Status::kRefused) set_status(Status::kServed);
}

bool BranchState::queue_query(Time now) {
  if (!stale() || phase != Phase::kActive) return false;
  if (!caps_asked_at) caps_asked_at = now;
  return !std::exchange(query_queued, true);
}

void BranchState::take_answer(std::uint64_t change, CapsPtr caps) {
  if (change <= answered) return;
  answered = change;
  refusal_stands = false;
  // A query that was queued meanwhile is still to be answered.
  if (!stale() || !query_queued) caps_asked_at.reset();
  if (!caps) {
    wish.reset();
    set_status(stale() ? Status::kServed : Status::kUnlinked);
    return;
  }
  if (limit) caps.reset(gst_caps_intersect_full(limit.get(), caps.get(), GST_CAPS_INTERSECT_FIRST));
  const bool is_settled = pin.narrow(caps) && settled;
  if (wish && wish->settled == is_settled &&
      gst_caps_is_strictly_equal(wish->caps.get(), caps.get()))
    return;
  GST_CAT_INFO_OBJECT(broker_log(), src_pad, "the consumer wishes %" GST_PTR_FORMAT, caps.get());
  wish =
      std::make_shared<ConsumerWish>(GST_PAD_NAME(src_pad), std::move(caps), nullptr, is_settled);
}

void BranchState::follow_source(const CapsPtr& caps, CapsPtr given) {
  if (std::exchange(source_caps, share(caps)) == caps || !given || !wish || wish->given ||
      !gst_structure_has_name(gst_caps_get_structure(given.get(), 0), "video/x-raw"))
    return;
  wish =
      std::make_shared<ConsumerWish>(wish->pad, share(wish->caps), std::move(given), wish->settled);
}

bool BranchState::follow_event(GstEventType type) {
  if (type == GST_EVENT_CAPS) refusal_stands = false;
  if (type != GST_EVENT_FLUSH_STOP) return type == GST_EVENT_SEGMENT && status == Status::kEnded;
  // The flush has taken the errands too.
  closed = prerolled = query_queued = false;
  allocation_asked_at.reset();
  cadence = {};
  return status == Status::kEnded || status == Status::kFailed;
}

BranchState::Decision BranchState::judge(Offer& offer, GstPad* sink_pad, SkipSetting skip) {
  Decision decision;
  const Delivery& delivery = offer.delivery;
  if (leaving()) return decision;
  if (!offer.wish || !has_wish()) {
    if (status == Status::kEnded) decision.fate = Fate::kIgnored;
    decision.closes = (status == Status::kFailed || status == Status::kEnded) && must_close();
    return decision;
  }
  const Route& route = *delivery.route;
  const bool is_refused = !route.refusal.empty();
  // A newcomer must not start in the mode that the source is about to leave, and no consumer is
  // warned of that mode.
  if (offer.better_soon && delivery.live &&
      ((delivery.late && !started) ||
       ((is_refused || route.stretched) && (!started || skip != SkipSetting::kNever))))
    return decision;
  if (is_refused) {
    if (offer.wish == wish) refuse(route, decision);
    return decision;
  }
  decision.changed = status == Status::kRefused;
  set_status(Status::kServed);
  closed = refusal_stands = false;
  decision.fate = Fate::kIgnored;
  const bool joins = (!started && delivery.late) || decoded;
  if (joins && !offer.decoded && !offer.from_history && !can_start_at(offer, sink_pad, decision))
    return decision;
  started = true;
  decoded = offer.decoded;
  keyframe_requested_at.reset();
  decision.warning = warning_of_lack(offer);
  decision.fate = is_due(offer) ? Fate::kTaken : Fate::kThinned;
  return decision;
}

void BranchState::refuse(const Route& route, Decision& decision) {
  refusal_stands = true;
  if (stale()) return;
  decision.changed = std::exchange(refused, answered) != answered || status == Status::kServed;
  if (status == Status::kServed) decision.warning = set_status(Status::kRefused, route.refusal);
  decision.closes = must_close();
}

// A sink that has not prerolled would keep the pipeline from playing.
bool BranchState::must_close() {
  return (!prerolled || status == Status::kEnded) && !std::exchange(closed, true);
}

// A consumer that joins coded video or a container late starts at a keyframe.
bool BranchState::can_start_at(const Offer& offer, GstPad* sink_pad, Decision& decision) {
  const FrameTraits& traits = offer.arrival.traits;
  if (!traits.delta || (classify(sink_pad) == Media::kContinuous &&
                        stream_headers(offer.delivery.routing->caps().get()) == nullptr))
    return true;
  decision.requests_keyframe = !keyframe_requested_at;
  if (!keyframe_requested_at) keyframe_requested_at = traits.arrived;
  return traits.ends_freeze(*keyframe_requested_at);
}

// Whether the frame is one of those that make up the consumer's own rate.
bool BranchState::is_due(Offer& offer) {
  const Duration period = offer.delivery.routing->period();
  rate = offer.delivery.route->rate_a_second();
  if (rate * to_seconds(period) >= 1) rate = 0;
  rate_wish = offer.wish;
  source_period = period;
  next_due = Time();
  interval = 0ns;
  if (rate <= 0) return true;
  const std::optional<Duration>& gop = offer.keyframe_period;
  const bool due = cadence.take(offer.delivery.elapsed, gop.value_or(period), rate) ||
                   (gop && DecodePlan::takes_each_keyframe(*gop, rate));
  // A gate upstream lets through the last frame before the time that is asked for.
  next_due = offer.arrival.traits.arrived + cadence.wait() + period / 2;
  offer.supply.period = std::max(offer.supply.period, period);
  offer.supply.sole.reset();
  offer.supply.interval = interval = bounded(1s, 1 / rate);
  return due;
}

// A new wish has its rate from the next picture on, so it wants that one whatever it is.
std::optional<PictureNeed> BranchState::picture_need() const {
  if (leaving() || !has_wish() || (status == Status::kRefused && refusal_stands))
    return std::nullopt;
  return PictureNeed{wish == rate_wish ? rate : 0, cadence, source_period};
}

std::string BranchState::warning_of_lack(const Offer& offer) {
  using types::Lack;
  // A consumer that gets no frames at all is told by its refusal.
  if (offer.lack == Lack::kNone || offer.lack == Lack::kType) return {};
  if (std::exchange(lack, offer.lack) == offer.lack) return {};
  const char* what = "less colour";
  if (lack == Lack::kRate) what = "a lower frame rate";
  if (lack == Lack::kSize) what = "a smaller size";
  if (lack == Lack::kDepth) what = "fewer bits than its caps say";
  return std::string("gets ") + what +
         ", since no one mode of the source serves every consumer. The source has " +
         to_text(offer.delivery.routing->caps().get());
}

}  // namespace jit
