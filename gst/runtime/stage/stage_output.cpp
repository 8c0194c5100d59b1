// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/stage/stage_output.hpp"

#include <algorithm>
#include <iterator>

#include "gst/base/clock.hpp"
#include "gst/runtime/stage/queue_watch.hpp"
#include "gst/runtime/stage/sink_waits.hpp"
#include "gst/runtime/stream/control_events.hpp"

namespace jit {
namespace {

// splitmuxsink holds even an out-of-band event until the frames behind it have come.
GstPadProbeReturn drop_messages(GstPad* /*pad*/, GstPadProbeInfo* info) {
  GstEvent* event = GST_PAD_PROBE_INFO_EVENT(info);
  return parse_bottleneck(event) || parse_instant(event) ? GST_PAD_PROBE_DROP : GST_PAD_PROBE_OK;
}

}  // namespace

GstObject* log_subject(GstPad* src_pad) {
  GstObject* element = GST_OBJECT_PARENT(src_pad);
  const bool hidden = element != nullptr && g_strcmp0(GST_OBJECT_NAME(element), "jit-stage") == 0;
  return hidden ? GST_OBJECT_PARENT(element) : GST_OBJECT(src_pad);
}

StageParts StageOutput::watch(const std::optional<Pacing>& pacing, bool pooled) {
  StageParts parts = survey(pad(), pacing && pacing->policy != Policy::kOff);

  decltype(wait_probes_) wait_probes;
  for (const auto& sink_pad : parts.waiting_pads) {
    const std::pair key(sink_pad.get(), pacing && pacing->skips);
    auto known = wait_probes_.extract(key);
    wait_probes.emplace(
        key, known ? std::move(known.mapped()) : watch_sync_waits(key.first, key.second));
  }
  wait_probes_ = std::move(wait_probes);

  std::vector<Probe> probes;
  if (pooled) {
    for (const auto& sink_pad : parts.crossings)
      std::ranges::move(watch_crossing(sink_pad.get()), std::back_inserter(probes));
  }
  for (const auto& sink_pad : parts.sink_bins)
    probes.emplace_back(sink_pad.get(), GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM, drop_messages);
  other_probes_.swap(probes);

  std::vector<std::shared_ptr<QueueWatch>> queues;
  for (const auto& queue : parts.queues) {
    queues.push_back(QueueWatch::of(queue.get()));
    queues.back()->control().set_pacing(pacing);
  }
  const std::scoped_lock lock(mutex_);
  queues_.swap(queues);
  return parts;
}

void StageOutput::unwatch() {
  wait_probes_.clear();
  other_probes_.clear();
  std::vector<std::shared_ptr<QueueWatch>> queues;  // They end after the lock is released.
  const std::scoped_lock lock(mutex_);
  queues_.swap(queues);
}

std::vector<std::shared_ptr<QueueWatch>> StageOutput::queues() const {
  const std::scoped_lock lock(mutex_);
  return queues_;
}

std::optional<Duration> StageOutput::age_of(std::optional<Duration> running_time) const {
  const ObjectPtr<GstElement> element(gst_pad_get_parent_element(pad()));
  return element ? time_since(element.get(), running_time) : std::nullopt;
}

void StageOutput::announce_latency() const {
  if (const ObjectPtr<GstElement> element{gst_pad_get_parent_element(pad())})
    jit::announce_latency(element.get());
}

}  // namespace jit
