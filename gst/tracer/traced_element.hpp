// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// What the tracer keeps on each element and pad.

#include <gst/gst.h>

#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "gst/base/handles.hpp"
#include "gst/core/analysis/lineage.hpp"
#include "gst/core/analysis/recording.hpp"
#include "gst/core/analysis/rtp_timing.hpp"
#include "gst/core/control/capture_age.hpp"

namespace jit::trace {

/// The tracer's state in this process.
struct Session {
  /// Guards all recordings, and what changes in each TracedElement. GStreamer is never called under
  /// it.
  std::mutex mutex;
  /// The one that new elements join.
  std::shared_ptr<Recording> recording = std::make_shared<Recording>();

  /// The keys of qdata.
  const GQuark element_key = unique_name("jit-tracer-element");
  const GQuark pad_key = unique_name("jit-tracer-pad");
  const GQuark live_key = unique_name("jit-tracer-live");

  static Session& get();
  /// The tool and the plugin each have a copy of this code, and both run in `GST_TRACERS=jit
  /// gst-jit-1.0 top`. So neither may use the other's names.
  [[nodiscard]] GQuark unique_name(const char* stem) const;
};

/// An element that handles buffers itself, which a mere bin does not. A network source such as
/// rtspsrc is one element, though it is a bin.
struct TracedElement {
  /// What the time inside the element's chain function is.
  enum class Timing : std::uint8_t {
    kWork,
    kSink,       ///< Work, once the frame is due by the clock.
    kProcessor,  ///< Mostly waiting, by design. Only processor time counts.
  };

  const std::shared_ptr<Recording> recording;
  const NodeId node;
  const Timing timing;
  /// A live source, or an element that lets a stream out by the clock, as clocksync does.
  const bool live;
  const bool valve;
  Role role;
  Lineage lineage;

  /// Outputs sent from the thread that fed it, less those sent from another.
  std::int64_t in_step = 0;
  const void* feeding_thread = nullptr;
  /// When it last began to play. The time before that is neither work nor waiting.
  Time resumed{};
};

struct TracedPad {
  /// Null for a relay, and outside a pipeline.
  std::shared_ptr<TracedElement> element;
  /// It only hands buffers on, as the two halves of a ghost pad do.
  bool relay = false;
  /// It has no parent, and a bin uses it to feed elements inside. The element is the bin's.
  bool loose = false;
  /// It carries reports on a stream, and no frames.
  bool rtcp = false;

  // For the thread that sends through it.
  CapsPtr caps{};
  std::string caps_text{};
  bool pictures = false;
  int rtp_clock_rate = 0;  ///< 0 for all but RTP.
  RtpTiming rtp_timing{};
  std::optional<NodeId> linked_to{};  ///< The recording has the link to it, with these caps.
  CaptureAge capture_age{};
  std::optional<guint64> next_offset{};
};

/// Makes it at the first call. It lasts as long as the pad.
TracedPad& traced_pad_of(GstPad* pad);
/// Null unless a buffer has passed.
TracedPad* known_pad(GstPad* pad);
TracedElement* known_element(GstElement* element);

void mark_live(GstElement* element, bool live);

// What the tracer reads from a buffer as it leaves a pad. All of it calls GStreamer, and so is done
// before the session's lock is taken.

struct BufferFacts {
  Looks looks;
  Time capture;  ///< If the sender is a source, or is live.
  /// If it is live and sends RTP. See Frame.
  std::optional<bool> piece{};
  Duration hidden_lag{};
  std::uint64_t lost = 0;
  std::optional<Time> by_meta{};
};

/// `output` must have an element.
BufferFacts inspect(TracedPad& output, GstPad* pad, GstBuffer* buffer, Time now);
/// A timestamp as a running time.
std::optional<Duration> stamp_of(GstPad* pad, GstClockTime timestamp);
/// When the sink behind `output` takes a frame of that running time. Nothing if it does not wait.
std::optional<Time> due_time(GstPad* output, std::optional<Duration> stamp, Time now);

}  // namespace jit::trace
