// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// How throughput and latency follow the input rate, and which rate to try next.
//
// A pipeline that is fed slowly idles: each frame has it to itself, and has the trough latency. Fed
// faster it works: frames wait for one another, but all get through. Past its peak throughput it is
// overloaded, and frames pile up or are skipped.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "gst/core/statistics.hpp"
#include "gst/core/time.hpp"

namespace jit::sweep {

/// One frame's way to one sink.
struct Passage {
  Time arrived;
  Time entered;
  Time completed;
};

struct Reading {
  double throughput = 0;  ///< Frames a second.
  Duration queuing{};
  Duration processing{};
  Staleness::Summary staleness{};

  [[nodiscard]] Duration latency() const { return queuing + processing; }
};

/// The rate, the mean latencies and the staleness of passages that are in the order of their
/// completion.
Reading summarize(std::span<const Passage> passages);

/// What each sink has delivered at one input rate. All trials of a sweep have the same sinks.
struct Trial {
  double rate = 0;
  std::vector<Reading> sinks;
};

enum class Range : std::uint8_t { kIdling, kWorking, kOverload };

/// A trial, judged beside the others. Its throughputs count input frames, also at a sink that gets
/// one buffer for several of them.
struct Step {
  double rate = 0;
  std::vector<Reading> sinks;
  /// A frame is complete when all sinks are done, so this has the least throughput, the longest
  /// latency and the worst staleness among them.
  Reading overall;
  std::size_t slowest_sink = 0;
  Range range = Range::kIdling;
};

/// Input rates. There is no `to` if the steps have not passed the end.
struct Interval {
  double from = 0;
  std::optional<double> to;
};

/// What the trials do not show is left empty.
struct Findings {
  std::vector<Step> steps;  ///< By rising rate.
  std::optional<Duration> trough_latency;
  std::optional<double> peak_throughput;
  std::optional<Interval> idling, working, overload;
};

Findings analyse(std::span<const Trial> trials);

/// In frames a second.
struct Limits {
  static constexpr double kDefaultLowest = 0.1;
  static constexpr double kDefaultHighest = 200'000;

  double lowest = kDefaultLowest;
  double highest = kDefaultHighest;
};

/// Nothing once the sweep is complete.
std::optional<double> next_rate(std::span<const Trial> trials, const Limits& limits);

}  // namespace jit::sweep
