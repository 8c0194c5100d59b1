// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/core/analysis/findings.hpp"

#include "gst/core/analysis/figures.hpp"

namespace jit::trace {
namespace {

// Up to here, a stage's time is as good as that of its busiest element.
constexpr double kMostlyOne = 1.1;

std::string ms_cell(std::optional<Duration> time) { return time ? figure(in_ms(*time)) : "-"; }

std::string describe_sink(const Node& node, const Reading& reading) {
  const std::string silence = "no frame for the last " + time_figure(node.silent);
  if (!reading.age) return node.name + ": " + (node.silent > 0ns ? silence : "no frames") + ".";
  return node.name + ": " + (node.silent > 0ns ? silence + ". Over all, " : "") +
         figure(reading.rate) + " fps, " + time_figure(*reading.age) + " after capture (" +
         (node.age_p99 ? "p99 " + time_figure(*node.age_p99) + ", " : "") + "worst " +
         time_figure(reading.total.worst_age) + ")" +
         (reading.falling_behind ? ", and falling further behind." : ".");
}

std::string describe_load(const Trace& trace, const Summary& summary) {
  if (const auto& pool = summary.full_pool) {
    return "Bottleneck: pool " + pool->name + ", which is " + percent(pool->load) +
           " busy with workers=" + std::to_string(pool->workers) +
           ". Busiest in it: " + trace.nodes[pool->busiest].name + ", " +
           time_figure(summary.readings[pool->busiest].work.value_or(0ns)) + " a frame.";
  }
  if (summary.stages.empty()) return "No frames have passed.";
  const Stage& stage = summary.stages.front();
  const std::optional<Duration> work = summary.readings[stage.busiest].work;
  if (!work) return "No frames have passed.";
  const bool shared = stage.time > scale(*work, kMostlyOne);
  return (summary.bottleneck ? "Bottleneck: " : "No bottleneck. Busiest: ") +
         trace.nodes[stage.busiest].name + ", " + time_figure(*work) + " a frame. Its thread " +
         (shared ? "takes " + time_figure(stage.time) + " in all, and " : "") + "is " +
         percent(stage.load) + " busy.";
}

}  // namespace

std::string verdict(const Trace& trace, const Summary& summary) {
  if (summary.bottleneck && trace.nodes[*summary.bottleneck].stuck > 0ns) {
    const Node& node = trace.nodes[*summary.bottleneck];
    return "Bottleneck: " + node.name + ", which has been on one frame for " +
           time_figure(node.stuck) + ".";
  }
  if (!summary.stalled) return describe_load(trace, summary);
  const Node& node = trace.nodes[*summary.stalled];
  return "Stalled: no frame has left " + node.name + " for " + time_figure(node.silent) + "." +
         (summary.bottleneck ? " " + describe_load(trace, summary) : "");
}

std::vector<std::string> findings(const Trace& trace, const Summary& summary) {
  std::vector<std::string> lines;
  for (const NodeId sink : summary.sinks) {
    const Node& node = trace.nodes[sink];
    lines.push_back(describe_sink(node, summary.readings[sink]));
    if (node.staleness) {
      lines.push_back(node.name + ": staleness " + time_figure(node.staleness->mean) + " (p99 " +
                      time_figure(node.staleness->p99) + ").");
    }
  }
  std::string drops;
  for (const NodeId node : summary.order) {
    if (const std::uint64_t dropped = summary.readings[node].total.dropped; dropped > 0)
      drops +=
          (drops.empty() ? "" : ", ") + std::to_string(dropped) + " at " + trace.nodes[node].name;
  }
  if (!drops.empty()) lines.push_back("Dropped: " + drops + ".");
  if (trace.overflowed) {
    lines.push_back("Only the first " + std::to_string(kMostNodes) + " elements and " +
                    std::to_string(kMostLinks) + " links were traced.");
  }
  lines.insert(lines.end(), trace.warnings.begin(), trace.warnings.end());
  if (!trace.complete) lines.emplace_back("The run was cut short.");
  return lines;
}

std::vector<std::vector<std::string>> table_cells(const Trace& trace, const Summary& summary) {
  std::vector<std::vector<std::string>> rows{
      {"element", "fps", "work ms", "wait ms", "age ms", "busy", "dropped"}};
  for (const NodeId node : summary.order) {
    const Reading& reading = summary.readings[node];
    rows.push_back({trace.nodes[node].name, figure(reading.rate), ms_cell(reading.work),
                    ms_cell(reading.wait), ms_cell(reading.age), percent(reading.load),
                    std::to_string(reading.total.dropped)});
  }
  return rows;
}

}  // namespace jit::trace
