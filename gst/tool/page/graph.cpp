// SPDX-License-Identifier: LGPL-2.1-or-later

#include <algorithm>

#include "gst/base/text.hpp"
#include "gst/core/analysis/figures.hpp"
#include "gst/tool/page/drawings.hpp"
#include "gst/tool/svg.hpp"

namespace jit::tool {
namespace {

using trace::NodeId;

// In pixels.
constexpr Svg::Point kBox{112, 84};
constexpr Svg::Point kPitch{134, 112};
constexpr double kCaption = 18;
constexpr double kTextLine = 16;
constexpr std::size_t kNameLength = 15;

struct Cell {
  int column = 0, row = 0;

  [[nodiscard]] Svg::Point corner() const {
    return {2 + column * kPitch.x, kCaption + row * kPitch.y};
  }
};

// Each element stands to the right of all that feed it. A chain keeps to one row, and each further
// branch or source gets a new one.
std::vector<Cell> lay_out(const Run& run) {
  std::vector<Cell> cells(run.trace.nodes.size());
  std::vector<bool> placed(cells.size());
  std::vector<bool> continued(cells.size());
  int rows = 0;
  for (const NodeId node : run.summary.order) {
    std::optional<NodeId> leader;
    for (const NodeId from : run.trace.before(node)) {
      if (!placed[from]) continue;
      cells[node].column = std::max(cells[node].column, cells[from].column + 1);
      if (!continued[from] && (!leader || cells[from].row < cells[*leader].row)) leader = from;
    }
    cells[node].row = leader ? cells[*leader].row : rows++;
    if (leader) continued[*leader] = true;
    placed[node] = true;
  }
  return cells;
}

// A box has no room for "outer/inner".
std::string label_of(const trace::Trace& trace, const trace::Node& node) {
  if (node.within.empty() || !node.name.starts_with(node.within + "/")) return node.name;
  const bool alone = std::ranges::count(trace.nodes, node.within, &trace::Node::outer_name) == 1;
  return alone ? node.within : node.name.substr(node.within.size() + 1);
}

void draw_element(Svg& svg, const Run& run, NodeId id, Svg::Point corner) {
  const trace::Node& node = run.trace.nodes[id];
  const trace::Reading& reading = run.summary.readings[id];
  const bool marked = id == run.summary.bottleneck;
  svg.box(corner, kBox, marked ? "element bottleneck" : "element",
          node.name + " (" + node.factory + "), " + percent(reading.load) + " busy");
  svg.box({corner.x, corner.y + kBox.y - 4}, {kBox.x * reading.load, 4}, marked ? "bad" : "c0");

  Svg::Point at{corner.x + kBox.x / 2, corner.y - 4};
  if (marked) svg.text(at, "bottleneck", "middle strong bad");
  if (reading.total.dropped > 0) {
    svg.text({at.x, corner.y + kBox.y + kTextLine - 3},
             "drops " + std::to_string(reading.total.dropped), "middle warning");
  }
  const auto write = [&](const std::string& words, const char* classes) {
    at.y += kTextLine;
    svg.text(at, words, classes);
  };
  at.y = corner.y + 3;
  write(shortened(label_of(run.trace, node), kNameLength), "middle strong");
  write(figure(reading.rate) + " fps", "middle faint");
  if (reading.work) write("works " + time_figure(*reading.work), "middle");
  if (reading.wait >= 1ms) write("waits " + time_figure(reading.wait.value_or(0ns)), "middle");
}

}  // namespace

std::string draw_graph(const Run& run) {
  const std::vector<Cell> cells = lay_out(run);
  Cell last;
  for (const Cell& cell : cells)
    last = {std::max(last.column, cell.column), std::max(last.row, cell.row)};
  Svg svg(last.corner().x + kBox.x + 2, last.corner().y + kBox.y + kCaption,
          "The pipeline's graph");
  for (const trace::Link& link : run.trace.links) {
    const Svg::Point from = cells[link.from].corner();
    const Svg::Point to = cells[link.to].corner();
    svg.arrow({from.x + kBox.x, from.y + kBox.y / 2}, {to.x, to.y + kBox.y / 2}, link.caps);
  }
  for (NodeId node = 0; node < cells.size(); ++node)
    draw_element(svg, run, node, cells[node].corner());
  return "<div class='scroll'>" + svg.for_page() + "</div>\n";
}

}  // namespace jit::tool
