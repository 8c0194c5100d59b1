// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <optional>
#include <utility>

#include "gst/core/control/join_input.hpp"
#include "gst/runtime/fuse/set.hpp"
#include "gst/runtime/stream/allocation.hpp"
#include "gst/runtime/stream/capture_time.hpp"
#include "gst/runtime/stream/media.hpp"

namespace jit {

/// Reads what comes to one sink pad of a join. For that pad's streaming thread.
class InputReader {
 public:
  explicit InputReader(GstPad* pad) : pad_(pad) {}

  /// A new stream or segment begins. Returns whether its source says that it is live.
  bool restart(const std::optional<Pacing>& pacing);
  /// The frame as a member, and as the control law sees it. `exact` has it stand for its own
  /// capture, and not for the instant that its gate has matched it with.
  std::pair<Member, Arrival> read(BufferPtr buffer, const std::optional<Pacing>& pacing, Time now,
                                  bool exact);
  /// A missing member, with the caps and the segment of now.
  [[nodiscard]] Member absence() const;

 private:
  Feed feed(const std::optional<Pacing>& pacing);
  EventPtr segment_for(const Member& member, std::optional<Duration> running_time, Time now);

  GstPad* pad_;
  PoolGuard pool_guard_;
  Capture capture_;
  CapsPtr caps_;
  Media media_ = Media::kUnknown;
  bool saw_delta_ = false;
  Duration offset_{};
};

}  // namespace jit
