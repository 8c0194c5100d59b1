// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/video/video.h>

#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <optional>

#include "gst/base/clock.hpp"
#include "gst/base/probe.hpp"
#include "gst/base/thread.hpp"
#include "gst/core/control/attach_control.hpp"
#include "gst/runtime/attach/painter.hpp"
#include "gst/runtime/stage/stage.hpp"
#include "gst/runtime/stream/allocation.hpp"
#include "gst/runtime/stream/capture_time.hpp"

namespace jit {

/// The head of a jitattach. It shows each frame to the detector, lets frames wait as its
/// AttachControl says, and puts their results on them as they leave the stage.
///
/// Lock order: this one's, then the stage's. None is held while anything is pushed or posted.
class Attach final : public PadHead {
 public:
  /// Messages are posted in the name of `owner`.
  Attach(Stage& stage, GstElement* owner);

  static CapsPtr template_caps();

  [[nodiscard]] AttachSettings settings() const;
  void configure(const std::function<void(AttachSettings&)>& change);

  /// Adds a Port to the owner, by which a detector gets its frames. Only while no data flows.
  ObjectPtr<GstPad> open_tap();
  void close_tap() { tap_.reset(); }
  /// Adds a Port for results, and returns its pad. `outer` is the owner's pad before it, and null
  /// for the detector behind the tap.
  ObjectPtr<GstPad> open_input(GstPad* outer);
  void close_input(GstPad* pad);
  /// The detector behind the tap has failed. True if the video is to go on without it.
  bool outlast_detector();

 private:
  struct Waiting {
    Item item;
    AttachControl::Frame frame = {};
  };
  struct Input {
    unsigned number = 0;
    ObjectPtr<GstPad> outer;
    bool ended = false;
  };
  struct State {
    bool flushing = false;
    bool releasing = false;  ///< An item is on its way from the line into the stage.
    bool live = false;
    bool detector_has_worked = false;
    bool cut_short = false;
    std::deque<Waiting> line = {};
    std::deque<std::pair<GstClockTime, Duration>> stamps = {};  ///< Of recent frames, by PTS.
    std::optional<GstVideoInfo> picture = {};                   ///< With its visible size.
    std::uint64_t skipped = 0;
    QueryPtr allocation = {};  ///< Downstream's last answer.
  };
  /// Only the video's streaming thread uses this.
  struct Stream {
    Capture capture;
    PoolGuard pool_guard;
    std::optional<Pacing> pacing;
    std::optional<GstVideoInfo> picture;
    std::optional<Duration> next_stamp;
  };
  using Lock = std::unique_lock<std::mutex>;

  void set_active(bool active) override;
  GstFlowReturn chain(Item data) override;
  bool sink_event(EventPtr event) override;
  bool sink_query(GstQuery* query) override;
  GstFlowReturn push(GstPad* src_pad, BufferPtr frame) override;
  void describe(GstStructure* fields) const override;

  GstFlowReturn take_frame(BufferPtr frame);
  GstFlowReturn show_to_detector(BufferPtr frame, Duration stamp, bool has_stamp) const;
  void release_due();
  void flush(bool starts);
  void answer_caps(GstQuery* query) const;
  bool answer_detector(GstPad* tap, GstQuery* query) const;
  void take_result(GstPad* pad, GstBuffer* buffer);
  void take_result_event(GstPad* pad, GstEvent* event);

  /// Runs `change` under the lock, lets the frames go that may, and declares a new delay.
  void update(const std::function<void()>& change);
  // These need the lock.
  [[nodiscard]] bool holds_any() const { return state_.releasing || !state_.line.empty(); }
  [[nodiscard]] bool is_full() const;
  [[nodiscard]] std::optional<Duration> stamp_of(GstClockTime pts, std::optional<Duration> own,
                                                 std::optional<Duration> in_video) const;

  GstElement* owner_;
  ObjectPtr<GstPad> tap_;
  Stream stream_;
  std::optional<Painter> painter_;  ///< For the stage's thread.

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  AttachControl control_;
  State state_;
  std::map<GstPad*, Input> inputs_;
  unsigned next_input_ = 0;
  Probe latency_probe_;
  BackgroundCall releases_;  ///< Only this takes items out of the line.
  Alarm alarm_;
};

}  // namespace jit
