// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/core/analysis/summary.hpp"

#include <algorithm>
#include <map>
#include <ranges>
#include <span>
#include <tuple>

namespace jit::trace {
namespace {

// Jitter and the filling of a short queue stay below these.
constexpr double kGrowth = 1.15;
constexpr Duration kLeastGrowth = 50ms;
// Processors this busy have less left than the 15% that a change must gain to be advised.
constexpr double kFullProcessors = 0.87;
// A thread that only wakes on a busy machine waits for less of its work than this.
constexpr double kLongQueuing = 0.25;
// A shorter run is mostly its start, which is always busy.
constexpr Duration kLeastUseSpan = 1s;

// Whether each of the last three quarters of the run is older than the one before.
bool keeps_growing(std::span<const Tally> periods) {
  const std::size_t quarter = periods.size() / 4;
  std::optional<Duration> before;
  for (std::size_t left = 3; left > 0; --left) {
    const Tally part = sum_of(periods.last(left * quarter).first(quarter));
    const std::optional<Duration> age = mean(part.age, part.timed);
    if (!age) return false;
    if (before &&
        (*age - *before < kLeastGrowth || to_seconds(*age) < to_seconds(*before) * kGrowth))
      return false;
    before = age;
  }
  return true;
}

Reading read(const Node& node) {
  Reading reading;
  const Tally& total = reading.total = sum_of(node.periods);
  if (node.active > 0ns) {
    reading.rate = static_cast<double>(total.out) / to_seconds(node.active);
    reading.load =
        std::min(1.0, (to_seconds(total.work) + to_seconds(node.stuck)) / to_seconds(node.active));
  }
  reading.work = mean(total.work, total.runs);
  reading.wait = mean(total.wait, total.timed);
  reading.age = mean(total.age, total.timed);
  return reading;
}

bool starts_stage(const Node& node) {
  return node.role == Role::kSource || node.role == Role::kThread;
}

// `head` does `share` of its work in this stage.
Stage gather(const Trace& trace, const Summary& summary, NodeId head, double share,
             const std::vector<NodeId>& first) {
  Stage stage{{head}, head, summary.readings[head].load * share};
  double most = stage.load;
  for (std::vector<NodeId> pending(first.rbegin(), first.rend()); !pending.empty();) {
    const NodeId node = pending.back();
    pending.pop_back();
    if (starts_stage(trace.nodes[node]) || std::ranges::count(stage.nodes, node) > 0) continue;
    stage.nodes.push_back(node);
    const double load = summary.readings[node].load;
    stage.load += load;
    if (load > most) stage.busiest = node;
    most = std::max(most, load);
    const std::vector<NodeId> next = trace.after(node);
    pending.insert(pending.end(), next.rbegin(), next.rend());
  }
  const Reading& busiest = summary.readings[stage.busiest];
  if (busiest.work && most > 0) stage.time = scale(*busiest.work, stage.load / most);
  stage.load = std::min(stage.load, 1.0);
  return stage;
}

std::vector<Stage> find_stages(const Trace& trace, const Summary& summary) {
  std::vector<Stage> stages;
  for (const NodeId head : summary.order) {
    if (!starts_stage(trace.nodes[head])) continue;
    const std::vector<NodeId> outputs = trace.after(head);
    if (outputs.empty()) {
      stages.push_back(gather(trace, summary, head, 1, outputs));
      continue;
    }
    // A multiqueue, a broker or an rtspsrc has a thread for each output.
    const double share = 1 / static_cast<double>(outputs.size());
    for (const NodeId output : outputs)
      stages.push_back(gather(trace, summary, head, share, {output}));
  }
  // Behind leaky queues every slow stage is busy all the time, but only one sets the rate.
  std::ranges::sort(stages, std::greater(), [](const Stage& stage) {
    return std::tuple(stage.load >= kSaturated ? stage.time : 0ns, stage.load, stage.busiest);
  });
  return stages;
}

// `summary.stages` must be in the order of their loads.
std::optional<SharedPool> find_full_pool(const Trace& trace, const Summary& summary) {
  std::map<std::string, SharedPool> pools;
  for (const Stage& stage : summary.stages) {
    const Node& head = trace.nodes[stage.nodes.front()];
    if (head.workers == 0) continue;
    SharedPool& pool =
        pools.try_emplace(head.pool, SharedPool{head.pool, head.workers, 0, 0, stage.busiest})
            .first->second;
    ++pool.stages;
    pool.load += stage.load / static_cast<double>(pool.workers);
  }
  std::optional<SharedPool> fullest;
  for (const auto& [name, pool] : pools) {
    if (pool.load >= (fullest ? fullest->load : kSaturated)) fullest = pool;
  }
  if (fullest) fullest->load = std::min(fullest->load, 1.0);
  return fullest;
}

std::optional<ProcessorLoad> find_processor_load(const ProcessorUse& use, const Summary& summary) {
  if (use.count == 0 || use.span < kLeastUseSpan) return std::nullopt;
  Tally all;
  for (const Reading& reading : summary.readings) all += reading.total;
  ProcessorLoad load;
  load.busy = std::min(
      1.0, to_seconds(use.computing) / to_seconds(use.span) / static_cast<double>(use.count));
  if (all.work > 0ns) load.waiting = std::min(1.0, to_seconds(use.queuing) / to_seconds(all.work));
  load.full = load.busy >= kFullProcessors;
  // Cameras that take turns saturate no thread, and skip frames.
  load.limit =
      summary.bottleneck ? load.full || load.waiting >= kLongQueuing : load.full && all.dropped > 0;
  return load;
}

// What is behind the cause runs dry later, and what is before it fills up later.
std::optional<NodeId> find_stall(const Trace& trace, const Summary& summary) {
  std::optional<NodeId> first;
  std::vector<bool> starves_sink(trace.nodes.size());
  for (const NodeId each : std::views::reverse(summary.order)) {
    const Node& node = trace.nodes[each];
    starves_sink[each] =
        node.silent > 0ns &&
        (node.role == Role::kSink ||
         std::ranges::any_of(trace.after(each), [&](NodeId to) { return starves_sink[to]; }));
    if (starves_sink[each] && (!first || node.silent >= trace.nodes[*first].silent)) first = each;
  }
  return first;
}

}  // namespace

Summary summarize(const Trace& trace) {
  Summary summary;
  for (const Node& node : trace.nodes) summary.readings.push_back(read(node));
  summary.order = trace.flow_order();
  std::vector<bool> live(trace.nodes.size());
  for (const NodeId id : summary.order) {
    const Node& node = trace.nodes[id];
    live[id] =
        node.live || std::ranges::any_of(trace.before(id), [&](NodeId from) { return live[from]; });
    summary.readings[id].falling_behind = live[id] && keeps_growing(node.periods);
    if (node.role == Role::kSink) summary.sinks.push_back(id);
    if (node.stuck > 0ns) summary.bottleneck = id;
  }
  summary.stalled = find_stall(trace, summary);
  summary.stages = find_stages(trace, summary);
  if (!summary.bottleneck && !summary.stages.empty() && summary.stages.front().load >= kSaturated)
    summary.bottleneck = summary.stages.front().busiest;
  if (!summary.bottleneck) summary.full_pool = find_full_pool(trace, summary);
  if (summary.full_pool) summary.bottleneck = summary.full_pool->busiest;
  summary.processors = find_processor_load(trace.processors, summary);
  return summary;
}

std::vector<NodeId> path_through(const Trace& trace, const Summary& summary, NodeId node) {
  std::vector<NodeId> path{node};
  const auto extend = [&](auto neighbours) {
    while (neighbours != &Trace::before || !trace.nodes[path.back()].live) {
      std::vector<NodeId> choice = (trace.*neighbours)(path.back());
      std::erase_if(choice, [&](NodeId each) { return std::ranges::count(path, each) > 0; });
      if (choice.empty()) return;
      path.push_back(
          std::ranges::max(choice, {}, [&](NodeId each) { return summary.readings[each].age; }));
    }
  };
  extend(&Trace::before);
  std::ranges::reverse(path);
  extend(&Trace::after);
  return path;
}

}  // namespace jit::trace
