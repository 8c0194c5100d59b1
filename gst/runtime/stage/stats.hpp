// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <atomic>
#include <mutex>
#include <optional>

#include "gst/base/element.hpp"
#include "gst/runtime/stage/control.hpp"

namespace jit {

class Stage;

StructurePtr new_stats();
void set_field(GstStructure* fields, const char* name, std::uint64_t count);
void set_field(GstStructure* fields, const char* name, Duration time);
void describe(const Control& control, GstStructure* fields);
/// Only the fields about what comes out at the end of `last`, which `first` feeds.
void describe_results(const Control& first, const Control& last, GstStructure* fields);

/// An element's statistics, as properties and as bus messages.
class Stats {
 public:
  /// With a `stage`, it also posts when another stage comes to limit that one's live source.
  Stats(GstElement* owner, std::function<void(GstStructure*)> describe,
        const Stage* stage = nullptr)
      : owner_(owner), describe_(std::move(describe)), stage_(stage) {}

  /// `stats` and `stats-interval`.
  static std::vector<Property<Stats>> properties();

  /// For a stage that another speaks for.
  void silence() { silent_ = true; }

  [[nodiscard]] StructurePtr structure() const;

  void reset();
  /// Hold no lock.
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
  std::function<void(GstStructure*)> describe_;
  const Stage* stage_;
  bool silent_ = false;
  std::atomic<GstClockTime> interval_ = 0;

  std::mutex mutex_;
  State state_;
};

}  // namespace jit
