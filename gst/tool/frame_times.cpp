// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/tool/frame_times.hpp"

#include <algorithm>

#include "gst/base/clock.hpp"
#include "gst/tracer/buffer_facts.hpp"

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

}  // namespace jit::tool
