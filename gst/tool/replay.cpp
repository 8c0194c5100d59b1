// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/tool/replay.hpp"

#include <gst/base/gstbasesrc.h>

#include <algorithm>
#include <mutex>
#include <utility>

#include "gst/base/clock.hpp"
#include "gst/base/guard.hpp"
#include "gst/tool/launch.hpp"
#include "gst/tracer/traced_element.hpp"

namespace jit::tool {
namespace {

// Timestamps come back rounded, and must not slip to the frame before. In periods.
constexpr double kRounding = 0.25;

std::optional<Time> stamped_time(GstBuffer* buffer, GstPad* pad) {
  const std::optional<Duration> stamp = trace::stamp_of(pad, GST_BUFFER_PTS(buffer));
  const ObjectPtr<GstElement> element(gst_pad_get_parent_element(pad));
  if (!stamp || !element) return std::nullopt;
  return Time(*stamp + to_duration(gst_element_get_base_time(element.get())).value_or(0ns));
}

// Enough for some variety and a typical group of pictures, and little enough for a small board.
constexpr std::size_t kMostFrames = 120;
constexpr std::size_t kMostBytes = std::size_t{64} * 1024 * 1024;

GstClockTime pts_of(const BufferPtr& frame) { return GST_BUFFER_PTS(frame.get()); }

class Replay {
 public:
  Replay(std::shared_ptr<const Clip> clip, std::shared_ptr<FrameTimes> times, bool restate_rate)
      : clip_(std::move(clip)), times_(std::move(times)), restate_rate_(restate_rate) {}

  // Once only: a clip has one format, whatever downstream would like later.
  bool negotiate(GstBaseSrc* source) {
    GstPad* pad = GST_BASE_SRC_PAD(source);
    if (clip_->caps() == nullptr || gst_pad_has_current_caps(pad)) return true;
    const CapsPtr caps(gst_caps_copy(clip_->caps()));
    GstStructure* fields = gst_caps_get_structure(caps.get(), 0);
    if (restate_rate_ && gst_structure_has_field(fields, "framerate")) {
      gint frames = 0;
      gint seconds = 1;
      gst_util_double_to_fraction(times_->rate(), &frames, &seconds);
      gst_structure_set(fields, "framerate", GST_TYPE_FRACTION, frames, seconds, nullptr);
    }
    const CapsPtr accepted(gst_pad_peer_query_caps(pad, caps.get()));
    return gst_base_src_set_caps(source,
                                 gst_caps_is_empty(accepted.get()) ? clip_->caps() : caps.get());
  }

  GstFlowReturn create(GstBaseSrc* source, GstBuffer** made) {
    std::optional<Time> due = times_->due(next_);
    for (; !due; due = times_->due(next_)) {
      if (!sleep_until(now() + kTick)) return GST_FLOW_FLUSHING;
    }
    if (!sleep_until(*due)) return GST_FLOW_FLUSHING;
    const Time base(to_duration(gst_element_get_base_time(GST_ELEMENT(source))).value_or(0ns));
    BufferPtr frame = clip_->frame(next_, *due - base, scale(1s, 1 / times_->rate()));
    times_->label(frame.get(), next_++);
    *made = frame.release();
    return GST_FLOW_OK;
  }

  bool set_flushing(bool flushing) {
    const std::scoped_lock lock(mutex_);
    flushing_ = flushing;
    if (flushing && wait_) gst_clock_id_unschedule(wait_.get());
    return true;
  }

 private:
  bool sleep_until(Time time) {
    std::unique_lock lock(mutex_);
    if (flushing_ || time <= now()) return !flushing_;
    const ObjectPtr<GstClock> clock(gst_system_clock_obtain());
    wait_.reset(gst_clock_new_single_shot_id(clock.get(), to_clock_time(time)));
    lock.unlock();
    return gst_clock_id_wait(wait_.get(), nullptr) != GST_CLOCK_UNSCHEDULED;
  }

  std::shared_ptr<const Clip> clip_;
  std::shared_ptr<FrameTimes> times_;
  bool restate_rate_;
  std::uint64_t next_ = 0;

  std::mutex mutex_;
  bool flushing_ = false;
  ClockIdPtr wait_;
};

struct ReplaySource {
  GstBaseSrc parent;
  Replay* replay;
};

Replay& replay_of(GstBaseSrc* source) { return *reinterpret_cast<ReplaySource*>(source)->replay; }

void init_replay_class(gpointer klass, gpointer /*data*/) {
  auto* element = GST_ELEMENT_CLASS(klass);
  gst_element_class_set_static_metadata(element, "Replay", "Source", "Replays a clip at any rate",
                                        "The gst-jit contributors");
  gst_element_class_add_pad_template(
      element, gst_pad_template_new("src", GST_PAD_SRC, GST_PAD_ALWAYS, GST_CAPS_ANY));
  auto* base = GST_BASE_SRC_CLASS(klass);
  base->negotiate = [](GstBaseSrc* self) -> gboolean {
    return guarded(self, false, [self] { return replay_of(self).negotiate(self); });
  };
  base->get_caps = [](GstBaseSrc* self, GstCaps* filter) {
    CapsPtr caps(gst_pad_get_current_caps(GST_BASE_SRC_PAD(self)));
    if (!caps) caps.reset(gst_caps_new_any());
    return filter != nullptr ? gst_caps_intersect(filter, caps.get()) : caps.release();
  };
  // The clip has its own memory.
  base->decide_allocation = [](GstBaseSrc*, GstQuery* query) -> gboolean {
    while (gst_query_get_n_allocation_pools(query) > 0)
      gst_query_remove_nth_allocation_pool(query, 0);
    return TRUE;
  };
  base->create = [](GstBaseSrc* self, guint64, guint, GstBuffer** made) {
    return guarded(self, GST_FLOW_ERROR, [&] { return replay_of(self).create(self, made); });
  };
  base->unlock = [](GstBaseSrc* self) -> gboolean { return replay_of(self).set_flushing(true); };
  base->unlock_stop = [](GstBaseSrc* self) -> gboolean {
    return replay_of(self).set_flushing(false);
  };
}

}  // namespace

FrameTimes::FrameTimes(double rate)
    : rate_(rate), label_(gst_caps_new_empty_simple("timestamp/x-jit-sweep-frame")) {}

void FrameTimes::start(Time time) {
  const std::scoped_lock lock(mutex_);
  start_ = time;
}

Time FrameTimes::due_after(Time start, std::uint64_t frame) const {
  return start + scale(1s, static_cast<double>(frame - 1) / rate_);
}

std::optional<Time> FrameTimes::due(std::uint64_t frame) {
  const std::scoped_lock lock(mutex_);
  if (frame >= entered_.size()) entered_.resize(frame + 1);
  if (frame > 0) return start_ ? std::optional(due_after(*start_, frame)) : std::nullopt;
  if (!warm_up_) warm_up_ = std::min(now(), start_.value_or(Time::max()) - 1ns);
  return warm_up_;
}

// This meta has no tags, so converters and codecs carry it along.
void FrameTimes::label(GstBuffer* buffer, std::uint64_t frame) const {
  gst_buffer_add_reference_timestamp_meta(buffer, label_.get(), frame, GST_CLOCK_TIME_NONE);
}

std::optional<std::uint64_t> FrameTimes::identify(GstBuffer* buffer, GstPad* pad) const {
  if (const auto* meta = gst_buffer_get_reference_timestamp_meta(buffer, label_.get()))
    return meta->timestamp;
  const std::optional<Time> stamp = stamped_time(buffer, pad);
  if (!stamp) return std::nullopt;
  const std::scoped_lock lock(mutex_);
  if (!start_) return 0;
  const double number = 1 + kRounding + to_seconds(*stamp - *start_) * rate_;
  if (number >= static_cast<double>(entered_.size())) return std::nullopt;
  return static_cast<std::uint64_t>(std::max(0.0, number));
}

void FrameTimes::enter(std::uint64_t frame, Time time) {
  const std::scoped_lock lock(mutex_);
  if (frame < entered_.size() && !entered_[frame]) entered_[frame] = time;
}

std::size_t FrameTimes::add_sink() {
  const std::scoped_lock lock(mutex_);
  sinks_.emplace_back();
  return sinks_.size() - 1;
}

void FrameTimes::complete(std::size_t sink, std::uint64_t frame, Time time) {
  const std::scoped_lock lock(mutex_);
  Sink& own = sinks_[sink];
  own.seen.resize(entered_.size());
  if (frame == 0 || frame >= entered_.size() || !start_) return;
  // A mixer makes frames by the clock, also for input that has been skipped.
  const std::optional<Time> entered = entered_[frame];
  if (!entered) return;
  if (frame == own.latest) own.passages.back().completed = time;
  if (own.seen[frame]) return;
  own.seen[frame] = true;
  own.latest = frame;
  own.passages.push_back({due_after(*start_, frame), *entered, time});
}

std::span<const sweep::Passage> FrameTimes::Sink::since(Time time) const {
  return {std::ranges::upper_bound(passages, time, {}, &sweep::Passage::completed), passages.end()};
}

FrameTimes::Progress FrameTimes::progress(std::size_t sink, Time since) const {
  const std::scoped_lock lock(mutex_);
  const auto passages = sinks_[sink].since(since);
  if (passages.empty()) return {!sinks_[sink].seen.empty(), 0, since, since};
  return {true, passages.size(), passages.front().completed, passages.back().completed};
}

sweep::Trial FrameTimes::trial(Time since) const {
  const std::scoped_lock lock(mutex_);
  sweep::Trial trial{rate_, {}};
  for (const Sink& sink : sinks_) trial.sinks.push_back(sweep::summarize(sink.since(since)));
  return trial;
}

void Clip::add(GstBuffer* buffer, CapsPtr caps) {
  if (closed_) return;
  const std::size_t size = gst_buffer_get_size(buffer);
  if (frames_.empty()) {
    if (GST_BUFFER_FLAG_IS_SET(buffer, GST_BUFFER_FLAG_DELTA_UNIT)) return;
    caps_ = std::move(caps);
  } else if (bytes_ + size > kMostBytes ||
             (caps && caps_ && !gst_caps_is_equal(caps.get(), caps_.get()))) {
    close();
    return;
  }
  // A deep copy, since the source's pool may have only a few buffers.
  BufferPtr copy(gst_buffer_copy_deep(buffer));
  if (!copy) return;
  GST_BUFFER_FLAG_UNSET(copy.get(), GST_BUFFER_FLAG_DISCONT);
  GST_BUFFER_OFFSET(copy.get()) = GST_BUFFER_OFFSET_END(copy.get()) = GST_BUFFER_OFFSET_NONE;
  frames_.push_back(std::move(copy));
  bytes_ += size;
  if (frames_.size() == kMostFrames) close();
}

void Clip::close() {
  if (std::exchange(closed_, true) || std::ranges::is_sorted(frames_, {}, pts_of) ||
      std::ranges::count(frames_, GST_CLOCK_TIME_NONE, pts_of) > 0) {
    return;
  }
  for (const BufferPtr& frame : frames_) {
    const auto shown_before = std::ranges::count_if(
        frames_, [&](const BufferPtr& other) { return pts_of(other) < pts_of(frame); });
    delays_.push_back(shown_before - std::ssize(delays_));
  }
  // No frame can be shown before it is decoded.
  const std::int64_t least = std::ranges::min(delays_);
  for (std::int64_t& delay : delays_) delay -= least;
}

BufferPtr Clip::frame(std::uint64_t number, Duration running_time, Duration period) const {
  const std::size_t index = number % frames_.size();
  BufferPtr frame(gst_buffer_copy(frames_[index].get()));
  const std::int64_t delay = delays_.empty() ? 0 : delays_[index];
  GST_BUFFER_DTS(frame.get()) = to_clock_time(running_time);
  GST_BUFFER_PTS(frame.get()) = to_clock_time(running_time + delay * period);
  GST_BUFFER_DURATION(frame.get()) = to_clock_time(period);
  return frame;
}

ObjectPtr<GstElement> make_replay_source(std::shared_ptr<const Clip> clip,
                                         std::shared_ptr<FrameTimes> times, bool restate_rate) {
  static const GType type =
      g_type_register_static_simple(GST_TYPE_BASE_SRC, "GstJitReplay", sizeof(GstBaseSrcClass),
                                    init_replay_class, sizeof(ReplaySource), nullptr, {});
  auto* source = static_cast<ReplaySource*>(g_object_new(type, nullptr));
  source->replay = new Replay(std::move(clip), std::move(times), restate_rate);
  g_object_set_data_full(G_OBJECT(source), "replay", source->replay,
                         [](gpointer replay) { delete static_cast<Replay*>(replay); });
  gst_base_src_set_live(&source->parent, TRUE);
  gst_base_src_set_format(&source->parent, GST_FORMAT_TIME);
  return adopt(GST_ELEMENT(source));
}

}  // namespace jit::tool
