// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// What a gate's control is told, and what it answers.

#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>

#include "gst/core/control/admission.hpp"
#include "gst/core/control/destinations.hpp"
#include "gst/core/control/slot.hpp"

namespace jit {

enum class SkipSetting : std::uint8_t { kAuto, kAny, kKeyframe, kNever };
enum class LiveSetting : std::uint8_t { kAuto, kTrue, kFalse };

struct GateSettings : Settings {
  SkipSetting skip = SkipSetting::kAuto;
  LiveSetting live = LiveSetting::kAuto;
  bool slow_camera = false;
  /// A subscriber records the frames, which the gate cannot see for itself. It is no property.
  bool records = false;
};

/// What a broker knows of a frame for one of its gates.
struct Supply {
  std::optional<bool> live;
  Duration interval{};  ///< The consumer's own, if it wishes a lower rate.
  Duration period{};    ///< The camera's, if not all of its frames come here.
  Origin origin = Origin::kCamera;
  double weight = 1;                ///< That of the gate upstream.
  std::optional<Pacing> sole = {};  ///< That gate's pacing, if all its frames are for this one.
};

/// A frame that has come to a gate.
struct GateArrival {
  FrameTraits traits;
  Time captured = traits.arrived;
  Duration duration{};
  Media media = Media::kPictures;
  unsigned mode = 0;  ///< Changes whenever the source has changed its mode.
  bool live = true;
  bool prompted = false;  ///< A live source has made the frame when it was asked to.
  bool copyable = true;   ///< A frame in a device's memory cannot be copied out of its pool.
  std::size_t memory = std::numeric_limits<std::size_t>::max();  ///< The bytes that may wait.
  Destinations destinations = {};
  Supply supply = {};
};

/// The gate's own stage, at one moment.
struct FirstStage {
  Prospect prospect;
  bool has_room = true;
  std::size_t items = 0;  ///< Events too.
  bool pooled = false;
  std::optional<Window> window = {};
};

/// A buffer or an event, which the core never looks into.
struct Payload {
  virtual ~Payload() = default;
};
using PayloadPtr = std::unique_ptr<Payload>;

/// What an admitted frame is stamped with.
struct Ticket {
  FrameTraits traits;
  std::uint64_t sequence = 0;
  Time captured;
  Time instant;             ///< Its capture, unless it follows another gate's frame.
  Duration period{};        ///< The least time between this gate's frames.
  Duration delay{};         ///< The work ahead of it, on its longest path.
  Duration bottleneck{};    ///< The slowest stage's time for it.
  Duration min_duration{};  ///< It stands in for the frames that are skipped after it.
  bool leads = false;       ///< The gates that are aligned with this one must be told.
  bool can_wait = false;    ///< It was one that waits in the slot while no processor is free.
};

struct GateCounts {
  std::uint64_t admitted = 0;
  std::uint64_t skipped_busy = 0;
  std::uint64_t skipped_rate = 0;
  std::uint64_t skipped_overflow = 0;
  std::uint64_t skipped_undecodable = 0;

  [[nodiscard]] std::uint64_t skipped() const {
    return skipped_busy + skipped_rate + skipped_overflow + skipped_undecodable;
  }
};

}  // namespace jit
