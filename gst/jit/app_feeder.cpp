// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/jit/app_feeder.hpp"

#include <algorithm>
#include <utility>

#include "gst/base/clock.hpp"
#include "gst/base/guard.hpp"
#include "gst/runtime/graph/topology.hpp"
#include "gst/runtime/source/gate.hpp"

namespace jit {
namespace {

// A message that asks for a very long wait may be the last that got through. As a gate does with a
// camera, a frame is tried after this long, or after this many periods of a slower domain.
constexpr Duration kLeastPatience = 5s;
constexpr int kPatientPeriods = 4;
// An application that asks while its last frame is still in the way is told to ask again this soon,
// or after this share of the time that it has been in the way, which may be a whole pause.
constexpr Duration kSoonestRetry = 1ms;
constexpr double kRetryShare = 0.05;

StageElement* stage_behind(GstPad* input) {
  const ObjectPtr<GstElement> element(gst_pad_get_parent_element(input));
  const bool ours = element && GST_PAD_IS_SINK(input) &&
                    g_str_equal(G_OBJECT_TYPE_NAME(element.get()), StageElement::kTypeName);
  return ours ? static_cast<StageElement*>(gst_pad_get_element_private(input)) : nullptr;
}

ObjectPtr<GstPad> find_gate(GstElement* source) {
  const ObjectPtr<GstPad> output(gst_element_get_static_pad(source, "src"));
  auto inputs = way_from(output.get());
  std::erase_if(inputs, [](const auto& pad) {
    StageElement* stage = stage_behind(pad.get());
    return stage == nullptr || gate_of(*stage) == nullptr;
  });
  if (inputs.empty())
    throw Unsuitable(source, "must be linked to a jitsrc, before any other stage");
  if (inputs.size() > 1) throw Unsuitable(source, "feeds more than one jitsrc");
  if (!survey(output.get(), false).crossings.empty())
    throw Unsuitable(source, "must reach its jitsrc with no queue or mixer in between");
  return std::move(inputs.front());
}

}  // namespace

std::shared_ptr<AppFeeder> AppFeeder::attach(GstElement* source) {
  auto feeder = std::make_shared<AppFeeder>(source);
  using Share = std::weak_ptr<AppFeeder>;
  feeder->need_handler_ = g_signal_connect_data(
      source, "need-data", G_CALLBACK(+[](GstElement* needy, guint, gpointer share) {
        if (const auto self = static_cast<Share*>(share)->lock())
          guarded(needy, [&] { self->see_need(); });
      }),
      new Share(feeder), [](gpointer share, GClosure*) { delete static_cast<Share*>(share); },
      GConnectFlags{});
  feeder->probe_.emplace(
      feeder->gate_input_.get(),
      kProbeData | GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM | GST_PAD_PROBE_TYPE_EVENT_FLUSH,
      [share = Share(feeder)](GstPad*, GstPadProbeInfo* info) {
        if (const auto self = share.lock()) self->see_at_gate(info);
        return GST_PAD_PROBE_OK;
      });
  return feeder;
}

AppFeeder::AppFeeder(GstElement* source)
    : claim_(source, GST_TYPE_APP_SRC, "appsrc", "feeder"),
      gate_input_(find_gate(source)),
      gate_owner_(gst_pad_get_parent_element(gate_input_.get())),
      parts_(*stage_behind(gate_input_.get())) {
  g_object_set(source, "emit-signals", TRUE, "block", FALSE, "min-percent", 0U, nullptr);
  // Frames that are made on request leave nothing to choose among.
  gate_of(parts_)->configure([](GateSettings& settings) { settings.live = LiveSetting::kFalse; });
  gate_of(parts_)->set_listener([this] { update([](State&) {}); });
}

AppFeeder::~AppFeeder() {
  gate_of(parts_)->set_listener({});
  g_signal_handler_disconnect(claim_.get(), need_handler_);
}

template <class Change>
void AppFeeder::update(const Change& change) {
  const std::scoped_lock lock(mutex_);
  change(state_);
  ++state_.changes;
  changed_.notify_all();
}

AppFeeder::Forecast AppFeeder::forecast(Time now) {
  // Until a restarted stream reaches the gate, the end that is on record is that of the last.
  const EventPtr begun(gst_pad_get_sticky_event(gate_input_.get(), GST_EVENT_STREAM_START, 0));
  std::unique_lock lock(mutex_);
  const State state = state_;
  lock.unlock();

  const std::optional<Time> wanted = gate_of(parts_)->next_wanted(now);
  if (!wanted || (begun && state.ended)) return {std::nullopt, true, state.changes};
  const Stage& stage = parts_.stage();
  const Duration period = stage.control().prospect(now).period;
  const Time arrival = state.place == Place::kOnItsWay ? std::max(*wanted, now) + period : *wanted;
  Time start = arrival - state.making.mean();
  // What does not forecast, such as a broker of a stream that is not live, only blocks the stage.
  const bool backed_up = stage.data_items() > 0 && stage.control().report().frames_inside > 1;
  const bool certain = state.place == Place::kGone && !backed_up;
  if (certain) {
    start = std::min(start, state.delivered + std::max(kLeastPatience, kPatientPeriods * period));
  } else {
    start = std::max(start, now + kSoonestRetry + scale(now - state.delivered, kRetryShare));
  }
  lock.lock();
  if (start <= now) state_.asked = now;
  return {start, certain, state.changes};
}

bool AppFeeder::wait(std::optional<Duration> timeout) {
  const std::optional<Time> deadline = timeout ? std::optional(now() + *timeout) : std::nullopt;
  Alarm alarm([this] { update([](State&) {}); });
  for (;;) {
    const Time time = now();
    const Forecast next = forecast(time);
    if (!next.start) return false;
    if (*next.start <= time) return true;
    if (deadline && *deadline <= time) return false;
    if (next.certain) alarm.set(*next.start);
    if (deadline) alarm.set(next.certain ? std::min(*deadline, *next.start) : *deadline);
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return state_.changes != next.changes; });
  }
}

std::optional<Duration> AppFeeder::time_left() {
  const Time time = now();
  const std::optional<Time> start = forecast(time).start;
  return start ? std::optional(non_negative(*start - time)) : std::nullopt;
}

GstFlowReturn AppFeeder::push(BufferPtr buffer) {
  const std::scoped_lock lock(pushing_);
  Place before{};
  update([&](State& state) {
    before = std::exchange(state.place, Place::kOnItsWay);
    state.delivered = now();
  });
  const GstFlowReturn flow = gst_app_src_push_buffer(source(), buffer.release());
  if (flow != GST_FLOW_OK) update([&](State& state) { state.place = before; });
  return flow;
}

// The element has released its lock to emit this, so a frame may have been pushed since.
void AppFeeder::see_need() {
  const std::scoped_lock lock(pushing_);
  if (gst_app_src_get_current_level_buffers(source()) > 0) return;
  update([](State& state) { state.place = Place::kGone; });
}

void AppFeeder::see_at_gate(GstPadProbeInfo* info) {
  if ((info->type & kProbeData) != 0) {
    update([](State& state) {
      if (const auto asked = std::exchange(state.asked, std::nullopt))
        state.making.add(now() - *asked);
      if (state.place == Place::kOnItsWay) state.place = Place::kAtGate;
    });
    return;
  }
  const GstEventType type = GST_EVENT_TYPE(GST_PAD_PROBE_INFO_EVENT(info));
  if (type == GST_EVENT_EOS || type == GST_EVENT_FLUSH_STOP || type == GST_EVENT_STREAM_START)
    update([&](State& state) { state.ended = type == GST_EVENT_EOS; });
}

}  // namespace jit
