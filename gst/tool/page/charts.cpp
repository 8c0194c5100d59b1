// SPDX-License-Identifier: LGPL-2.1-or-later

#include <algorithm>

#include "gst/core/analysis/figures.hpp"
#include "gst/tool/page/drawings.hpp"
#include "gst/tool/svg.hpp"

namespace jit::tool {
namespace {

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

}  // namespace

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

}  // namespace jit::tool
