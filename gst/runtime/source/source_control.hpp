// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>

#include "gst/base/probe.hpp"
#include "gst/core/control/gate_terms.hpp"
#include "gst/core/types/modes.hpp"
#include "gst/runtime/source/endless_stream.hpp"
#include "gst/runtime/source/rate_steering.hpp"
#include "gst/runtime/stream/allocation.hpp"
#include "gst/runtime/stream/capture_time.hpp"

namespace jit {

/// The mode that would serve a source's consumers best.
struct BestMode {
  CapsPtr caps;  ///< Null if they leave the choice to the source.
  /// How well it serves them, and how well the present mode does. Nothing without a type map.
  std::optional<types::Fit> fit = {};
  std::optional<types::Fit> present_fit = {};

  [[nodiscard]] bool allows(const GstCaps* present) const {
    return !caps || gst_caps_can_intersect(present, caps.get());
  }
};

/// When a source is asked to change its mode: at once for a better one, but for a smaller
/// one only after 2 s, since a change stops a camera.
struct ModeSteering {
  /// What has become of the consumers' wishes since the last plan.
  enum class Wishes : std::uint8_t { kSame, kChanged, kOneMore, kNone };

  CapsPtr present;
  /// Null if the source is to choose. One that will not give it is not asked again for these
  /// wishes.
  CapsPtr asked;
  CapsPtr granted;  ///< The choice by which the source has last negotiated.
  std::optional<Time> change_at;
  int old_frames = 0;  ///< Those that were on their way when a step up was asked for.
};

/// The one thing that talks to the source before a sink pad. It asks what the source is and has,
/// steers its mode and its rate, leaves it enough buffers, and lets it wait until a frame is due.
///
/// A jitsrc's gate has one, and all gates of a broker share the broker's. Its mutex is a leaf.
class SourceControl {
 public:
  /// The log names `owner`.
  SourceControl(GstElement* owner, GstPad* sink_pad);
  /// Forgets the stream. Only while no data flows.
  void reset();

  // For the source's thread.

  /// Asks upstream, once for each stream. An EndlessStream is live too.
  bool live() { return stream_.capture.live(pad_); }
  /// What the source and its caps tell of a buffer. See CaptureAge for `drained`.
  GateArrival describe(GstBuffer* buffer, Time now, bool drained);
  /// The buffer, or a copy if the source's pool would run dry.
  BufferPtr borrow(BufferPtr buffer) { return stream_.pool.lend(std::move(buffer), pad_); }
  /// Call when the caps or the consumers' wishes have changed.
  void plan_mode(const BestMode& best, const CapsPtr& present, ModeSteering::Wishes wishes,
                 Time now);
  /// Call with each frame. True while the frames of a better mode should be here soon.
  bool steer_mode(Time now);
  /// Call with each frame.
  void steer_rate(Time now, const std::optional<CaptureRate::Need>& need);

  // For any thread.

  /// The source's answer to a caps query. `filter` may be null.
  [[nodiscard]] CapsPtr offers(GstCaps* filter = nullptr) const;
  /// Whether all that it offers can really be had: only transforms and queues stand in between. A
  /// decoder offers sizes that it cannot make.
  [[nodiscard]] bool steerable() const;
  /// Has the source negotiate anew.
  void renegotiate();
  /// The source makes a frame only when an application is told to.
  void set_prompted(bool prompted) { prompted_ = prompted; }

  /// Waits until the time that `due` gives, which is asked again after each wake(), and is
  /// Time::max() while it cannot tell. False if it gives nothing, or at the `deadline`.
  bool wait(const std::function<std::optional<Time>(Time now)>& due, Time deadline = Time::max());
  void wake();

 private:
  // Only the source's thread uses this.
  struct Stream {
    Capture capture;
    PoolGuard pool;
    ModeSteering mode;
    unsigned modes = 0;  ///< Counts its CAPS events.
    // These follow from the caps and the segment, and are found at the next frame.
    std::optional<Media> media;
    std::optional<guint> second_field;  ///< The flags of such a buffer, if fields come alone.
    bool copyable = true;
  };

  void refuse_present_caps();
  GstPadProbeReturn see_event(GstPadProbeInfo* info);
  GstPadProbeReturn see_query(GstQuery* query);

  GstElement* owner_;
  GstPad* pad_;
  Stream stream_;
  EndlessStream endless_;
  RateSteering rate_;
  std::atomic<bool> prompted_ = false;
  std::atomic<guint32> own_reconfigure_ = GST_SEQNUM_INVALID;

  std::mutex mutex_;
  std::condition_variable woken_;
  std::uint64_t wakes_ = 0;
  std::unique_ptr<Probe> refusal_;

  Probe probe_;
};

}  // namespace jit
