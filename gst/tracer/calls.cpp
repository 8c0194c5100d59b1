// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/tracer/calls.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "gst/base/clock.hpp"
#include "gst/tracer/departure.hpp"

namespace jit::trace {
namespace {

using Timing = Station::Timing;

// A push or a pull in progress.
struct Call {
  GstPad* pad;
  Time began;
  Frame frame{};
  /// The last real pad that the buffer has passed, which ghost pads hand on.
  Port* sender = nullptr;
  /// Null while the buffer passes a ghost pad. The element may be removed during the call.
  std::shared_ptr<Station> callee{};
  Lineage::Pad input = nullptr;

  std::optional<Duration> appointment{};  ///< The running time, if the callee is a sink.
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
Duration work_between_pushes(const Thread& thread, const Station& station, Time now) {
  if (!thread.idle_since || !thread.calls.empty()) return 0ns;
  Duration work = now - std::max(*thread.idle_since, station.resumed);
  if (station.role != Role::kSource || station.live)
    work = std::min(work, processor_time() - thread.processor_since);
  return non_negative(work - thread.pulling);
}

void record_drops(Thread& thread, const Station& station, Time now) {
  for (const Lineage::Arrival& each : thread.dropped)
    station.recording->drop(station.node, each.frame, each.time, now);
  thread.dropped.clear();
}

void learn_role(Station& station, bool in_step) {
  if (station.role != Role::kFilter) return;
  station.in_step += in_step ? 1 : -1;
  if (station.in_step >= 0) return;
  station.role = Role::kThread;
  station.recording->set_role(station.node, station.role);
}

// Records that a buffer leaves the port's element, and returns which frame it is.
Frame depart(Thread& thread, const Port& port, const Departure& departure, Time now) {
  Station& station = *port.station;
  Recording& recording = *station.recording;
  Call* own = !thread.calls.empty() && thread.calls.back().callee == port.station
                  ? &thread.calls.back()
                  : nullptr;
  std::optional<Lineage::Origin> origin = station.lineage.depart(
      &port, departure.looks, own != nullptr ? own->input : nullptr, thread.dropped);
  if (!origin) {
    const Time capture = departure.by_meta.value_or(departure.capture);
    origin = {recording.new_frame(capture, station.live), capture};
  }
  // A gate knows of restarted timestamps and of other hosts, and a join of its oldest member.
  Frame& frame = origin->frame;
  if (departure.by_meta && (frame.live || *departure.by_meta < frame.capture))
    frame.capture = *departure.by_meta;
  if (port.loose) {
    thread.dropped.clear();  // The other frames go to other copies.
    return frame;
  }

  learn_role(station, own != nullptr || station.feeding_thread == &thread);
  Duration work{};
  if (own != nullptr) {
    own->has_output = true;
    work = own->work - std::exchange(own->work_reported, own->work);
  } else {
    work = work_between_pushes(thread, station, now);
    if (station.role != Role::kFilter) recording.work(station.node, work, now);
  }
  if (departure.lost > 0) recording.lose(station.node, departure.lost, now);
  record_drops(thread, station, now);
  if (origin->repeat) {
    recording.repeat(station.node, now);
  } else if (station.role == Role::kSource) {
    recording.leave(station.node, frame, std::min(origin->arrived, now - work), work, now);
  } else {
    recording.leave(station.node, frame, std::max(origin->arrived, station.resumed), work, now);
  }
  return frame;
}

void arrive(Thread& thread, Port* sender, const Port& input, const Lineage::Arrival& arrival) {
  Station& station = *input.station;
  if (sender != nullptr && sender->station->recording == station.recording &&
      std::exchange(sender->linked_to, station.node) != station.node) {
    station.recording->link(sender->station->node, station.node, sender->caps_text);
  }
  station.feeding_thread = &thread;
  station.recording->enter(station.node, arrival.time);
  if (station.role != Role::kSink) station.lineage.arrive(&input, arrival);
}

void finish(Thread& thread, const Call& call, Time now) {
  Station& station = *call.callee;
  Recording& recording = *station.recording;
  // In a queue's chain function, time passes only while the queue is full.
  if (station.role == Role::kThread) return;
  if (call.late) {
    recording.drop(station.node, call.frame, call.began, now);
    return;
  }
  recording.work(station.node, call.work, now);
  if (station.role == Role::kSink) {
    recording.leave(station.node, call.frame, std::max(call.began, station.resumed), call.work,
                    now);
  } else if (!call.has_output && (station.in_step > 0 || station.valve)) {
    station.lineage.swallow(call.input, station.valve, thread.dropped);
    record_drops(thread, station, now);
  }
}

// Nothing if the tracer has not seen that call begin, or has let it pass.
std::optional<Call> take_call(Thread& thread, GstPad* pad) {
  if (thread.calls.empty() || thread.calls.back().pad != pad) return std::nullopt;
  std::optional<Call> call(std::move(thread.calls.back()));
  thread.calls.pop_back();
  return call;
}

}  // namespace

void begin_push(GstPad* pad, GstBuffer* buffer) {
  const ObjectPtr<GstPad> peer(gst_pad_get_peer(pad));
  if (!peer || buffer == nullptr) return;
  Thread& thread = this_thread();
  Port& output = port_of(pad);
  const Port& input = port_of(peer.get());
  const bool relayed = output.relay && !thread.calls.empty() && !thread.calls.back().callee;
  // Elements that another uses as its private tools count as that one's work.
  if (!output.station && !relayed && !input.station) return;

  const Time time = now();
  Call call{pad, time};
  call.callee = input.station;
  call.input = &input;
  if (relayed) {
    call.frame = thread.calls.back().frame;
    call.sender = thread.calls.back().sender;
  } else if (output.station) {
    call.sender = &output;
  }
  Departure departure{{}, time};
  if (output.station) {
    departure = inspect(output, pad, buffer, time);
  } else if (input.station) {
    departure.looks = {buffer, stamp_of(pad, GST_BUFFER_PTS(buffer)),
                       call.sender != nullptr && call.sender->pictures};
  }
  if (input.station && input.station->timing == Timing::kSink) {
    call.appointment = running_time(pad, GST_BUFFER_DTS_OR_PTS(buffer));
    call.since = due_time(pad, call.appointment, time).value_or(time);
  }

  const std::scoped_lock lock(Session::get().mutex);
  if (!thread.calls.empty()) stop_work(thread.calls.back(), time);
  if (output.station) {
    call.frame = depart(thread, output, departure, time);
  } else if (!relayed) {
    call.frame = input.station->recording->new_frame(time, false);
  }
  if (input.station) arrive(thread, call.sender, input, {departure.looks, call.frame, time});
  start_work(thread.calls.emplace_back(std::move(call)), time);
}

void end_push(GstPad* pad, GstFlowReturn flow) {
  Thread& thread = this_thread();
  std::optional<Call> call = take_call(thread, pad);
  if (!call) return;
  const Time time = now();
  if (thread.calls.empty()) {
    thread.idle_since = time;
    thread.processor_since = processor_time();
    thread.pulling = 0ns;
  }
  // The clock and the latency are only settled while the first frame waits.
  if (const auto due = due_time(pad, call->appointment, time))
    call->since = std::max(call->since, *due);
  const std::scoped_lock lock(Session::get().mutex);
  stop_work(*call, time);
  if (call->callee && flow != GST_FLOW_FLUSHING) finish(thread, *call, time);
  if (!thread.calls.empty()) start_work(thread.calls.back(), time);
}

void begin_pull(GstPad* pad) {
  const ObjectPtr<GstPad> peer(gst_pad_get_peer(pad));
  if (!peer) return;
  Port& output = port_of(peer.get());
  const Time time = now();
  Call call{pad, time};
  call.callee = output.station;
  if (output.station) call.sender = &output;

  Thread& thread = this_thread();
  const std::scoped_lock lock(Session::get().mutex);
  if (!thread.calls.empty()) stop_work(thread.calls.back(), time);
  start_work(thread.calls.emplace_back(std::move(call)), time);
}

void end_pull(GstPad* pad, GstBuffer* buffer) {
  Thread& thread = this_thread();
  std::optional<Call> call = take_call(thread, pad);
  if (!call) return;
  const Port& input = port_of(pad);
  const Time time = now();
  if (thread.calls.empty()) thread.pulling += time - call->began;

  const std::scoped_lock lock(Session::get().mutex);
  stop_work(*call, time);
  if (const Station* station = call->callee.get(); station != nullptr && buffer != nullptr) {
    call->frame = station->recording->new_frame(time, false);
    station->recording->work(station->node, call->work, time);
    station->recording->leave(station->node, call->frame, time - call->work, call->work, time);
  }
  if (input.station && buffer != nullptr && call->sender != nullptr) {
    arrive(thread, call->sender, input, {{buffer, std::nullopt}, call->frame, time});
    input.station->feeding_thread = nullptr;  // Whoever pulls drives a thread of its own.
  }
  if (thread.calls.empty()) return;
  if (Call& outer = thread.calls.back(); !outer.callee && input.relay) {
    outer.frame = call->frame;
    outer.sender = call->sender;
  }
  start_work(thread.calls.back(), time);
}

void note_late(GstElement* sink) {
  std::vector<Call>& calls = this_thread().calls;
  if (!calls.empty() && calls.back().callee && calls.back().callee.get() == known_station(sink))
    calls.back().late = true;
}

}  // namespace jit::trace
