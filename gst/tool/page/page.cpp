// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/tool/page/page.hpp"

#include <algorithm>

#include "gst/base/text.hpp"
#include "gst/core/analysis/advice.hpp"
#include "gst/core/analysis/figures.hpp"
#include "gst/core/analysis/findings.hpp"
#include "gst/tool/page/drawings.hpp"
#include "gst/tool/svg.hpp"

namespace jit::tool {
namespace {

using trace::NodeId;
using Cells = std::vector<std::vector<std::string>>;

constexpr const char* kHead = R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="generator" content="gst-jit )" PACKAGE_VERSION R"(">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>gst-jit report</title>
<style>
body { font: 15px/1.45 system-ui, sans-serif; color: #1d232b; background: #fff; max-width: 1120px;
       margin: 20px auto; padding: 0 20px; overflow-wrap: anywhere }
h1 { font-size: 24px; margin: 0 0 8px }
h2 { font-size: 19px; margin: 28px 0 8px; padding-top: 12px; border-top: 1px solid #d5dae1 }
h3 { font-size: 15px; margin: 18px 0 4px }
p, ul { margin: 6px 0 }
code { font-size: 13px; color: #56606d }
figure { margin: 0; flex: 1 1 400px }
summary { cursor: pointer; margin-top: 12px }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; margin: 8px 0 }
th, td { padding: 3px 12px; text-align: right; border-bottom: 1px solid #e6e9ee }
th:first-child, td:first-child, .words th, .words td { text-align: left }
th, td { overflow-wrap: normal }
.words td:last-child { overflow-wrap: anywhere }
tr.bottleneck { background: #fdeceb; font-weight: 600 }
.verdict { font-size: 18px; font-weight: 600 }
.advice { background: #eef5fc; border-left: 4px solid #1b5fa8; padding: 8px 14px }
.pair { display: flex; flex-wrap: wrap; gap: 0 20px }
.scroll { overflow-x: auto }
.key { margin-right: 18px; display: inline-block; font-size: 13px }
.key i { display: inline-block; width: 11px; height: 11px; margin-right: 5px;
         background: currentColor }
)";

// `attributes` is markup, and `words` is not.
std::string tag(const std::string& name, const std::string& words,
                const std::string& attributes = "") {
  return "<" + name + (attributes.empty() ? "" : " ") + attributes + ">" + xml_escaped(words) +
         "</" + name + ">";
}

// The first row is the heading.
std::string table(const Cells& rows, const std::string& classes = "", std::size_t marked = 0) {
  std::string html = "<div class='scroll'><table class='" + classes + "'>\n";
  for (std::size_t i = 0; i < rows.size(); ++i) {
    html += i > 0 && i == marked ? "<tr class='bottleneck'>" : "<tr>";
    for (const std::string& cell : rows[i]) html += tag(i == 0 ? "th" : "td", cell);
    html += "</tr>\n";
  }
  return html + "</table></div>\n";
}

std::string overview(const Run& run, const std::string& title) {
  std::string html = "<p>" + tag("code", title) + "</p>\n" +
                     tag("p", verdict(run.trace, run.summary), "class='verdict'") + "\n<ul>";
  for (const std::string& line : findings(run.trace, run.summary)) html += tag("li", line);
  html += "</ul>\n" + draw_graph(run);
  const std::vector<trace::Advice> advice = advise(run.trace, run.summary);
  for (const trace::Advice& each : advice) html += tag("p", each.text, "class='advice'") + "\n";
  if (advice.empty()) html += tag("p", "These figures suggest no change.", "class='advice'");
  return html;
}

std::string details(const Run& run) {
  const std::vector<NodeId>& order = run.summary.order;
  const auto marked =
      std::ranges::find(order, run.summary.bottleneck.value_or(order.size())) - order.begin();
  Cells links{{"from", "to", "caps"}};
  for (const trace::Link& link : run.trace.links)
    links.push_back({run.trace.nodes[link.from].name, run.trace.nodes[link.to].name, link.caps});
  return draw_timeline(run) +
         tag("h3", "Means over " + figure(to_seconds(run.trace.duration)) + " s") +
         table(table_cells(run.trace, run.summary), "", static_cast<std::size_t>(marked) + 1) +
         "<details><summary>Caps</summary>" + table(links, "words") + "</details>\n";
}

using SinkPair = std::pair<std::optional<NodeId>, std::optional<NodeId>>;

// Sinks of one name belong together, and the others in their order.
std::vector<SinkPair> pair_sinks(const Run& a, const Run& b) {
  std::vector<NodeId> rest = b.summary.sinks;
  std::vector<SinkPair> pairs;
  for (const NodeId sink : a.summary.sinks) {
    const auto same = std::ranges::find(rest, a.trace.nodes[sink].name,
                                        [&](NodeId each) { return b.trace.nodes[each].name; });
    pairs.emplace_back(sink, std::nullopt);
    if (same == rest.end()) continue;
    pairs.back().second = *same;
    rest.erase(same);
  }
  for (const NodeId sink : rest) {
    const auto single =
        std::ranges::find_if(pairs, [](const SinkPair& each) { return !each.second; });
    (single != pairs.end() ? *single : pairs.emplace_back()).second = sink;
  }
  return pairs;
}

struct Outcome {
  std::string name;
  std::optional<double> age, p99, rate;
  std::optional<double> staleness{}, staleness_p99{};
};

Outcome outcome_at(const Run& run, std::optional<NodeId> sink) {
  if (!sink) return {};
  const auto ms = [](std::optional<Duration> time) {
    return time ? std::optional(in_ms(*time)) : std::nullopt;
  };
  const trace::Node& node = run.trace.nodes[*sink];
  const trace::Reading& reading = run.summary.readings[*sink];
  Outcome outcome{node.name, ms(reading.age), ms(node.age_p99), reading.rate};
  if (node.staleness) {
    outcome.staleness = in_ms(node.staleness->mean);
    outcome.staleness_p99 = in_ms(node.staleness->p99);
  }
  return outcome;
}

std::string comparison(const Run& a, const Run& b) {
  Cells rows{{"", a.name, b.name, "change"}};
  const auto add = [&](const std::string& what, std::optional<double> before,
                       std::optional<double> after, const std::string& unit) {
    const auto cell = [&](std::optional<double> value) {
      return value ? figure(*value) + unit : "-";
    };
    std::string change = "-";
    if (before && after && *before > 0)
      change = (*after >= *before ? "+" : "") + percent(*after / *before - 1);
    rows.push_back({what, cell(before), cell(after), change});
  };
  for (const auto& [sink_a, sink_b] : pair_sinks(a, b)) {
    const Outcome before = outcome_at(a, sink_a);
    const Outcome after = outcome_at(b, sink_b);
    const bool differ = sink_a && sink_b && before.name != after.name;
    std::string name = sink_a ? before.name : after.name;
    if (differ) name += " and " + after.name;
    add("Staleness at " + name, before.staleness, after.staleness, " ms");
    add("p99 staleness at " + name, before.staleness_p99, after.staleness_p99, " ms");
    add("Mean age at " + name, before.age, after.age, " ms");
    add("p99 age at " + name, before.p99, after.p99, " ms");
    add("Rate at " + name, before.rate, after.rate, " fps");
  }
  const auto bottleneck = [](const Run& run) -> std::string {
    return run.summary.bottleneck ? run.trace.nodes[*run.summary.bottleneck].name : "none";
  };
  rows.push_back({"Bottleneck", bottleneck(a), bottleneck(b), ""});
  return table(rows);
}

}  // namespace

const char* run_name(std::size_t place) { return place == 0 ? "Run A" : "Run B"; }

std::string to_html(const std::vector<trace::Trace>& traces,
                    const std::vector<std::string>& titles) {
  std::vector<Run> runs;
  runs.reserve(traces.size());
  for (const trace::Trace& each : traces)
    runs.push_back({each, summarize(each), traces.size() > 1 ? run_name(runs.size()) : ""});

  std::string html = kHead + Svg::style() + "</style>\n</head>\n<body>\n<h1>gst-jit report</h1>\n";
  if (runs.size() == 1) {
    html += overview(runs[0], titles[0]) + draw_charts(runs) + details(runs[0]);
  } else {
    html += comparison(runs[0], runs[1]) + draw_charts(runs);
    for (std::size_t i = 0; i < runs.size(); ++i)
      html += tag("h2", runs[i].name) + overview(runs[i], titles[i]) + details(runs[i]);
  }
  return html + "</body>\n</html>\n";
}

}  // namespace jit::tool
