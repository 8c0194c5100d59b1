// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/stage/control.hpp"

#include <algorithm>
#include <utility>

#include "gst/base/clock.hpp"
#include "gst/base/log.hpp"
#include "gst/jit/gstjitmeta.h"
#include "gst/runtime/graph/message_sender.hpp"
#include "gst/runtime/stage/sink_waits.hpp"
#include "gst/runtime/stage/stage_output.hpp"
#include "gst/runtime/stream/control_events.hpp"

namespace jit {
namespace {

// Linking announces itself. Unlinking and changes to properties such as `sync` do not.
constexpr Duration kSurveyInterval = 2s;

Measures::Input input_of(const GstJitFrameMeta& meta, Time now) {
  const Time captured = std::min(Time(to_duration(meta.capture_time).value_or(0ns)), now);
  return {meta.origin, meta.sequence, captured,
          to_duration(meta.queuing_time).value_or(now - captured)};
}

Passage passage_of(GstBuffer* buffer, const GstJitFrameMeta* meta, GstPad* pad) {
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

Control::State::State(bool is_first) : first(is_first), unit(new_unit_id(), first) {}

Control::Control(Upstream upstream, std::unique_ptr<StageOutput> output)
    : upstream_(std::move(upstream)), output_(std::move(output)) {}

Control::~Control() { let_go(); }

std::shared_ptr<Control> Control::current() {
  return std::static_pointer_cast<Control>(running_stage().timer.lock());
}

template <class Change>
void Control::apply(const Change& change) {
  std::unique_lock lock(mutex_);
  const Outbox outbox = change(state_, now());
  const bool detached = state_.detached;
  lock.unlock();
  if (!detached) upstream_(outbox);
}

void Control::reset(bool first) {
  let_go();
  const std::scoped_lock lock(mutex_);
  state_ = State(first);
}

void Control::watch(Watchdog::Subject subject) {
  subject.output = output_ ? output_->pad() : nullptr;
  subject.pulse = [this] {
    const std::scoped_lock lock(mutex_);
    const bool has_work = state_.unit.frames() > 0;
    const bool works = state_.passage || (state_.has_lanes && has_work);
    return Watchdog::Pulse{state_.frames, has_work, state_.blocked,
                           works ? state_.unit.name() : ""};
  };
  watchdog_->start(subject);
}

void Control::let_go() {
  watchdog_->stop();
  std::unique_lock lock(mutex_);
  std::unique_ptr<Reviews> reviews = std::move(reviews_);
  state_.unit.keep_waiting(0);
  state_.surveyed.reset();
  place_.leave();
  lock.unlock();
  reviews.reset();
  if (output_) output_->unwatch();
}

void Control::set_pacing(const std::optional<Pacing>& pacing) {
  const std::scoped_lock lock(mutex_);
  if (pacing == state_.unit.pacing()) return;
  state_.unit.set_pacing(pacing);
  state_.surveyed.reset();
}

void Control::set_name(std::string name) {
  const std::scoped_lock lock(mutex_);
  state_.unit.set_name(std::move(name));
}

void Control::set_detached(bool detached) {
  const std::scoped_lock lock(mutex_);
  state_.detached = detached;
}

void Control::set_workplace(const std::string& pool, std::size_t lanes) {
  const std::scoped_lock lock(mutex_);
  state_.pooled = !pool.empty();
  state_.alone = pool.empty() && lanes == 1;
  state_.unit.set_pool_name(pool.empty() ? "the processors" : "pool " + pool);
  state_.has_lanes = lanes > 1;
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
  place_.vacate();
}

void Control::interrupt() {
  std::unique_lock lock(mutex_);
  state_.unit.interrupt(now());
  lock.unlock();
  output_->interrupt_queues();
}

void Control::keep_waiting(std::size_t count) {
  const std::scoped_lock lock(mutex_);
  state_.unit.keep_waiting(count);
  if (state_.unit.frames() == 0) place_.vacate();
}

void Control::discard(std::size_t count, bool newest) {
  const std::scoped_lock lock(mutex_);
  state_.unit.discard(count, newest);
}

void Control::arrive(Time now) {
  std::unique_lock lock(mutex_);
  const Outbox outbox = state_.unit.arrive(now);
  if (!state_.passage) follow_load(now);
  const bool sends = !state_.first && !state_.detached;
  lock.unlock();
  if (sends) upstream_(outbox);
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
  const bool stale = !state_.surveyed || time - *state_.surveyed > kSurveyInterval;
  if (stale) state_.surveyed = time;
  lock.unlock();
  if (output_ && stale) resurvey();
  if (output_ && news) gst_pad_push_event(output_->pad(), to_event(*news).release());

  const GstJitFrameMeta* meta = buffer != nullptr ? gst_jit_buffer_get_frame_meta(buffer) : nullptr;
  Passage passage = passage_of(buffer, meta, output_ ? output_->pad() : nullptr);
  running_stage().timer = weak_from_this();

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
  state_.unit.frames() > 0 ? place_.occupy(now, state_.unit.cost()) : place_.vacate();
}

void Control::plan_review(Time now) {
  const std::optional<Time> when = state_.unit.next_review(now);
  if (!when) return;
  if (!reviews_) reviews_ = std::make_unique<Reviews>(*this);
  reviews_->alarm.set(*when);
}

// Most items are done before their alarm rings, and those need no other thread.
void Control::review_if_running() {
  const std::scoped_lock lock(mutex_);
  if (reviews_ && state_.passage) reviews_->call.request();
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

void Control::finish() {
  if (current().get() == this) running_stage().timer.reset();
  std::unique_lock lock(mutex_);
  const std::optional<Passage> passage = std::exchange(state_.passage, std::nullopt);
  state_.blocked = false;
  const bool live = state_.latency.live();
  lock.unlock();
  if (!passage) return;

  const auto age = live ? output_->age_of(passage->running_time) : std::nullopt;
  bool latency_moved = false;
  apply([&](State& state, Time time) {
    auto [timing, outbox] = state.unit.finish(time);
    if (timing) latency_moved = record(time, age, *passage, *timing);
    follow_load(time);
    return outbox;
  });
  if (latency_moved) output_->announce_latency();
}

bool Control::anticipate_wait(Duration age) {
  std::unique_lock lock(mutex_);
  if (!state_.passage || !state_.latency.live()) return false;
  const bool moved = state_.latency.anticipate(now(), age, *state_.passage);
  lock.unlock();
  if (moved) output_->announce_latency();
  return true;
}

// Returns true if the declared latency has moved.
bool Control::record(Time now, std::optional<Duration> age, const Passage& passage,
                     const Timing& timing) {
  const Duration inside = timing.waiting + timing.working + timing.slack;
  const Duration since_capture = passage.captured ? now - *passage.captured : age.value_or(inside);
  state_.recent.add({now, non_negative(since_capture), timing.waiting, timing.working});
  ++state_.frames;
  state_.last_done = now;
  if (state_.input.sequence > 0 && state_.unit.pacing().value_or(Pacing{}).skips) {
    place_.count(now, {state_.input.origin, state_.input.sequence, state_.input.arrived,
                       timing.working, timing.typical, state_.alone});
  }
  // With no gate upstream, the program begins at this stage.
  const auto or_own = [&](const Measures::Input& input) {
    return input.sequence > 0 ? input
                              : Measures::Input{0, state_.frames, now - inside, timing.waiting};
  };
  state_.measures.consume(now, or_own(state_.input));
  if (state_.delivered || !state_.has_sink)
    state_.measures.complete(now, or_own(state_.delivered.value_or(state_.input)));

  GST_CAT_LOG_OBJECT(gate_log(), output_ ? log_subject(output_->pad()) : nullptr,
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

void Control::begin_sync_wait(Duration longest, bool missed) {
  apply([&](State& state, Time time) {
    if (missed) state.unit.miss();
    if (longest > 0ns) place_.vacate();
    return state.unit.begin_wait(time, time + longest);
  });
}

void Control::begin_backpressure() {
  const std::scoped_lock lock(mutex_);
  state_.unit.begin_wait(now(), std::nullopt);
  state_.blocked = state_.passage.has_value();
  place_.vacate();
}

void Control::end_wait() {
  const std::scoped_lock lock(mutex_);
  state_.unit.end_wait(now());
  state_.blocked = false;
}

bool Control::take_upstream_event(GstEvent* event) {
  switch (GST_EVENT_TYPE(event)) {
    case GST_EVENT_RECONFIGURE: {
      const std::scoped_lock lock(mutex_);
      state_.surveyed.reset();
      return false;
    }
    case GST_EVENT_LATENCY: {
      GstClockTime latency = 0;
      gst_event_parse_latency(event, &latency);
      const std::scoped_lock lock(mutex_);
      state_.pipeline_latency = bounded(to_duration(latency).value_or(0ns), 1);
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
  const std::optional<Instant> instant = parse_instant(event);
  const std::optional<Bottleneck> claim = parse_bottleneck(event);
  std::unique_lock lock(mutex_);
  // A gate's stage has no upstream in its domain. Any other has only one, which sent this.
  if (!state_.first) {
    if (claim) state_.unit.receive(now(), *claim);
    lock.unlock();
    if (instant) pass_down(*instant);
  }
  return instant || claim;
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
  if (wanted && output_) MessageSender(output_->pad()).send(to_event(instant));
}

void Control::announce_latency() const { output_->announce_latency(); }

void Control::amend_latency(GstQuery* query) {
  const std::scoped_lock lock(mutex_);
  state_.latency.amend(query);
}

Duration Control::pipeline_latency() const {
  const std::scoped_lock lock(mutex_);
  return state_.pipeline_latency;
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
  return {state_.frames,
          state_.unit.frames(),
          state_.recent.summary(time),
          state_.measures.summary(time),
          std::move(claim),
          state_.last_done};
}

void Control::resurvey() {
  std::unique_lock lock(mutex_);
  const std::optional<Pacing> pacing = state_.unit.pacing();
  const bool pooled = state_.pooled;
  lock.unlock();
  StageParts parts = output_->watch(pacing, pooled);
  lock.lock();
  state_.unit.set_name(std::move(parts.name));
  state_.uses_latency = parts.uses_latency;
  state_.has_sink = parts.has_sink;
}

}  // namespace jit
