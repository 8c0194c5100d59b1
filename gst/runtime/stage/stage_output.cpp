// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/stage/stage_output.hpp"

#include <algorithm>
#include <iterator>

#include "gst/base/clock.hpp"
#include "gst/base/element.hpp"
#include "gst/base/guard.hpp"
#include "gst/base/object_lock.hpp"
#include "gst/runtime/graph/message_sender.hpp"
#include "gst/runtime/graph/stock_elements.hpp"
#include "gst/runtime/stage/control.hpp"
#include "gst/runtime/stage/sink_waits.hpp"
#include "gst/runtime/stream/control_events.hpp"

namespace jit {
namespace {

// splitmuxsink holds even an out-of-band event until the frames behind it have come.
GstPadProbeReturn drop_messages(GstPad* /*pad*/, GstPadProbeInfo* info) {
  GstEvent* event = GST_PAD_PROBE_INFO_EVENT(info);
  return parse_bottleneck(event) || parse_instant(event) ? GST_PAD_PROBE_DROP : GST_PAD_PROBE_OK;
}

using Observer = GstPadProbeReturn (*)(Control&, GstPad*, GstPadProbeInfo*);

GstPadProbeReturn see_arrival(Control& control, GstPad* pad, GstPadProbeInfo* /*info*/) {
  const ObjectPtr<GstElement> queue(gst_pad_get_parent_element(pad));
  if (!queue) return GST_PAD_PROBE_OK;
  const ObjectPtr<GstPad> output(gst_element_get_static_pad(queue.get(), "src"));
  if (gst_pad_get_task_state(output.get()) != GST_TASK_STARTED) {
    // A flow error has stopped it without a word. It is no longer busy, and soon forgotten.
    control.keep_waiting(0);
    control.spoil();
    control.finish();
    return GST_PAD_PROBE_OK;
  }
  // It may also have discarded some. The extra item is one that it has taken out and not yet
  // pushed.
  control.keep_waiting(queue_level(queue.get()) + 1);
  control.arrive(now());
  return GST_PAD_PROBE_OK;
}

GstPadProbeReturn see_input_event(Control& control, GstPad* /*pad*/, GstPadProbeInfo* info) {
  GstEvent* event = GST_PAD_PROBE_INFO_EVENT(info);
  if (GST_EVENT_TYPE(event) == GST_EVENT_FLUSH_STOP) control.flush();
  return control.take_downstream_event(event) ? GST_PAD_PROBE_DROP : GST_PAD_PROBE_OK;
}

// A push has ended when the queue's thread next does anything: pushes again, or finds nothing to.
// An idle probe would tell directly, but it keeps an application's blocking probe from letting go.
GstPadProbeReturn see_push(Control& control, GstPad* /*pad*/, GstPadProbeInfo* info) {
  control.finish();
  control.start(first_buffer(info));
  return GST_PAD_PROBE_OK;
}

GstPadProbeReturn see_output_event(Control& control, GstPad* /*pad*/, GstPadProbeInfo* info) {
  GstEvent* event = GST_PAD_PROBE_INFO_EVENT(info);
  if (GST_EVENT_IS_UPSTREAM(event) && (info->type & GST_PAD_PROBE_TYPE_EVENT_UPSTREAM) != 0) {
    return control.take_upstream_event(event) ? GST_PAD_PROBE_DROP : GST_PAD_PROBE_OK;
  }
  if (GST_EVENT_IS_SERIALIZED(event)) control.finish();
  if (GST_EVENT_TYPE(event) == GST_EVENT_CAPS) control.spoil();
  return GST_PAD_PROBE_OK;
}

GstPadProbeReturn see_answer(Control& control, GstPad* /*pad*/, GstPadProbeInfo* info) {
  GstQuery* query = GST_PAD_PROBE_INFO_QUERY(info);
  if (GST_QUERY_TYPE(query) == GST_QUERY_LATENCY) control.amend_latency(query);
  return GST_PAD_PROBE_OK;
}

}  // namespace

/// Makes a stock `queue` in a paced domain a stage, by giving it a control unit.
///
/// The work behind a queue is otherwise invisible until the queue is full, a second of lag later.
/// The watch only looks on, but needs the `underrun` signal, so `silent` is off while it lasts.
class QueueWatch {
 public:
  /// A queue has one watch, however many stages feed it.
  static std::shared_ptr<QueueWatch> of(GstElement* queue);

  explicit QueueWatch(GstElement* queue);
  ~QueueWatch();
  QueueWatch(const QueueWatch&) = delete;
  QueueWatch& operator=(const QueueWatch&) = delete;

  [[nodiscard]] Control& control() const { return *control_; }

 private:
  ObjectPtr<GstElement> queue_;
  bool was_silent_;
  std::shared_ptr<Control> control_;
  std::vector<Probe> probes_;
  gulong underrun_handler_ = 0;
};

std::shared_ptr<QueueWatch> QueueWatch::of(GstElement* queue) {
  using Share = std::weak_ptr<QueueWatch>;
  constexpr const char* kKey = "jit-queue-watch";
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  const auto* known = static_cast<Share*>(g_object_get_data(G_OBJECT(queue), kKey));
  std::shared_ptr<QueueWatch> watch = known != nullptr ? known->lock() : nullptr;
  if (!watch) {
    watch = std::make_shared<QueueWatch>(queue);
    g_object_set_data_full(G_OBJECT(queue), kKey, new Share(watch),
                           [](gpointer share) { delete static_cast<Share*>(share); });
  }
  return watch;
}

QueueWatch::QueueWatch(GstElement* queue)
    : queue_(retain(queue)),
      was_silent_(property_or(queue, "silent", G_TYPE_BOOLEAN, FALSE) != FALSE) {
  if (was_silent_) g_object_set(queue, "silent", FALSE, nullptr);
  const ObjectPtr<GstPad> input(gst_element_get_static_pad(queue, "sink"));
  const ObjectPtr<GstPad> output(gst_element_get_static_pad(queue, "src"));
  control_ = std::make_shared<Control>([uplink = std::make_shared<MessageSender>(input.get())](
                                           const Outbox& messages) { uplink->send(messages); },
                                       std::make_unique<StageOutput>(output.get()));
  control_->watch({.owner = queue});
  for (guint waiting = queue_level(queue); waiting > 0; --waiting) control_->arrive(now());

  using Share = std::weak_ptr<Control>;
  underrun_handler_ = g_signal_connect_data(
      queue, "underrun", G_CALLBACK(+[](GstElement* emptied, gpointer share) {
        if (const auto control = static_cast<Share*>(share)->lock())
          guarded(emptied, [&] { control->finish(); });
      }),
      new Share(control_), [](gpointer share, GClosure*) { delete static_cast<Share*>(share); },
      GConnectFlags{});

  const auto observe = [this](const ObjectPtr<GstPad>& pad, unsigned types, Observer observer) {
    probes_.emplace_back(pad.get(), types,
                         [share = Share(control_), observer](GstPad* at, GstPadProbeInfo* info) {
                           const auto control = share.lock();
                           return control ? observer(*control, at, info) : GST_PAD_PROBE_OK;
                         });
  };
  observe(output, kProbeData, see_push);
  observe(output, GST_PAD_PROBE_TYPE_EVENT_BOTH, see_output_event);
  observe(output, GST_PAD_PROBE_TYPE_QUERY_UPSTREAM | GST_PAD_PROBE_TYPE_PULL, see_answer);
  observe(input, GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM | GST_PAD_PROBE_TYPE_EVENT_FLUSH,
          see_input_event);
  observe(input, kProbeData, see_arrival);
}

QueueWatch::~QueueWatch() {
  control_->watchdog().stop();
  g_signal_handler_disconnect(queue_.get(), underrun_handler_);
  if (was_silent_) g_object_set(queue_.get(), "silent", TRUE, nullptr);
}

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

void StageOutput::interrupt_queues() const {
  std::unique_lock lock(mutex_);
  const std::vector<std::shared_ptr<QueueWatch>> queues = queues_;
  lock.unlock();
  for (const auto& queue : queues) queue->control().interrupt();
}

std::optional<Duration> StageOutput::age_of(std::optional<Duration> running_time) const {
  const ObjectPtr<GstElement> element(gst_pad_get_parent_element(pad()));
  return element ? time_since(element.get(), running_time) : std::nullopt;
}

void StageOutput::announce_latency() const {
  const ObjectPtr<GstElement> element(gst_pad_get_parent_element(pad()));
  if (!element) return;
  gst_element_post_message(element.get(), gst_message_new_latency(GST_OBJECT(element.get())));
  const ObjectPtr<GstElement> top = top_level(element.get());
  if (!GST_IS_PIPELINE(top.get())) return;
  call_later(top.get(), [pipeline = top.get()] {
    // Of two recalculations at once, the one with the older answer might finish last.
    const StateLock lock(pipeline);
    if (GST_STATE(pipeline) == GST_STATE_PLAYING) gst_bin_recalculate_latency(GST_BIN(pipeline));
  });
}

}  // namespace jit
