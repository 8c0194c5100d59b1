// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/runtime/broker/branch.hpp"

#include <gst/video/video-event.h>

#include <algorithm>
#include <utility>

#include "gst/base/guard.hpp"
#include "gst/base/log.hpp"
#include "gst/jit/gstjitmeta.h"
#include "gst/runtime/exec/running_stage.hpp"
#include "gst/runtime/graph/topology.hpp"
#include "gst/runtime/stream/carrier.hpp"
#include "gst/runtime/stream/control_events.hpp"

namespace jit {
namespace {

constexpr std::size_t kMostPrerollFrames = 200;
constexpr std::size_t kMostPrerollBytes = std::size_t{256} << 20U;

using Errand = std::function<void()>;

// An event that runs on the branch's thread, and ends there. Given to the gate, it keeps its place
// among the frames. Given to the stage, it passes those that wait at the gate.
EventPtr errand(Errand action) {
  EventPtr event(
      gst_event_new_custom(GST_EVENT_CUSTOM_DOWNSTREAM, gst_structure_new_empty("jit-errand")));
  load(event.get(), std::move(action));
  return event;
}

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

Branch::Branch(Host& host, GstElement* owner, const PoolChoice& pool, GstPad* sink_pad,
               GstPad* src_pad, unsigned id, std::shared_ptr<SourceControl> source)
    : host_(host),
      owner_(owner),
      pad_(retain(src_pad)),
      id_(id),
      outlet_(src_pad, [this](const CapsPtr& caps) { return state()->pin.steady(caps); }),
      state_{.src_pad = src_pad},
      stage_(owner, pool, sink_pad, src_pad),
      // The gate warns of a consumer that stalls, in which the branch's own thread may hang.
      gate_(stage_, GST_OBJECT(src_pad), std::move(source),
            [this](const std::string& what) { call_later(owner_, warning(what)); }) {
  stage_.attach(*this);
  stage_.stats().silence();
}

void Branch::reconsider(const Outbox& messages) {
  gate_.reconsider(messages);
  if (gate_.relays()) host_.relay(messages);
  host_.note_progress(*this);
}

bool Branch::records_each_frame() const {
  if (gate_.recording() != Gate::Recording::kWhole || gate_.settings().max_rate != 0) return false;
  const LockedState own = state();
  return own->status == Status::kServed && own->interval == 0ns;
}

std::optional<Wish> Branch::appetite(Time now) const {
  Wish next = gate_.appetite(now);
  const LockedState own = state();
  if (own->leaving() || own->status != Status::kServed) return std::nullopt;
  next.wanted = std::max(next.wanted, own->next_due);
  next.period = std::max(next.period, own->interval);
  return next;
}

StructurePtr Branch::stats() const {
  StructurePtr fields = new_stats();
  describe(fields.get());
  jit::describe(stage_.control(), fields.get());
  return fields;
}

bool Branch::activate() {
  outlet_.reset();
  gate_.start();
  const bool started = stage_.activate();
  const BranchState earlier = state()->restart();
  renegotiate();
  return started;
}

bool Branch::deactivate() {
  if (const LockedState own = state(); !own->leaving()) own->phase = Phase::kInactive;
  host_.note_change(*this);
  gate_.stop();
  const bool stopped = stage_.deactivate();
  outlet_.reset();
  call_finished();
  return stopped;
}

void Branch::pause() {
  if (const Standing own = standing(); own.in_trouble() || own.status == Status::kEnded) close();
}

void Branch::close() {
  GST_CAT_DEBUG_OBJECT(broker_log(), pad(), "sending EOS to a consumer that gets no frames");
  gate_.sink_event(errand([this] { outlet_.close(); }));
}

void Branch::finish(std::function<void()> finished) {
  GST_CAT_INFO_OBJECT(broker_log(), pad(), "finishing its recording");
  {
    const LockedState own = state();
    own->finished = std::move(finished);
    own->phase = Phase::kFinishing;
  }
  gate_.sink_event(EventPtr(gst_event_new_eos()));
}

bool Branch::abandon() {
  const Phase before = std::exchange(state()->phase, Phase::kAbandoned);
  gate_.stop();
  stage_.refuse_input();
  return before != Phase::kAbandoned;
}

void Branch::call_finished() {
  const std::function<void()> finished = std::exchange(state()->finished, nullptr);
  if (finished) finished();
}

void Branch::set_caps(CapsPtr caps) {
  state()->limit = std::move(caps);
  renegotiate();
}

CapsPtr Branch::caps() const {
  CapsPtr limit = share(state()->limit);
  return limit ? std::move(limit) : outlet_.caps();
}

// Elements that do not run yet may be half linked, and send no RECONFIGURE when that changes. They
// are asked when the source next sends something.
void Branch::renegotiate() {
  state()->doubt();
  const ObjectPtr<GstPad> peer(gst_pad_get_peer(pad()));
  if (peer && gst_pad_is_active(peer.get()) && gst_pad_is_active(stage_.sink_pad()))
    queue_caps_query();
  host_.note_change(*this);
}

void Branch::queue_caps_query() {
  if (!state()->queue_query(now())) return;
  stage_.admit(errand([this] {
    state()->query_queued = false;
    query_caps();
  }));
}

void Branch::query_caps() {
  std::uint64_t change = 0;
  if (const LockedState own = state(); own->stale() && !own->leaving()) change = own->changes;
  if (change == 0) return;
  CapsPtr caps;
  if (gst_pad_is_linked(pad())) {
    GST_CAT_DEBUG_OBJECT(broker_log(), pad(), "waiting for the consumer's caps");
    const Blocked blocked;
    caps.reset(gst_pad_peer_query_caps(pad(), nullptr));
    GST_CAT_DEBUG_OBJECT(broker_log(), pad(), "the consumer has answered");
  }
  state()->take_answer(change, std::move(caps));
  host_.note_change(*this);
}

void Branch::queue_allocation_query(GstCaps* caps) {
  join();
  state()->allocation_asked_at = now();
  gate_.sink_event(errand([this, source = std::make_shared<CapsPtr>(gst_caps_ref(caps))] {
    query_caps();
    const WishPtr wish = standing().wish;
    QueryPtr answer;
    if (wish && gst_caps_can_intersect(wish->caps.get(), source->get()))
      answer = outlet_.query_allocation(*source);
    {
      const LockedState own = state();
      own->allocation.swap(answer);
      own->allocation_asked_at.reset();
    }
    host_.note_change(*this);
  }));
}

void Branch::join() {
  if (std::exchange(state()->joined, true)) return;
  gst_pad_sticky_events_foreach(
      stage_.sink_pad(),
      [](GstPad* pad, GstEvent** event, gpointer self) -> gboolean {
        guarded(pad,
                [&] { static_cast<Branch*>(self)->sink_event(EventPtr(gst_event_ref(*event))); });
        return TRUE;
      },
      this);
}

void Branch::sink_event(EventPtr event) {
  const GstEventType type = GST_EVENT_TYPE(event.get());
  if (type == GST_EVENT_FLUSH_START || type == GST_EVENT_FLUSH_STOP) {
    outlet_.set_flushing(type == GST_EVENT_FLUSH_START);
  } else if (GST_EVENT_IS_SERIALIZED(event.get())) {
    queue_caps_query();  // First, since `concat` holds the thread at a stream's start.
    join();
  }
  if (gate_.relays()) {
    if (const auto claim = parse_bottleneck(event.get())) stage_.control().receive(*claim);
    if (const auto instant = parse_instant(event.get())) stage_.control().pass_down(*instant);
  }
  if (type != GST_EVENT_CAPS && !leaving()) gate_.sink_event(std::move(event));
  if (type == GST_EVENT_FLUSH_STOP) replace_last({});
  if (state()->follow_event(type)) renegotiate();
}

void Branch::prepare() {
  queue_caps_query();
  join();
}

bool Branch::keeps_frames() const {
  return gate_.settings().skip == SkipSetting::kNever || gate_.records();
}

bool Branch::looks_back() {
  if (const LockedState own = state(); own->started || own->looked_back) return false;
  const bool records = keeps_frames();
  return state()->looked_back = records;
}

std::optional<PictureNeed> Branch::picture_need() const {
  std::optional<PictureNeed> need = state()->picture_need();
  // A picture that waits at the gate must be kept fresh, since the consumer may be free any time.
  if (need && !gate_.holds_skippable()) need->wanted = gate_.appetite(now()).wanted;
  return need;
}

void Branch::note_damage(const std::string& cause) {
  if (!std::exchange(state()->damage, true))
    stage_.admit(errand(warning("loses frames that cannot be converted: " + cause)));
}

void Branch::fail(const std::string& cause) {
  if (standing().status == Status::kFailed) return;
  const std::string news = state()->set_status(Status::kFailed, cause);
  stage_.admit(errand(warning(news)));
  host_.note_change(*this);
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
  prepare();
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

void Branch::push_event(GstPad* /*src_pad*/, EventPtr event) {
  const GstEventType type = GST_EVENT_TYPE(event.get());
  if (is_loaded(event.get())) {
    cargo_of<Errand>(event.get())();
  } else if (type == GST_EVENT_GAP) {
    outlet_.push_gap(std::move(event), stage_.sink_pad(), standing().wish);
  } else {
    outlet_.push(std::move(event));
  }
  if (type == GST_EVENT_EOS) call_finished();
}

void Branch::deliver(Delivery delivery, GstBuffer* carrier) try {
  Samples results = follow_wish(delivery) ? delivery.frame->at(delivery.route->end) : Samples();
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

void Branch::change_status(Status status, const std::string& cause) {
  const std::string news = state()->set_status(status, cause);
  if (!news.empty()) warning(news)();
  host_.note_change(*this);
}

std::function<void()> Branch::warning(const std::string& what) const {
  const std::string name = GST_PAD_NAME(pad());
  const std::string raw =
      "The consumer at " + name + " (" + survey(pad(), false).name + ") " + what + ".";
  const std::string text = StringPtr(g_utf8_make_valid(raw.c_str(), -1)).get();
  GST_CAT_WARNING_OBJECT(broker_log(), owner_, "%s", text.c_str());
  if (!host_.may_warn()) return [] {};
  return [owner = owner_, name, text] {
    GST_ELEMENT_WARNING_WITH_DETAILS(owner, STREAM, FORMAT, ("%s", text.c_str()), (nullptr),
                                     ("pad", G_TYPE_STRING, name.c_str(), nullptr));
  };
}

}  // namespace jit
