// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/tool/clip.hpp"

#include <algorithm>
#include <utility>

#include "gst/base/clock.hpp"

namespace jit::tool {
namespace {

// Enough for some variety and a typical group of pictures, and little enough for a small board.
constexpr std::size_t kMostFrames = 120;
constexpr std::size_t kMostBytes = std::size_t{64} * 1024 * 1024;

GstClockTime pts_of(const BufferPtr& frame) { return GST_BUFFER_PTS(frame.get()); }

}  // namespace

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

}  // namespace jit::tool
