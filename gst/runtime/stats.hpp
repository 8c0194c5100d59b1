// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <atomic>
#include <mutex>
#include <optional>

#include "gst/runtime/element.hpp"
#include "gst/runtime/gate.hpp"
#include "gst/runtime/stage.hpp"

namespace jit {

class Fuse;

/// An element's statistics, as a structure and as bus messages.
class Stats {
 public:
  /// `gate` and `fuse` are null if the element has none.
  Stats(GstElement* owner, const Stage& stage, const Gate* gate, const Fuse* fuse = nullptr)
      : owner_(owner), stage_(stage), gate_(gate), fuse_(fuse) {}

  /// `stats` and `stats-interval`.
  static std::vector<Property<Stats>> properties();

  [[nodiscard]] StructurePtr structure() const;

  void reset();
  /// Posts if the interval is over, or if another stage now limits a gate. Hold no lock.
  void post_if_due();
  void post() const;

 private:
  struct State {
    std::optional<Time> posted;
    Time checked;
    std::optional<UnitId> limiting;
  };

  bool interval_over(Time now, Duration interval);
  bool limit_moved(Time now);

  GstElement* owner_;
  const Stage& stage_;
  const Gate* gate_;
  const Fuse* fuse_;
  std::atomic<GstClockTime> interval_ = 0;

  std::mutex mutex_;
  State state_;
};

}  // namespace jit
