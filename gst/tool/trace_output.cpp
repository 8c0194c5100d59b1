// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/tool/trace_output.hpp"

#include <iostream>
#include <stdexcept>

#include "gst/base/text.hpp"
#include "gst/core/analysis/advice.hpp"
#include "gst/tool/json.hpp"
#include "gst/tracer/output.hpp"

namespace jit::tool {
namespace {

using trace::NodeId;
using trace::Summary;
using trace::Trace;

Json element_json(const trace::Node& node, const trace::Reading& reading) {
  return {{"name", node.name},
          {"factory", node.factory},
          {"role", name_of(node.role)},
          {"in", reading.total.in},
          {"out", reading.total.out},
          {"dropped", reading.total.dropped},
          {"fps", reading.rate},
          {"work_ms", json_ms(reading.work)},
          {"wait_ms", json_ms(reading.wait)},
          {"age_ms", json_ms(reading.age)},
          {"busy", reading.load}};
}

Json sink_json(const trace::Node& node, const trace::Reading& reading) {
  return {{"name", node.name},
          {"fps", reading.rate},
          {"age_ms", json_ms(reading.age)},
          {"age_p99_ms", json_ms(node.age_p99)},
          {"age_worst_ms", reading.age ? json_ms(reading.total.worst_age) : Json()},
          {"staleness_ms", node.staleness ? json_ms(node.staleness->mean) : Json()},
          {"staleness_p99_ms", node.staleness ? json_ms(node.staleness->p99) : Json()},
          {"silent_ms", node.silent > 0ns ? json_ms(node.silent) : Json()},
          {"falling_behind", reading.falling_behind}};
}

Json bottleneck_json(const Trace& trace, const Summary& summary) {
  if (!summary.bottleneck) return nullptr;
  const trace::Node& node = trace.nodes[*summary.bottleneck];
  return {{"name", node.name},
          {"pool", summary.full_pool ? Json(summary.full_pool->name) : Json()},
          {"work_ms", json_ms(summary.readings[*summary.bottleneck].work)},
          {"stuck_ms", node.stuck > 0ns ? json_ms(node.stuck) : Json()}};
}

Json figures_json(const Trace& trace, const Summary& summary) {
  Json json{{"duration_s", to_seconds(trace.duration)},
            {"bottleneck", bottleneck_json(trace, summary)},
            {"stalled", summary.stalled ? Json(trace.nodes[*summary.stalled].name) : Json()},
            {"sinks", Json::array()},
            {"elements", Json::array()}};
  for (const NodeId sink : summary.sinks)
    json["sinks"].push_back(sink_json(trace.nodes[sink], summary.readings[sink]));
  for (const NodeId node : summary.order)
    json["elements"].push_back(element_json(trace.nodes[node], summary.readings[node]));
  return json;
}

Json advice_json(const Trace& trace, const trace::Advice& advice) {
  Json edits = Json::array();
  for (const trace::Edit& edit : advice.edits) {
    edits.push_back({{"put", json_or_null(edit.element)},
                     {"place", name_of(edit.place)},
                     {"element", trace.nodes[edit.node].outer_name()}});
  }
  return {{"text", advice.text},
          {"edits", std::move(edits)},
          {"expected_age_ms", json_ms(advice.latency)},
          {"expected_fps", json_or_null(advice.rate)}};
}

Json run_json(const Trace& trace) {
  const Summary summary = summarize(trace);
  Json json{{"pipeline", json_or_null(trace.pipeline)},
            {"complete", trace.complete},
            {"overflowed", trace.overflowed},
            {"warnings", trace.warnings}};
  json.update(figures_json(trace, summary));
  json["processors"] = nullptr;
  if (const auto& load = summary.processors) {
    json["processors"] = {{"count", trace.processors.count},
                          {"busy", load->busy},
                          {"waiting", load->waiting},
                          {"limit", load->limit}};
  }
  json["links"] = Json::array();
  json["advice"] = Json::array();
  for (const trace::Link& link : trace.links) {
    json["links"].push_back({{"from", trace.nodes[link.from].name},
                             {"to", trace.nodes[link.to].name},
                             {"caps", link.caps}});
  }
  for (const trace::Advice& advice : advise(trace, summary))
    json["advice"].push_back(advice_json(trace, advice));
  return json;
}

}  // namespace

std::string top_json(const Trace& trace, std::optional<Duration> time) {
  Json json{{"version", kJsonVersion},
            {"final", !time},
            {"time_s", to_seconds(time.value_or(trace.duration))}};
  json.update(time ? figures_json(trace, summarize(trace)) : run_json(trace));
  return json_text(json, true);
}

std::string report_json(const std::vector<Trace>& runs) {
  Json json{{"version", kJsonVersion}, {"runs", Json::array()}};
  for (const Trace& run : runs) json["runs"].push_back(run_json(run));
  return json_text(json);
}

std::string describe_run(const trace::Trace& trace) {
  const trace::Summary summary = summarize(trace);
  std::string text;
  for (const std::string& line : to_lines(trace, summary)) text += line + "\n";
  for (const trace::Advice& advice : advise(trace, summary))
    text += "\n" + printable(advice.text) + "\n";
  return text;
}

void print(const std::string& text) {
  if (!(std::cout << text << std::flush)) throw std::runtime_error("The output cannot be written.");
}

}  // namespace jit::tool
