// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/stage/sink_waits.hpp"

#include <gst/base/gstbasesink.h>

#include <functional>

#include "gst/base/clock.hpp"
#include "gst/base/object_lock.hpp"
#include "gst/runtime/exec/pooled_executor.hpp"
#include "gst/runtime/graph/stock_elements.hpp"
#include "gst/runtime/stage/control.hpp"

namespace jit {
namespace {

// A shorter wait is over before another worker could use it.
constexpr Duration kLeastWait = 200us;
// A frame that is earlier than this waits before its sink, and looks at the latency this often.
constexpr Duration kLongestSinkWait = 300ms;
constexpr Duration kLookInterval = 25ms;

void begin_sync_wait(Control& control, Duration longest, bool missed = false) {
  control.begin_sync_wait(longest, missed);
  PooledExecutor* worker = PooledExecutor::current();
  if (worker != nullptr && longest > kLeastWait) worker->begin_sync_wait(now() + longest);
}

GstPadProbeReturn reach_crossing(GstPad* pad, GstPadProbeInfo* /*info*/) {
  PooledExecutor* worker = PooledExecutor::current();
  const ObjectPtr<GstElement> element(gst_pad_get_parent_element(pad));
  if (worker != nullptr && element && may_be_full(element.get()))
    worker->begin_sync_wait(std::nullopt);
  return GST_PAD_PROBE_OK;
}

GstPadProbeReturn leave_crossing(GstPad* /*pad*/, GstPadProbeInfo* /*info*/) {
  if (PooledExecutor* worker = PooledExecutor::current()) worker->end_sync_wait();
  return GST_PAD_PROBE_OK;
}

bool will_preroll(GstElement* sink) {
  const ObjectLock lock(sink);
  return GST_STATE_TARGET(sink) != GST_STATE_PLAYING || GST_STATE_PENDING(sink) == GST_STATE_PAUSED;
}

bool will_drop(GstBaseSink* sink, const GstBuffer* buffer, Duration late) {
  const Duration allowed(gst_base_sink_get_max_lateness(sink));
  return allowed >= 0ns && late - to_duration(GST_BUFFER_DURATION(buffer)).value_or(0ns) > allowed;
}

// A sink never shortens a wait that it has begun. After a stall in any branch has raised the
// latency to 3 s, one frame would freeze it for that long, though the latency falls again a moment
// later. `delay` tells how long after its running time the frame is due. Returns how early it still
// is.
Duration wait_while_far_too_early(Control& control, GstPad* input, GstElement* element,
                                  Duration age, const std::function<Duration()>& delay) {
  const Time began = now();
  const auto early = [&] { return delay() - age - (now() - began); };
  if (early() <= kLongestSinkWait || !control.anticipate_wait(age)) return early();
  begin_sync_wait(control, early());
  while (early() > kLongestSinkWait && !has_any_flag(input, GST_PAD_FLAG_FLUSHING) &&
         !will_preroll(element)) {
    sleep_for(kLookInterval);
  }
  return early();
}

GstPadProbeReturn reach_sink(GstPad* pad, GstPadProbeInfo* info) {
  const auto control = Control::current();
  const ObjectPtr<GstElement> element(gst_pad_get_parent_element(pad));
  GstBuffer* buffer = first_buffer(info);
  if (!control || !element || buffer == nullptr) return GST_PAD_PROBE_OK;

  control->deliver(buffer);
  GstBaseSink* sink = GST_BASE_SINK(element.get());
  const auto age = gst_base_sink_get_sync(sink)
                       ? time_since(element.get(), running_time(pad, GST_BUFFER_DTS_OR_PTS(buffer)))
                       : std::nullopt;
  if (age && !will_preroll(element.get())) {
    const Duration early = wait_while_far_too_early(*control, pad, element.get(), *age, [sink] {
      const auto delay = static_cast<GstClockTimeDiff>(gst_base_sink_get_latency(sink) -
                                                       gst_base_sink_get_render_delay(sink));
      return bounded(Duration(delay), 1) + bounded(Duration(gst_base_sink_get_ts_offset(sink)), 1);
    });
    begin_sync_wait(*control, early, will_drop(sink, buffer, -early));
  }
  if (will_preroll(element.get())) {
    control->spoil();
    begin_sync_wait(*control, kLongestDuration);
  }
  return GST_PAD_PROBE_OK;
}

// A mixer waits for its other inputs and for its sink, at most until the pipeline's latency is up.
GstPadProbeReturn reach_mixer(GstPad* pad, GstPadProbeInfo* info) {
  const auto control = Control::current();
  const ObjectPtr<GstElement> element(gst_pad_get_parent_element(pad));
  const GstBuffer* buffer = first_buffer(info);
  if (!control || !element || buffer == nullptr) return GST_PAD_PROBE_OK;
  if (const auto age = time_since(element.get(), running_time(pad, GST_BUFFER_PTS(buffer)))) {
    if (control->pipeline_latency() - *age > kLongestSinkWait) control->anticipate_wait(*age);
    begin_sync_wait(*control, control->pipeline_latency() - *age);
  }
  return GST_PAD_PROBE_OK;
}

GstPadProbeReturn begin_open_sync_wait(GstPad* /*pad*/, GstPadProbeInfo* /*info*/) {
  if (const auto control = Control::current()) begin_sync_wait(*control, kLongestDuration);
  return GST_PAD_PROBE_OK;
}

GstPadProbeReturn leave_sync_wait(GstPad* pad, GstPadProbeInfo* info) {
  if (const auto control = Control::current()) control->end_wait();
  return leave_crossing(pad, info);
}

GstPadProbeReturn filter_qos(GstPad* /*pad*/, GstPadProbeInfo* info) {
  return asks_to_drop(GST_PAD_PROBE_INFO_EVENT(info)) ? GST_PAD_PROBE_DROP : GST_PAD_PROBE_OK;
}

}  // namespace

std::vector<Probe> watch_sync_waits(GstPad* input, bool drop_qos) {
  std::vector<Probe> probes;
  const ObjectPtr<GstElement> element(gst_pad_get_parent_element(input));
  if (!element) return probes;
  if (is(Trait::kSink, element.get())) {
    probes.emplace_back(input, kProbeData, reach_sink);
    if (drop_qos) probes.emplace_back(input, GST_PAD_PROBE_TYPE_EVENT_UPSTREAM, filter_qos);
    return probes;
  }
  if (is(Trait::kMixer, element.get())) {
    probes.emplace_back(input, kProbeData, reach_mixer);
    return probes;
  }
  probes.emplace_back(input, kProbeData, begin_open_sync_wait);
  // A muxer may use the thread for other streams' output, and then hold it again.
  if (is(Trait::kMuxer, element.get())) return probes;
  for (const auto& output : collect<GstPad>(gst_element_iterate_src_pads(element.get()))) {
    probes.emplace_back(output.get(), kProbeData, leave_sync_wait);
  }
  return probes;
}

std::vector<Probe> watch_crossing(GstPad* input) {
  std::vector<Probe> probes;
  probes.emplace_back(input, kProbeData, reach_crossing);
  for (const auto& output : collect<GstPad>(gst_pad_iterate_internal_links(input)))
    probes.emplace_back(output.get(), kProbeData, leave_crossing);
  return probes;
}

bool asks_to_drop(GstEvent* event) {
  if (GST_EVENT_TYPE(event) != GST_EVENT_QOS) return false;
  GstQOSType type{};
  gst_event_parse_qos(event, &type, nullptr, nullptr, nullptr);
  return type != GST_QOS_TYPE_THROTTLE;
}

}  // namespace jit
