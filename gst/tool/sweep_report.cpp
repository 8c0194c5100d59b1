// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/tool/sweep_report.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <iomanip>
#include <sstream>

#include "gst/jit/internal/handles.hpp"

namespace jit::tool {
namespace {

using sweep::Interval;

template <class Items, class Format>
std::string joined(const Items& items, const char* separator, Format format) {
  std::string text;
  for (const auto& item : items) text += (text.empty() ? "" : separator) + format(item);
  return text;
}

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

std::string json_string(const std::string& text) {
  const StringPtr valid(g_utf8_make_valid(text.c_str(), -1));
  std::ostringstream quoted;
  quoted << '"' << std::hex << std::setfill('0');
  for (const char each : std::string_view(valid.get())) {
    if (g_ascii_iscntrl(each)) {
      quoted << "\\u" << std::setw(4) << static_cast<int>(each);
    } else {
      quoted << (each == '"' || each == '\\' ? "\\" : "") << each;
    }
  }
  return quoted.str() + '"';
}

std::string json_number(std::optional<double> value) {
  if (!value || !std::isfinite(*value)) return "null";
  std::ostringstream text;
  text << *value;
  return text.str();
}

std::string json_range(const std::optional<Interval>& range) {
  if (!range) return "null";
  return R"({"from_fps": )" + json_number(range->from) + R"(, "to_fps": )" +
         json_number(range->to) + "}";
}

std::string json_fields(const sweep::Reading& reading) {
  return R"("throughput_fps": )" + json_number(reading.throughput) + R"(, "queuing_ms": )" +
         json_number(in_ms(reading.queuing)) + R"(, "processing_ms": )" +
         json_number(in_ms(reading.processing)) + R"(, "latency_ms": )" +
         json_number(in_ms(reading.latency()));
}

std::string json_step(const sweep::Step& step) {
  const auto sink = [](const sweep::Reading& each) { return "{" + json_fields(each) + "}"; };
  return "\n    {\"input_fps\": " + json_number(step.rate) + R"(, "range": )" +
         json_string(name_of(step.range)) + ", " + json_fields(step.overall) +
         ",\n     \"sinks\": [" + joined(step.sinks, ", ", sink) + "]}";
}

std::string json_input(const Report::Input& input) {
  return "\n    {\"element\": " + json_string(input.name) + R"(, "frames": )" +
         std::to_string(input.frames) + R"(, "caps": )" +
         (input.caps.empty() ? "null" : json_string(input.caps)) + "}";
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
  if (!report.inputs.empty()) {
    text += "Measured from    " +
            joined(report.inputs, ", ", [](const auto& input) { return input.name; }) + "\n";
  }
  return text + "Peak throughput  " + describe_peak(report) +  //
         "\nTrough latency   " + describe_trough(report) +     //
         "\nIdling           " + describe_range(findings.idling) + "\nWorking          " +
         describe_range(findings.working) + "\nOverload         " +
         describe_range(findings.overload) + "\n";
}

std::string to_json(const Report& report) {
  const sweep::Findings& findings = report.findings;
  const auto trough = findings.trough_latency;
  std::ostringstream json;
  json << "{\n  \"version\": 1"
       << ",\n  \"pipeline\": " << json_string(report.pipeline)
       << ",\n  \"complete\": " << (report.complete ? "true" : "false")
       << ",\n  \"peak_throughput_fps\": " << json_number(findings.peak_throughput)
       << ",\n  \"trough_latency_ms\": " << (trough ? json_number(in_ms(*trough)) : "null")
       << ",\n  \"ranges\": {"
       << "\n    \"idling\": " << json_range(findings.idling)
       << ",\n    \"working\": " << json_range(findings.working)
       << ",\n    \"overload\": " << json_range(findings.overload) << "\n  }"
       << ",\n  \"inputs\": [" << joined(report.inputs, ",", json_input) << "\n  ]"
       << ",\n  \"sinks\": [" << joined(report.sinks, ", ", json_string) << "]"
       << ",\n  \"steps\": [" << joined(findings.steps, ",", json_step) << "\n  ]\n}\n";
  return json.str();
}

}  // namespace jit::tool
