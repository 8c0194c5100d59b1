// SPDX-License-Identifier: LGPL-2.1-or-later

// What a branch does on the source's thread: it decides which frames go to its gate.

#include <gst/video/video-event.h>

#include <algorithm>
#include <utility>

#include "gst/base/guard.hpp"
#include "gst/base/log.hpp"
#include "gst/jit/gstjitmeta.h"
#include "gst/runtime/broker/branch.hpp"
#include "gst/runtime/stream/allocation.hpp"
#include "gst/runtime/stream/carrier.hpp"
#include "gst/runtime/stream/control_events.hpp"
#include "gst/runtime/stream/media.hpp"

namespace jit {
namespace {

// An empty buffer goes through the gate in the frame's place, so that nothing is converted unless
// it is admitted.
BufferPtr carrier_for(GstBuffer* frame) {
  BufferPtr carrier(gst_buffer_new());
  gst_buffer_copy_into(
      carrier.get(), frame,
      static_cast<GstBufferCopyFlags>(GST_BUFFER_COPY_FLAGS | GST_BUFFER_COPY_TIMESTAMPS), 0, -1);
  carrier->duration = frame->duration;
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

void Branch::join() {
  if (std::exchange(intake_.joined, true)) return;
  gst_pad_sticky_events_foreach(
      input_,
      [](GstPad* pad, GstEvent** event, gpointer self) -> gboolean {
        guarded(pad,
                [&] { static_cast<Branch*>(self)->sink_event(EventPtr(gst_event_ref(*event))); });
        return TRUE;
      },
      this);
}

void Branch::sink_event(EventPtr event) {
  const GstEventType type = GST_EVENT_TYPE(event.get());
  const bool flushes = type == GST_EVENT_FLUSH_START || type == GST_EVENT_FLUSH_STOP;
  if (GST_EVENT_IS_SERIALIZED(event.get()) && !flushes) join();
  if (flushes) outlet_.set_flushing(type == GST_EVENT_FLUSH_START);
  if (type == GST_EVENT_FLUSH_STOP) {
    intake_.closed = prerolled_ = false;
    intake_.cadence = {};
    intake_.last = {};
  }
  const State state = state_;
  if (type == GST_EVENT_FLUSH_STOP ? state == State::kEnded || state == State::kFailed
                                   : type == GST_EVENT_SEGMENT && state == State::kEnded)
    reconsider();
  if (gate_.relays()) {
    if (const auto claim = parse_bottleneck(event.get())) stage_.control().receive(*claim);
    if (const auto instant = parse_instant(event.get())) stage_.control().pass_down(*instant);
  }
  if (type == GST_EVENT_CAPS) {
    refusal_stands_ = false;
  } else if (!leaving_) {
    gate_.sink_event(std::move(event));
  }
}

bool Branch::offer(Offer offer) {
  join();
  if (std::exchange(intake_.allowance, offer.allowance) != offer.allowance)
    stage_.set_allowance(offer.allowance);
  Delivery& delivery = offer.delivery;
  if (!offer.wish) {
    if (stale_) host_.note_change(*this);
    const State state = state_;
    if (state == State::kFailed || state == State::kEnded) stay_out();
    return state == State::kServed || state == State::kEnded;
  }
  delivery.route = delivery.routing->route(offer.wish, offer.wishes);
  if (leaving_) return false;
  if (!accepts(offer, *delivery.route)) return delivery.route->refusal.empty() || !refusal_stands_;
  tell_of(offer.lack, delivery.routing->caps().get());
  convert_eagerly(*delivery.frame, *delivery.route);
  intake_.last = {nullptr, delivery.routing, delivery.route, delivery.elapsed, delivery.live};

  BufferPtr carrier = carrier_for(offer.content);
  if (is_due(offer, carrier.get())) {
    // A frame that may wait for seconds must hold neither the camera's buffer, nor all that the
    // other consumers make of it.
    if (!delivery.route->eager && gate_.backs_up()) {
      delivery.frame = std::make_shared<SharedFrame>(
          Sample{out_of_pool(offer.content, input_), share(delivery.routing->caps())});
    }
    load(carrier.get(), std::move(delivery));
    gate_.take(std::move(carrier), offer.content, offer.supply);
  } else {
    gate_.count_thinned();
  }
  return true;
}

bool Branch::accepts(const Offer& offer, const Route& route) {
  const bool refused = !route.refusal.empty();
  if ((refused || route.stretched) && offer.better_soon && offer.delivery.live &&
      (!intake_.started || gate_.settings().skip != SkipSetting::kNever))
    return false;
  // A newcomer must not start on the poorer mode that the source is about to leave.
  if (offer.better_soon && offer.delivery.live && offer.delivery.late && !intake_.started)
    return false;
  if (refused) {
    refusal_stands_ = true;
    if (stale_) {
      refusal_stands_ = false;
      host_.note_change(*this);
      return false;
    }
    if (state_ == State::kServed) change_state(State::kRefused, route.refusal);
    stay_out();
    return false;
  }
  if (state_ == State::kRefused) change_state(State::kServed);
  intake_.closed = false;

  if (!intake_.started && offer.delivery.late && !can_join_at(offer)) return false;
  intake_.started = true;
  return true;
}

// One who joins coded video or a container late starts at a keyframe. A stream with intra refresh
// may never have another, so a recovery point will do in the end, as it does at a gate.
bool Branch::can_join_at(const Offer& offer) {
  const FrameTraits traits = traits_of(offer.content, input_, offer.arrived);
  if (!traits.delta || (classify(input_) == Media::kContinuous &&
                        stream_headers(offer.delivery.routing->caps().get()) == nullptr))
    return true;
  if (!intake_.asked_for_keyframe) {
    intake_.asked_for_keyframe = offer.arrived;
    gst_pad_push_event(input_,
                       gst_video_event_new_upstream_force_key_unit(GST_CLOCK_TIME_NONE, TRUE, 0));
  }
  return traits.recovery &&
         offer.arrived - *intake_.asked_for_keyframe > Slot<Item>::kLongestFreeze;
}

// Whether the frame is one of those that make up the consumer's own rate.
bool Branch::is_due(Offer& offer, GstBuffer* carrier) {
  const Delivery& delivery = offer.delivery;
  const Duration period = delivery.routing->period();
  const double rate = delivery.route->rate_a_second();
  turn_ = Time();
  interval_ = 0ns;
  if (rate <= 0 || rate * to_seconds(period) >= 1) return true;
  const bool due = intake_.cadence.take(delivery.elapsed, period, rate);
  // A gate upstream lets through the last frame before the time that is asked for.
  turn_ = offer.arrived + intake_.cadence.wait() + period / 2;
  offer.supply.period = std::max(offer.supply.period, period);
  offer.supply.sole.reset();
  interval_ = bounded(1s, 1 / rate);
  offer.supply.interval = interval_;
  carrier->duration = to_clock_time(interval_);
  // A frame that is still waiting for its turn's place gives way to a fresher one.
  return due || gate_.holds_skippable();
}

void Branch::tell_of(types::Lack lack, const GstCaps* source) {
  using types::Lack;
  // A consumer that gets no frames at all is told by its refusal.
  if (lack == Lack::kNone || lack == Lack::kType) return;
  if (std::exchange(intake_.lack_posted, lack) == lack) return;
  const char* what = "less colour";
  if (lack == Lack::kRate) what = "a lower frame rate";
  if (lack == Lack::kSize) what = "a smaller size";
  if (lack == Lack::kDepth) what = "fewer bits than its caps say";
  warn(std::string("gets ") + what +
       ", since no one mode of the source serves every consumer. The source has " +
       to_text(source));
}

void Branch::stay_out() {
  const bool must_close = !prerolled_ || state_ == State::kEnded;
  if (must_close && !std::exchange(intake_.closed, true)) close();
}

void Branch::drain(const std::shared_ptr<SharedFrame>& frame) {
  Delivery delivery = std::exchange(intake_.last, {});
  if (!delivery.route || !delivery.route->eager || leaving_ || state_ != State::kServed) return;
  convert_eagerly(*frame, *delivery.route);
  delivery.frame = frame;
  run_in_turn([this, rest = std::move(delivery)]() mutable { deliver(std::move(rest), nullptr); });
}

// It keeps its place among the frames, is never skipped, and ends at the branch's stage.
void Branch::run_in_turn(Errand errand) {
  EventPtr event(
      gst_event_new_custom(GST_EVENT_CUSTOM_DOWNSTREAM, gst_structure_new_empty("jit-errand")));
  load(event.get(), std::move(errand));
  gate_.sink_event(std::move(event));
}

}  // namespace jit
