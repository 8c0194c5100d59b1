// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/runtime/subgraph/subgraph.hpp"

#include <gst/video/video.h>

#include <algorithm>
#include <ranges>

#include "gst/base/clock.hpp"
#include "gst/base/guard.hpp"
#include "gst/base/log.hpp"
#include "gst/runtime/stage/inbox.hpp"
#include "gst/runtime/stream/caps_types.hpp"
#include "gst/runtime/stream/media.hpp"

namespace jit {
namespace {

// Far more than one input yields. An element that runs on by itself must not fill the memory.
constexpr std::size_t kMaxOutputs = 4096;
// x264enc looks 250 frames ahead at most.
constexpr std::size_t kMaxUnanswered = 256;
// Only an element that swallows EOS, as a closed valve does, makes a call wait this long.
constexpr Duration kEosTimeout = 5s;

// Sends the events that must precede the data. False if the caps are refused.
bool open_stream(GstPad* feeder, GstCaps* caps, GstClockTime pts) {
  if (!EventPtr(gst_pad_get_sticky_event(feeder, GST_EVENT_STREAM_START, 0)))
    gst_pad_push_event(feeder, gst_event_new_stream_start("jit"));
  if (!are_equal(caps, CapsPtr(gst_pad_get_current_caps(feeder)).get())) {
    GST_CAT_DEBUG_OBJECT(subgraph_log(), GST_PAD_PEER(feeder), "caps %" GST_PTR_FORMAT, caps);
    if (!gst_pad_peer_query_accept_caps(feeder, caps)) return false;
    gst_pad_push_event(feeder, gst_event_new_caps(caps));
  }
  GstSegment segment;
  gst_segment_init(&segment, GST_FORMAT_TIME);
  if (const EventPtr current{gst_pad_get_sticky_event(feeder, GST_EVENT_SEGMENT, 0)}) {
    gst_event_copy_segment(current.get(), &segment);
    if (pts >= segment.start) return true;
  }
  // From a start of 0, videorate would repeat its first frame for all the time before that frame.
  if (GST_CLOCK_TIME_IS_VALID(pts))
    segment.base = segment.time = segment.position = segment.start = pts;
  gst_pad_push_event(feeder, gst_event_new_segment(&segment));
  return true;
}

// Removes the buffer's tags, and returns the latest call among them, or 0.
std::uint64_t take_tags(BufferPtr& buffer, GstCaps* tag) {
  std::uint64_t call = 0;
  while (auto* meta = gst_buffer_get_reference_timestamp_meta(buffer.get(), tag)) {
    call = std::max<std::uint64_t>(call, meta->timestamp);
    if (!make_editable(buffer)) break;
    gst_buffer_remove_meta(buffer.get(),
                           &gst_buffer_get_reference_timestamp_meta(buffer.get(), tag)->parent);
  }
  return call;
}

}  // namespace

Samples Subgraph::Result::take_samples() {
  Samples samples;
  for (Output& output : outputs) {
    if (output.sample.buffer) samples.push_back(std::move(output.sample));
  }
  return samples;
}

template <auto kMethod, auto kFailure, class Data>
auto Subgraph::dispatch(GstPad* pad, GstObject* /*parent*/, Data* data) -> decltype(kFailure) {
  Subgraph& self = *static_cast<Subgraph*>(gst_pad_get_element_private(pad));
  return guarded(self.bin_.get(), kFailure, [&] { return (self.*kMethod)(pad, data); });
}

Subgraph::Subgraph(GstElement* owner, GstElement* bin, Peers peers)
    : owner_(owner),
      bin_(retain(bin)),
      peers_(std::move(peers)),
      tag_(gst_caps_new_simple("timestamp/x-jit-call", "subgraph", G_TYPE_UINT,
                               gst_util_seqnum_next(), nullptr)),
      collector_(new_pad(GST_PAD_SINK)) {
  gst_pad_set_chain_function(collector(), (dispatch<&Subgraph::chain, GST_FLOW_ERROR>));
  gst_pad_link_full(ObjectPtr<GstPad>(gst_element_get_static_pad(bin, "src")).get(), collector(),
                    GST_PAD_LINK_CHECK_NOTHING);
  feeders_.push_back(new_pad(GST_PAD_SRC));
  if (const ObjectPtr<GstPad> sink_pad{gst_element_get_static_pad(bin, "sink")})
    gst_pad_link_full(feeder(), sink_pad.get(), GST_PAD_LINK_CHECK_NOTHING);
}

Subgraph::~Subgraph() { gst_element_set_state(bin_.get(), GST_STATE_NULL); }

ObjectPtr<GstPad> Subgraph::new_pad(GstPadDirection direction) {
  ObjectPtr<GstPad> pad =
      adopt(gst_pad_new(direction == GST_PAD_SRC ? "feeder" : "collector", direction));
  gst_pad_set_element_private(pad.get(), this);
  gst_pad_set_event_function(pad.get(), (dispatch<&Subgraph::event, FALSE>));
  gst_pad_set_query_function(pad.get(), (dispatch<&Subgraph::query, FALSE>));
  return pad;
}

GstPad* Subgraph::feeder_of(GstPad* sink_pad) {
  if (!gst_pad_is_linked(sink_pad)) {
    // The bin has released the sink pads of these.
    const auto unlinked = std::ranges::remove_if(
        feeders_ | std::views::drop(1), [](auto& pad) { return !gst_pad_is_linked(pad.get()); });
    feeders_.erase(unlinked.begin(), unlinked.end());
    GstPad* pad = feeders_.emplace_back(new_pad(GST_PAD_SRC)).get();
    gst_pad_set_active(pad, TRUE);
    gst_pad_link_full(pad, sink_pad, GST_PAD_LINK_CHECK_NOTHING);
  }
  return GST_PAD_PEER(sink_pad);  // Only the caller unlinks it.
}

bool Subgraph::play_alone() {
  const ObjectPtr<GstBus> bus(gst_bus_new());
  gst_bus_set_sync_handler(
      bus.get(),
      [](GstBus*, GstMessage* message, gpointer self) {
        guarded(nullptr, [&] { static_cast<Subgraph*>(self)->take_message(message); });
        gst_message_unref(message);
        return GST_BUS_DROP;
      },
      this, nullptr);
  gst_element_set_bus(bin_.get(), bus.get());
  is_alone_ = true;
  pass_on_contexts();
  set_active(true);
  return gst_element_set_state(bin_.get(), GST_STATE_PLAYING) != GST_STATE_CHANGE_FAILURE;
}

// A bin gives its children each context that it is given. This one has no parent to do that, so it
// catches up with its owner before each call.
void Subgraph::pass_on_contexts() {
  if (!is_alone_ || owner_ == nullptr) return;
  std::vector<ContextPtr> present;
  for (GList* list = gst_element_get_contexts(owner_); list != nullptr;
       list = g_list_delete_link(list, list))
    present.emplace_back(GST_CONTEXT_CAST(list->data));
  for (const ContextPtr& each : present) {
    if (std::ranges::count(contexts_, each) == 0) gst_element_set_context(bin_.get(), each.get());
  }
  contexts_ = std::move(present);
}

void Subgraph::take_message(GstMessage* message) {
  const GstMessageType type = GST_MESSAGE_TYPE(message);
  if (owner_ != nullptr && (type == GST_MESSAGE_NEED_CONTEXT || type == GST_MESSAGE_HAVE_CONTEXT))
    gst_element_post_message(owner_, gst_message_ref(message));
  if (type != GST_MESSAGE_ERROR) return;
  GError* error = nullptr;
  gst_message_parse_error(message, &error, nullptr);
  const ErrorPtr owned(error);
  GST_CAT_INFO_OBJECT(subgraph_log(), bin_.get(), "has failed: %s", error->message);
  const std::scoped_lock lock(mutex_);
  if (state_.error.empty()) state_.error = error->message;
  state_.awaits_eos = false;
  changed_.notify_all();
}

std::string Subgraph::take_error() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(state_.error, {});
}

void Subgraph::set_active(bool active) {
  for (const auto& pad : feeders_) gst_pad_set_active(pad.get(), active);
  gst_pad_set_active(collector(), active);
  stop_waiting();
  const std::scoped_lock lock(mutex_);
  state_.outputs.clear();
  state_.unanswered.clear();
}

Subgraph::Result Subgraph::call(Sample sample) {
  const std::uint64_t call = begin(sample.buffer->pts, false);
  const GstFlowReturn flow = push(feeder(), {nullptr, std::move(sample)}, call);
  if (flow == GST_FLOW_OK) await_threads(feeder(), true);
  return finish(flow);
}

Subgraph::Result Subgraph::call(std::vector<Input> inputs) {
  const std::uint64_t call = begin(GST_CLOCK_TIME_NONE, false);
  GstPad* lead = nullptr;
  for (Input& input : inputs) {
    GstPad* pad = feeder_of(input.sink_pad);
    if (lead == nullptr && input.sample.buffer) lead = pad;
    if (const GstFlowReturn flow = push(pad, std::move(input), call); flow != GST_FLOW_OK)
      return finish(flow);
  }
  if (lead != nullptr) await_threads(lead, true);
  return finish(GST_FLOW_OK);
}

Subgraph::Result Subgraph::call(EventPtr event) {
  const bool ends = GST_EVENT_TYPE(event.get()) == GST_EVENT_EOS;
  begin(GST_CLOCK_TIME_NONE, ends);
  if (!gst_pad_push_event(feeder(), event.release())) return finish(GST_FLOW_ERROR);
  if (ends) return finish(await_eos() ? GST_FLOW_OK : GST_FLOW_NOT_SUPPORTED);
  await_threads(feeder(), false);
  return finish(GST_FLOW_OK);
}

Subgraph::Result Subgraph::call_stateless(Sample sample) {
  Result result = call(std::move(sample));
  const auto is_other = [own = result.call](const Output& output) {
    return !output.sample.buffer || output.call < own;
  };
  std::erase_if(result.outputs, is_other);
  if (result.flow != GST_FLOW_OK || !result.outputs.empty()) return result;

  GST_CAT_LOG_OBJECT(subgraph_log(), bin_.get(), "has dropped or holds the buffer, so it gets EOS");
  result = call(EventPtr(gst_event_new_eos()));
  std::erase_if(result.outputs, is_other);
  flush();
  return result;
}

void Subgraph::flush() const {
  gst_pad_push_event(feeder(), gst_event_new_flush_start());
  gst_pad_push_event(feeder(), gst_event_new_flush_stop(TRUE));
}

GstFlowReturn Subgraph::push(GstPad* feeder, Input input, std::uint64_t call) {
  auto& [buffer, caps] = input.sample;
  if (caps && !open_stream(feeder, caps.get(), buffer ? buffer->pts : GST_CLOCK_TIME_NONE))
    return GST_FLOW_NOT_NEGOTIATED;
  if (!buffer)
    return gst_pad_push_event(feeder, input.gap.release()) ? GST_FLOW_OK : GST_FLOW_ERROR;
  // Codecs and converters copy this meta, even those that change the PTS.
  if (make_editable(buffer))
    gst_buffer_add_reference_timestamp_meta(buffer.get(), tag_.get(), call, GST_CLOCK_TIME_NONE);
  return gst_pad_push(feeder, buffer.release());
}

std::uint64_t Subgraph::begin(GstClockTime pts, bool awaits_eos) {
  pass_on_contexts();
  const std::scoped_lock lock(mutex_);
  ++state_.call;
  state_.caller = std::this_thread::get_id();
  state_.awaits_eos = awaits_eos;
  if (GST_CLOCK_TIME_IS_VALID(pts)) state_.unanswered.emplace_front(state_.call, pts);
  if (state_.unanswered.size() > kMaxUnanswered) state_.unanswered.pop_back();
  return state_.call;
}

// Queues and aggregators answer DRAIN once they have pushed all that came before it.
void Subgraph::await_threads(GstPad* feeder, bool for_buffer) {
  std::unique_lock lock(mutex_);
  const auto answers = [&](const Output& output) {
    return output.call == state_.call && (output.sample.buffer || !for_buffer);
  };
  if (!state_.has_thread && std::ranges::any_of(state_.outputs, answers)) return;
  lock.unlock();
  GST_CAT_LOG_OBJECT(subgraph_log(), bin_.get(), "waiting for the answer to DRAIN");
  const bool drained = gst_pad_peer_query(feeder, QueryPtr(gst_query_new_drain()).get());
  GST_CAT_LOG_OBJECT(subgraph_log(), bin_.get(), "DRAIN is %s", drained ? "answered" : "refused");
}

bool Subgraph::await_eos() {
  Alarm timeout([this] { stop_waiting(); });
  std::unique_lock lock(mutex_);
  GST_CAT_LOG_OBJECT(subgraph_log(), bin_.get(), "waiting for EOS to come out");
  if (state_.awaits_eos) timeout.set(now() + kEosTimeout);
  changed_.wait(lock, [this] { return !state_.awaits_eos; });
  return std::ranges::any_of(state_.outputs, [](const Output& output) {
    return output.event && GST_EVENT_TYPE(output.event.get()) == GST_EVENT_EOS;
  });
}

void Subgraph::stop_waiting() {
  const std::scoped_lock lock(mutex_);
  state_.awaits_eos = false;
  changed_.notify_all();
}

Subgraph::Result Subgraph::finish(GstFlowReturn flow) {
  const std::scoped_lock lock(mutex_);
  GST_CAT_LOG_OBJECT(subgraph_log(), bin_.get(), "call %" G_GUINT64_FORMAT ": %s, %zu outputs",
                     state_.call, gst_flow_get_name(flow), state_.outputs.size());
  state_.caller = {};
  return {state_.call, flow, std::exchange(state_.outputs, {})};
}

GstFlowReturn Subgraph::chain(GstPad* pad, GstBuffer* buffer) {
  Sample sample{BufferPtr(buffer), CapsPtr(gst_pad_get_current_caps(pad))};
  const std::uint64_t call = take_tags(sample.buffer, tag_.get());
  EventPtr segment(gst_pad_get_sticky_event(pad, GST_EVENT_SEGMENT, 0));
  return add_output({std::move(sample), std::move(segment), call}) ? GST_FLOW_OK : GST_FLOW_ERROR;
}

// A buffer with no tag is made from the unanswered input of its PTS, or else from the latest.
bool Subgraph::add_output(Output output) {
  const std::scoped_lock lock(mutex_);
  if (state_.outputs.size() == kMaxOutputs) return false;
  const GstBuffer* buffer = output.sample.buffer.get();
  const auto input = std::ranges::find_if(state_.unanswered, [&](const auto& each) {
    return output.call != 0 ? each.first == output.call : buffer && each.second == buffer->pts;
  });
  if (output.call == 0) output.call = input != state_.unanswered.end() ? input->first : state_.call;
  if (buffer != nullptr)
    std::erase_if(state_.unanswered, [&](const auto& each) { return each.first == output.call; });
  // Between calls, a query of upstream's can make an element send its caps.
  state_.has_thread |=
      state_.caller != std::thread::id() && state_.caller != std::this_thread::get_id();
  state_.outputs.push_back(std::move(output));
  return true;
}

gboolean Subgraph::event(GstPad* pad, GstEvent* sent) {
  EventPtr event(sent);
  const GstEventType type = GST_EVENT_TYPE(sent);
  const bool leaves = pad == collector();
  if (leaves && type == GST_EVENT_FLUSH_STOP) {
    const std::scoped_lock lock(mutex_);
    state_.unanswered.clear();
    std::erase_if(state_.outputs, [](auto& each) {
      return each.sample.buffer || !survives_flush(each.event.get());
    });
  } else if (leaves && GST_EVENT_IS_SERIALIZED(sent)) {
    add_output({{}, std::move(event), 0});
  } else if (peers_.passes_events && (!leaves || type != GST_EVENT_FLUSH_START)) {
    return gst_pad_push_event(leaves ? peers_.src_pad : peers_.sink_pad, event.release());
  }
  if (type == GST_EVENT_EOS || type == GST_EVENT_FLUSH_START) stop_waiting();
  return TRUE;
}

gboolean Subgraph::query(GstPad* pad, GstQuery* query) {
  const GstQueryType type = GST_QUERY_TYPE(query);
  const bool leaves = pad == collector();
  GstPad* outer = leaves ? peers_.src_pad : peers_.sink_pad;
  if (type == GST_QUERY_ALLOCATION) {
    std::unique_lock lock(mutex_);
    const bool from_upstream = outer != nullptr && state_.caller == std::thread::id();
    lock.unlock();
    if (from_upstream) return gst_pad_peer_query(outer, query);
    // Downstream has not had these caps yet, and copies of a bin could not share its pool.
    gst_query_add_allocation_meta(query, GST_VIDEO_META_API_TYPE, nullptr);
    return TRUE;
  }
  // Any other would overtake the outputs that the caller has not passed on.
  if (GST_QUERY_IS_SERIALIZED(query)) return type == GST_QUERY_DRAIN;
  if (outer != nullptr) return gst_pad_peer_query(outer, query);

  if (type == GST_QUERY_CONTEXT && owner_ != nullptr) {
    return std::ranges::any_of(
        collect<GstPad>(leaves ? gst_element_iterate_src_pads(owner_)
                               : gst_element_iterate_sink_pads(owner_)),
        [query](const auto& each) { return gst_pad_peer_query(each.get(), query); });
  }
  if (type == GST_QUERY_LATENCY) {
    gst_query_set_latency(query, peers_.live, 0, GST_CLOCK_TIME_NONE);
  } else if (leaves && (type == GST_QUERY_CAPS || type == GST_QUERY_ACCEPT_CAPS)) {
    answer_caps_query(query, peers_.wanted_caps());
  } else {
    return gst_pad_query_default(pad, nullptr, query);
  }
  return TRUE;
}

}  // namespace jit
