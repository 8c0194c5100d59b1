// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <atomic>
#include <mutex>
#include <optional>
#include <vector>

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
/// With no result yet, the staleness would read 0.
void count_staleness_from_start(const Watchdog& watchdog, GstStructure* fields);

/// An element's statistics, as properties, bus messages and metrics.
class Stats {
 public:
  /// With a `stage`, it also posts when another stage comes to limit that one's live source.
  Stats(GstElement* owner, std::function<void(GstStructure*)> describe,
        const Stage* stage = nullptr);
  ~Stats();
  Stats(const Stats&) = delete;
  Stats& operator=(const Stats&) = delete;

  /// `stats` and `stats-interval`.
  static std::vector<Property<Stats>> properties();

  /// `describe` then amends the fields too. Only while the element is being made.
  void add_fields(std::function<void(GstStructure*)> describe) {
    describers_.push_back(std::move(describe));
  }
  /// For a stage that another speaks for.
  void silence() { silent_ = true; }

  [[nodiscard]] StructurePtr structure() const;

  /// The element starts. Hold no lock, for these three.
  void reset();
  /// Something has come in, or gone out.
  void post_if_due();
  void post() const;

 private:
  struct State {
    std::optional<Time> posted;
    Time checked;
    std::optional<UnitId> limiting;
  };

  [[nodiscard]] Watchdog& watchdog() const;
  [[nodiscard]] Duration interval() const { return to_duration(interval_).value_or(0ns); }
  /// Sets the alarm that keeps messages coming when no frame does.
  void plan_post();
  void post_without_frame();
  bool interval_over(Time now, Duration interval);
  bool limit_moved(Time now);

  GstElement* owner_;
  std::vector<std::function<void(GstStructure*)>> describers_;
  const Stage* stage_;
  bool silent_ = false;
  std::atomic<GstClockTime> interval_ = 0;

  const WeakElement weak_owner_;
  const std::shared_ptr<Watchdog> own_watchdog_;  ///< Null if a stage's control has one.

  std::mutex mutex_;
  State state_;
  Alarm alarm_;
};

}  // namespace jit
