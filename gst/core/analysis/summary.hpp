// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// What a trace comes to: each element's figures, the stages, and the bottleneck.

#include <optional>
#include <vector>

#include "gst/core/analysis/trace.hpp"
#include "gst/core/statistics.hpp"

namespace jit::trace {

/// A stage that works for this share of the time limits the rate. A paced one is let idle a little.
constexpr double kSaturated = 0.8;

struct Reading {
  Tally total;
  double rate = 0;  ///< Outputs a second.
  double load = 0;  ///< The share of the time in which it works.
  /// Means for one frame. The age is that at which frames leave the element.
  std::optional<Duration> work, wait, age;
  bool falling_behind = false;  ///< The age of live frames keeps growing.
};

/// Elements that run in one thread.
struct Stage {
  std::vector<NodeId> nodes;
  NodeId busiest = 0;
  double load = 0;
  Duration time{};  ///< Its work for each frame of the busiest.
};

/// Stages that take turns on the same workers.
struct SharedPool {
  std::string name;
  std::size_t workers = 0;
  std::size_t stages = 0;
  double load = 0;     ///< The share of the time in which the workers work.
  NodeId busiest = 0;  ///< Of its busiest stage.
};

struct ProcessorLoad {
  double busy = 0;     ///< The share of the usable processors' time that the process takes.
  double waiting = 0;  ///< The share of the elements' work that is a wait for a processor.
  bool full = false;   ///< By `busy` alone.
  bool limit = false;  ///< They hold the pipeline back, so more threads would not speed it up.
};

struct Summary {
  std::vector<Reading> readings;  ///< By node.
  std::vector<NodeId> order;      ///< See Trace::flow_order().
  std::vector<NodeId> sinks;
  /// The saturated ones first, from the slowest on, and then the others by falling load.
  std::vector<Stage> stages;
  /// An element that is stuck, or else the busiest of the first stage if that is saturated, or else
  /// that of `full_pool`.
  std::optional<NodeId> bottleneck;
  /// If a sink gets no more frames: the element before it that was the first to send none.
  std::optional<NodeId> stalled;
  /// The busiest saturated pool, unless one element is the bottleneck by itself.
  std::optional<SharedPool> full_pool;
  /// Nothing if the trace does not tell, or is too short.
  std::optional<ProcessorLoad> processors;
};

Summary summarize(const Trace& trace);

/// The nodes from a source to a sink by way of `node`. At a fork or a join it takes the side on
/// which frames are older. A live stream begins where it becomes live.
std::vector<NodeId> path_through(const Trace& trace, const Summary& summary, NodeId node);

}  // namespace jit::trace
