// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/attach/attach.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "gst/base/log.hpp"
#include "gst/base/object_lock.hpp"
#include "gst/runtime/attach/detection.hpp"
#include "gst/runtime/stream/carrier.hpp"
#include "gst/runtime/stream/control_events.hpp"
#include "gst/runtime/stream/media.hpp"

namespace jit {
namespace {

// For a stream whose timestamps stand still. It is kMaxDelay at 400 fps.
constexpr std::size_t kMaxItemsInLine = 2000;
// While a pipeline prerolls, a broker lets a file run ahead of its detector by 200 frames or 256
// MiB.
constexpr std::size_t kMinFileFrames = 256;
constexpr std::size_t kMinFileBytes = std::size_t{320} << 20U;
// For a frame with no timestamp and no duration.
constexpr Duration kAssumedPeriod = 33ms;
// A device's buffers cannot be copied. These last for half a second at 30 fps.
constexpr guint kBuffersInLine = 16;

// What a frame carries through the line and the stage.
struct FrameNote {
  Duration stamp;
  PicturePath path;
};

void make_writable(BufferPtr& buffer) {
  if (!make_editable(buffer)) buffer.reset(gst_buffer_make_writable(buffer.release()));
}

}  // namespace

Attach::Attach(Stage& stage, GstElement* owner)
    : PadHead(stage),
      owner_(owner),
      latency_probe_(stage.sink_pad(), GST_PAD_PROBE_TYPE_QUERY_UPSTREAM | GST_PAD_PROBE_TYPE_PULL,
                     [this](GstPad*, GstPadProbeInfo* info) {
                       GstQuery* query = GST_PAD_PROBE_INFO_QUERY(info);
                       if (GST_QUERY_TYPE(query) != GST_QUERY_LATENCY) return GST_PAD_PROBE_OK;
                       gboolean live = FALSE;
                       GstClockTime min = 0;
                       gst_query_parse_latency(query, &live, &min, nullptr);
                       const std::scoped_lock lock(mutex_);
                       if (live && to_duration(min)) min += to_clock_time(control_.delay());
                       gst_query_set_latency(query, live, min, GST_CLOCK_TIME_NONE);
                       return GST_PAD_PROBE_OK;
                     }),
      releases_([this] { release_due(); }),
      alarm_([this] { releases_.request(); }) {
  // Three frames of 1080p would fill a queue's 10 MB, and the camera would then wait for the sink.
  stage.configure([](QueueSettings& settings) { settings.max_bytes = 0; });
}

CapsPtr Attach::template_caps() {
  return CapsPtr(gst_caps_from_string("video/x-raw(ANY); video/x-bayer; image/jpeg"));
}

AttachSettings Attach::settings() const {
  const std::scoped_lock lock(mutex_);
  return control_.settings();
}

void Attach::configure(const std::function<void(AttachSettings&)>& change) {
  update([&] {
    AttachSettings settings = control_.settings();
    change(settings);
    control_.configure(settings);
  });
}

void Attach::update(const std::function<void()>& change) {
  Lock lock(mutex_);
  const Duration before = control_.delay();
  change();
  for (const Input& input : inputs_ | std::views::values) {
    control_.set_ended(input.number,
                       input.ended || (input.outer && !gst_pad_is_linked(input.outer.get())));
  }
  if (!state_.line.empty()) releases_.request();
  const Duration delay = control_.delay();
  const bool declares = delay != before && state_.live;
  lock.unlock();
  if (!declares) return;
  GST_CAT_INFO_OBJECT(attach_log(), owner_, "the delay is now %" GST_TIME_FORMAT,
                      GST_TIME_ARGS(to_clock_time(delay)));
  stage_.control().announce_latency();
}

void Attach::set_active(bool active) {
  if (active) {
    stream_ = {};
    painter_.emplace(owner_, stage_.src_pad());
    if (settings().draw) painter_->prepare();
  }
  State earlier{.flushing = !active};
  Lock lock(mutex_);
  changed_.wait(lock, [this] { return !state_.releasing; });
  std::swap(state_, earlier);
  for (Input& input : inputs_ | std::views::values) input.ended = false;
  control_.flush(active);
  alarm_.cancel();
  changed_.notify_all();
}

GstFlowReturn Attach::chain(Item data) {
  if (auto* frame = std::get_if<BufferPtr>(&data)) return take_frame(std::move(*frame));
  GstBufferList* list = std::get<BufferListPtr>(data).get();
  GstFlowReturn flow = GST_FLOW_OK;
  for (guint i = 0; i < gst_buffer_list_length(list) && flow == GST_FLOW_OK; ++i)
    flow = take_frame(BufferPtr(gst_buffer_ref(gst_buffer_list_get(list, i))));
  return flow;
}

GstFlowReturn Attach::take_frame(BufferPtr frame) {
  if (const GstFlowReturn flow = stage_.flow(); flow != GST_FLOW_OK) return flow;
  GstPad* pad = stage_.sink_pad();
  const Time arrived = now();
  const std::optional<Pacing>& pacing = stream_.pacing;
  const bool live =
      pacing && pacing->policy != Policy::kOff ? pacing->skips : stream_.capture.live(pad);
  const Time captured = stream_.capture.time_of(frame.get(), pad, arrived, true);
  const std::optional<Duration> own_stamp = running_time(pad, frame->pts);
  const Duration stamp = own_stamp.value_or(stream_.next_stamp.value_or(0ns));
  stream_.next_stamp = stamp + bounded(to_duration(frame->duration).value_or(kAssumedPeriod), 1);
  std::optional<GstVideoInfo> picture = stream_.picture;
  if (picture) {
    const picture::Rect visible = Cropping::of(frame.get(), *picture).visible;
    picture->width = visible.width;
    picture->height = visible.height;
  }

  // Only results from elsewhere can have left the video before it was cropped or flipped.
  const bool has_results_pads = count_pads(owner_, GST_PAD_SINK) > 1;
  FrameNote note{stamp, has_results_pads ? PicturePath(pad) : PicturePath()};

  frame = stream_.pool_guard.lend(std::move(frame), pad);
  BufferPtr shown = tap_ ? share(frame) : nullptr;
  make_writable(frame);
  load(frame.get(), std::move(note));
  // The frame is in line before its result can come.
  bool waits = false;
  update([&] {
    state_.live = live;
    state_.picture = picture;
    state_.stamps.emplace_back(frame->pts, stamp);
    if (state_.stamps.size() > kMaxItemsInLine) state_.stamps.pop_front();
    control_.frame_arrived({stamp, arrived}, captured, live);
    waits = control_.settings().mode != AttachMode::kLatest || holds_any();
    if (waits && !state_.flushing) state_.line.push_back({std::move(frame), {stamp, arrived}});
  });
  const GstFlowReturn shown_flow = show_to_detector(std::move(shown), stamp, own_stamp.has_value());
  if (is_fatal(shown_flow) && !live) return shown_flow;
  if (!waits) return stage_.chain(std::move(frame));

  Lock lock(mutex_);
  const auto goes_on = [this] { return state_.flushing || (!state_.releasing && !is_full()); };
  if (!goes_on()) {
    GST_CAT_LOG_OBJECT(attach_log(), owner_, "upstream waits for %s, with %zu items in line",
                       is_full() ? "results" : "downstream", state_.line.size());
    const Blocked blocked;
    changed_.wait(lock, goes_on);
  }
  return state_.flushing ? GST_FLOW_FLUSHING : stage_.flow();
}

// Boxes that the frame has already would come back as the detector's own.
GstFlowReturn Attach::show_to_detector(BufferPtr frame, Duration stamp, bool has_stamp) const {
  if (!frame) return GST_FLOW_OK;
  if (!has_stamp || has_results(frame.get())) {
    make_writable(frame);
    remove_results(frame.get());
  }
  const EventPtr event(has_stamp ? nullptr
                                 : gst_pad_get_sticky_event(tap_.get(), GST_EVENT_SEGMENT, 0));
  if (event) {
    const GstSegment* segment = nullptr;
    gst_event_parse_segment(event.get(), &segment);
    frame->pts =
        gst_segment_position_from_running_time(segment, segment->format, to_clock_time(stamp));
  }
  return gst_pad_push(tap_.get(), frame.release());
}

bool Attach::is_full() const {
  const auto is_frame = [](const Waiting& each) { return is_data(each.item); };
  const auto newest = std::ranges::find_if(state_.line | std::views::reverse, is_frame);
  if (newest == state_.line.rend()) return false;
  const std::size_t items = state_.line.size();
  const bool is_long =
      newest->frame.stamp - state_.line.front().frame.stamp > AttachControl::kMaxDelay;
  const bool is_large = items > kMinFileFrames ||
                        items * gst_buffer_get_size(first_buffer(newest->item)) > kMinFileBytes;
  return items > kMaxItemsInLine || (is_long && (state_.live || is_large));
}

void Attach::release_due() {
  using Fate = AttachControl::Verdict::Fate;
  Lock lock(mutex_);
  while (!state_.line.empty() && !state_.flushing) {
    AttachControl::Verdict verdict;
    if (is_data(state_.line.front().item))
      verdict = control_.judge(now(), state_.line.front().frame, is_full());
    if (verdict.recheck) alarm_.set(*verdict.recheck);
    if (verdict.fate == Fate::kWaits) break;
    if (verdict.fate == Fate::kSkipped) ++state_.skipped;
    Item item = std::move(state_.line.front().item);
    state_.line.pop_front();
    state_.releasing = true;
    lock.unlock();
    guarded(owner_, [&] {
      Item leaving = std::move(item);
      if (verdict.fate == Fate::kSkipped) return;
      auto* event = std::get_if<EventPtr>(&leaving);
      event != nullptr ? void(stage_.sink_event(std::move(*event)))
                       : void(stage_.chain(std::move(leaving)));
    });
    lock.lock();
    state_.releasing = false;
  }
  changed_.notify_all();
}

GstFlowReturn Attach::push(GstPad* src_pad, BufferPtr frame) {
  const CapsPtr caps(gst_pad_get_current_caps(src_pad));
  const FrameNote& note = cargo_of<FrameNote>(frame.get());
  Lock lock(mutex_);
  const auto views = control_.results_for(note.stamp);
  const AttachSettings settings = control_.settings();
  const Duration gap = state_.live ? control_.result_gap() : 0ns;
  lock.unlock();

  if (const std::optional<GstVideoInfo> info = picture_info(caps.get())) {
    const picture::Rect visible = Cropping::of(frame.get(), *info).visible;
    for (const auto& view : views)
      add_results(frame.get(), place_results(view, note.path, *info, visible));
  }
  // A sink drops a frame that comes after its end.
  if (settings.mode == AttachMode::kMatched && gap > to_duration(frame->duration))
    frame->duration = to_clock_time(gap);
  if (settings.draw && painter_) painter_->paint(frame.get(), caps.get());
  return gst_pad_push(src_pad, frame.release());
}

bool Attach::sink_event(EventPtr event) {
  const GstEventType type = GST_EVENT_TYPE(event.get());
  if (const std::optional<Pacing> pacing = parse_pacing(event.get())) stream_.pacing = pacing;
  if (type == GST_EVENT_STREAM_START) stream_.capture.forget();
  if (type == GST_EVENT_EOS) update([this] { control_.video_ended(); });
  if (type == GST_EVENT_CAPS) {
    GstCaps* caps = nullptr;
    gst_event_parse_caps(event.get(), &caps);
    stream_.picture = picture_info(caps);
  }
  // The detector has a pace of its own, so it hears nothing of the gates upstream.
  const bool flushes = type == GST_EVENT_FLUSH_START || type == GST_EVENT_FLUSH_STOP;
  if (tap_ && (flushes || type == GST_EVENT_STREAM_START || type == GST_EVENT_CAPS ||
               type == GST_EVENT_SEGMENT || type == GST_EVENT_TAG || type == GST_EVENT_EOS))
    gst_pad_push_event(tap_.get(), share(event).release());

  if (flushes) flush(type == GST_EVENT_FLUSH_START);
  if (const Lock lock(mutex_); !flushes && GST_EVENT_IS_SERIALIZED(event.get()) && holds_any()) {
    state_.line.push_back({std::move(event)});
    releases_.request();
    return true;
  }
  return stage_.sink_event(std::move(event));
}

void Attach::flush(bool starts) {
  Lock lock(mutex_);
  if (!starts) changed_.wait(lock, [this] { return !state_.releasing; });
  state_.flushing = starts;
  changed_.notify_all();
  if (starts) return;
  std::deque<Waiting> flushed = std::exchange(state_.line, {});
  state_.stamps.clear();
  stream_.next_stamp.reset();
  control_.flush(false);
  lock.unlock();
  // The stage is flushed next, and keeps these.
  for (Waiting& each : flushed) {
    if (survives_flush(as_event(each.item))) stage_.admit(std::move(each.item));
  }
}

bool Attach::sink_query(GstQuery* query) {
  const GstQueryType type = GST_QUERY_TYPE(query);
  if (type == GST_QUERY_CAPS || type == GST_QUERY_ACCEPT_CAPS) {
    answer_caps(query);
    return true;
  }
  if (!GST_QUERY_IS_SERIALIZED(query)) return stage_.sink_query(query);

  // The frames in line may wait for results that only later frames bring, so no query waits for
  // them.
  Lock lock(mutex_);
  const bool overtakes = holds_any();
  const bool holds = control_.settings().mode != AttachMode::kLatest;
  const QueryPtr earlier = share(state_.allocation);
  lock.unlock();
  if (type != GST_QUERY_ALLOCATION)
    return overtakes ? type == GST_QUERY_DRAIN : stage_.sink_query(query);
  if (overtakes && earlier) merge_allocation(query, std::span(&earlier, 1));
  if (!overtakes && !stage_.sink_query(query)) return false;
  QueryPtr answer(overtakes ? nullptr : gst_query_copy(query));
  GstCaps* caps = nullptr;
  gst_query_parse_allocation(query, &caps, nullptr);
  reserve_buffers(query, holds && is_device_memory(caps) ? kBuffersInLine : kBuffersInStage);
  lock.lock();
  if (answer) state_.allocation.swap(answer);
  lock.unlock();
  return true;
}

// A hardware decoder takes its own memory if that is anywhere in the answer. The painter could then
// not reach the frames, and a detector only by a type map, so that is for sources with no other.
void Attach::answer_caps(GstQuery* query) const {
  GstCaps* offer = nullptr;
  const bool lists = GST_QUERY_TYPE(query) == GST_QUERY_CAPS;
  (lists ? gst_query_parse_caps : gst_query_parse_accept_caps)(query, &offer);
  const CapsPtr wanted(gst_pad_peer_query_caps(stage_.src_pad(), offer));
  const bool draws = settings().draw;
  const auto within = [&](const char* raw) {
    const std::string text = raw + std::string(draws ? "" : "; video/x-bayer; image/jpeg");
    return CapsPtr(gst_caps_intersect_full(
        wanted.get(), CapsPtr(gst_caps_from_string(text.c_str())).get(), GST_CAPS_INTERSECT_FIRST));
  };
  CapsPtr caps = draws || tap_ ? within("video/x-raw") : nullptr;
  const auto source_has = [pad = stage_.sink_pad()](GstCaps* plain) {
    return gst_pad_is_active(pad) &&
           gst_caps_can_intersect(CapsPtr(gst_pad_peer_query_caps(pad, nullptr)).get(), plain);
  };
  if (!caps || gst_caps_is_empty(caps.get())) {
    caps = within("video/x-raw(ANY)");
  } else if (offer == nullptr && !draws && !source_has(caps.get())) {
    caps.reset(gst_caps_merge(caps.release(), within("video/x-raw(ANY)").release()));
  }
  lists ? gst_query_set_caps_result(query, caps.get())
        : gst_query_set_accept_caps_result(query, !gst_caps_is_empty(caps.get()));
}

void Attach::describe(GstStructure* fields) const {
  const std::scoped_lock lock(mutex_);
  const auto [results, stalest] = control_.summary(now());
  set_field(fields, "results", results);
  gst_structure_set(fields, "result-rate", G_TYPE_DOUBLE, stalest.rate, nullptr);
  set_field(fields, "staleness", stalest.staleness.mean);
  set_field(fields, "staleness-p99", stalest.staleness.p99);
  set_field(fields, "delay", control_.delay());
  set_field(fields, "skipped", state_.skipped);
}

}  // namespace jit
