// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/core/analysis/recording.hpp"

#include <algorithm>
#include <utility>

namespace jit::trace {
namespace {

// An element that takes this long over one frame is worth naming before it is done.
constexpr Duration kStuck = 2s;
// splitmuxsink writes a GOP at a time, and a slow stream has long gaps. A stall is this many long.
constexpr int kSilentGaps = 3;

void merge_pairs(std::vector<Tally>& periods) {
  std::vector<Tally> merged((periods.size() + 1) / 2);
  for (std::size_t i = 0; i < periods.size(); ++i) merged[i / 2] += periods[i];
  periods = std::move(merged);
}

}  // namespace

std::optional<NodeId> Recording::add(Node node) {
  const std::string wanted = node.name;
  for (int copy = 2;; ++copy) {
    const auto same = std::ranges::find_if(
        entries_, [&](const Entry& each) { return each.node.name == node.name; });
    if (same == entries_.end()) break;
    if (same->retired && same->node.factory == node.factory) {
      same->retired = false;
      same->playing = true;
      return static_cast<NodeId>(same - entries_.begin());
    }
    node.name = wanted + "#" + std::to_string(copy);
  }
  if (entries_.size() == kMostNodes) {
    overflowed_ = true;
    return std::nullopt;
  }
  entries_.push_back({std::move(node)});
  return entries_.size() - 1;
}

void Recording::retire(NodeId node) {
  entries_[node].retired = true;
  entries_[node].playing = false;
}

void Recording::link(NodeId from, NodeId to, const std::string& caps) {
  const auto known = std::ranges::find_if(
      links_, [&](const Link& each) { return each.from == from && each.to == to; });
  if (known != links_.end()) {
    known->caps = caps;
  } else if (links_.size() < kMostLinks) {
    links_.push_back({from, to, caps});
  } else {
    overflowed_ = true;
  }
}

void Recording::enter(NodeId node, Time now) { count(node, {.in = 1}, now); }

void Recording::work(NodeId node, Duration work, Time now, bool piece) {
  if (!entries_[node].first_run) entries_[node].first_run = now;
  count(node, {.runs = piece ? 0U : 1U, .work = work}, now);
}

void Recording::leave(NodeId node, const Frame& frame, Time arrived, Duration work, Time now) {
  const Duration stay = non_negative(now - arrived);
  const Duration wait = non_negative(stay - work);
  const Duration age = non_negative(now - frame.capture);
  count(node, {.out = 1, .timed = 1, .wait = wait, .age = age, .least_age = age, .worst_age = age},
        now);
  if (Entry& entry = entries_[node]; entry.node.role == Role::kSink) {
    entry.ages.add(age);
    entry.staleness.add(now, age);
    entry.recent_staleness.add(now, age);
  }
  add_span({node, frame.number, {}, wait, stay - wait}, now - stay);
}

void Recording::repeat(NodeId node, Time now) { count(node, {.out = 1}, now); }

void Recording::drop(NodeId node, const Frame& frame, Time arrived, Time now) {
  lose(node, 1, now);
  add_span({node, frame.number, {}, {}, {}, true}, arrived);
}

void Recording::lose(NodeId node, std::uint64_t frames, Time now) {
  count(node, {.dropped = frames}, now);
}

void Recording::stop(NodeId node, Time now) {
  entries_[node].last_output.reset();
  entries_[node].staleness.stop(now);
  entries_[node].recent_staleness.stop(now);
}

void Recording::use_processors(Duration computed, Duration queued, Time now) {
  if (!first_use_) first_use_ = {now, computed};
  processors_.span = std::max(processors_.span, now - first_use_->first);
  processors_.computing = std::max(processors_.computing, computed - first_use_->second);
  processors_.queuing += queued;
}

void Recording::count(NodeId node, const Tally& tally, Time now) {
  if (!start_) start_ = recent_start_ = now;
  const Duration elapsed = non_negative(now - *start_);
  for (; std::cmp_greater_equal(elapsed / period_, kMostPeriods); period_ *= 2) {
    for (Entry& each : entries_) merge_pairs(each.node.periods);
  }
  Entry& entry = entries_[node];
  const auto period = static_cast<std::size_t>(elapsed / period_);
  if (period >= entry.node.periods.size()) entry.node.periods.resize(period + 1);
  entry.node.periods[period] += tally;
  entry.recent += tally;
  entry.last_event = now;
  if (tally.out > 0) note_output(entry, now);
  ++revision_;
}

// A gap stays the usual one until frames have flowed for as long, so that of a stall is forgotten
// and that between two bursts is not. The wait for the first frame counts as one.
void Recording::note_output(Entry& entry, Time now) const {
  const Duration gap =
      now - entry.last_output.value_or(entry.usual_gap_end ? now : start_.value_or(now));
  if (!entry.usual_gap_end || 2 * gap >= entry.usual_gap ||
      now - *entry.usual_gap_end > entry.usual_gap) {
    entry.usual_gap = gap;
    entry.usual_gap_end = now;
  }
  entry.last_output = now;
}

void Recording::add_span(Span span, Time start) {
  span.start = start - start_.value_or(start);
  if (spans_.size() == kMostSpans) spans_.pop_front();
  spans_.push_back(span);
}

Trace Recording::outline() const {
  Trace trace;
  trace.overflowed = overflowed_;
  trace.links = links_;
  return trace;
}

Duration Recording::stuck_for(const Entry& entry, Time now) {
  const Duration busy = now - entry.busy_since.value_or(now);
  return entry.playing && busy >= kStuck ? busy : 0ns;
}

Duration Recording::silent_for(const Entry& entry, Time now) {
  const Duration silent = now - entry.last_output.value_or(now);
  return entry.playing && silent >= std::max(kStuck, kSilentGaps * entry.usual_gap) ? silent : 0ns;
}

Trace Recording::whole(Time now) const {
  Trace trace = outline();
  trace.period = period_;
  trace.processors = processors_;
  trace.spans.assign(spans_.begin(), spans_.end());
  const auto end_of = [&](const Entry& entry) { return entry.playing ? now : entry.last_event; };
  for (const Entry& entry : entries_)
    trace.duration = std::max(trace.duration, end_of(entry) - start_.value_or(end_of(entry)));

  for (const Entry& entry : entries_) {
    Node& node = trace.nodes.emplace_back(entry.node);
    const Tally total = sum_of(node.periods);
    node.stuck = stuck_for(entry, now);
    node.silent = silent_for(entry, now);
    node.age_p99 = entry.ages.p99();
    node.staleness = entry.staleness.until(end_of(entry));
    // The time until the first frame comes would lower every rate. That frame is given the mean.
    node.active = trace.duration;
    if (const std::optional<Time> first = entry.first_run; first && total.runs > 1) {
      const auto runs = static_cast<double>(total.runs);
      node.active = scale(non_negative(end_of(entry) - *first), runs / (runs - 1));
    }
  }
  return trace;
}

Trace Recording::take_recent(Time now) {
  Trace trace = outline();
  trace.duration = trace.period = non_negative(now - recent_start_.value_or(now));
  if (recent_start_) recent_start_ = now;
  for (Entry& entry : entries_) {
    Node& node = trace.nodes.emplace_back(entry.node);
    node.active = trace.duration;
    node.stuck = stuck_for(entry, now);
    node.silent = silent_for(entry, now);
    node.periods = {std::exchange(entry.recent, {})};
    node.staleness = entry.recent_staleness.until(entry.playing ? now : entry.last_event);
    entry.recent_staleness.restart(now);
  }
  return trace;
}

}  // namespace jit::trace
