// SPDX-License-Identifier: LGPL-2.1-or-later

// How a broker offers each of the source's frames to its branches, its history and its decoders.

#include <algorithm>
#include <ranges>
#include <utility>

#include "gst/base/object_lock.hpp"
#include "gst/jit/gstjitmeta.h"
#include "gst/runtime/broker/broker.hpp"
#include "gst/runtime/graph/topology.hpp"
#include "gst/runtime/stream/media.hpp"

namespace jit {
namespace {

bool is_prerolling(GstElement* element) {
  const ObjectPtr<GstElement> top = top_level(element);
  const ObjectLock lock(top.get());
  return GST_STATE_RETURN(top.get()) == GST_STATE_CHANGE_ASYNC &&
         GST_STATE_NEXT(top.get()) == GST_STATE_PAUSED;
}

}  // namespace

GstFlowReturn Broker::chain(BufferPtr buffer) {
  if (!routing()) begin(nullptr);
  Offer offer = offer_of(std::move(buffer));
  const bool live = offer.delivery.live;
  // A source that is not live loses nothing, even while nobody takes its frames.
  for (;;) {
    if (const auto result = await_consumer(offer.delivery)) return *result;
    const bool done = distribute(offer);
    const GstFlowReturn result = flow(live);
    if (done || result != GST_FLOW_OK) return result;
  }
}

Offer Broker::offer_of(BufferPtr buffer) {
  const State known = state();
  const std::optional<Pacing>& pacing = stream_.pacing;
  const bool live = pacing && pacing->policy != Policy::kOff ? pacing->skips : source_->live();
  Offer offer;
  Supply& supply = offer.supply;
  supply.live = live;
  supply.weight = pacing.value_or(Pacing{}).weight;
  const GstJitFrameMeta* meta = gst_jit_buffer_get_frame_meta(buffer.get());
  if (known.paced && meta != nullptr)
    supply.period = bounded(to_duration(meta->period).value_or(0ns), 1);
  if (known.paced && pacing && pacing->policy == Policy::kPredictive)
    supply.origin = Origin::kOthersRequest;

  // A decoder's pool runs dry too, while a branch that has prerolled gathers a file's frames.
  buffer = source_->borrow(std::move(buffer));
  offer.content = buffer.get();
  offer.delivery = {.frame = std::make_shared<SharedFrame>(
                        Sample{std::move(buffer), share(known.routing->caps())}),
                    .routing = known.routing,
                    .route = nullptr,
                    .elapsed = elapsed(offer.content, *known.routing, live),
                    .live = live,
                    .late = known.received > 0};
  const std::scoped_lock lock(mutex_);
  state_.live = live;
  return offer;
}

Duration Broker::elapsed(GstBuffer* buffer, const Routing& routing, bool live) {
  const Duration counted = routing.period() * stream_.frames++;
  std::optional<Duration> at = running_time(sink_pad_, GST_BUFFER_PTS(buffer));
  if (!at) at = live ? now().time_since_epoch() : counted;
  if (!stream_.origin) stream_.origin = at;
  return *at - *stream_.origin;
}

std::optional<GstFlowReturn> Broker::await_consumer(const Delivery& delivery) {
  using Outlook = Audience::Outlook;
  using Unlinked = Audience::Unlinked;
  for (;;) {
    if (const Unlinked rule = audience_.unlinked();
        rule != Unlinked::kHold && !audience_.has_link()) {
      if (rule == Unlinked::kFail) return GST_FLOW_NOT_LINKED;
      if (!delivery.live) return GST_FLOW_OK;
    }
    if (delivery.live) {
      if (!delivery.late) audience_.await_answers();
      return std::nullopt;
    }
    audience_.await_wishes();
    const Outlook outlook = audience_.outlook();
    if (outlook == Outlook::kFlushing) return GST_FLOW_FLUSHING;
    if (outlook == Outlook::kGo) return std::nullopt;
    if (service_ && !service_->may_wait()) return GST_FLOW_OK;
    audience_.await_consumer();
  }
}

// False if the frame is to wait for another consumer.
bool Broker::distribute(Offer& offer) {
  const Audience::Snapshot all = audience_.snapshot();
  Delivery& delivery = offer.delivery;
  const Time arrived = now();
  offer.arrival = source_->describe(offer.content, arrived, delivery.live);
  offer.wishes = all.wishes;
  offer.supply.sole = state().paced && all.wishes->size() == 1 ? stream_.pacing : std::nullopt;
  plan_mode(delivery.routing->caps(), offer.wishes, arrived);
  offer.better_soon = source_->steer_mode(arrived);
  offer.prerolling = !delivery.live && is_prerolling(owner_);
  const bool decodes = delivery.routing->decodes();
  // A device's buffers cannot be copied out of their pool.
  const bool remembers = history_.length() > 0ns && offer.arrival.copyable;
  if (!remembers) history_.clear();
  const SourceFramePtr kept =
      decodes || remembers ? stream_.reader.read(offer, sink_pad_) : nullptr;
  Decoding::Consumers decoded;

  std::unique_lock lock(mutex_);
  state_.offering = true;
  const std::optional<unsigned> asked_by = control_.earliest();
  lock.unlock();
  bool done = delivery.live;
  bool recorded = false;
  bool subscriber_records = false;
  for (const auto& [branch, wish] : all.members) {
    offer.wish = wish;
    const auto lack = stream_.lacks.find(wish);
    offer.lack = lack != stream_.lacks.end() ? lack->second : types::Lack::kNone;
    if (offer.supply.origin != Origin::kCamera)
      offer.supply.origin = branch->id() == asked_by ? Origin::kOwnRequest : Origin::kOthersRequest;
    done |= offer_to(branch, offer, remembers ? kept : nullptr, decoded);
    recorded |= branch->records_each_frame();
    subscriber_records |= branch->gate().settings().records;
  }
  mark_recorders(sink_pad_, recorded, subscriber_records);
  if (done) delivery.frame.reset();
  if (done && remembers) history_.add(kept, delivery.routing->period());
  if (done && decodes) decoders_.add(kept, decoded, offer);
  report_arrival(done, offer.supply.period);
  if (offer.prerolling) return done;
  // Only now, or a branch would get its frame late by the holds of those before it.
  for (const BranchPtr& branch : all.members | std::views::keys) branch->gate().hold();
  return done;
}

// A branch that wants pictures of coded video is added to `decoded` instead. `kept` is the offer's
// frame if there is a history.
bool Broker::offer_to(const BranchPtr& branch, const Offer& offer, const SourceFramePtr& kept,
                      Decoding::Consumers& decoded) {
  const RoutePtr route =
      offer.wish ? offer.delivery.routing->route(offer.wish, offer.wishes) : nullptr;
  std::vector<SourceFramePtr> past;
  if (kept && route && route->refusal.empty() && offer.delivery.late && !offer.better_soon &&
      branch->looks_back())
    past = history_.before(*kept);
  if (route && route->decoded) {
    branch->await_pictures();
    if (!past.empty()) decoders_.look_back(branch, offer, past);
    decoded.emplace_back(branch, offer.wish);
    return branch->picture_need().has_value();
  }
  for (const SourceFramePtr& frame : past) {
    Sample sample = frame->to_sample(frame == past.front());
    Offer earlier = offer;
    earlier.from_history = true;
    earlier.content = sample.buffer.get();
    earlier.arrival = frame->arrival;
    earlier.delivery.elapsed = frame->elapsed;
    earlier.delivery.frame = std::make_shared<SharedFrame>(std::move(sample));
    branch->offer(earlier);
  }
  return branch->offer(offer);
}

void Broker::plan_mode(const CapsPtr& caps, const Wishes& wishes, Time now) {
  if (!caps || (caps == stream_.planned_caps && wishes == stream_.planned_wishes)) return;
  stream_.planned_caps = share(caps);
  const Wishes earlier = std::exchange(stream_.planned_wishes, wishes);
  const auto is_new = [&](const WishPtr& wish) {
    return std::ranges::none_of(*earlier,
                                [&](const WishPtr& old) { return old->pad == wish->pad; });
  };
  using Change = ModeSteering::Wishes;
  Change change = wishes == earlier ? Change::kSame : Change::kChanged;
  if (earlier && std::ranges::any_of(*wishes, is_new)) change = Change::kOneMore;
  ModeRequest request = maps()->request(source_->offers(), wishes, caps.get());
  source_->plan_mode(request, caps, wishes->empty() ? Change::kNone : change, now);
  if (!request.allows(caps.get())) request.lacks.clear();
  stream_.lacks = std::move(request.lacks);
}

void Broker::report_arrival(bool taken, Duration period) {
  const std::vector<BranchPtr> branches = audience_.branches();
  std::unique_lock lock(mutex_);
  state_.offering = false;
  if (taken) ++state_.received;
  if (!state_.paced || !taken) return;
  const Time time = now();
  for (const BranchPtr& branch : branches) {
    if (audience_.contains(*branch)) control_.update(branch->id(), branch->appetite(time));
  }
  std::optional<std::string> name;
  const std::optional<unsigned> quickest = control_.quickest();
  for (const BranchPtr& branch : branches) {
    if (branch->id() == quickest && !branch->gate().relays())
      name = branch->stage().control().bottleneck(time).value_or(Bottleneck{}).name;
  }
  const Outbox outbox = control_.arrive(time, period, name);
  lock.unlock();
  uplink_.send(outbox);
}

GstFlowReturn Broker::flow(bool live) {
  const bool newly_failed = audience_.take_new_failure();
  if (has_any_flag(sink_pad_, GST_PAD_FLAG_FLUSHING)) return GST_FLOW_FLUSHING;
  bool ended = false;
  BranchPtr failed;
  for (const BranchPtr& branch : audience_.branches()) {
    const Branch::Standing each = branch->standing();
    if (each.status == Branch::Status::kServed || (each.in_trouble() && !each.hopeless))
      return GST_FLOW_OK;
    ended |= each.status == Branch::Status::kEnded;
    if (!failed && each.hopeless) failed = branch;
  }
  // A camera stays on for the next consumer.
  if (ended) return live ? GST_FLOW_OK : GST_FLOW_EOS;
  if (service_ || !newly_failed || !failed) return GST_FLOW_OK;
  const StringPtr cause(g_utf8_make_valid(failed->cause().c_str(), -1));
  GST_ELEMENT_ERROR(
      owner_, STREAM, FORMAT,
      ("No consumer can be served. %s: %s.", GST_PAD_NAME(failed->pad()), cause.get()), (nullptr));
  return GST_FLOW_ERROR;
}

}  // namespace jit
