// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/tool/plot.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <sstream>

#include "gst/base/text.hpp"

namespace jit::tool {
namespace {

using sweep::Range;
using sweep::Step;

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

constexpr std::array kRangeColours{"#e4f3e1", "#fdf1cf", "#fbe1de"};
constexpr const char* kBlue = "#1b5fa8";
constexpr const char* kOrange = "#c25b00";
constexpr const char* kPurple = "#8552a8";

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
  const char* colour;
  std::function<double(const Step&)> value;
};

class Drawing {
 public:
  explicit Drawing(const sweep::Findings& findings)
      : findings_(&findings),
        rates_(std::min(findings.steps.front().rate, findings.overload.value_or(kNone).from),
               findings.steps.back().rate, kLeft, kRight) {}

  [[nodiscard]] std::string str() const { return svg_.str(); }

  void text(double x, double y, const std::string& words, const char* anchor = "start",
            const char* colour = "#222") {
    svg_ << "<text x='" << x << "' y='" << y << "' text-anchor='" << anchor << "' fill='" << colour
         << "'>" << xml_escaped(shortened(words, kLongestTitle)) << "</text>\n";
  }

  /// The last curve is the main one. `mark` is drawn as a dashed line.
  void panel(double top, const char* title, const std::vector<Curve>& curves,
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
    if (mark)
      line(kLeft, axis.pixel(*mark), kRight, axis.pixel(*mark),
           "stroke='#222' stroke-dasharray='5 4'");
    text(kLeft, top - kLine / 2, title);
    double legend = kRight;
    for (const Curve& curve : curves) {
      // The main curve often lies on another, which then shows around it.
      trace(curve, axis, &curve == &curves.back() ? 2 : 4);
      if (curves.size() > 1)
        text(legend, top - kLine / 2, std::string("● ") + curve.name, "end", curve.colour);
      legend -= kLegendEntry;
    }
  }

  void key(double y) {
    double x = kRight - 3 * kLegendEntry;
    for (const Range range : {Range::kIdling, Range::kWorking, Range::kOverload}) {
      box(x + kLine, y - kLine * 2 / 3, kLine, kLine * 3 / 4, range);
      text(x + 2 * kLine + 4, y, name_of(range));
      x += kLegendEntry;
    }
  }

 private:
  static constexpr sweep::Interval kNone{HUGE_VAL, {}};

  void line(double x1, double y1, double x2, double y2, const char* style) {
    svg_ << "<path d='M" << x1 << ' ' << y1 << 'L' << x2 << ' ' << y2 << "' " << style << "/>\n";
  }

  void box(double x, double y, double width, double height, Range range) {
    svg_ << "<rect x='" << x << "' y='" << y << "' width='" << width << "' height='" << height
         << "' fill='" << kRangeColours.at(static_cast<std::size_t>(range)) << "'/>\n";
  }

  void shade(double top, const std::optional<sweep::Interval>& rates, Range range) {
    if (!rates) return;
    // Only overload is sure to go on past the last step.
    const double end = range == Range::kOverload ? HUGE_VAL : findings_->steps.back().rate;
    const double left = rates_.pixel(rates->from);
    box(left, top, rates_.pixel(rates->to.value_or(end)) - left, kPanelHeight, range);
  }

  void grid(double top, const Axis& axis) {
    const char* style = "stroke='#000' stroke-opacity='0.12'";
    const auto label = [](double value) { return (std::ostringstream() << value).str(); };
    for (const double rate : rates_.ticks()) {
      line(rates_.pixel(rate), top, rates_.pixel(rate), top + kPanelHeight, style);
      text(rates_.pixel(rate), top + kPanelHeight + kLine - 2, label(rate), "middle");
    }
    for (const double value : axis.ticks()) {
      line(kLeft, axis.pixel(value), kRight, axis.pixel(value), style);
      text(kLeft - 4, axis.pixel(value) + 4, label(value), "end");
    }
  }

  void trace(const Curve& curve, const Axis& axis, int width) {
    std::ostringstream points;
    for (const Step& step : findings_->steps) {
      const double x = rates_.pixel(step.rate);
      const double y = axis.pixel(curve.value(step));
      points << x << ',' << y << ' ';
      svg_ << "<circle cx='" << x << "' cy='" << y << "' r='" << width + 1 << "' fill='"
           << curve.colour << "'/>\n";
    }
    svg_ << "<polyline points='" << points.str() << "' fill='none' stroke-width='" << width
         << "' stroke='" << curve.colour << "'/>\n";
  }

  const sweep::Findings* findings_;
  Axis rates_;
  std::ostringstream svg_;
};

}  // namespace

std::string to_svg(const Report& report) {
  const sweep::Findings& findings = report.findings;
  Drawing drawing(findings);
  drawing.text(kLine, kLine + 4, report.pipeline, "start", "#666");
  drawing.text(kLine, 2 * kLine + 8, "Peak throughput " + describe_peak(report));
  drawing.text(kLine, 3 * kLine + 8, "Trough latency " + describe_trough(report));
  if (!report.complete) drawing.text(kRight, 3 * kLine + 8, "The sweep was cut short", "end");
  drawing.key(kUpperPanel - kLine / 2);
  drawing.panel(kUpperPanel, "Throughput (fps)",
                {{"throughput", kBlue, [](const Step& step) { return step.overall.throughput; }}},
                findings.peak_throughput);
  const auto trough = findings.trough_latency;
  drawing.panel(
      kLowerPanel, "Latency (ms)",
      {{"queuing", kOrange, [](const Step& step) { return in_ms(step.overall.queuing); }},
       {"processing", kPurple, [](const Step& step) { return in_ms(step.overall.processing); }},
       {"overall", kBlue, [](const Step& step) { return in_ms(step.overall.latency()); }}},
      trough ? std::optional(in_ms(*trough)) : std::nullopt);
  drawing.text((kLeft + kRight) / 2, kHeight - kLine, "Input rate (fps)", "middle");

  std::ostringstream page;
  page << "<svg xmlns='http://www.w3.org/2000/svg' width='" << kWidth << "' height='" << kHeight
       << "' viewBox='0 0 " << kWidth << ' ' << kHeight
       << "' font-family='sans-serif' font-size='12'>\n"
       << "<rect width='100%' height='100%' fill='#fff'/>\n"
       << drawing.str() << "</svg>\n";
  return page.str();
}

}  // namespace jit::tool
