// SPDX-License-Identifier: LGPL-2.1-or-later

#include <algorithm>
#include <map>
#include <set>

#include "gst/base/text.hpp"
#include "gst/core/analysis/figures.hpp"
#include "gst/tool/page/drawings.hpp"
#include "gst/tool/svg.hpp"

namespace jit::tool {
namespace {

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
    const double turn = x(span.start + span.wait);
    const double end = x(span.end());
    if (turn - start >= 1) {
      svg_.box({start, top + kRow / 2 - 2}, {turn - start, 3}, colour_of(span.node),
               "waits " + time_figure(span.wait) + " in " + name);
    }
    if (end - turn >= 1) {
      svg_.box({turn, top + 1}, {end - turn, kRow - 2}, colour_of(span.node),
               name + " works " + time_figure(span.work));
    } else if (trace_->nodes[span.node].role == trace::Role::kSink) {
      svg_.box({turn, top + 1}, {2, kRow - 2}, colour_of(span.node), "reaches " + name);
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
