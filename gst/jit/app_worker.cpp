// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/jit/app_worker.hpp"

#include <algorithm>
#include <utility>

#include "gst/base/clock.hpp"
#include "gst/base/log.hpp"
#include "gst/jit/gstjitevent.h"
#include "gst/jit/gstjitmeta.h"
#include "gst/runtime/exec/pooled_executor.hpp"
#include "gst/runtime/graph/message_sender.hpp"
#include "gst/runtime/graph/topology.hpp"
#include "gst/runtime/stage/stage_output.hpp"
#include "gst/runtime/stage/stats.hpp"
#include "gst/runtime/stream/control_events.hpp"
#include "gst/runtime/stream/media.hpp"

namespace jit {
namespace {

// Pacing keeps one frame waiting. The element has no limit in bytes, so there is little room beyond
// that.
constexpr std::size_t kMaxWaiting = 4;
// For a frame that does not tell its camera's period.
constexpr Duration kUsualReplacement = 100ms;
// If no fresh frame comes within this time, the source has paused, and a stale one is the newest.
constexpr GstClockTime kWaitForFresh = 2 * GST_SECOND;

Duration replacement_time(GstBuffer* buffer, Time now) {
  const GstJitFrameMeta* meta = gst_jit_buffer_get_frame_meta(buffer);
  if (meta == nullptr) return kUsualReplacement;
  const auto read = [](GstClockTime time) { return bounded(to_duration(time).value_or(0ns), 1); };
  const Time updated(to_duration(meta->update_time).value_or(0ns));
  return read(meta->working_time) + non_negative(now - updated) +
         (meta->period > 0 ? read(meta->period) : kUsualReplacement);
}

// The calling thread is about to wait for room in the element, until its push returns.
void excuse_feeding_stage() {
  if (const auto control = Control::current()) control->begin_backpressure();
  if (PooledExecutor* worker = PooledExecutor::current()) worker->begin_sync_wait(std::nullopt);
}

}  // namespace

std::shared_ptr<AppWorker> AppWorker::attach(GstElement* sink) {
  auto worker = std::make_shared<AppWorker>(sink);
  const auto observe = [&](unsigned types, auto method) {
    worker->probes_.emplace_back(
        worker->input_.get(), types,
        [share = std::weak_ptr(worker), method](GstPad*, GstPadProbeInfo* info) {
          const auto self = share.lock();
          return self ? (*self.*method)(info) : GST_PAD_PROBE_OK;
        });
  };
  observe(GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM | GST_PAD_PROBE_TYPE_EVENT_FLUSH,
          &AppWorker::see_event);
  // The stream may be running already.
  for (guint n = 0; const EventPtr event{
           gst_pad_get_sticky_event(worker->input_.get(), GST_EVENT_CUSTOM_DOWNSTREAM_STICKY, n)};
       ++n) {
    if (const auto pacing = parse_pacing(event.get())) worker->set_pacing(pacing);
  }
  observe(kProbeData, &AppWorker::see_data);
  return worker;
}

AppWorker::AppWorker(GstElement* sink)
    : claim_(sink, GST_TYPE_APP_SINK, "appsink", "worker"),
      input_(gst_element_get_static_pad(sink, "sink")),
      control_(std::make_shared<Control>([uplink = std::make_shared<MessageSender>(input_.get())](
                                             const Outbox& messages) { uplink->send(messages); },
                                         nullptr)) {
  const std::string name = stage_name_of(sink);
  if (name.size() <= GST_JIT_MAX_NAME_LENGTH) control_->set_name(name);
  // The sink's name now names this stage, and is left out of the name of the stage upstream.
  mark_unnamed(sink);
  g_object_set(sink, "sync", FALSE, "drop", FALSE, "buffer-list", FALSE, nullptr);
  state_.expected = now();
  set_pacing(std::nullopt);
  control_->watch({.owner = sink, .input = input_.get()});
}

SamplePtr AppWorker::pull(GstClockTime timeout) {
  std::unique_lock lock(mutex_);
  // Without finish(), the time away is part of the work.
  if (std::exchange(state_.working, false)) state_.absence = {};
  state_.absence.end(
      now(), state_.waiting.empty() ? std::nullopt : std::optional(state_.waiting.front().arrived));
  // The application is here, so its turn is now.
  const Duration away = state_.absence.expected();
  control_->set_turn({{}, away > 0ns ? control_->prospect(now()).cost + away : 0ns});
  SamplePtr stale = discard_stale(now(), timeout == 0 ? 1 : 0);
  if (!state_.waiting.empty()) stale.reset();
  state_.expected.reset();
  state_.pulling = true;
  const std::uint64_t flushes = state_.flushes;
  const bool nothing_waits = state_.waiting.empty();
  lock.unlock();

  control_->finish();
  // With no item running there was nothing to finish, and only this renews the forecast.
  if (stale || (away > 0ns && nothing_waits)) control_->begin_sync_wait(0ns);
  GST_CAT_LOG_OBJECT(stage_log(), input_.get(), "the application waits for a frame");
  SamplePtr sample(
      gst_app_sink_try_pull_sample(sink(), stale ? std::min(timeout, kWaitForFresh) : timeout));

  lock.lock();
  if (sample) {
    strike_off(gst_sample_get_buffer(sample.get()));
  } else if (stale && flushes == state_.flushes && gst_pad_is_active(input_.get())) {
    sample = std::move(stale);
    --state_.discarded;
  }
  lock.unlock();

  GST_CAT_LOG_OBJECT(stage_log(), input_.get(), "the application has %s frame",
                     sample ? "a" : "no");
  Time expected = sample ? control_->start(gst_sample_get_buffer(sample.get())) : now();
  if (sample) expected += control_->prospect(expected).cost;
  lock.lock();
  state_.expected = expected;
  state_.working = sample != nullptr;
  if (sample) plan_return(expected);
  const std::shared_ptr<AppOutput> output = output_;
  lock.unlock();
  if (sample && output) sample = output->lend(sample.get());
  lock.lock();
  state_.pulling = false;
  lock.unlock();
  end_output_if_done();
  if (sample && away > 0ns) control_->begin_sync_wait(0ns);
  return sample;
}

void AppWorker::finish() {
  {
    const std::scoped_lock lock(mutex_);
    if (!std::exchange(state_.working, false)) return;
    state_.absence.begin(now());
    plan_return(now());
  }
  control_->finish();
}

void AppWorker::plan_return(Time done) {
  const Duration away = state_.absence.expected();
  state_.expected = done + away;
  control_->set_turn(away > 0ns ? Turn{done + away, control_->prospect(done).cost + away} : Turn{});
}

void AppWorker::set_drop_stale(bool drop) {
  const std::scoped_lock lock(mutex_);
  state_.drop_stale = drop;
}

void AppWorker::set_output(GstElement* source) {
  if (output()) throw Unsuitable(element(), "already has an output");
  auto made = std::make_shared<AppOutput>(source, element());
  const std::scoped_lock lock(mutex_);
  output_ = std::move(made);
}

std::shared_ptr<AppOutput> AppWorker::output() const {
  const std::scoped_lock lock(mutex_);
  return output_;
}

// A pull may have taken the last frame out of the element, and not lent it yet.
void AppWorker::end_output_if_done() {
  std::unique_lock lock(mutex_);
  if (!output_ || !state_.ended || state_.pulling || !state_.waiting.empty()) return;
  state_.ended = false;
  const std::shared_ptr<AppOutput> output = output_;
  lock.unlock();
  output->end();
}

StructurePtr AppWorker::stats() const {
  StructurePtr fields = new_stats();
  describe(*control_, fields.get());
  const std::scoped_lock lock(mutex_);
  set_field(fields.get(), "discarded", state_.discarded);
  return fields;
}

GstPadProbeReturn AppWorker::see_data(GstPadProbeInfo* info) {
  if (const auto results = output()) results->expect_frame();
  std::unique_lock lock(mutex_);
  discard_stale(now(), 0);
  // Records beyond what the element holds are of frames that it has clipped.
  while (state_.waiting.size() > state_.capacity) state_.waiting.pop_front();
  control_->keep_waiting(state_.waiting.size() + (state_.expected ? 0 : 1));
  const bool full = state_.waiting.size() == state_.capacity;
  lock.unlock();

  if ((info->type & GST_PAD_PROBE_TYPE_BUFFER) != 0) {
    arrive(GST_PAD_PROBE_INFO_BUFFER(info));
  } else {
    GstBufferList* list = GST_PAD_PROBE_INFO_BUFFER_LIST(info);
    for (guint i = 0; i < gst_buffer_list_length(list); ++i) arrive(gst_buffer_list_get(list, i));
  }
  if (full) {
    GST_CAT_DEBUG_OBJECT(stage_log(), input_.get(), "full, upstream waits for the application");
    excuse_feeding_stage();
  }
  return GST_PAD_PROBE_OK;
}

void AppWorker::arrive(GstBuffer* buffer) {
  const Time time = now();
  {
    const std::scoped_lock lock(mutex_);
    state_.waiting.push_back({buffer, time, replacement_time(buffer, time)});
    // An application that is overdue is taken to stay away as long again, so few frames gather.
    const Duration late = state_.absence.kept_waiting(time, state_.waiting.front().arrived);
    if (late > state_.absence.expected())
      control_->set_turn({time, control_->prospect(time).cost + late});
  }
  control_->arrive(time);
}

GstPadProbeReturn AppWorker::see_event(GstPadProbeInfo* info) {
  GstEvent* event = GST_PAD_PROBE_INFO_EVENT(info);
  if (GST_EVENT_TYPE(event) == GST_EVENT_FLUSH_STOP) flush(true);
  if (GST_EVENT_TYPE(event) == GST_EVENT_EOS) {
    std::unique_lock lock(mutex_);
    state_.ended = true;
    lock.unlock();
    end_output_if_done();
  }
  // A restart shows only in that the pad has forgotten the last stream.
  if (GST_EVENT_TYPE(event) == GST_EVENT_STREAM_START &&
      !EventPtr(gst_pad_get_sticky_event(input_.get(), GST_EVENT_STREAM_START, 0))) {
    flush(false);
    set_pacing(std::nullopt);
  }
  if (const auto pacing = parse_pacing(event)) set_pacing(pacing);
  return control_->take_downstream_event(event) ? GST_PAD_PROBE_DROP : GST_PAD_PROBE_OK;
}

void AppWorker::set_pacing(const std::optional<Pacing>& pacing) {
  const std::scoped_lock lock(mutex_);
  control_->set_pacing(pacing);
  state_.live = pacing && pacing->skips;
  state_.capacity = pacing && pacing->policy != Policy::kPredictive ? 1 : kMaxWaiting;
  gst_app_sink_set_max_buffers(sink(), state_.capacity);
}

void AppWorker::flush(bool goes_on) {
  if (const auto results = output()) results->flush(goes_on);
  const std::scoped_lock lock(mutex_);
  GST_CAT_DEBUG_OBJECT(stage_log(), input_.get(), "flushing %zu frames", state_.waiting.size());
  // The element keeps its frames in READY.
  for (; !state_.waiting.empty(); state_.waiting.pop_front())
    SamplePtr(gst_app_sink_try_pull_sample(sink(), 0)).reset();
  ++state_.flushes;
  state_.ended = false;
  state_.absence = {};
  control_->flush();
}

SamplePtr AppWorker::discard_stale(Time now, std::size_t kept) {
  SamplePtr last;
  if (!state_.drop_stale || !state_.live || !state_.expected || now <= *state_.expected)
    return last;
  if (const Media media = classify(input_.get());
      media == Media::kCoded || media == Media::kContinuous)
    return last;
  while (state_.waiting.size() > kept) {
    // A wait that the gate has planned does not count. Nor may a late application fill the element,
    // since frames would then grow old upstream, unseen.
    const Waiting& oldest = state_.waiting.front();
    const bool stale = now - std::max(oldest.arrived, *state_.expected) > oldest.replacement;
    if (!stale && state_.waiting.size() < kMaxWaiting) break;
    SamplePtr sample(gst_app_sink_try_pull_sample(sink(), 0));
    if (!sample) break;
    strike_off(gst_sample_get_buffer(sample.get()));
    control_->keep_waiting(state_.waiting.size());
    GST_CAT_DEBUG_OBJECT(stage_log(), input_.get(), "the application is late, discarding a frame");
    ++state_.discarded;
    last = std::move(sample);
  }
  return last;
}

// Any records before the frame's are of frames that the element has clipped. One that came before
// the worker has none.
void AppWorker::strike_off(const GstBuffer* buffer) {
  const auto found = std::ranges::find(state_.waiting, buffer, &Waiting::buffer);
  if (found != state_.waiting.end()) state_.waiting.erase(state_.waiting.begin(), found + 1);
  control_->keep_waiting(state_.waiting.size() + 1);
}

}  // namespace jit
