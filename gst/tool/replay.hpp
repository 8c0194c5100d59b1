// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>
#include <cstdint>
#include <memory>
#include <vector>
#include "gst/base/handles.hpp"
#include "gst/core/time.hpp"
#include "gst/tool/frame_times.hpp"

namespace jit::tool {

/// Copies of a stream's first frames, from a keyframe on, that can be played in a loop.
class Clip {
 public:
  /// Ignores what it has no use or no room for.
  void add(GstBuffer* buffer, CapsPtr caps);
  /// Takes no more frames.
  void close();

  [[nodiscard]] bool closed() const { return closed_; }
  [[nodiscard]] std::size_t size() const { return frames_.size(); }
  /// Null if the stream has none.
  [[nodiscard]] GstCaps* caps() const { return caps_.get(); }

  /// That frame of the endless loop. It shares its memory with the clip, which must be closed.
  [[nodiscard]] BufferPtr frame(std::uint64_t number, Duration running_time, Duration period) const;

 private:
  CapsPtr caps_;
  std::vector<BufferPtr> frames_;
  /// For each frame, the periods from its decoding to its showing. Empty if they are in one order.
  std::vector<std::int64_t> delays_;
  std::size_t bytes_ = 0;
  bool closed_ = false;
};

/// A live source that sends each frame of a clip's loop when `times` says that it is due. It
/// skips none: after being blocked it catches up. Its caps state the rate of `times` if
/// `restate_rate` is set and downstream accepts that.
ObjectPtr<GstElement> make_replay_source(std::shared_ptr<const Clip> clip,
                                         std::shared_ptr<FrameTimes> times, bool restate_rate);

}  // namespace jit::tool
