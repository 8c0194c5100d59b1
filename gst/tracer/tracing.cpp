// SPDX-License-Identifier: LGPL-2.1-or-later

// Follows the pushes and pulls of each thread. They nest: an element's work is the time in its own
// call, less that in the calls that it makes.

#include "gst/tracer/tracing.hpp"

#include <gst/base/gstbasesink.h>

#include <algorithm>
#include <ctime>
#include <utility>
#include <vector>

#include "gst/base/clock.hpp"
#include "gst/base/guard.hpp"
#include "gst/runtime/exec/processors.hpp"
#include "gst/tracer/traced_element.hpp"

namespace jit::trace {
namespace {

using Timing = TracedElement::Timing;

// A thread's waits for a processor are read from a file, which would cost too much for each buffer.
constexpr Duration kUsageInterval = 250ms;

// A push or a pull in progress.
struct Call {
  GstPad* pad;
  Time began;
  Frame frame{};
  /// The last real pad that the buffer has passed, which ghost pads hand on.
  TracedPad* sender = nullptr;
  /// Null while the buffer passes a ghost pad. The element may be removed during the call.
  std::shared_ptr<TracedElement> callee{};
  Lineage::Pad input = nullptr;

  std::optional<Duration> sync_time{};  ///< The running time, if the callee is a sink.
  Time since{};  ///< The start of the present stretch of work. It may lie ahead.
  Duration processor_since{};
  Duration work{};
  Duration work_reported{};  ///< The part that has gone into the spans of outputs.
  bool has_output = false;
  bool late = false;
};

struct Thread {
  std::vector<Call> calls;
  /// When its last outermost push ended, and its processor time then.
  std::optional<Time> idle_since;
  Duration processor_since{};
  Duration pulling{};  ///< Time since then that belongs to the elements that it pulled from.
  std::vector<Lineage::Arrival> dropped;
  /// When its waits for a processor were last read, and their sum then.
  std::optional<Time> usage_read;
  Duration queuing{};
};

Thread& this_thread() {
  thread_local Thread thread;
  return thread;
}

void start_work(Call& call, Time now) {
  if (!call.callee) return;
  call.since = std::max(call.since, now);
  const bool waits = call.callee->timing == Timing::kProcessor;
  if (waits) call.processor_since = processor_time();
  if (!waits && call.callee->role != Role::kThread)
    call.callee->recording->set_busy(call.callee->node, call.since);
}

void stop_work(Call& call, Time now) {
  if (!call.callee) return;
  Duration stretch = non_negative(now - std::max(call.since, call.callee->resumed));
  if (call.callee->timing == Timing::kProcessor)
    stretch = std::min(stretch, processor_time() - call.processor_since);
  call.work += stretch;
  call.callee->recording->set_busy(call.callee->node, std::nullopt);
}

// What the element at the head of a thread has done since its last push. Its waits for input cannot
// be seen, so only processor time counts. A source that is not live has none to wait for.
Duration work_between_pushes(const Thread& thread, const TracedElement& traced, Time now) {
  if (!thread.idle_since || !thread.calls.empty()) return 0ns;
  Duration work = now - std::max(*thread.idle_since, traced.resumed);
  if (traced.role != Role::kSource || traced.live)
    work = std::min(work, processor_time() - thread.processor_since);
  return non_negative(work - thread.pulling);
}

void record_drops(Thread& thread, const TracedElement& traced, Time now) {
  for (const Lineage::Arrival& each : thread.dropped)
    traced.recording->drop(traced.node, each.frame, each.time, now);
  thread.dropped.clear();
}

void learn_role(TracedElement& traced, bool in_step) {
  if (traced.role != Role::kFilter) return;
  traced.in_step += in_step ? 1 : -1;
  if (traced.in_step >= 0) return;
  traced.role = Role::kThread;
  traced.recording->set_role(traced.node, traced.role);
}

// Records that a buffer leaves the pad's element, and returns which frame it is.
Frame depart(Thread& thread, const TracedPad& output, const BufferFacts& facts, Time now) {
  TracedElement& traced = *output.element;
  Recording& recording = *traced.recording;
  Call* own = !thread.calls.empty() && thread.calls.back().callee == output.element
                  ? &thread.calls.back()
                  : nullptr;
  std::optional<Lineage::Origin> origin = traced.lineage.depart(
      &output, facts.looks, own != nullptr ? own->input : nullptr, thread.dropped);
  if (!origin) {
    const Time capture = facts.by_meta.value_or(facts.capture);
    origin = {recording.new_frame(capture, traced.live), capture};
    origin->frame.hidden_lag = facts.hidden_lag;
  }
  Frame& frame = origin->frame;
  if (traced.live && !frame.live) {
    frame.live = true;
    frame.capture = facts.capture;
    frame.hidden_lag = facts.hidden_lag;
    recording.set_live(traced.node);
  }
  frame.piece = facts.piece.value_or(frame.piece);
  // A gate knows of restarted timestamps and of other hosts, and a join of its oldest member.
  if (facts.by_meta && (frame.live || *facts.by_meta < frame.capture))
    frame.capture = *facts.by_meta - frame.hidden_lag;
  if (output.loose) {
    thread.dropped.clear();  // The other frames go to other copies.
    return frame;
  }

  learn_role(traced, own != nullptr || traced.feeding_thread == &thread);
  Duration work{};
  if (own != nullptr) {
    own->has_output = true;
    work = own->work - std::exchange(own->work_reported, own->work);
  } else {
    work = work_between_pushes(thread, traced, now);
    if (traced.role != Role::kFilter) recording.work(traced.node, work, now, frame.piece);
  }
  if (facts.lost > 0 && traced.role == Role::kSource) recording.lose(traced.node, facts.lost, now);
  record_drops(thread, traced, now);
  if (frame.piece) return frame;
  if (origin->repeat) {
    recording.repeat(traced.node, now);
  } else if (traced.role == Role::kSource) {
    recording.leave(traced.node, frame, std::min(origin->arrived, now - work), work, now);
  } else {
    recording.leave(traced.node, frame, std::max(origin->arrived, traced.resumed), work, now);
  }
  return frame;
}

void arrive(Thread& thread, TracedPad* sender, const TracedPad& input,
            const Lineage::Arrival& arrival) {
  TracedElement& traced = *input.element;
  if (sender != nullptr && sender->element->recording == traced.recording &&
      std::exchange(sender->linked_to, traced.node) != traced.node) {
    traced.recording->link(sender->element->node, traced.node, sender->caps_text);
  }
  traced.feeding_thread = &thread;
  if (!arrival.frame.piece) traced.recording->enter(traced.node, arrival.time);
  if (traced.role != Role::kSink) traced.lineage.arrive(&input, arrival);
}

void finish(Thread& thread, const Call& call, Time now) {
  TracedElement& traced = *call.callee;
  Recording& recording = *traced.recording;
  // In a queue's chain function, time passes only while the queue is full.
  if (traced.role == Role::kThread) return;
  if (call.late) {
    recording.drop(traced.node, call.frame, call.began, now);
    return;
  }
  recording.work(traced.node, call.work, now, call.frame.piece);
  if (traced.role == Role::kSink) {
    if (call.frame.piece) return;
    recording.leave(traced.node, call.frame, std::max(call.began, traced.resumed), call.work, now);
  } else if (!call.has_output && (traced.in_step > 0 || traced.valve)) {
    traced.lineage.swallow(call.input, traced.valve, thread.dropped);
    record_drops(thread, traced, now);
  }
}

void record_usage(Thread& thread, Recording& recording, Time now) {
  if (thread.usage_read && std::chrono::abs(now - *thread.usage_read) < kUsageInterval) return;
  timespec process{};
  if (clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &process) != 0) return;
  const Duration queuing = thread_usage().value_or(ThreadUsage{}).queuing;
  const Duration queued = thread.usage_read ? non_negative(queuing - thread.queuing) : 0ns;
  thread.usage_read = now;
  thread.queuing = queuing;
  const std::scoped_lock lock(Session::get().mutex);
  recording.use_processors(std::chrono::seconds(process.tv_sec) + Duration(process.tv_nsec), queued,
                           now);
}

// Nothing if the tracer has not seen that call begin, or has let it pass.
std::optional<Call> take_call(Thread& thread, GstPad* pad) {
  if (thread.calls.empty() || thread.calls.back().pad != pad) return std::nullopt;
  std::optional<Call> call(std::move(thread.calls.back()));
  thread.calls.pop_back();
  return call;
}

void on_push(GstPad* pad, GstBuffer* buffer) {
  const ObjectPtr<GstPad> peer(gst_pad_get_peer(pad));
  if (!peer || buffer == nullptr) return;
  Thread& thread = this_thread();
  TracedPad& output = traced_pad_of(pad);
  if (output.rtcp) return;
  const TracedPad& input = traced_pad_of(peer.get());
  const bool relayed = output.relay && !thread.calls.empty() && !thread.calls.back().callee;
  // Elements that another uses as its private tools count as that one's work.
  if (!output.element && !relayed && !input.element) return;

  const Time time = now();
  Call call{pad, time};
  call.callee = input.element;
  call.input = &input;
  if (relayed) {
    call.frame = thread.calls.back().frame;
    call.sender = thread.calls.back().sender;
  } else if (output.element) {
    call.sender = &output;
  }
  BufferFacts facts{{}, time};
  if (output.element) {
    facts = inspect(output, pad, buffer, time);
  } else if (input.element) {
    facts.looks = {buffer, stamp_of(pad, GST_BUFFER_PTS(buffer)),
                   call.sender != nullptr && call.sender->pictures};
  }
  if (input.element && input.element->timing == Timing::kSink) {
    call.sync_time = running_time(pad, GST_BUFFER_DTS_OR_PTS(buffer));
    call.since = due_time(pad, call.sync_time, time).value_or(time);
  }

  const std::scoped_lock lock(Session::get().mutex);
  if (!thread.calls.empty()) stop_work(thread.calls.back(), time);
  if (output.element) {
    call.frame = depart(thread, output, facts, time);
  } else if (!relayed) {
    call.frame = input.element->recording->new_frame(time, false);
  }
  if (input.element) arrive(thread, call.sender, input, {facts.looks, call.frame, time});
  start_work(thread.calls.emplace_back(std::move(call)), time);
}

void on_pushed(GstPad* pad, GstFlowReturn flow) {
  Thread& thread = this_thread();
  std::optional<Call> call = take_call(thread, pad);
  if (!call) return;
  const Time time = now();
  if (thread.calls.empty()) {
    thread.idle_since = time;
    thread.processor_since = processor_time();
    thread.pulling = 0ns;
  }
  if (call->callee) record_usage(thread, *call->callee->recording, time);
  // The clock and the latency are only settled while the first frame waits.
  if (const auto due = due_time(pad, call->sync_time, time))
    call->since = std::max(call->since, *due);
  const std::scoped_lock lock(Session::get().mutex);
  stop_work(*call, time);
  if (call->callee && flow != GST_FLOW_FLUSHING) finish(thread, *call, time);
  if (!thread.calls.empty()) start_work(thread.calls.back(), time);
}

void on_pull(GstPad* pad, guint64 /*offset*/, guint /*size*/) {
  const ObjectPtr<GstPad> peer(gst_pad_get_peer(pad));
  if (!peer) return;
  TracedPad& output = traced_pad_of(peer.get());
  const Time time = now();
  Call call{pad, time};
  call.callee = output.element;
  if (output.element) call.sender = &output;

  Thread& thread = this_thread();
  const std::scoped_lock lock(Session::get().mutex);
  if (!thread.calls.empty()) stop_work(thread.calls.back(), time);
  start_work(thread.calls.emplace_back(std::move(call)), time);
}

void on_pulled(GstPad* pad, GstBuffer* buffer, GstFlowReturn flow) {
  if (flow != GST_FLOW_OK) buffer = nullptr;
  Thread& thread = this_thread();
  std::optional<Call> call = take_call(thread, pad);
  if (!call) return;
  const TracedPad& input = traced_pad_of(pad);
  const Time time = now();
  if (thread.calls.empty()) thread.pulling += time - call->began;

  const std::scoped_lock lock(Session::get().mutex);
  stop_work(*call, time);
  if (const TracedElement* traced = call->callee.get(); traced != nullptr && buffer != nullptr) {
    call->frame = traced->recording->new_frame(time, false);
    traced->recording->work(traced->node, call->work, time);
    traced->recording->leave(traced->node, call->frame, time - call->work, call->work, time);
  }
  if (input.element && buffer != nullptr && call->sender != nullptr) {
    arrive(thread, call->sender, input, {{buffer, std::nullopt}, call->frame, time});
    input.element->feeding_thread = nullptr;  // Whoever pulls drives a thread of its own.
  }
  if (thread.calls.empty()) return;
  if (Call& outer = thread.calls.back(); !outer.callee && input.relay) {
    outer.frame = call->frame;
    outer.sender = call->sender;
  }
  start_work(thread.calls.back(), time);
}

void on_push_list(GstPad* pad, GstBufferList* list) {
  on_push(pad, gst_buffer_list_length(list) > 0 ? gst_buffer_list_get(list, 0) : nullptr);
}

// What a flush discards is not a drop, and the time after an EOS is not a stall.
void on_event(GstPad* pad, GstEvent* event) {
  const bool ends = GST_EVENT_TYPE(event) == GST_EVENT_EOS;
  if (!ends && GST_EVENT_TYPE(event) != GST_EVENT_FLUSH_STOP) return;
  const ObjectPtr<GstPad> peer(gst_pad_get_peer(pad));
  const TracedPad* input = peer ? known_pad(peer.get()) : nullptr;
  const TracedPad* output = known_pad(pad);
  const TracedElement* sender =
      output != nullptr && !output->loose ? output->element.get() : nullptr;
  TracedElement* receiver = input != nullptr ? input->element.get() : nullptr;
  const Time time = now();
  const std::scoped_lock lock(Session::get().mutex);
  if (ends && sender != nullptr) sender->recording->stop(sender->node, time);
  if (receiver == nullptr) return;
  if (!ends) receiver->lineage.forget(input);
  if (ends && receiver->role == Role::kSink) receiver->recording->stop(receiver->node, time);
}

// A sink says so if it will not show the frame that it is handling.
void on_message(GstElement* element, GstMessage* message) {
  if (GST_MESSAGE_TYPE(message) != GST_MESSAGE_QOS || !GST_IS_BASE_SINK(element)) return;
  std::vector<Call>& calls = this_thread().calls;
  if (!calls.empty() && calls.back().callee && calls.back().callee.get() == known_element(element))
    calls.back().late = true;
}

void on_state_change(GstElement* element, GstStateChange transition) {
  TracedElement* traced = known_element(element);
  if (traced == nullptr) return;
  const Time time = now();
  const bool playing = GST_STATE_TRANSITION_NEXT(transition) == GST_STATE_PLAYING;
  const std::scoped_lock lock(Session::get().mutex);
  traced->recording->set_playing(traced->node, playing);
  if (transition == GST_STATE_CHANGE_PLAYING_TO_PAUSED) traced->recording->stop(traced->node, time);
  if (transition == GST_STATE_CHANGE_PAUSED_TO_PLAYING) {
    traced->resumed = time;
    traced->recording->set_busy(traced->node, std::nullopt);
  }
  if (transition == GST_STATE_CHANGE_READY_TO_PAUSED) traced->lineage.forget_all();
}

// This tells a live source without a query, which an element need not expect from its own thread.
void on_state_changed(GstElement* element, GstStateChange transition, GstStateChangeReturn result) {
  if (transition == GST_STATE_CHANGE_READY_TO_PAUSED)
    mark_live(element, result == GST_STATE_CHANGE_NO_PREROLL);
}

// A hook's own timestamp is not on our clock, which the frame meta and the tests go by.
// A fault of the tracer's must not fail the pipeline, so it has no owner.
template <auto kHook, class... Arguments>
auto guarded_hook(void (* /*signature*/)(Arguments...)) {
  return +[](GstTracer*, GstClockTime, Arguments... arguments) {
    guarded(nullptr, [&] { kHook(arguments...); });
  };
}

template <auto kHook>
void hook(GstTracer* owner, const char* name) {
  gst_tracing_register_hook(owner, name, G_CALLBACK(guarded_hook<kHook>(kHook)));
}

void install_hooks() {
  const gchar* name = g_quark_to_string(Session::get().unique_name("GstJitTracerHooks"));
  const GType type =
      g_type_register_static_simple(GST_TYPE_TRACER, name, sizeof(GstTracerClass), nullptr,
                                    sizeof(GstTracer), nullptr, GTypeFlags{});
  const ObjectPtr<GstTracer> owner = adopt(GST_TRACER(g_object_new(type, nullptr)));
  hook<on_push>(owner.get(), "pad-push-pre");
  hook<on_pushed>(owner.get(), "pad-push-post");
  hook<on_push_list>(owner.get(), "pad-push-list-pre");
  hook<on_pushed>(owner.get(), "pad-push-list-post");
  hook<on_pull>(owner.get(), "pad-pull-range-pre");
  hook<on_pulled>(owner.get(), "pad-pull-range-post");
  hook<on_event>(owner.get(), "pad-push-event-pre");
  hook<on_message>(owner.get(), "element-post-message-pre");
  hook<on_state_change>(owner.get(), "element-change-state-pre");
  hook<on_state_changed>(owner.get(), "element-change-state-post");
}

}  // namespace

void start() {
  static std::once_flag installed;
  std::call_once(installed, install_hooks);
  Session& session = Session::get();
  const std::scoped_lock lock(session.mutex);
  session.recording = std::make_shared<Recording>();
}

Trace whole() {
  const std::size_t processors = usable_processors();
  const Time time = now();
  const std::scoped_lock lock(Session::get().mutex);
  Trace trace = Session::get().recording->whole(time);
  trace.processors.count = processors;
  return trace;
}

Trace take_recent() {
  const Time time = now();
  const std::scoped_lock lock(Session::get().mutex);
  return Session::get().recording->take_recent(time);
}

std::uint64_t revision() {
  const std::scoped_lock lock(Session::get().mutex);
  return Session::get().recording->revision();
}

}  // namespace jit::trace
