// SPDX-License-Identifier: LGPL-2.1-or-later

// What a branch does on its own thread: it converts the frames that are admitted, and pushes them.

#include <utility>

#include "gst/runtime/broker/branch.hpp"
#include "gst/runtime/graph/topology.hpp"
#include "gst/runtime/stream/carrier.hpp"

namespace jit {

GstFlowReturn Branch::push(GstPad* /*src_pad*/, BufferPtr carrier) {
  deliver(std::move(cargo_of<Delivery>(carrier.get())), carrier.get());
  return GST_FLOW_OK;
}

void Branch::push_event(GstPad* /*src_pad*/, EventPtr event) {
  const GstEventType type = GST_EVENT_TYPE(event.get());
  if (is_loaded(event.get())) {
    cargo_of<Errand>(event.get())();
  } else {
    if (type == GST_EVENT_GAP && !outlet_.caps()) announce_for_gap();
    if (type != GST_EVENT_GAP || outlet_.is_open()) outlet_.push(std::move(event));
  }
  if (type == GST_EVENT_EOS) call_done();
}

void Branch::announce_for_gap() {
  const CapsPtr source(gst_pad_get_current_caps(input_));
  // A flush may have kept them from the pad. The segment must not go out before they come again.
  if (!source) return;
  const WishPtr wish = keeper_.wish();
  const bool states_any = wish && !wish->patterns.empty();
  outlet_.announce(states_any ? nearest_caps(source.get(), wish->caps.get()) : share(source));
}

void Branch::deliver(Delivery delivery, GstBuffer* carrier) {
  const bool wanted = follow_wish(delivery) && state_ == State::kServed;
  Samples results;
  try {
    if (wanted) results = delivery.frame->at(delivery.route->end);
  } catch (const CannotConvert& error) {
    change_state(State::kFailed, error.what());
  } catch (const BadFrame& error) {
    note_damage(error);
  }
  if (results.empty()) {
    stage_.control().spoil();
    return;
  }
  if (delivery.route->stretched && !stretch_posted_) {
    warn(
        "wants more than the source has, so its frames are scaled up or repeated. The source has " +
        to_text(delivery.routing->caps().get()));
  }
  stretch_posted_ = delivery.route->stretched;
  // Only a rate that the consumer itself has wished is made up, and not the one that it is pinned
  // to.
  if (!wishes_rate_) wishes_rate_ = delivery.route->wished_rate > 0 && gate_.records();
  // Copies would only hold up a recorder that cannot keep up.
  delivery.refills =
      *wishes_rate_ && (!delivery.live || gate_.recording() == Gate::Recording::kWhole);
  // A sole consumer can then write to its frame without a copy.
  delivery.frame.reset();
  pushing_ = true;
  GstFlowReturn flow = GST_FLOW_OK;
  try {
    flow = outlet_.push(std::move(results), delivery, carrier);
  } catch (const BadFrame& error) {
    pushing_ = false;
    note_damage(error);
    return;
  }
  pushing_ = false;
  if (flow == GST_FLOW_OK && !prerolled_) pin_if_recording(delivery);
  take_result(flow);
}

void Branch::note_damage(const BadFrame& error) {
  stage_.control().spoil();
  if (!std::exchange(damage_posted_, true))
    warn(std::string("loses frames that cannot be converted: ") + error.what());
}

// A muxer cannot follow when other consumers change the source, so what it has had becomes its
// wish.
void Branch::pin_if_recording(const Delivery& first) {
  CapsPtr essentials = gate_.records() ? first.routing->essentials_of(outlet_.caps()) : nullptr;
  if (!essentials) return;
  keeper_.pin(std::move(essentials), !first.route->stretched);
  reconsider();
}

// The wish may have changed while the frame has waited. False if the frame is then of no use.
bool Branch::follow_wish(Delivery& delivery) {
  if (leaving_) return true;
  const bool asked = ask();
  const CapsPtr& caps = delivery.routing->caps();
  const bool new_caps = std::exchange(source_caps_, share(caps)) != caps;
  if ((new_caps && keeper_.keep_appearance()) || asked) host_.note_change(*this);
  if (keeper_.wish() == delivery.route->wish) return true;
  const auto [wishes, wish] = host_.current_wishes(*this);
  if (!wish) return false;
  RoutePtr route = delivery.routing->route(wish, wishes);
  if (route->eager && route->eager != delivery.route->eager) {
    // The source's thread is feeding that step newer frames, so the backlog gets steps of its own.
    if (!backlog_ || backlog_->caps() != caps) backlog_ = delivery.routing->twin();
    route = backlog_->route(wish, wishes);
  }
  const bool newly_stretched = route->stretched && !delivery.route->stretched;
  delivery.route = route;
  return route->refusal.empty() && (!delivery.live || !newly_stretched);
}

void Branch::take_result(GstFlowReturn flow) {
  if (flow >= GST_FLOW_OK) {
    prerolled_ = true;
    return;
  }
  stage_.control().spoil();
  // A consumer that is flushing is starting or stopping, and one that has just changed gets another
  // try.
  if (flow == GST_FLOW_FLUSHING || stale_) return;
  if (flow == GST_FLOW_NOT_LINKED || flow == GST_FLOW_EOS) {
    change_state(flow == GST_FLOW_EOS ? State::kEnded : State::kUnlinked);
  } else if (flow == GST_FLOW_NOT_NEGOTIATED) {
    change_state(State::kFailed, "it has refused " + (outlet_.caps() ? to_text(outlet_.caps().get())
                                                                     : "a stream with no caps"));
  } else {
    change_state(State::kFailed,
                 std::string("it has failed with the result \"") + gst_flow_get_name(flow) + "\"");
  }
}

}  // namespace jit
