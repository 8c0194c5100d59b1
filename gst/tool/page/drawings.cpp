// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/tool/page/drawings.hpp"

#include <algorithm>
#include <map>
#include <set>
#include "gst/base/text.hpp"
#include "gst/core/analysis/figures.hpp"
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

// In pixels.
constexpr Svg::Point kChart{550, 220};
constexpr double kChartLeft = 58;
constexpr double kChartMargin = 24;
// A rate is counted in whole frames, so a point should have this many, if the run is long enough.
constexpr std::uint64_t kFramesAPoint = 16;
constexpr std::size_t kFewestPoints = 5;

struct Series {
  std::string classes;
  /// Seconds, and the value.
  std::vector<Svg::Point> points{};
};

struct Curves {
  std::vector<Series> latency, rate;
  std::string legend;

  void add(const Run& run, trace::NodeId sink) {
    const trace::Trace& trace = run.trace;
    const trace::Node& node = trace.nodes[sink];
    // Curves often lie on one another.
    const std::string classes =
        (latency.size() % 2 == 0 ? "curve " : "curve dashed ") + colour(latency.size());
    legend += key(colour(latency.size()), (run.name.empty() ? "" : run.name + ": ") + node.name);
    Series& ages = latency.emplace_back(Series{classes});
    Series& rates = rate.emplace_back(Series{classes});

    // A sink that has stalled has no periods at the end, and its rate falls to zero there.
    const auto periods =
        std::min(trace::kMostPeriods, static_cast<std::size_t>(trace.duration / trace.period) + 1);
    const std::size_t group = std::clamp<std::size_t>(
        kFramesAPoint * periods / std::max<std::uint64_t>(run.summary.readings[sink].total.out, 1),
        1, std::max<std::size_t>(periods / kFewestPoints, 1));
    const auto second = [&](std::size_t period) {
      return std::min(to_seconds(trace.period) * static_cast<double>(period),
                      to_seconds(trace.duration));
    };
    double frames = 0;
    std::size_t first = 0;
    for (std::size_t i = 0; i < periods; ++i) {
      const trace::Tally tally = i < node.periods.size() ? node.periods[i] : trace::Tally{};
      if (const auto age = mean(tally.age, tally.timed))
        ages.points.push_back({(second(i) + second(i + 1)) / 2, in_ms(*age)});
      frames += static_cast<double>(tally.out);
      // A short rest joins the last point, since it would be mostly chance by itself.
      if (i + 1 < periods && (i + 1 - first < group || i + 1 + group >= periods)) continue;
      if (const double length = second(i + 1) - second(first); length > 0)
        rates.points.push_back({second(first) + length / 2, frames / length});
      frames = 0;
      first = i + 1;
    }
  }
};

std::string draw_chart(const std::string& title, const std::vector<Series>& curves,
                       double seconds) {
  double most = 0;
  for (const Series& curve : curves) {
    for (const Svg::Point point : curve.points) most = std::max(most, point.y);
  }
  const double bottom = kChart.y - kChartMargin;
  const double right = kChart.x - kChartMargin;
  const Scale across(seconds, kChartLeft, right);
  const Scale up(most > 0 ? most : 1, bottom, kChartMargin / 2);
  Svg svg(kChart.x, kChart.y, title);
  for (const double tick : up.ticks()) {
    svg.line({{kChartLeft, up.pixel(tick)}, {right, up.pixel(tick)}}, "grid");
    svg.text({kChartLeft - 8, up.pixel(tick) + 4}, number_text(tick), "end faint");
  }
  for (const double tick : across.ticks())
    svg.text({across.pixel(tick), kChart.y - 4}, number_text(tick) + " s", "middle faint");
  for (Series curve : curves) {
    for (Svg::Point& point : curve.points) point = {across.pixel(point.x), up.pixel(point.y)};
    svg.line(curve.points, curve.classes);
  }
  return "<figure class='scroll'><h3>" + title + "</h3>" + svg.for_page() + "</figure>\n";
}

using trace::NodeId;
using trace::Span;

constexpr std::size_t kShownResults = 10;
constexpr std::size_t kMostRows = 36;

// In pixels.
constexpr double kTimelineWidth = 1120;
constexpr double kLabels = 84;
constexpr double kRow = 13;
constexpr double kFooter = 24;

using Rows = std::map<std::uint64_t, std::vector<Span>>;

// The last frames that have reached the path's end, with those between them that were dropped.
Rows choose_rows(const trace::Trace& trace, const std::vector<NodeId>& path) {
  std::set<std::uint64_t> results;
  for (auto span = trace.spans.rbegin();
       span != trace.spans.rend() && results.size() < kShownResults; ++span) {
    if (span->node == path.back()) results.insert(span->frame);
  }
  Rows rows;
  if (results.empty()) return rows;
  for (const Span& span : trace.spans) {
    if (span.frame >= *results.begin() && span.frame <= *results.rbegin() &&
        std::ranges::count(path, span.node) > 0) {
      rows[span.frame].push_back(span);
    }
  }
  // Other sources' frames, and packets that went into a frame, have no end on this path.
  std::erase_if(rows, [&](const auto& row) {
    return !results.contains(row.first) && std::ranges::none_of(row.second, &Span::dropped);
  });
  for (auto row = rows.begin(); row != rows.end() && rows.size() > kMostRows;)
    row = results.contains(row->first) ? std::next(row) : rows.erase(row);
  return rows;
}

class Timeline {
 public:
  Timeline(const trace::Trace& trace, const Rows& rows, Duration begin, Duration end)
      : trace_(&trace),
        begin_(begin),
        bottom_(static_cast<double>(rows.size()) * kRow + 4),
        across_(in_ms(end - begin), kLabels, kTimelineWidth - 2 * kFooter),
        svg_(kTimelineWidth, bottom_ + kFooter, "A timeline of frames") {
    for (const double tick : across_.ticks()) {
      svg_.line({{across_.pixel(tick), 0}, {across_.pixel(tick), bottom_}}, "grid");
      svg_.text({across_.pixel(tick), bottom_ + kFooter - 8}, number_text(tick) + " ms",
                "middle faint");
    }
    double top = 2;
    for (const auto& [frame, spans] : rows) {
      svg_.text({kLabels - 8, top + kRow - 3}, "frame " + std::to_string(frame), "end faint small");
      for (const Span& span : spans) draw(span, top);
      top += kRow;
    }
  }

  [[nodiscard]] std::string html() const {
    std::string legend;
    for (const auto& [node, number] : colours_)
      legend += key(colour(number), trace_->nodes[node].name);
    return "<div class='scroll'>" + svg_.for_page() + "</div>\n<p>" + legend + "</p>\n";
  }

 private:
  [[nodiscard]] double x(Duration time) const { return across_.pixel(in_ms(time - begin_)); }

  // Only what is large enough to see uses up a colour.
  std::string colour_of(NodeId node) {
    return colour(colours_.try_emplace(node, colours_.size()).first->second);
  }

  void draw(const Span& span, double top) {
    const std::string& name = trace_->nodes[span.node].name;
    if (span.dropped) {
      svg_.text({x(span.start), top + kRow - 2}, "×", "middle strong " + colour_of(span.node));
      return;
    }
    const double start = x(span.start);
    const double work = x(span.start + span.wait);
    const double end = x(span.end());
    if (work - start >= 1) {
      svg_.box({start, top + kRow / 2 - 2}, {work - start, 3}, colour_of(span.node),
               "waits " + time_figure(span.wait) + " in " + name);
    }
    if (end - work >= 1) {
      svg_.box({work, top + 1}, {end - work, kRow - 2}, colour_of(span.node),
               name + " works " + time_figure(span.work));
    } else if (trace_->nodes[span.node].role == trace::Role::kSink) {
      svg_.box({work, top + 1}, {2, kRow - 2}, colour_of(span.node), "reaches " + name);
    }
  }

  const trace::Trace* trace_;
  Duration begin_;
  double bottom_;
  Scale across_;
  Svg svg_;
  std::map<NodeId, std::size_t> colours_;
};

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

std::string draw_charts(const std::vector<Run>& runs) {
  // The last moments of a run are not worth another tick.
  constexpr double kShown = 0.98;
  Curves curves;
  double seconds = 0;
  for (const Run& run : runs) {
    seconds = std::max(seconds, to_seconds(run.trace.duration) * kShown);
    for (const trace::NodeId sink : run.summary.sinks) curves.add(run, sink);
  }
  if (curves.latency.empty()) return "";
  return "<div class='pair'>" + draw_chart("Age since capture (ms)", curves.latency, seconds) +
         draw_chart("Rate (fps)", curves.rate, seconds) + "</div>\n<p>" + curves.legend + "</p>\n";
}

std::string draw_timeline(const Run& run) {
  if (run.summary.stages.empty()) return "";
  const std::vector<NodeId> path = path_through(
      run.trace, run.summary, run.summary.bottleneck.value_or(run.summary.stages.front().busiest));
  const std::string end_name = xml_escaped(run.trace.nodes[path.back()].name);
  const Rows rows = choose_rows(run.trace, path);
  if (rows.empty()) return "<p>No frame has reached " + end_name + " of late.</p>\n";
  Duration begin = Duration::max();
  Duration end = Duration::min();
  for (const auto& [frame, spans] : rows) {
    for (const Span& span : spans) {
      begin = std::min(begin, span.start);
      end = std::max(end, span.end());
    }
  }
  return "<h3>The last frames on their way to " + end_name +
         "</h3>\n<p class='faint'>A bar is work, a line is waiting, and × is a drop.</p>\n" +
         Timeline(run.trace, rows, begin, end).html();
}

}  // namespace jit::tool
