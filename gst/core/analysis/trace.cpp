// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/core/analysis/trace.hpp"

#include <algorithm>
#include <array>
#include <functional>

namespace jit::trace {

Tally& Tally::operator+=(const Tally& other) {
  if (other.timed > 0)
    least_age = timed > 0 ? std::min(least_age, other.least_age) : other.least_age;
  worst_age = std::max(worst_age, other.worst_age);
  in += other.in;
  out += other.out;
  dropped += other.dropped;
  runs += other.runs;
  timed += other.timed;
  // Frames that lag by hours add up to centuries within a day.
  const auto add = [](Duration& sum, Duration more) {
    sum += std::min(more, Duration::max() - sum);
  };
  add(work, other.work);
  add(wait, other.wait);
  add(age, other.age);
  return *this;
}

Tally sum_of(std::span<const Tally> periods) {
  Tally total;
  for (const Tally& period : periods) total += period;
  return total;
}

std::vector<NodeId> Trace::before(NodeId node) const {
  std::vector<NodeId> found;
  for (const Link& link : links) {
    if (link.to == node) found.push_back(link.from);
  }
  return found;
}

std::vector<NodeId> Trace::after(NodeId node) const {
  std::vector<NodeId> found;
  for (const Link& link : links) {
    if (link.from == node) found.push_back(link.to);
  }
  return found;
}

std::vector<NodeId> Trace::flow_order() const {
  std::vector<std::size_t> feeders(nodes.size());
  for (const Link& link : links) ++feeders[link.to];
  std::vector<bool> placed(nodes.size());
  std::vector<NodeId> order;
  const std::function<void(NodeId)> place = [&](NodeId node) {
    if (placed[node]) return;
    placed[node] = true;
    order.push_back(node);
    for (const NodeId next : after(node)) {
      if (--feeders[next] == 0) place(next);
    }
  };
  for (NodeId node = 0; node < nodes.size(); ++node) {
    if (feeders[node] == 0) place(node);
  }
  // What is left is in a cycle, or behind one.
  for (NodeId node = 0; node < nodes.size(); ++node) place(node);
  return order;
}

const char* name_of(Role role) {
  constexpr std::array kNames{"source", "filter", "thread", "sink"};
  return kNames.at(static_cast<std::size_t>(role));
}

}  // namespace jit::trace
