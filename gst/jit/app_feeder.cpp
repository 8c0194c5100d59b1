// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/jit/app_feeder.hpp"

#include <utility>

#include "gst/base/clock.hpp"
#include "gst/base/guard.hpp"
#include "gst/runtime/graph/topology.hpp"

namespace jit {
namespace {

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
      stage_(stage_behind(gate_input_.get())->stage()),
      gate_(*gate_of(*stage_behind(gate_input_.get()))) {
  g_object_set(source, "emit-signals", TRUE, "block", FALSE, "min-percent", 0U, nullptr);
  // Frames that are made on request leave nothing to choose among.
  gate_.configure([](GateSettings& settings) { settings.live = LiveSetting::kFalse; });
  gate_.source().set_prompted(true);
}

AppFeeder::~AppFeeder() {
  gate_.source().set_prompted(false);
  g_signal_handler_disconnect(claim_.get(), need_handler_);
}

template <class Change>
void AppFeeder::update(const Change& change) {
  const std::scoped_lock lock(mutex_);
  change(state_);
  gate_.source().wake();
}

std::optional<Time> AppFeeder::next_start(Time now, bool guesses) {
  // Until a restarted stream reaches the gate, the end that is on record is that of the last.
  const EventPtr begun(gst_pad_get_sticky_event(gate_input_.get(), GST_EVENT_STREAM_START, 0));
  std::unique_lock lock(mutex_);
  auto [last, ended] = state_;
  lock.unlock();
  if (begun && ended) return std::nullopt;

  // What does not forecast, such as a broker of a stream that is not live, only blocks the stage.
  if (last.place == Place::kGone && stage_.data_items() > 0 &&
      stage_.control().report().frames_inside > 1)
    last.place = Place::kInTheWay;
  const std::optional<Time> start = gate_.prompt(now, last);
  return start && last.place != Place::kGone && !guesses ? Time::max() : start;
}

bool AppFeeder::wait(std::optional<Duration> timeout) {
  return gate_.source().wait([this](Time time) { return next_start(time, false); },
                             timeout ? now() + *timeout : Time::max());
}

std::optional<Duration> AppFeeder::time_left() {
  const Time time = now();
  const std::optional<Time> start = next_start(time, true);
  return start ? std::optional(non_negative(*start - time)) : std::nullopt;
}

GstFlowReturn AppFeeder::push(BufferPtr buffer) {
  const std::scoped_lock lock(pushing_);
  Place before{};
  update([&](State& state) {
    before = std::exchange(state.last.place, Place::kBeforeGate);
    state.last.made = now();
  });
  const GstFlowReturn flow = gst_app_src_push_buffer(source(), buffer.release());
  if (flow != GST_FLOW_OK) update([&](State& state) { state.last.place = before; });
  return flow;
}

// The element has released its lock to emit this, so a frame may have been pushed since.
void AppFeeder::see_need() {
  const std::scoped_lock lock(pushing_);
  if (gst_app_src_get_current_level_buffers(source()) > 0) return;
  update([](State& state) { state.last.place = Place::kGone; });
}

void AppFeeder::see_at_gate(GstPadProbeInfo* info) {
  if ((info->type & kProbeData) != 0) {
    update([](State& state) {
      if (state.last.place == Place::kBeforeGate) state.last.place = Place::kInTheWay;
    });
    return;
  }
  const GstEventType type = GST_EVENT_TYPE(GST_PAD_PROBE_INFO_EVENT(info));
  if (type == GST_EVENT_EOS || type == GST_EVENT_FLUSH_STOP || type == GST_EVENT_STREAM_START)
    update([&](State& state) { state.ended = type == GST_EVENT_EOS; });
}

}  // namespace jit
