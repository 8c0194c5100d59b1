// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/source/gate.hpp"

#include <gst/video/video-event.h>

#include <algorithm>
#include <array>
#include <utility>

#include "gst/base/log.hpp"
#include "gst/jit/gstjitmeta.h"
#include "gst/runtime/exec/running_stage.hpp"
#include "gst/runtime/graph/topology.hpp"
#include "gst/runtime/stream/control_events.hpp"
#include "gst/runtime/stream/media.hpp"

namespace jit {
namespace {

// A muxer may be linked further down without a word to the gate.
constexpr Duration kGateSurveyInterval = 500ms;

// In the order of GateControl::Mode, Verdict::Limit and GateControl::Warning.
constexpr std::array kGateModes{"holds the source back", "skips frames",
                                "queues frames for a recorder", "relays the gate upstream"};
constexpr std::array kGateLimits{"nothing", "the first stage", "the bottleneck", "max-rate",
                                 "a processor"};
constexpr std::array kGateWarnings{
    "",
    "cannot keep up with this coded video, which can only be skipped up to a keyframe. Put the "
    "gate after the decoder for fresher frames",
    "cannot keep up with a live stream that must not be skipped. Its buffer has overflowed, and "
    "data is being lost",
    "cannot keep up with the source, so frames are missing from its recording",
    "has stalled, so frames are missing from its recording. A gate that also feeds a jitfuse "
    "keeps no backlog: give the recording a branch of a typebroker to outlast a disk that stalls"};

struct SlotItem final : Payload {
  explicit SlotItem(Item held) : item(std::move(held)) {}
  Item item;
};

Item unwrap(const PayloadPtr& payload) { return std::move(static_cast<SlotItem&>(*payload).item); }

}  // namespace

Gate::Gate(Stage& stage, GstObject* subject, std::shared_ptr<SourceControl> source, Warn warn)
    : PadHead(stage),
      subject_(subject),
      source_(std::move(source)),
      warn_(std::move(warn)),
      turns_(subject, [this] { reconsider({}); }),
      alarm_([this] { reconsider({}); }) {
  mark_domain_start(stage.src_pad());
}

GateSettings Gate::settings() const {
  const std::scoped_lock lock(mutex_);
  return control_.settings();
}

void Gate::configure(const std::function<void(GateSettings&)>& change) {
  {
    const std::scoped_lock lock(mutex_);
    GateSettings settings = control_.settings();
    change(settings);
    control_.configure(settings);
  }
  reconsider({});
}

void Gate::start() {
  surveyed_.reset();
  const std::scoped_lock lock(mutex_);
  turns_.leave();
  control_.configure(std::exchange(control_, {}).settings());
  origin_ = new_unit_id();
  memory_.hold(0);
  flushing_ = false;
}

void Gate::stop() {
  const std::scoped_lock lock(mutex_);
  flushing_ = true;
  flush();
  turns_.leave();
  alarm_.cancel();
  source_->wake();
}

// The stage is flushed too, and knows which events must survive that.
void Gate::flush() {
  GST_CAT_DEBUG_OBJECT(gate_log(), subject_, "flushing the slot");
  for (const PayloadPtr& passenger : control_.flush()) {
    if (Item item = unwrap(passenger); as_event(item) != nullptr) stage_.admit(std::move(item));
  }
  memory_.hold(0);
}

void Gate::set_active(bool active) {
  if (active) source_->reset();
  active ? start() : stop();
}

GstFlowReturn Gate::chain(Item data) {
  GstFlowReturn flow = GST_FLOW_OK;
  if (const auto* list = std::get_if<BufferListPtr>(&data)) {
    for (guint i = 0; i < gst_buffer_list_length(list->get()) && flow == GST_FLOW_OK; ++i)
      flow = chain(BufferPtr(gst_buffer_ref(gst_buffer_list_get(list->get(), i))));
    return flow;
  }
  std::unique_lock lock(mutex_);
  const Time time = now();
  std::optional<CaptureRate::Need> need = CaptureRate::Need{};
  if (control_.settings().slow_camera)
    need = control_.need(stage_.control().prospect(time), stage_.control().bottleneck(time));
  lock.unlock();
  source_->steer_rate(time, need);

  GstBuffer* content = std::get<BufferPtr>(data).get();
  flow = take(std::get<BufferPtr>(std::move(data)), content, {});
  if (flow == GST_FLOW_OK) flow = hold();
  // A gate reports even while its stage hangs.
  stage_.stats().post_if_due();
  return flow;
}

GstFlowReturn Gate::take(BufferPtr buffer, GstBuffer* content, const Supply& supply,
                         const GateArrival* known) {
  if (const GstFlowReturn flow = stage_.flow(); flow != GST_FLOW_OK) return flow;
  const GateSettings settings = this->settings();
  const bool live = settings.live != LiveSetting::kAuto ? settings.live == LiveSetting::kTrue
                                                        : supply.live.value_or(source_->live());
  const bool drains = live && settings.policy != Policy::kOff;
  GateArrival frame = known != nullptr ? *known : source_->describe(content, now(), drains);
  frame.duration = bounded(to_duration(GST_BUFFER_DURATION(buffer.get())).value_or(0ns), 1);
  frame.live = live;
  frame.supply = supply;
  if (drains) frame.destinations = destinations(frame.traits.arrived);
  if (drains && buffer.get() == content) {
    buffer =
        backs_up() ? out_of_pool(content, stage_.sink_pad()) : source_->borrow(std::move(buffer));
  }

  std::unique_lock lock(mutex_);
  if (flushing_) return GST_FLOW_FLUSHING;
  frame.memory = memory_.limit();
  const Mode before = control_.mode();
  const std::optional<Pacing> pacing =
      control_.follow(frame, stage_.control().prospect(frame.traits.arrived));
  if (pacing) add_passenger(to_event(*pacing));
  if (pacing || control_.mode() != before) {
    GST_CAT_INFO_OBJECT(gate_log(), subject_, "the gate %s",
                        kGateModes.at(static_cast<std::size_t>(control_.mode())));
  }
  if (control_.mode() == Mode::kHold) {
    settle();
    const Time time = frame.traits.arrived;
    buffer = stamp(std::move(buffer), control_.pass(frame, stage_.control().prospect(time)), time);
    lock.unlock();
    return stage_.chain(std::move(buffer));
  }

  const std::uint64_t skipped = control_.counts().skipped();
  const GateControl::Warning warning =
      control_.store(std::make_unique<SlotItem>(std::move(buffer)), frame);
  const std::optional<Instant> instant = pump(now(), Occasion::kArrival);
  if (!control_.empty() || control_.counts().skipped() > skipped) {
    GST_CAT_LOG_OBJECT(gate_log(), subject_,
                       "skipping %" G_GUINT64_FORMAT " frames; %zu bytes in the slot wait for %s",
                       control_.counts().skipped() - skipped, control_.bytes(),
                       kGateLimits.at(static_cast<std::size_t>(control_.limit())));
  }
  lock.unlock();
  if (instant) stage_.control().pass_down(*instant);
  if (warning != GateControl::Warning::kNone)
    warn_(kGateWarnings.at(static_cast<std::size_t>(warning)));
  return GST_FLOW_OK;
}

const Destinations& Gate::destinations(Time now) {
  if (!surveyed_ || now - *surveyed_ >= kGateSurveyInterval) {
    destinations_ = destinations_of(stage_.src_pad());
    surveyed_ = now;
  }
  return destinations_;
}

GstFlowReturn Gate::hold() {
  if (!read(&GateControl::holding)) return GST_FLOW_OK;
  std::optional<Blocked> blocked;
  GstFlowReturn flow = GST_FLOW_OK;
  source_->wait([&](Time time) -> std::optional<Time> {
    std::unique_lock lock(mutex_);
    flow = flushing_ ? GST_FLOW_FLUSHING : stage_.flow();
    if (flow != GST_FLOW_OK) return std::nullopt;
    const Time until = control_.hold(time, stage_.control().prospect(time), blocked.has_value());
    lock.unlock();
    if (until > time && !blocked) blocked.emplace();
    return until;
  });
  return flow;
}

std::optional<Time> Gate::prompt(Time now, const Hold::LastFrame& last) {
  const std::scoped_lock lock(mutex_);
  if (flushing_ || stage_.flow() != GST_FLOW_OK) return std::nullopt;
  return control_.prompt(now, stage_.control().prospect(now), last);
}

void Gate::count_thinned() {
  const std::scoped_lock lock(mutex_);
  control_.count_thinned();
}

bool Gate::sink_event(EventPtr event) {
  const GstEventType type = GST_EVENT_TYPE(event.get());
  if (type == GST_EVENT_FLUSH_START) {
    stop();
  } else if (GST_EVENT_IS_SERIALIZED(event.get())) {
    if (parse_pacing(event.get())) return true;  // Another gate's domain ends here.
    const std::scoped_lock lock(mutex_);
    if (type == GST_EVENT_FLUSH_STOP) {
      flush();
      flushing_ = false;
    } else if (type == GST_EVENT_EOS) {
      settle();
    } else {
      if (type == GST_EVENT_STREAM_START) control_.start_stream(now());
      if (type == GST_EVENT_SEGMENT) control_.start_segment();
      add_passenger(std::move(event));
      pump(now(), Occasion::kNews);
      return true;
    }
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

void Gate::reconsider(const Outbox& messages) {
  const std::scoped_lock lock(mutex_);
  const Time time = now();
  control_.receive(time, messages);
  pump(time, Occasion::kNews);
  source_->wake();
}

void Gate::take_offer() {
  const std::scoped_lock lock(mutex_);
  pump(now(), Occasion::kProcessor);
}

void Gate::describe(GstStructure* fields) const {
  const GateCounts counts = read(&GateControl::counts);
  set_field(fields, "admitted", counts.admitted);
  set_field(fields, "skipped", counts.skipped());
  set_field(fields, "skipped-busy", counts.skipped_busy);
  set_field(fields, "skipped-rate", counts.skipped_rate);
  set_field(fields, "skipped-overflow", counts.skipped_overflow);
  set_field(fields, "skipped-undecodable", counts.skipped_undecodable);
}

bool Gate::records() const {
  return settings().records || destinations_of(stage_.src_pad()).records_here();
}

Wish Gate::appetite(Time now) const {
  const std::scoped_lock lock(mutex_);
  return control_.appetite(stage_.control().prospect(now));
}

void Gate::add_passenger(EventPtr event) {
  GST_CAT_DEBUG_OBJECT(gate_log(), subject_, "taking %" GST_PTR_FORMAT, event.get());
  Superseded superseded;
  control_.add_passenger(std::make_unique<SlotItem>(std::move(event)), [&](const Payload* each) {
    return superseded(each != nullptr ? as_event(static_cast<const SlotItem*>(each)->item)
                                      : nullptr);
  });
}

std::optional<Instant> Gate::pump(Time now, Occasion occasion) {
  std::optional<Instant> instant;
  GateControl::Step step;
  while (!control_.empty()) {
    const FirstStage first{stage_.control().prospect(now), stage_.has_room(), stage_.items(),
                           stage_.pooled(), turns_.window()};
    step = control_.step(now, first, occasion);
    if (step.offer && !first.pooled && turns_.may_admit(now, *step.offer))
      step = control_.step(now, first, Occasion::kProcessor);
    if (!step.releases) break;
    if (!step.ticket) {
      stage_.admit(unwrap(step.payload));
      continue;
    }
    const Ticket& ticket = *step.ticket;
    admit(std::get<BufferPtr>(unwrap(step.payload)), ticket, now);
    if (ticket.leads) instant = {origin_, ticket.sequence, bounded(now - ticket.captured, 1)};
  }
  memory_.hold(control_.bytes());
  if (step.recheck) alarm_.set(*step.recheck);
  if (!step.offer) turns_.withdraw(now);
  if (stage_.pooled()) stage_.offer(step.offer);
  return instant;
}

void Gate::settle() {
  const Time time = now();
  pump(time, Occasion::kNews);
  pump(time, Occasion::kBarrier);
}

void Gate::admit(BufferPtr buffer, const Ticket& ticket, Time now) {
  if (ticket.traits.needs_fresh_decoder) {
    // A still makes decoders drain and forget their pictures. A flush would lose admitted frames.
    stage_.admit(EventPtr(gst_video_event_new_still_frame(TRUE)));
    stage_.admit(EventPtr(gst_video_event_new_still_frame(FALSE)));
  }
  stage_.admit(stamp(std::move(buffer), ticket, now));
  if (control_.mode() == Mode::kRelay || stage_.pooled()) return;
  const Duration period = turns_.admitted(now, origin_,
                                          {ticket.period, control_.pacing().weight, ticket.can_wait,
                                           ticket.sequence, ticket.bottleneck});
  stage_.control().set_turn({{}, period});
}

BufferPtr Gate::stamp(BufferPtr buffer, const Ticket& ticket, Time now) const {
  GST_CAT_LOG_OBJECT(gate_log(), subject_, "admitting %" GST_PTR_FORMAT, buffer.get());
  // The flag is worth even a copy.
  if (ticket.traits.discont && !GST_BUFFER_IS_DISCONT(buffer.get())) {
    buffer.reset(gst_buffer_make_writable(buffer.release()));
    GST_BUFFER_FLAG_SET(buffer.get(), GST_BUFFER_FLAG_DISCONT);
  }
  if (control_.mode() == Mode::kRelay || !make_editable(buffer)) return buffer;

  const GstJitFrameMeta* earlier = gst_jit_buffer_get_frame_meta(buffer.get());
  const GstClockTime captured =
      earlier != nullptr ? earlier->capture_time : to_clock_time(ticket.captured);
  const GstClockTime waited = earlier != nullptr ? earlier->waiting_time : 0;
  const GstClockTime queued = earlier != nullptr ? earlier->queuing_time : GST_CLOCK_TIME_NONE;
  GstJitFrameMeta* meta =
      gst_jit_buffer_add_frame_meta(buffer.get(), origin_, ticket.sequence, captured);
  meta->queuing_time = queued;
  meta->waiting_time = waited + to_clock_time(now - ticket.traits.arrived);
  meta->update_time = to_clock_time(now);
  if (ticket.instant != ticket.captured) meta->instant = to_clock_time(ticket.instant);
  meta->period = to_clock_time(ticket.period);
  const GstClockTime ready = captured + waited;
  meta->expected_age = std::max(to_clock_time(ticket.traits.arrived + ticket.delay), ready) - ready;
  // Sinks and mixers then keep the frame until the next.
  if (ticket.min_duration > to_duration(buffer->duration).value_or(0ns))
    buffer->duration = to_clock_time(ticket.min_duration);
  return buffer;
}

}  // namespace jit
