// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/audio/audio.h>
#include <gst/gst.h>

#include <atomic>
#include <optional>

#include "plugins/jitnet/link/head_start.hpp"
#include "plugins/jitnet/wire/protocol.hpp"

namespace jit::net {

/// Negative before the base time. Nothing if the element has no clock.
std::optional<Duration> current_running_time(GstElement* element);

/// Pushes what comes over a link out of a pad. Timestamps stay as they are, and the segment is
/// moved so that running times are this pipeline's. For the link's data thread.
class Playout {
 public:
  /// The running times of a live stream are put right when the clocks have drifted this far.
  static constexpr Duration kLargestDrift = 20ms;

  /// `owner` has the pipeline's clock, and its `output` is where the frames leave it.
  Playout(GstElement* owner, GstPad* pad, GstPad* output)
      : owner_(owner), pad_(pad), output_(output) {}

  /// A new link follows on from a lost one.
  void resume();
  /// The publisher's clock is `ahead` of ours. Throws Nonsense.
  GstFlowReturn push(Message message, BufferPtr data, Duration ahead);

  /// Any thread may ask.
  [[nodiscard]] bool live() const { return live_; }

 private:
  void start();
  void announce(std::optional<Time> epoch, GstClockTime timestamp, Duration ahead,
                bool follows_pause = false);
  void mark_layout(GstBuffer* buffer, const std::optional<Loan>& loan) const;
  bool is_repeated(const GstBuffer* frame);
  void push_tags();
  void push(GstEvent* event) const { gst_pad_push_event(pad_, event); }

  GstElement* owner_;
  GstPad* pad_;
  GstPad* output_;
  std::atomic<bool> live_ = true;
  bool started_ = false;
  bool discont_ = true;
  std::optional<GstAudioInfo> planar_;
  CapsPtr dmabuf_caps_;  ///< Null unless the stream is in that memory.
  std::optional<GstSegment> segment_;
  bool segment_is_news_ = false;
  // These three wait for the segment.
  std::optional<Pacing> pacing_;
  EventPtr global_tags_;
  EventPtr stream_tags_;
  std::optional<Duration> shift_;  ///< From the publisher's running time to ours.
  std::optional<Duration> last_running_time_;

  std::optional<HeadStart> head_start_;
  bool in_past_ = false;  ///< The link has begun with a history, and no frame of it has gone out.
  std::optional<Duration> pushed_until_;  ///< The latest running time of ours, on any link.
};

}  // namespace jit::net
