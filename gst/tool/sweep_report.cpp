// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/tool/sweep_report.hpp"

#include <array>
#include <iomanip>
#include <sstream>

#include "gst/tool/json.hpp"

namespace jit::tool {
namespace {

using sweep::Interval;

std::string describe_range(const std::optional<Interval>& range) {
  if (!range) return "not seen";
  if (!range->to)
    return range->from > 0 ? "above " + figure(range->from) + " fps" : "at every rate tried";
  if (range->from >= *range->to) return "too narrow to see";
  return (range->from > 0 ? figure(range->from) : "up") + " to " + figure(*range->to) + " fps";
}

std::string table_row(const std::vector<std::string>& figures, const std::string& remark) {
  constexpr int kColumn = 12;
  std::ostringstream row;
  for (const std::string& each : figures) row << std::setw(kColumn) << each;
  return row.str() + (remark.empty() ? "" : "  " + remark) + "\n";
}

Json range_json(const std::optional<Interval>& range) {
  return range ? Json{{"from_fps", range->from}, {"to_fps", json_or_null(range->to)}} : Json();
}

Json reading_json(const sweep::Reading& reading) {
  return {{"throughput_fps", reading.throughput},
          {"queuing_ms", in_ms(reading.queuing)},
          {"processing_ms", in_ms(reading.processing)},
          {"latency_ms", in_ms(reading.latency())}};
}

Json step_json(const sweep::Step& step) {
  Json json{{"input_fps", step.rate}, {"range", name_of(step.range)}};
  json.update(reading_json(step.overall));
  json["sinks"] = Json::array();
  for (const sweep::Reading& sink : step.sinks) json["sinks"].push_back(reading_json(sink));
  return json;
}

}  // namespace

const char* name_of(sweep::Range range) {
  constexpr std::array kNames{"idling", "working", "overload"};
  return kNames.at(static_cast<std::size_t>(range));
}

std::string describe_peak(const Report& report) {
  const sweep::Findings& findings = report.findings;
  if (findings.steps.empty()) return "unknown";
  const sweep::Step& last = findings.steps.back();
  if (!findings.peak_throughput)
    return "unknown: overload was not reached at " + figure(last.rate) + " fps";
  return figure(*findings.peak_throughput) + " fps" +
         (report.sinks.size() > 1 ? ", limited at " + report.sinks[last.slowest_sink] : "");
}

std::string describe_trough(const Report& report) {
  if (const auto trough = report.findings.trough_latency) return figure(in_ms(*trough)) + " ms";
  return report.findings.steps.empty() ? "unknown" : "unknown: every step was overloaded";
}

std::string to_table(const Report& report) {
  const sweep::Findings& findings = report.findings;
  std::string text =
      table_row({"input rate", "throughput", "queuing", "processing", "latency"}, "range") +
      table_row({"fps", "fps", "ms", "ms", "ms"}, "");
  for (const sweep::Step& step : findings.steps) {
    const sweep::Reading& reading = step.overall;
    text +=
        table_row({figure(step.rate), figure(reading.throughput), figure(in_ms(reading.queuing)),
                   figure(in_ms(reading.processing)), figure(in_ms(reading.latency()))},
                  name_of(step.range));
  }
  text += "\n";
  if (!report.complete) text += "The sweep was cut short, so these figures are provisional.\n";
  std::string inputs;
  for (const Report::Input& input : report.inputs)
    inputs += (inputs.empty() ? "" : ", ") + input.name;
  if (!inputs.empty()) text += "Measured from    " + inputs + "\n";
  return text + "Peak throughput  " + describe_peak(report) +  //
         "\nTrough latency   " + describe_trough(report) +     //
         "\nIdling           " + describe_range(findings.idling) + "\nWorking          " +
         describe_range(findings.working) + "\nOverload         " +
         describe_range(findings.overload) + "\n";
}

std::string to_json(const Report& report) {
  const sweep::Findings& findings = report.findings;
  Json json{{"version", kJsonVersion},
            {"pipeline", report.pipeline},
            {"complete", report.complete},
            {"peak_throughput_fps", json_or_null(findings.peak_throughput)},
            {"trough_latency_ms", json_ms(findings.trough_latency)},
            {"ranges",
             {{"idling", range_json(findings.idling)},
              {"working", range_json(findings.working)},
              {"overload", range_json(findings.overload)}}},
            {"inputs", Json::array()},
            {"sinks", report.sinks},
            {"steps", Json::array()}};
  for (const Report::Input& input : report.inputs) {
    json["inputs"].push_back(
        {{"element", input.name}, {"frames", input.frames}, {"caps", json_or_null(input.caps)}});
  }
  for (const sweep::Step& step : findings.steps) json["steps"].push_back(step_json(step));
  return json_text(json);
}

}  // namespace jit::tool
