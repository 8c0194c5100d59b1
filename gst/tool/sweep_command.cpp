// SPDX-License-Identifier: LGPL-2.1-or-later

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <iomanip>
#include <iostream>
#include <sstream>

#include "gst/base/text.hpp"
#include "gst/runtime/graph/secrets.hpp"
#include "gst/tool/json.hpp"
#include "gst/tool/launch.hpp"
#include "gst/tool/options.hpp"
#include "gst/tool/svg.hpp"
#include "gst/tool/sweep_runner.hpp"
#include "gst/tracer/output.hpp"

namespace jit::tool {
namespace {

using sweep::Interval;
using sweep::Range;
using sweep::Step;

constexpr Duration kDefaultStepTime = 1500ms;
// A step keeps a record of each frame, so neither its length nor its rate can be unbounded.
constexpr double kLeastValue = 0.01;
constexpr double kLongestStep = 600;
constexpr double kHighestRate = 1'000'000;

struct SweepSettings {
  std::string pipeline;
  bool json = false;
  std::optional<std::string> plot;
  Duration step_time;
  sweep::Limits limits{};
};

SweepSettings parse_options(const Words& words) {
  const Options given(words, {"json"}, {"plot", "step-time", "min-rate", "max-rate"});
  SweepSettings options{
      given.pipeline(), given.has("json"), given.text("plot"),
      given.seconds("step-time", kLeastValue, kLongestStep).value_or(kDefaultStepTime)};
  const std::optional<double> lowest = given.number("min-rate", kLeastValue, kHighestRate);
  const std::optional<double> highest = given.number("max-rate", kLeastValue, kHighestRate);
  if (options.pipeline.empty()) throw UsageError("");
  // A default gives way to the limit that the user has set.
  sweep::Limits& limits = options.limits;
  limits.lowest = lowest.value_or(std::min(limits.lowest, highest.value_or(limits.lowest)));
  limits.highest = highest.value_or(std::max(limits.highest, limits.lowest));
  if (limits.lowest > limits.highest) throw UsageError("--min-rate is above --max-rate.");
  return options;
}

struct Report {
  std::string pipeline;
  std::vector<Sample::Input> inputs;
  std::vector<std::string> sinks;
  sweep::Findings findings;
  bool complete = false;
};

const char* name_of(sweep::Range range) {
  constexpr std::array kNames{"idling", "working", "overload"};
  return kNames.at(static_cast<std::size_t>(range));
}

// These two give the figure with its unit, or say why it is not known.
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
          {"latency_ms", in_ms(reading.latency())},
          {"staleness_ms", in_ms(reading.staleness.mean)},
          {"staleness_p99_ms", in_ms(reading.staleness.p99)}};
}

Json step_json(const sweep::Step& step) {
  Json json{{"input_fps", step.rate}, {"range", name_of(step.range)}};
  json.update(reading_json(step.overall));
  json["sinks"] = Json::array();
  for (const sweep::Reading& sink : step.sinks) json["sinks"].push_back(reading_json(sink));
  return json;
}

// The page, in pixels.
constexpr double kWidth = 760;
constexpr double kHeight = 630;
constexpr double kLeft = 70;
constexpr double kRight = 736;
constexpr double kLine = 18;
constexpr double kPanelHeight = 210;
constexpr double kUpperPanel = 110;
constexpr double kLowerPanel = 366;
constexpr double kLegendEntry = 100;
constexpr std::size_t kLongestTitle = 100;

// Logarithmic, as rates and latencies span several orders of magnitude.
class Axis {
 public:
  Axis(double least, double most, double from_pixel, double to_pixel)
      : low_(std::max(least, kFloor) / kMargin),
        high_(std::max(most, kFloor) * kMargin),
        from_(from_pixel),
        to_(to_pixel) {}

  [[nodiscard]] double pixel(double value) const {
    return std::lerp(from_, to_,
                     std::log(std::clamp(value, low_, high_) / low_) / std::log(high_ / low_));
  }

  [[nodiscard]] std::vector<double> ticks() const {
    const bool wide = high_ / low_ > kWideSpan;
    std::vector<double> values;
    for (auto power = std::lround(std::floor(std::log10(low_))); std::pow(kBase, power) <= high_;
         ++power) {
      for (const double digit : kDigits) {
        const double value = digit * std::pow(kBase, power);
        if (value >= low_ && value <= high_ && (digit == 1 || !wide)) values.push_back(value);
      }
    }
    return values;
  }

 private:
  static constexpr double kFloor = 0.001;
  /// Leaves room for a tick even around a single value.
  static constexpr double kMargin = 1.6;
  static constexpr double kBase = 10;
  static constexpr double kWideSpan = 2000;
  static constexpr std::array kDigits{1.0, 2.0, 5.0};

  double low_, high_, from_, to_;
};

struct Curve {
  const char* name;
  const char* classes;
  std::function<double(const Step&)> value;
};

class Panels {
 public:
  Panels(Svg& svg, const sweep::Findings& findings)
      : svg_(&svg),
        findings_(&findings),
        rates_(std::min(findings.steps.front().rate, findings.overload.value_or(kNone).from),
               findings.steps.back().rate, kLeft, kRight) {}

  /// The last curve is the main one. `mark` is drawn as a dashed line.
  void draw(double top, const char* title, const std::vector<Curve>& curves,
            std::optional<double> mark) {
    std::vector<double> values;
    for (const Step& step : findings_->steps) {
      for (const Curve& curve : curves) values.push_back(curve.value(step));
    }
    // A queuing latency near zero would squeeze all that matters.
    constexpr double kDepth = 10;
    double least = std::ranges::max(values);
    for (const Step& step : findings_->steps) least = std::min(least, curves.back().value(step));
    const Axis axis(std::max(std::ranges::min(values), least / kDepth), std::ranges::max(values),
                    top + kPanelHeight, top);

    shade(top, findings_->idling, Range::kIdling);
    shade(top, findings_->working, Range::kWorking);
    shade(top, findings_->overload, Range::kOverload);
    grid(top, axis);
    if (mark) svg_->line({{kLeft, axis.pixel(*mark)}, {kRight, axis.pixel(*mark)}}, "mark dashed");
    svg_->text({kLeft, top - kLine / 2}, title);
    double legend = kRight;
    for (const Curve& curve : curves) {
      // The main curve often lies on another, which then shows around it.
      trace(curve, axis, &curve == &curves.back() ? "curve " : "curve wide ");
      if (curves.size() > 1)
        svg_->text({legend, top - kLine / 2}, std::string("● ") + curve.name,
                   std::string("end ") + curve.classes);
      legend -= kLegendEntry;
    }
  }

 private:
  static constexpr sweep::Interval kNone{HUGE_VAL, {}};

  void shade(double top, const std::optional<sweep::Interval>& rates, Range range) {
    if (!rates) return;
    // Only overload is sure to go on past the last step.
    const double end = range == Range::kOverload ? HUGE_VAL : findings_->steps.back().rate;
    const double left = rates_.pixel(rates->from);
    svg_->box({left, top}, {rates_.pixel(rates->to.value_or(end)) - left, kPanelHeight},
              name_of(range));
  }

  void grid(double top, const Axis& axis) {
    const double bottom = top + kPanelHeight;
    for (const double rate : rates_.ticks()) {
      svg_->line({{rates_.pixel(rate), top}, {rates_.pixel(rate), bottom}}, "grid");
      svg_->text({rates_.pixel(rate), bottom + kLine - 2}, number_text(rate), "middle");
    }
    for (const double value : axis.ticks()) {
      svg_->line({{kLeft, axis.pixel(value)}, {kRight, axis.pixel(value)}}, "grid");
      svg_->text({kLeft - 4, axis.pixel(value) + 4}, number_text(value), "end");
    }
  }

  void trace(const Curve& curve, const Axis& axis, const std::string& classes) {
    std::vector<Svg::Point> points;
    for (const Step& step : findings_->steps) {
      points.push_back({rates_.pixel(step.rate), axis.pixel(curve.value(step))});
      svg_->line({points.back()}, classes + curve.classes);
    }
    svg_->line(points, classes + curve.classes);
  }

  Svg* svg_;
  const sweep::Findings* findings_;
  Axis rates_;
};

void draw_ranges_key(Svg& svg, double y) {
  double x = kRight - 3 * kLegendEntry;
  for (const Range range : {Range::kIdling, Range::kWorking, Range::kOverload}) {
    svg.box({x + kLine, y - kLine * 2 / 3}, {kLine, kLine * 3 / 4}, name_of(range));
    svg.text({x + 2 * kLine + 4, y}, name_of(range));
    x += kLegendEntry;
  }
}

std::string to_table(const Report& report) {
  const sweep::Findings& findings = report.findings;
  std::string text = table_row({"input rate", "throughput", "queuing", "processing", "latency",
                                "staleness", "its p99"},
                               "range") +
                     table_row({"fps", "fps", "ms", "ms", "ms", "ms", "ms"}, "");
  for (const sweep::Step& step : findings.steps) {
    const sweep::Reading& reading = step.overall;
    text +=
        table_row({figure(step.rate), figure(reading.throughput), figure(in_ms(reading.queuing)),
                   figure(in_ms(reading.processing)), figure(in_ms(reading.latency())),
                   figure(in_ms(reading.staleness.mean)), figure(in_ms(reading.staleness.p99))},
                  name_of(step.range));
  }
  text += "\n";
  if (!report.complete) text += "The sweep was cut short, so these figures are provisional.\n";
  std::string inputs;
  for (const Sample::Input& input : report.inputs)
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
  for (const Sample::Input& input : report.inputs) {
    json["inputs"].push_back({{"element", input.name},
                              {"frames", input.clip->size()},
                              {"caps", caps_json(input.clip->caps())}});
  }
  for (const sweep::Step& step : findings.steps) json["steps"].push_back(step_json(step));
  return json_text(json);
}

// Throughput and latency over the input rate. The report must have a step.
std::string to_svg(const Report& report) {
  const sweep::Findings& findings = report.findings;
  Svg svg(kWidth, kHeight, "Throughput and latency over the input rate");
  svg.box({0, 0}, {kWidth, kHeight}, "paper");
  svg.text({kLine, kLine + 4}, shortened(report.pipeline, kLongestTitle), "faint");
  svg.text({kLine, 2 * kLine + 8},
           shortened("Peak throughput " + describe_peak(report), kLongestTitle));
  svg.text({kLine, 3 * kLine + 8}, "Trough latency " + describe_trough(report));
  if (!report.complete) svg.text({kRight, 3 * kLine + 8}, "The sweep was cut short", "end");
  draw_ranges_key(svg, kUpperPanel - kLine / 2);
  Panels panels(svg, findings);
  panels.draw(kUpperPanel, "Throughput (fps)",
              {{"throughput", "c0", [](const Step& step) { return step.overall.throughput; }}},
              findings.peak_throughput);
  const auto trough = findings.trough_latency;
  panels.draw(
      kLowerPanel, "Latency (ms)",
      {{"queuing", "c1", [](const Step& step) { return in_ms(step.overall.queuing); }},
       {"processing", "c3", [](const Step& step) { return in_ms(step.overall.processing); }},
       {"staleness", "c2", [](const Step& step) { return in_ms(step.overall.staleness.mean); }},
       {"overall", "c0", [](const Step& step) { return in_ms(step.overall.latency()); }}},
      trough ? std::optional(in_ms(*trough)) : std::nullopt);
  svg.text({(kLeft + kRight) / 2, kHeight - kLine}, "Input rate (fps)", "middle");
  return svg.as_file();
}

// Keeps the report up to date, so that it is of use if this throws.
void sweep_into(Report& report, const SweepSettings& options) {
  g_printerr("Sampling the input\n");
  catch_interruptions();
  SweepRunner runner(options.pipeline);
  report.inputs = runner.sample().inputs;
  std::vector<sweep::Trial> trials;
  while (const std::optional<double> rate = sweep::next_rate(trials, options.limits)) {
    g_printerr("Step %2zu: %6s fps in", trials.size() + 1, figure(*rate).c_str());
    try {
      trials.push_back(runner.measure(*rate, options.step_time));
    } catch (...) {
      g_printerr("\n");
      throw;
    }
    report.sinks = runner.sinks();
    report.findings = sweep::analyse(trials);
    const sweep::Reading& reading =
        std::ranges::find(report.findings.steps, *rate, &sweep::Step::rate)->overall;
    g_printerr(", %6s fps out, latency %s ms\n", figure(reading.throughput).c_str(),
               figure(in_ms(reading.latency())).c_str());
  }
  report.complete = true;
}

void publish_sweep(const Report& report, const SweepSettings& options) {
  std::cout << (options.json ? to_json(report) : to_table(report)) << std::flush;
  if (options.plot && !report.findings.steps.empty())
    trace::save("The plot", *options.plot, to_svg(report));
  if (!std::cout) throw std::runtime_error("The report cannot be written.");
}

int run_sweep(const Words& words) {
  const SweepSettings options = parse_options(words);
  if (options.plot) trace::try_saving("The plot", *options.plot);

  Report report;
  report.pipeline = without_secrets(options.pipeline);
  try {
    sweep_into(report, options);
  } catch (const Interrupted&) {
    publish_sweep(report, options);
    return interruption_code();
  } catch (const std::runtime_error&) {
    if (!report.findings.steps.empty()) publish_sweep(report, options);
    throw;
  }
  publish_sweep(report, options);
  return 0;
}

}  // namespace

const Command kSweep{
    "sweep",
    "usage: gst-jit-1.0 sweep [OPTION...] \"PIPELINE\"\n"
    "\n"
    "Feeds a pipeline at ever higher rates, to find its peak throughput and trough latency.\n"
    "\n"
    "  --json               print JSON in place of the table\n"
    "  --plot FILE.svg      also draw the curves\n"
    "  --step-time SECONDS  measure each rate for at least this long (1.5)\n"
    "  --min-rate FPS       try no lower rate (0.1)\n"
    "  --max-rate FPS       try no higher rate (200000)\n",
    run_sweep};

}  // namespace jit::tool
