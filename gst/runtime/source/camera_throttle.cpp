// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/source/camera_throttle.hpp"

#include <algorithm>
#include <utility>

#include "gst/base/element.hpp"
#include "gst/base/log.hpp"
#include "gst/base/probe.hpp"
#include "gst/runtime/source/gate.hpp"
#include "gst/runtime/stream/caps_types.hpp"
#include "gst/runtime/stream/media.hpp"

namespace jit {
namespace {

constexpr unsigned kIntercepted = GST_PAD_PROBE_TYPE_PUSH | kProbeData |
                                  GST_PAD_PROBE_TYPE_EVENT_BOTH |
                                  GST_PAD_PROBE_TYPE_QUERY_DOWNSTREAM;

ObjectPtr<GstPad> input_of(const StageElement& parts) {
  return ObjectPtr<GstPad>(gst_element_get_static_pad(GST_PAD_PARENT(parts.output()), "sink"));
}

bool among(const std::vector<FrameRate>& rates, const std::optional<FrameRate>& rate) {
  return std::ranges::any_of(rates, [&](FrameRate each) { return each == rate; });
}

}  // namespace

CameraThrottle::CameraThrottle(StageElement& parts) : parts_(parts), input_(input_of(parts)) {}

void CameraThrottle::enable(bool enabled) {
  enabled_ = enabled;
  if (!enabled) return;
  std::call_once(probed_, [this] {
    add_probe(input_.get(), kIntercepted,
              [this](GstPad*, GstPadProbeInfo* info) { return intercept(info); });
  });
}

void CameraThrottle::stop() {
  stream_ = {};
  const std::scoped_lock lock(mutex_);
  rates_ = {};
}

GstPadProbeReturn CameraThrottle::intercept(GstPadProbeInfo* info) {
  if ((info->type & kProbeData) != 0) {
    steer();
    return GST_PAD_PROBE_OK;
  }
  if ((info->type & GST_PAD_PROBE_TYPE_EVENT_BOTH) != 0) return on_event(info);
  const std::optional<bool> answered = answer(GST_PAD_PROBE_INFO_QUERY(info));
  if (!answered) return GST_PAD_PROBE_OK;
  return *answered ? GST_PAD_PROBE_HANDLED : GST_PAD_PROBE_DROP;
}

void CameraThrottle::steer() {
  const Time time = now();
  std::unique_lock lock(mutex_);
  const bool surveyed = std::exchange(rates_.surveyed, true);
  lock.unlock();
  if (!surveyed) {
    stream_.steps.clear();
    if (classify(input_.get()) == Media::kPictures)
      stream_.steps =
          rates_up_to(input_.get(), CapsPtr(gst_pad_get_current_caps(input_.get())).get());
    std::vector<double> values(stream_.steps.size());
    std::ranges::transform(stream_.steps, values.begin(), &FrameRate::value);
    stream_.law.restart(time, std::move(values));
  }

  const std::optional<std::size_t> step = stream_.law.observe(time, need(time));
  if (!step) return;
  const FrameRate rate = stream_.steps[*step];
  lock.lock();
  if (!rates_.surveyed) return;
  rates_.asked = rate;
  if (!among(rates_.own, rate)) rates_.own.push_back(rate);
  lock.unlock();
  GST_CAT_INFO_OBJECT(gate_log(), input_.get(), "asking the camera for %d/%d frames a second",
                      rate.frames, rate.seconds);
  renegotiate();
}

std::optional<CaptureRate::Need> CameraThrottle::need(Time now) const {
  const Gate& gate = *gate_of(parts_);
  const Control& control = parts_.stage().control();
  const GateSettings settings = gate.settings();
  const bool skips =
      gate.live() && settings.policy != Policy::kOff && settings.skip != SkipSetting::kNever;
  // The frames of aligned cameras lie up to half a period apart.
  if (!enabled_ || !skips || control.prospect(now).aligned) return CaptureRate::Need{};
  const std::optional<Bottleneck> bottleneck = control.bottleneck(now);
  if (!bottleneck) return std::nullopt;
  return CaptureRate::Need{bottleneck->time, settings.max_rate};
}

GstPadProbeReturn CameraThrottle::on_event(GstPadProbeInfo* info) {
  GstEvent* event = GST_PAD_PROBE_INFO_EVENT(info);
  switch (GST_EVENT_TYPE(event)) {
    case GST_EVENT_CAPS:
      return on_caps(info);
    case GST_EVENT_RECONFIGURE:
      if (gst_event_get_seqnum(event) != own_event_) let_go();
      break;
    case GST_EVENT_STREAM_START:
      // A source that is restarted may have failed at the very rate that it was asked for.
      let_go();
      break;
    default:
      break;
  }
  return GST_PAD_PROBE_OK;
}

GstPadProbeReturn CameraThrottle::on_caps(GstPadProbeInfo* info) {
  GstCaps* caps = nullptr;
  gst_event_parse_caps(GST_PAD_PROBE_INFO_EVENT(info), &caps);
  const CapsPtr told = disguise(caps);
  const bool news =
      !are_equal(CapsPtr(gst_pad_get_current_caps(input_.get())).get(), told ? told.get() : caps);

  std::unique_lock lock(mutex_);
  const Rates before = rates_;
  const std::optional<FrameRate> rate = rate_of(caps);
  const bool overtaken = !news && before.asked && before.asked != rate && among(before.own, rate);
  if (!told && !overtaken) rates_ = {};
  rates_.hidden = told ? rate : std::nullopt;
  lock.unlock();
  if (before.own.empty()) return GST_PAD_PROBE_OK;
  gate_of(parts_)->forget_caps();
  // The camera has changed more than its rate, and must not be left at the one it was asked for.
  if (news && before.asked) {
    let_go();
    renegotiate();
  }

  if (!news) return GST_PAD_PROBE_DROP;
  if (told) {
    const EventPtr replaced(GST_PAD_PROBE_INFO_EVENT(info));
    info->data = gst_event_new_caps(told.get());
  }
  return GST_PAD_PROBE_OK;
}

CapsPtr CameraThrottle::disguise(GstCaps* caps) const {
  const Rates known = rates();
  const std::optional<FrameRate> rate = rate_of(caps);
  if (!among(known.own, rate)) return nullptr;
  const CapsPtr current(gst_pad_get_current_caps(input_.get()));
  const std::optional<FrameRate> full = rate_of(current.get());
  if (!full || full == rate) return nullptr;
  CapsPtr told = with_rate(caps, *full);
  if (known.asked && are_equal(current.get(), told.get())) return told;
  // Slow frames are still on their way after the throttle has let go.
  return gst_pad_peer_query_accept_caps(parts_.output(), caps) ? nullptr : std::move(told);
}

std::optional<bool> CameraThrottle::answer(GstQuery* query) {
  if (GST_QUERY_TYPE(query) == GST_QUERY_CAPS) return answer_caps(query);
  if (GST_QUERY_TYPE(query) == GST_QUERY_ALLOCATION) return answer_allocation(query);
  if (GST_QUERY_TYPE(query) != GST_QUERY_ACCEPT_CAPS) return std::nullopt;
  GstCaps* caps = nullptr;
  gst_query_parse_accept_caps(query, &caps);
  const CapsPtr told = disguise(caps);
  if (!told) return std::nullopt;
  gst_query_set_accept_caps_result(query,
                                   gst_pad_peer_query_accept_caps(parts_.output(), told.get()));
  return true;
}

std::optional<bool> CameraThrottle::answer_caps(GstQuery* query) {
  const Rates known = rates();
  const CapsPtr current(gst_pad_get_current_caps(input_.get()));
  const std::optional<FrameRate> full = rate_of(current.get());
  if (!full) return std::nullopt;
  GstCaps* filter = nullptr;
  gst_query_parse_caps(query, &filter);

  // One mode and no other: given the choice, v4l2src would trade the rate for a larger picture.
  if (known.asked) {
    const CapsPtr mode = with_rate(current.get(), *known.asked);
    if ((filter == nullptr || gst_caps_can_intersect(mode.get(), filter)) &&
        !gst_caps_is_empty(CapsPtr(gst_pad_peer_query_caps(input_.get(), mode.get())).get())) {
      gst_query_set_caps_result(query, mode.get());
      return true;
    }
  }
  // An element in between asks on behalf of the frames that it still has.
  if (!known.hidden || rate_of(filter) != known.hidden) return std::nullopt;
  const CapsPtr taken(gst_pad_peer_query_caps(parts_.output(), with_rate(filter, *full).get()));
  if (gst_caps_is_empty(taken.get())) return std::nullopt;
  gst_query_set_caps_result(query, with_rate(taken.get(), *known.hidden).get());
  return true;
}

// This query ends every negotiation, even one that changes nothing and so sends no caps.
std::optional<bool> CameraThrottle::answer_allocation(GstQuery* query) {
  GstCaps* borrowed = nullptr;
  gst_query_parse_allocation(query, &borrowed, nullptr);
  if (borrowed == nullptr) return std::nullopt;
  const CapsPtr caps(gst_caps_ref(borrowed));
  const Rates known = rates();
  if (!known.asked) let_go();
  const CapsPtr told = disguise(caps.get());
  if (!told) {
    // The slow rate is now what downstream wants.
    if (known.hidden && rate_of(caps.get()) == known.hidden)
      gst_pad_send_event(input_.get(), gst_event_new_caps(caps.get()));
    return std::nullopt;
  }
  const auto ask_about = [query](const CapsPtr& type) {
    gst_structure_set(gst_query_writable_structure(query), "caps", GST_TYPE_CAPS, type.get(),
                      nullptr);
  };
  ask_about(told);
  const bool answered = gate_of(parts_)->sink_query(query);
  ask_about(caps);
  return answered;
}

void CameraThrottle::renegotiate() {
  GstEvent* event = gst_event_new_reconfigure();
  own_event_ = gst_event_get_seqnum(event);
  gst_pad_push_event(input_.get(), event);
}

void CameraThrottle::let_go() {
  const std::scoped_lock lock(mutex_);
  rates_.asked.reset();
  rates_.surveyed = false;
}

CameraThrottle::Rates CameraThrottle::rates() const {
  const std::scoped_lock lock(mutex_);
  return rates_;
}

}  // namespace jit
