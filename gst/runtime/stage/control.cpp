// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/stage/control.hpp"

#include <algorithm>
#include <utility>

#include "gst/base/clock.hpp"
#include "gst/base/log.hpp"
#include "gst/base/spin.hpp"
#include "gst/jit/gstjitmeta.h"
#include "gst/runtime/graph/topology.hpp"
#include "gst/runtime/stage/queue_watch.hpp"
#include "gst/runtime/stage/sink_waits.hpp"
#include "gst/runtime/stream/control_events.hpp"

namespace jit {
namespace {

// Linking announces itself. Unlinking and changes to properties such as `sync` do not.
constexpr Duration kSurveyInterval = 2s;

// Weak, because a stock queue's thread runs its stage from one callback to the next, and the watch
// may be given up in between.
std::weak_ptr<Control>& running() {
  thread_local std::weak_ptr<Control> control;
  return control;
}

bool is_paced(const std::optional<Pacing>& pacing) {
  return pacing && pacing->policy != Policy::kOff;
}

Measures::Input input_of(const GstJitFrameMeta& meta, Time now) {
  const Time captured = std::min(Time(to_duration(meta.capture_time).value_or(0ns)), now);
  return {meta.origin, meta.sequence, captured,
          to_duration(meta.queuing_time).value_or(now - captured)};
}

Passage describe(GstBuffer* buffer, const GstJitFrameMeta* meta, GstPad* pad) {
  Passage passage;
  if (buffer == nullptr) return passage;
  passage.running_time = running_time(pad, GST_BUFFER_DTS_OR_PTS(buffer));
  passage.duration = to_duration(GST_BUFFER_DURATION(buffer)).value_or(0ns);
  if (meta != nullptr) {
    if (const auto captured = to_duration(meta->capture_time)) passage.captured = Time(*captured);
    passage.waited_before = to_duration(meta->waiting_time).value_or(0ns);
  }
  return passage;
}

}  // namespace

Control::State::State(bool first) : unit(new_unit_id(), first) {}

Control::Control(GstPad* input, GstPad* output, Upstream head)
    : uplink_(input),
      downlink_(output),
      output_(retain(output)),
      head_(std::move(head)),
      state_(!!head_) {
  spin_before_sleeping(mutex_);
}

Control::~Control() { let_go(); }

std::shared_ptr<Control> Control::current() { return running().lock(); }

template <class Change>
void Control::apply(const Change& change) {
  std::unique_lock lock(mutex_);
  const Outbox outbox = change(state_, now());
  lock.unlock();
  send(outbox);
}

void Control::send(const Outbox& outbox) {
  if (!detached_) head_ ? head_(outbox) : uplink_.send(outbox);
}

void Control::reset() {
  let_go();
  const std::scoped_lock lock(mutex_);
  state_ = State(!!head_);
}

void Control::let_go() {
  std::vector<std::shared_ptr<QueueWatch>> queues;
  std::unique_ptr<Alarm> reviews;
  {
    const std::scoped_lock lock(mutex_);
    queues.swap(state_.queues);
    reviews.swap(reviews_);
    state_.unit.keep_waiting(0);
    seat_.leave();
  }
  reviews.reset();
  surroundings_ = {};
  uplink_.forget_way();
  downlink_.forget_way();
  relinked_ = true;
}

void Control::set_pacing(const std::optional<Pacing>& pacing) {
  const std::scoped_lock lock(mutex_);
  if (pacing == state_.unit.pacing()) return;
  state_.unit.set_pacing(pacing);
  relinked_ = true;
}

void Control::set_workplace(const std::string& pool, std::size_t lanes) {
  const std::scoped_lock lock(mutex_);
  state_.pooled = !pool.empty();
  state_.alone = pool.empty() && lanes == 1;
  state_.unit.set_pool_name(pool.empty() ? "the processors" : "pool " + pool);
  state_.unit.set_lanes(lanes);
}

void Control::set_turn(const Turn& turn) {
  const std::scoped_lock lock(mutex_);
  state_.unit.set_turn(turn);
}

void Control::flush() {
  const std::scoped_lock lock(mutex_);
  state_.unit.flush();
  state_.unit.interrupt(now());
  state_.spoil_next = true;
  seat_.stand();
}

void Control::interrupt() {
  std::vector<std::shared_ptr<QueueWatch>> queues;
  {
    const std::scoped_lock lock(mutex_);
    state_.unit.interrupt(now());
    queues = state_.queues;
  }
  for (const auto& queue : queues) queue->control().interrupt();
}

void Control::keep_waiting(std::size_t count) {
  const std::scoped_lock lock(mutex_);
  state_.unit.keep_waiting(count);
  if (state_.unit.frames() == 0) seat_.stand();
}

void Control::discard(std::size_t count, bool newest) {
  const std::scoped_lock lock(mutex_);
  state_.unit.discard(count, newest);
}

void Control::arrive(Time now) {
  std::unique_lock lock(mutex_);
  const Outbox outbox = state_.unit.arrive(now);
  if (!state_.passage) follow_load(now);
  lock.unlock();
  if (!head_) send(outbox);
}

void Control::deal() {
  const std::scoped_lock lock(mutex_);
  state_.unit.deal();
}

Time Control::start(GstBuffer* buffer, Duration worked) {
  // Claims go downstream only from here. On any other thread, a pad that the application has
  // blocked for relinking would stop the sender, which may be the stage that it is waiting for.
  std::unique_lock lock(mutex_);
  Time time = now();
  const std::optional<Bottleneck> news = state_.unit.take_downstream_news(time);
  const bool stale = relinked_.exchange(false) || time - surveyed_ > kSurveyInterval;
  lock.unlock();
  if (stale) resurvey(time);
  if (news) gst_pad_push_event(output_.get(), to_event(*news).release());

  const GstJitFrameMeta* meta = buffer != nullptr ? gst_jit_buffer_get_frame_meta(buffer) : nullptr;
  Passage passage = describe(buffer, meta, output_.get());
  running() = weak_from_this();

  lock.lock();
  if (stale || news) time = now();
  state_.unit.start(time, meta != nullptr ? std::optional(meta->sequence) : std::nullopt, worked);
  state_.input = meta != nullptr ? input_of(*meta, time) : Measures::Input{};
  state_.delivered.reset();
  if (std::exchange(state_.spoil_next, false)) state_.unit.spoil();
  passage.started = time - worked;
  state_.passage = passage;
  follow_load(time);
  plan_review(time);
  return time;
}

void Control::follow_load(Time now) {
  state_.unit.frames() > 0 ? seat_.sit(now, state_.unit.cost()) : seat_.stand();
}

void Control::plan_review(Time now) {
  const std::optional<Time> when = state_.unit.next_review(now);
  if (!when) return;
  if (!reviews_) reviews_ = std::make_unique<Alarm>([this] { review(); });
  reviews_->set(*when);
}

void Control::review() {
  apply([this](State& state, Time time) {
    if (!reviews_ || !state.passage) return Outbox{};
    plan_review(time);
    return state.unit.review(time);
  });
}

void Control::deliver(GstBuffer* buffer) {
  const GstJitFrameMeta* meta = gst_jit_buffer_get_frame_meta(buffer);
  const std::scoped_lock lock(mutex_);
  state_.delivered = meta != nullptr ? input_of(*meta, now()) : state_.input;
}

void Control::finish(std::size_t items) {
  if (current().get() == this) running().reset();
  std::unique_lock lock(mutex_);
  const std::optional<Passage> passage = std::exchange(state_.passage, std::nullopt);
  const bool live = state_.latency.live();
  lock.unlock();
  if (!passage) return;

  const ObjectPtr<GstElement> element(live ? gst_pad_get_parent_element(output_.get()) : nullptr);
  const auto age = element ? time_since(element.get(), passage->running_time) : std::nullopt;
  bool latency_moved = false;
  apply([&](State& state, Time time) {
    auto [timing, outbox] = state.unit.finish(time, items);
    if (timing) latency_moved = record(time, age, *passage, *timing, items);
    follow_load(time);
    return outbox;
  });
  if (latency_moved) post_latency();
}

bool Control::anticipate_wait(Duration age) {
  std::unique_lock lock(mutex_);
  if (!state_.passage || !state_.latency.live()) return false;
  const bool moved = state_.latency.anticipate(now(), age, *state_.passage);
  lock.unlock();
  if (moved) post_latency();
  return true;
}

void Control::post_latency() const {
  if (const ObjectPtr<GstElement> element{gst_pad_get_parent_element(output_.get())})
    announce_latency(element.get());
}

// Returns true if the declared latency has moved.
bool Control::record(Time now, std::optional<Duration> age, const Passage& passage,
                     const Timing& timing, std::size_t items) {
  const Duration inside = timing.waiting + timing.working + timing.slack;
  const Duration since_capture = passage.captured ? now - *passage.captured : age.value_or(inside);
  state_.recent.add({now, non_negative(since_capture), timing.waiting, timing.working, items});
  state_.frames += items;
  if (state_.input.sequence > 0 && state_.unit.pacing().value_or(Pacing{}).skips) {
    seat_.count(now,
                {state_.input.origin, state_.input.sequence,
                 timing.working * static_cast<std::int64_t>(items), timing.typical, state_.alone});
  }
  // With no gate upstream, the program begins at this stage.
  const auto or_own = [&](const Measures::Input& input) {
    return input.sequence > 0 ? input
                              : Measures::Input{0, state_.frames, now - inside, timing.waiting};
  };
  state_.measures.consume(now, or_own(state_.input));
  if (state_.delivered || !state_.has_sink)
    state_.measures.complete(now, or_own(state_.delivered.value_or(state_.input)));

  GST_CAT_LOG_OBJECT(debug_category(), output_.get(),
                     "done at age %.4f s: waiting %.4f, working %.4f, early by %.4f",
                     to_seconds(since_capture), to_seconds(timing.waiting),
                     to_seconds(timing.working), to_seconds(timing.slack));

  Latency& latency = state_.latency;
  if (!timing.typical || !latency.live()) return false;
  const Policy policy = state_.unit.pacing().value_or(Pacing{Policy::kOff}).policy;
  if (policy == Policy::kOff) return latency.observe_unpaced(now, passage, timing);
  if (!state_.uses_latency) return latency.withdraw();
  return age && latency.observe_paced(now, policy, *age, passage, timing);
}

void Control::spoil() {
  const std::scoped_lock lock(mutex_);
  state_.unit.spoil();
  state_.spoil_next = !state_.passage;
}

void Control::begin_appointment(Duration longest, bool missed) {
  apply([&](State& state, Time time) {
    if (missed) state.unit.miss();
    if (longest > 0ns) seat_.stand();
    return state.unit.begin_wait(time, time + longest);
  });
}

void Control::begin_backpressure() {
  const std::scoped_lock lock(mutex_);
  state_.unit.begin_wait(now(), std::nullopt);
  seat_.stand();
}

void Control::end_wait() {
  const std::scoped_lock lock(mutex_);
  state_.unit.end_wait(now());
}

bool Control::take_upstream_event(GstEvent* event) {
  switch (GST_EVENT_TYPE(event)) {
    case GST_EVENT_RECONFIGURE:
      relinked_ = true;
      return false;
    case GST_EVENT_LATENCY: {
      GstClockTime latency = 0;
      gst_event_parse_latency(event, &latency);
      pipeline_latency_ = bounded(to_duration(latency).value_or(0ns), 1);
      return false;
    }
    case GST_EVENT_QOS:
      // Behind a gate that skips, QoS would be a second controller, dropping admitted frames.
      return pacing().value_or(Pacing{}).skips && asks_to_drop(event);
    default:
      break;
  }
  const auto receive = [this](const auto& message) {
    if (message) apply([&](State& state, Time time) { return state.unit.receive(time, *message); });
    return message.has_value();
  };
  return receive(parse_sync(event)) || receive(parse_bottleneck(event)) ||
         receive(parse_instant(event));
}

bool Control::take_downstream_event(GstEvent* event) {
  if (const std::optional<Instant> instant = parse_instant(event)) {
    if (!head_) pass_down(*instant);
    return true;
  }
  const std::optional<Bottleneck> claim = parse_bottleneck(event);
  if (!claim) return false;
  // A gate's stage has no upstream in its domain. Any other has only one, which sent this.
  if (!head_) {
    const std::scoped_lock lock(mutex_);
    state_.unit.receive(now(), *claim);
  }
  return true;
}

void Control::receive(const Bottleneck& claim) {
  apply([&](State& state, Time time) { return state.unit.receive(time, claim); });
}

void Control::receive(const Instant& instant) {
  apply([&](State& state, Time time) { return state.unit.receive(time, instant); });
}

void Control::pass_down(const Instant& instant) {
  std::unique_lock lock(mutex_);
  const bool wanted = state_.unit.passes_down(now(), instant);
  lock.unlock();
  if (wanted) downlink_.send(to_event(instant));
}

void Control::amend_latency(GstQuery* query) {
  const std::scoped_lock lock(mutex_);
  state_.latency.amend(query);
}

Prospect Control::prospect(Time now) const {
  const std::scoped_lock lock(mutex_);
  return state_.unit.prospect(now);
}

std::optional<Pacing> Control::pacing() const {
  const std::scoped_lock lock(mutex_);
  return state_.unit.pacing();
}

std::optional<Bottleneck> Control::bottleneck(Time now) const {
  const std::scoped_lock lock(mutex_);
  const Bottleneck* claim = state_.unit.bottleneck(now);
  return claim != nullptr ? std::optional(*claim) : std::nullopt;
}

Control::Report Control::report() const {
  const Time time = now();
  std::optional<Bottleneck> claim = bottleneck(time);
  const std::scoped_lock lock(mutex_);
  return {state_.frames, state_.unit.frames(), state_.recent.summary(time),
          state_.measures.summary(time), std::move(claim)};
}

void Control::resurvey(Time now) {
  surveyed_ = now;
  uplink_.forget_way();
  downlink_.forget_way();
  std::unique_lock lock(mutex_);
  const std::optional<Pacing> pacing = state_.unit.pacing();
  const bool pooled = state_.pooled;
  lock.unlock();

  Reach reach = survey(output_.get(), is_paced(pacing));
  surroundings_.watch(reach, pacing && pacing->skips, pooled);

  std::vector<std::shared_ptr<QueueWatch>> queues;
  for (const auto& queue : reach.queues) {
    queues.push_back(QueueWatch::of(queue.get()));
    queues.back()->control().set_pacing(pacing);
  }

  lock.lock();
  state_.unit.set_name(std::move(reach.name));
  state_.uses_latency = reach.uses_latency;
  state_.has_sink = reach.has_sink;
  state_.queues.swap(queues);
  lock.unlock();
}

}  // namespace jit
