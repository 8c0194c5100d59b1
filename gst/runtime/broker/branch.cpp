// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/runtime/broker/branch.hpp"

#include <gst/video/video-event.h>

#include <algorithm>
#include <utility>

#include "gst/jit/gstjitmeta.h"
#include "gst/runtime/carrier.hpp"
#include "gst/runtime/debug.hpp"
#include "gst/runtime/reach.hpp"
#include "gst/runtime/stats.hpp"
#include "gst/runtime/wire.hpp"

namespace jit {
namespace {

// Two events of a branch's own, which end at its stage. They keep their place, and are never
// skipped.
constexpr const char* kDrain = "jit-branch-drain";
constexpr const char* kClose = "jit-branch-close";

EventPtr own_event(const char* name, Delivery delivery = {}) {
  EventPtr event(gst_event_new_custom(GST_EVENT_CUSTOM_DOWNSTREAM, gst_structure_new_empty(name)));
  load(event.get(), std::move(delivery));
  return event;
}

// Anyone can send an event of that name.
bool is_own_event(GstEvent* event, const char* name) {
  return gst_event_has_name(event, name) &&
         gst_mini_object_get_qdata(GST_MINI_OBJECT(event), cargo_key()) != nullptr;
}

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
  GST_CAT_INFO(debug_category(), "%s", error.what());
}

}  // namespace

Branch::Branch(Host& host, GstElement* owner, const PoolChoice& pool, GstPad* input, GstPad* output,
               unsigned id)
    : host_(host),
      owner_(owner),
      input_(input),
      pad_(retain(output)),
      name_(GST_PAD_NAME(output)),
      id_(id),
      outlet_(output),
      stage_(owner, pool, input, output, hooks()),
      gate_(owner, input, stage_) {}

Stage::Hooks Branch::hooks() {
  Stage::Hooks hooks;
  hooks.head = [this](const Outbox& messages) {
    gate_.reconsider(messages);
    if (gate_.relays()) host_.relay(messages);
    host_.note_progress(*this);
  };
  hooks.stepped = [this] { gate_.reconsider({}); };
  hooks.turn = [this] { gate_.take_turn(); };
  hooks.push = [this](BufferPtr carrier) { return push(std::move(carrier)); };
  hooks.push_event = [this](EventPtr event) { push_event(std::move(event)); };
  return hooks;
}

bool Branch::in_trouble() const {
  const State state = state_;
  return state == State::kFailed || state == State::kRefused;
}

std::string Branch::cause() const {
  const std::scoped_lock lock(mutex_);
  return trouble_;
}

bool Branch::may_take_frames() const {
  const State state = state_;
  return state == State::kRefused ? !refusal_stands_
                                  : state != State::kUnlinked && state != State::kFailed;
}

StructurePtr Branch::stats() const {
  StructurePtr fields = new_stats();
  describe(gate_, fields.get());
  describe(stage_, fields.get());
  return fields;
}

bool Branch::activate() {
  intake_ = {};
  outlet_.reset();
  backlog_.reset();
  source_caps_.reset();
  stretch_posted_ = damage_posted_ = false;
  prerolled_ = false;
  {
    const std::scoped_lock lock(mutex_);
    wish_.reset();
    recorded_.reset();
  }
  gate_.start();
  const bool started = stage_.activate();
  reconsider();
  return started;
}

bool Branch::deactivate() {
  gate_.stop();
  const bool stopped = stage_.deactivate();
  outlet_.reset();
  call_done();
  return stopped;
}

void Branch::finish(std::function<void()> done) {
  {
    const std::scoped_lock lock(mutex_);
    done_ = std::move(done);
  }
  leaving_ = true;
  gate_.sink_event(EventPtr(gst_event_new_eos()));
}

bool Branch::abandon() {
  leaving_ = true;
  gate_.stop();
  stage_.refuse_input();
  return !abandoned_.exchange(true);
}

void Branch::call_done() {
  std::unique_lock lock(mutex_);
  const std::function<void()> done = std::exchange(done_, nullptr);
  lock.unlock();
  if (done) done();
}

void Branch::set_caps(CapsPtr caps) {
  {
    const std::scoped_lock lock(mutex_);
    caps_.swap(caps);
  }
  reconsider();
}

CapsPtr Branch::caps() const {
  CapsPtr current = outlet_.caps();
  const std::scoped_lock lock(mutex_);
  return caps_ ? share(caps_) : std::move(current);
}

void Branch::reconsider() {
  if (leaving_) return;
  stale_ = true;
  refusal_stands_ = false;
  // A refusal stands until a frame finds a route, so that it is posted once.
  if (state_ != State::kRefused) state_ = State::kServed;
  host_.note_change(*this);
}

// A consumer should notice as little as it can when the source has new caps. True if its wish is
// new.
bool Branch::keep_appearance(const CapsPtr& source_caps) {
  if (std::exchange(source_caps_, share(source_caps)) == source_caps) return false;
  CapsPtr given = outlet_.caps();
  const bool raw_video =
      given && gst_structure_has_name(gst_caps_get_structure(given.get(), 0), "video/x-raw");
  const std::scoped_lock lock(mutex_);
  if (!raw_video || !wish_ || wish_->given) return false;
  wish_ = std::make_shared<ConsumerWish>(name_, share(wish_->caps), std::move(given));
  return true;
}

WishPtr Branch::wish() {
  // A consumer that is busy or blocked may keep a query waiting too. The branch's thread asks it.
  if (!pushing_ && !gst_pad_is_blocked(pad())) ask();
  const std::scoped_lock lock(mutex_);
  return state_ == State::kServed || state_ == State::kRefused ? wish_ : nullptr;
}

// True if there was reason to.
bool Branch::ask() {
  if (!stale_.exchange(false)) return false;
  if (!gst_pad_is_linked(pad())) state_ = State::kUnlinked;
  if (state_ == State::kUnlinked && gst_pad_is_linked(pad())) state_ = State::kServed;
  CapsPtr wished(gst_pad_peer_query_caps(pad(), nullptr));
  const std::scoped_lock lock(mutex_);
  if (caps_)
    wished.reset(gst_caps_intersect_full(caps_.get(), wished.get(), GST_CAPS_INTERSECT_FIRST));
  if (recorded_ && gst_caps_can_intersect(recorded_.get(), wished.get())) {
    wished.reset(gst_caps_intersect_full(recorded_.get(), wished.get(), GST_CAPS_INTERSECT_FIRST));
  }
  if (!wish_ || !gst_caps_is_strictly_equal(wish_->caps.get(), wished.get()))
    wish_ = std::make_shared<ConsumerWish>(name_, std::move(wished));
  return true;
}

void Branch::join() {
  if (std::exchange(intake_.joined, true)) return;
  gst_pad_sticky_events_foreach(
      input_,
      [](GstPad*, GstEvent** event, gpointer self) -> gboolean {
        static_cast<Branch*>(self)->sink_event(EventPtr(gst_event_ref(*event)));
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
  if ((type == GST_EVENT_FLUSH_STOP || type == GST_EVENT_SEGMENT) && state_ == State::kEnded)
    reconsider();
  if (gate_.relays()) {
    if (const auto claim = parse_bottleneck(event.get())) stage_.control().receive(*claim);
    if (const auto instant = parse_instant(event.get())) stage_.control().pass_down(*instant);
  }
  if (type == GST_EVENT_CAPS) {
    gate_.forget_caps();
    refusal_stands_ = false;
  } else if (!leaving_) {
    gate_.sink_event(std::move(event));
  }
}

void Branch::offer(Offer offer) {
  join();
  Delivery& delivery = offer.delivery;
  if (!offer.wish) {
    if (stale_) host_.note_change(*this);
    if (state_ == State::kFailed || state_ == State::kEnded) stay_out();
    return;
  }
  delivery.route = delivery.routing->route(offer.wish, offer.wishes);
  if (leaving_ || !accepts(offer, *delivery.route)) return;
  convert_eagerly(*delivery.frame, *delivery.route);
  intake_.last = {nullptr, delivery.routing, delivery.route, delivery.elapsed, delivery.live};

  BufferPtr carrier = carrier_for(offer.supply.content);
  if (!is_due(offer, carrier.get())) {
    gate_.count_thinned();
    return;
  }
  load(carrier.get(), std::move(delivery));
  gate_.take(std::move(carrier), offer.supply);
}

bool Branch::accepts(const Offer& offer, const Route& route) {
  const bool refused = !route.refusal.empty();
  if ((refused || route.stretched) && offer.better_soon && offer.delivery.live &&
      (!intake_.started || gate_.settings().skip != SkipSetting::kNever))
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

  // One who joins coded video or a container late starts at a keyframe.
  if (!intake_.started && offer.delivery.late &&
      traits_of(offer.supply.content, input_, {}).delta &&
      (classify(input_) != Media::kContinuous ||
       stream_headers(offer.delivery.routing->caps().get()) != nullptr)) {
    if (!std::exchange(intake_.asked_for_keyframe, true)) {
      gst_pad_push_event(input_,
                         gst_video_event_new_upstream_force_key_unit(GST_CLOCK_TIME_NONE, TRUE, 0));
    }
    return false;
  }
  intake_.started = true;
  return true;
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
  carrier->duration = to_clock_time(interval_);
  // A frame that is still waiting for its turn's place gives way to a fresher one.
  return due || gate_.holds_skippable();
}

void Branch::stay_out() {
  const bool must_close = !prerolled_ || state_ == State::kEnded;
  if (must_close && !std::exchange(intake_.closed, true)) gate_.sink_event(own_event(kClose));
}

void Branch::pause() {
  const State state = state_;
  if (state != State::kServed && state != State::kUnlinked) gate_.sink_event(own_event(kClose));
}

void Branch::drain(const std::shared_ptr<SharedFrame>& frame) {
  Delivery delivery = std::exchange(intake_.last, {});
  if (!delivery.route || !delivery.route->eager || leaving_ || state_ != State::kServed) return;
  convert_eagerly(*frame, *delivery.route);
  delivery.frame = frame;
  gate_.sink_event(own_event(kDrain, std::move(delivery)));
}

std::optional<Wish> Branch::appetite(Time now) const {
  if (leaving_ || state_ != State::kServed) return std::nullopt;
  Wish wish = gate_.appetite(now);
  wish.wanted = std::max(wish.wanted, turn_.load());
  wish.period = std::max(wish.period, interval_.load());
  return wish;
}

GstFlowReturn Branch::push(BufferPtr carrier) {
  deliver(std::move(cargo_of<Delivery>(carrier.get())), carrier.get());
  return GST_FLOW_OK;
}

void Branch::push_event(EventPtr event) {
  const GstEventType type = GST_EVENT_TYPE(event.get());
  if (is_own_event(event.get(), kDrain)) {
    deliver(std::move(cargo_of<Delivery>(event.get())), nullptr);
  } else if (is_own_event(event.get(), kClose)) {
    outlet_.close();
  } else {
    if (type == GST_EVENT_GAP && !outlet_.caps()) announce_for_gap();
    outlet_.push(std::move(event));
  }
  if (type == GST_EVENT_EOS) call_done();
}

void Branch::announce_for_gap() {
  const CapsPtr source(gst_pad_get_current_caps(input_));
  std::unique_lock lock(mutex_);
  const WishPtr wish = wish_;
  lock.unlock();
  const bool states_any = source && wish && !wish->patterns.empty();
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
    if (!std::exchange(damage_posted_, true))
      warn(std::string("loses frames that cannot be converted: ") + error.what());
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
  // A sole consumer can then write to its frame without a copy.
  delivery.frame.reset();
  pushing_ = true;
  const GstFlowReturn flow = outlet_.push(std::move(results), delivery, carrier);
  pushing_ = false;
  if (flow == GST_FLOW_OK && !prerolled_) pin_if_recording(*delivery.routing);
  take_result(flow);
}

// A muxer cannot follow when other consumers change the source, so what it has had becomes its
// wish.
void Branch::pin_if_recording(const Routing& routing) {
  CapsPtr essentials = leads_to_muxer(pad()) ? routing.essentials_of(outlet_.caps()) : nullptr;
  if (!essentials) return;
  {
    const std::scoped_lock lock(mutex_);
    recorded_ = std::move(essentials);
  }
  reconsider();
}

// The wish may have changed while the frame has waited. False if the frame is then of no use.
bool Branch::follow_wish(Delivery& delivery) {
  if (leaving_) return true;
  const bool asked = ask();
  if (keep_appearance(delivery.routing->caps()) || asked) host_.note_change(*this);
  {
    const std::scoped_lock lock(mutex_);
    if (wish_ == delivery.route->wish) return true;
  }
  const auto [wishes, wish] = host_.current_wishes(*this);
  if (!wish) return false;
  RoutePtr route = delivery.routing->route(wish, wishes);
  if (route->eager && route->eager != delivery.route->eager) {
    // The source's thread is feeding that step newer frames, so the backlog gets steps of its own.
    if (!backlog_ || backlog_->caps() != delivery.routing->caps())
      backlog_ = delivery.routing->twin();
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

void Branch::change_state(State state, const std::string& cause) {
  {
    const std::scoped_lock lock(mutex_);
    trouble_ = cause;
  }
  state_ = state;
  if (!cause.empty()) warn("gets no frames: " + cause);
  host_.note_change(*this);
}

void Branch::warn(const std::string& what) const {
  const StringPtr text(g_utf8_make_valid(
      ("The consumer at " + name_ + " (" + survey(pad(), false).name + ") " + what + ".").c_str(),
      -1));
  GST_ELEMENT_WARNING_WITH_DETAILS(owner_, STREAM, FORMAT, ("%s", text.get()), (nullptr),
                                   ("pad", G_TYPE_STRING, name_.c_str(), nullptr));
}

}  // namespace jit
