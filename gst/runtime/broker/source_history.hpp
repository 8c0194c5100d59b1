// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <atomic>
#include <vector>

#include "gst/core/coded/history.hpp"
#include "gst/runtime/broker/source_frame.hpp"

namespace jit {

/// The frames that a broker keeps for recordings that are yet to join. Audio, and whatever else is
/// not video, is kept from where the pipeline's video would start, so that a clip begins with both.
///
/// All but the length is for the source's thread.
class SourceHistory {
 public:
  static constexpr Duration kLongest = 3600s;

  SourceHistory(GstElement* owner, GstPad* sink_pad) : owner_(owner), pad_(sink_pad) {}
  ~SourceHistory() { clear(); }
  SourceHistory(const SourceHistory&) = delete;
  SourceHistory& operator=(const SourceHistory&) = delete;

  void set_length(Duration length) { length_ = length; }
  [[nodiscard]] Duration length() const { return length_; }

  /// Call for each frame, after its recordings have begun. `period` is the stream's.
  void add(const SourceFramePtr& frame, Duration period);
  /// What a recording that begins with `next` gets first.
  std::vector<SourceFramePtr> before(const SourceFrame& next);
  void clear();

 private:
  void trim(Duration newest, std::size_t room);
  void publish_start();

  GstElement* owner_;
  GstPad* pad_;
  std::atomic<Duration> length_{};
  History<SourceFramePtr> frames_;
  bool is_video_ = false;
  bool has_warned_ = false;
  /// Where the last recording has started, and until when its audio may follow.
  std::optional<Duration> replayed_from_;
  Time replayed_until_;
};

}  // namespace jit
