// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "gst/base/handles.hpp"

namespace jit {

struct Sample {
  BufferPtr buffer;
  CapsPtr caps;  ///< Null if the stream has none.
};

using Samples = std::vector<Sample>;

/// The bin of a Description, called as a function through pads that have no parent. A call returns
/// what has come out, also from a thread of the bin's own, and says which call each output is made
/// from. Not thread-safe. Raw video that comes out may have the strides of a GstVideoMeta.
class Subgraph {
 public:
  /// What the bin finds around it.
  struct Peers {
    /// The caps that may come out.
    std::function<CapsPtr()> wanted_caps;
    /// In place of that: pads of the owner, whose peers answer the bin's queries...
    GstPad* sink_pad = nullptr;
    GstPad* src_pad = nullptr;
    bool passes_events = false;  ///< ...and, if this is set, get its out-of-band events.
    bool live = false;           ///< What the bin is told of a stream that has no such pads.
  };

  struct Input {
    GstPad* sink_pad;  ///< Of an element in the bin. The first call links it.
    Sample sample;
    EventPtr gap = {};  ///< In place of the buffer.
  };

  struct Output {
    Sample sample;
    EventPtr event;      ///< A serialized event, or the segment of the buffer.
    std::uint64_t call;  ///< Less than the result's if the bin has held the buffer back.
  };

  struct Result {
    std::uint64_t call = 0;
    GstFlowReturn flow = GST_FLOW_OK;
    std::vector<Output> outputs;

    Samples take_samples();
  };

  /// The bin gets its contexts by way of `owner`, which may be null.
  Subgraph(GstElement* owner, GstElement* bin, Peers peers);
  ~Subgraph();
  Subgraph(const Subgraph&) = delete;
  Subgraph& operator=(const Subgraph&) = delete;

  /// For a bin with no parent, whose errors then concern only the caller. False if it fails.
  bool play_alone();
  /// What such a bin has posted since this was last called. Empty if there is no error.
  std::string take_error();
  /// Deactivating forgets the streams, and may interrupt a call of an event.
  void set_active(bool active);

  /// A sample with caps is preceded by the events that it needs, and its running time is its PTS.
  /// With none, the events are the caller's to send.
  Result call(Sample sample);
  /// For a bin with several sink pads.
  Result call(std::vector<Input> inputs);
  /// Takes a serialized event. After EOS the bin holds nothing. The flow is NOT_SUPPORTED if EOS
  /// has gone in and not come out.
  Result call(EventPtr event);
  /// Returns the buffers that are made from this sample, and no others. A bin that holds them back
  /// is given EOS, and then flushed.
  Result call_stateless(Sample sample);
  /// Lets the bin take buffers again after EOS. It needs a new segment.
  void flush() const;

  /// The peers of the bin's "sink" and "src" pads, for queries, flushes and out-of-band events.
  [[nodiscard]] GstPad* feeder() const { return feeders_.front().get(); }
  [[nodiscard]] GstPad* collector() const { return collector_.get(); }

 private:
  using ContextPtr = std::unique_ptr<GstContext, MiniObjectReleaser>;

  struct State {
    std::uint64_t call = 0;
    std::thread::id caller;  ///< None between calls.
    bool has_thread = false;
    bool awaits_eos = false;
    std::vector<Output> outputs;
    std::deque<std::pair<std::uint64_t, GstClockTime>> unanswered;  ///< Calls, with their PTS.
    std::string error;
  };

  template <auto kMethod, auto kFailure, class Data>
  static auto dispatch(GstPad* pad, GstObject* parent, Data* data) -> decltype(kFailure);
  ObjectPtr<GstPad> new_pad(GstPadDirection direction);
  void pass_on_contexts();
  GstPad* feeder_of(GstPad* sink_pad);
  GstFlowReturn push(GstPad* feeder, Input input, std::uint64_t call);
  std::uint64_t begin(GstClockTime pts, bool awaits_eos);
  void await_threads(GstPad* feeder, bool for_buffer);
  bool await_eos();
  void stop_waiting();
  Result finish(GstFlowReturn flow);

  // On the bin's threads.
  GstFlowReturn chain(GstPad* pad, GstBuffer* buffer);
  gboolean event(GstPad* pad, GstEvent* sent);
  gboolean query(GstPad* pad, GstQuery* query);
  void take_message(GstMessage* message);
  bool add_output(Output output);

  GstElement* owner_;
  ObjectPtr<GstElement> bin_;
  Peers peers_;
  CapsPtr tag_;  ///< The reference of the GstReferenceTimestampMeta that has a buffer's call.
  ObjectPtr<GstPad> collector_;
  std::vector<ObjectPtr<GstPad>> feeders_;  ///< The first is for "sink", even if there is none.
  bool is_alone_ = false;
  std::vector<ContextPtr> contexts_;  ///< The owner's, as such a bin has been given them.

  std::mutex mutex_;
  std::condition_variable changed_;
  State state_;
};

}  // namespace jit
