// SPDX-License-Identifier: LGPL-2.1-or-later

// A frame's way through a branch: from the offer, through the gate, to the consumer.

#include <gst/video/video-event.h>

#include <algorithm>
#include <utility>

#include "gst/base/log.hpp"
#include "gst/jit/gstjitmeta.h"
#include "gst/runtime/broker/branch.hpp"
#include "gst/runtime/stream/carrier.hpp"

namespace jit {
namespace {

constexpr std::size_t kMostPrerollFrames = 200;
constexpr std::size_t kMostPrerollBytes = std::size_t{256} << 20U;

// An empty buffer goes through the gate in the frame's place, so that nothing is converted unless
// it is admitted.
BufferPtr carrier_for(GstBuffer* frame, Duration interval) {
  BufferPtr carrier(gst_buffer_new());
  gst_buffer_copy_into(
      carrier.get(), frame,
      static_cast<GstBufferCopyFlags>(GST_BUFFER_COPY_FLAGS | GST_BUFFER_COPY_TIMESTAMPS), 0, -1);
  carrier->duration = interval > 0ns ? to_clock_time(interval) : frame->duration;
  if (GstJitFrameMeta* meta = gst_jit_buffer_get_frame_meta(frame))
    meta->meta.info->transform_func(carrier.get(), &meta->meta, frame, 0, nullptr);
  return carrier;
}

// The branch's own thread meets any error again, and reports it.
void convert_eagerly(SharedFrame& frame, const Route& route) try {
  if (route.eager) frame.at(route.eager);
} catch (const std::runtime_error& error) {
  GST_CAT_INFO(broker_log(), "%s", error.what());
}

}  // namespace

void Branch::await_pictures() {
  queue_caps_query();
  join();
  state()->awaits_pictures = true;
}

bool Branch::looks_back() {
  if (const LockedState own = state(); own->started || own->awaits_pictures || own->looked_back)
    return false;
  const bool records = keeps_frames();
  return state()->looked_back = records;
}

std::optional<PictureNeed> Branch::picture_need() const {
  std::optional<PictureNeed> need = state()->picture_need();
  // A picture that waits at the gate must be kept fresh, since the consumer may be free any time.
  if (need && !gate_.holds_skippable()) need->wanted = gate_.appetite(now()).wanted;
  return need;
}

// Steps that other consumers share are past the history, and cannot be given it.
void Branch::find_route(Offer& offer) {
  Delivery& delivery = offer.delivery;
  delivery.route = delivery.routing->route(offer.wish, offer.wishes);
  if (!delivery.route->eager) return;
  std::shared_ptr<Routing> routing = state()->own;
  if (routing && routing->caps() != delivery.routing->caps()) routing.reset();
  if (!routing && offer.from_history) routing = delivery.routing->twin();
  if (routing) {
    delivery.routing = routing;
    delivery.route = routing->route(offer.wish, offer.wishes);
  }
  state()->own.swap(routing);
}

bool Branch::offer(Offer offer) {
  using Fate = BranchState::Fate;
  queue_caps_query();
  join();
  // A sink that has prerolled takes no more, while an encoder beside it may need many frames to.
  const std::size_t bytes = std::max<std::size_t>(offer.arrival.traits.bytes, 1);
  stage_.set_allowance(offer.prerolling ? std::min(kMostPrerollFrames, kMostPrerollBytes / bytes)
                                        : 0);
  const Delivery& delivery = offer.delivery;
  if (offer.wish) find_route(offer);
  const SkipSetting skip = gate_.settings().skip;
  const BranchState::Decision decision = state()->judge(offer, stage_.sink_pad(), skip);

  if (!decision.warning.empty()) stage_.admit(errand(warning(decision.warning)));
  if (decision.changed) host_.note_change(*this);
  if (decision.closes) close();
  if (decision.requests_keyframe) {
    GST_CAT_DEBUG_OBJECT(broker_log(), pad(), "waiting for a keyframe");
    gst_pad_push_event(stage_.sink_pad(),
                       gst_video_event_new_upstream_force_key_unit(GST_CLOCK_TIME_NONE, TRUE, 0));
  }
  if (decision.fate < Fate::kThinned) {
    GST_CAT_LOG_OBJECT(broker_log(), pad(), "not taking %" GST_PTR_FORMAT, offer.content);
    return decision.fate == Fate::kIgnored;
  }
  convert_eagerly(*delivery.frame, *delivery.route);
  replace_last({nullptr, delivery.routing, delivery.route, delivery.elapsed, delivery.live});
  // A frame of the consumer's rate that is still waiting gives way to a fresher one.
  if (decision.fate == Fate::kTaken || gate_.holds_skippable()) {
    take(std::move(offer));
  } else {
    gate_.count_thinned();
  }
  return true;
}

Delivery Branch::replace_last(Delivery next) {
  return std::exchange(state()->last, std::move(next));
}

void Branch::take(Offer offer) {
  Delivery& delivery = offer.delivery;
  BufferPtr carrier = carrier_for(offer.content, offer.supply.interval);
  // A frame that may wait for seconds must hold neither the camera's buffer, nor all that the
  // other consumers make of it.
  if (!delivery.route->eager && gate_.backs_up()) {
    delivery.frame = std::make_shared<SharedFrame>(
        Sample{out_of_pool(offer.content, stage_.sink_pad()), share(delivery.routing->caps())});
  }
  load(carrier.get(), std::move(delivery));
  gate_.take(std::move(carrier), offer.content, offer.supply, &offer.arrival);
}

void Branch::drain(const std::shared_ptr<SharedFrame>& rest) {
  Delivery delivery = replace_last({});
  if (!delivery.route || !delivery.route->eager || leaving() ||
      standing().status != Status::kServed)
    return;
  convert_eagerly(*rest, *delivery.route);
  delivery.frame = rest;
  gate_.sink_event(errand([this, delivery] { deliver(delivery, nullptr); }));
}

GstFlowReturn Branch::push(GstPad* /*src_pad*/, BufferPtr carrier) {
  deliver(std::move(cargo_of<Delivery>(carrier.get())), carrier.get());
  return GST_FLOW_OK;
}

void Branch::deliver(Delivery delivery, GstBuffer* carrier) try {
  Samples results;
  if (follow_wish(delivery)) {
    const std::shared_ptr<const Store> store = state()->store;
    results =
        store ? delivery.frame->stored_at(delivery.route->end, *store) : outlet_.convert(delivery);
  }
  if (results.empty()) {
    stage_.control().spoil();
    return;
  }
  const Route& route = *delivery.route;
  if (const bool was = std::exchange(state()->stretched, route.stretched);
      route.stretched && !was) {
    warning(
        "wants more than the source has, so its frames are scaled up or repeated. The source has " +
        to_text(delivery.routing->caps().get()))();
  }
  const bool is_first = !state()->prerolled;
  const bool starts_recording = is_first && gate_.records();
  // Copies would only hold up a recorder that cannot keep up.
  const bool keeps_up = !delivery.live || gate_.recording() == Gate::Recording::kWhole;
  {
    // Only a rate that the consumer itself has wished is made up, and not the pin's.
    const LockedState own = state();
    if (!own->records_at_own_rate)
      own->records_at_own_rate = starts_recording && route.wished_rate > 0;
    delivery.refills = *own->records_at_own_rate && keeps_up;
  }
  delivery.frame.reset();  // A sole consumer can then write to its frame without a copy.
  const GstFlowReturn flow = outlet_.push(std::move(results), delivery, carrier);
  if (flow == GST_FLOW_OK && starts_recording && delivery.routing->converts()) {
    CapsPin pin(outlet_.caps());
    {
      const LockedState own = state();
      own->pin = std::move(pin);
      own->settled = !route.stretched;
    }
    renegotiate();
  }
  take_result(flow);
} catch (const CannotConvert& error) {
  stage_.control().spoil();
  change_status(Status::kFailed, error.what());
} catch (const BadFrame& error) {
  stage_.control().spoil();
  if (!std::exchange(state()->damage, true))
    warning(std::string("loses frames that cannot be converted: ") + error.what())();
}

// The wish may have changed while the frame has waited. False if the frame is then of no use.
bool Branch::follow_wish(Delivery& delivery) {
  query_caps();
  const CapsPtr& caps = delivery.routing->caps();
  state()->follow_source(caps, outlet_.caps());
  const Standing own = standing();
  if (own.status != Status::kServed) return false;
  if (own.wish == delivery.route->wish || leaving()) return true;
  const auto [wishes, wish] = host_.current_wishes(*this);
  if (!wish) return false;
  RoutePtr route = delivery.routing->route(wish, wishes);
  if (route->eager && route->eager != delivery.route->eager) {
    // The source's thread is feeding that step newer frames, so the backlog gets steps of its own.
    const std::shared_ptr<Routing> earlier = state()->backlog;
    const std::shared_ptr<Routing> twin =
        earlier && earlier->caps() == caps ? earlier : delivery.routing->twin();
    state()->backlog = twin;
    route = twin->route(wish, wishes);
  }
  const bool newly_stretched = route->stretched && !delivery.route->stretched;
  delivery.route = route;
  return route->refusal.empty() && !route->decoded && (!delivery.live || !newly_stretched);
}

void Branch::take_result(GstFlowReturn flow) {
  if (flow >= GST_FLOW_OK) {
    state()->prerolled = true;
    return;
  }
  stage_.control().spoil();
  // A consumer that is flushing is starting or stopping. One that has just changed gets another
  // try.
  if (flow == GST_FLOW_FLUSHING || state()->stale()) return;
  if (flow == GST_FLOW_NOT_LINKED || flow == GST_FLOW_EOS) {
    change_status(flow == GST_FLOW_EOS ? Status::kEnded : Status::kUnlinked);
  } else if (flow == GST_FLOW_NOT_NEGOTIATED) {
    const CapsPtr caps = outlet_.caps();
    change_status(Status::kFailed,
                  "it has refused " + (caps ? to_text(caps.get()) : "a stream with no caps"));
  } else {
    change_status(Status::kFailed,
                  std::string("it has failed with the result \"") + gst_flow_get_name(flow) + "\"");
  }
}

}  // namespace jit
