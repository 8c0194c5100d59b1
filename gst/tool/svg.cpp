// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/tool/svg.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <iomanip>

#include "gst/base/text.hpp"

namespace jit::tool {
namespace {

constexpr std::size_t kColours = 8;
constexpr double kArrowhead = 6;
// A wide drawing shrinks only as far as it can be read, and then scrolls.
constexpr double kLeastZoom = 0.7;

constexpr double kTicks = 5;
constexpr double kLeastRange = 0.001;

std::ostream& operator<<(std::ostream& out, Svg::Point point) {
  return out << point.x << ',' << point.y;
}

std::string tooltip(const std::string& tip) {
  return tip.empty() ? "" : "<title>" + xml_escaped(tip) + "</title>";
}

double round_step(double least) {
  constexpr std::array kDigits{1.0, 2.0, 5.0, 10.0};
  const double power = std::pow(kDigits.back(), std::floor(std::log10(least)));
  for (const double digit : kDigits) {
    if (digit * power >= least) return digit * power;
  }
  return least;
}

}  // namespace

Svg::Svg(double width, double height, const std::string& label)
    : size_{width, height}, label_(xml_escaped(label)) {
  svg_ << std::fixed << std::setprecision(1);
}

std::string Svg::style() {
  return R"(svg { display: block; font-size: 12px; fill: currentColor }
svg text { pointer-events: none }
.middle { text-anchor: middle } .end { text-anchor: end }
.strong { font-weight: 600 } .small { font-size: 10px }
.faint { color: #626c79 } .bad { color: #c0281e } .warning { color: #a35200 }
.element { fill: #f5f7fa; stroke: #aab3bf }
.element.bottleneck { fill: #fdeceb; stroke: #c0281e; stroke-width: 2 }
.link { color: #7c8794 } .link path { fill: none; stroke: currentColor; stroke-width: 2 }
.grid { stroke: #000; stroke-opacity: 0.12 }
.curve { fill: none; stroke: currentColor; stroke-width: 2.5; stroke-linecap: round;
         stroke-linejoin: round }
.dashed { stroke-dasharray: 7 6 } .dot { stroke-width: 7; stroke-dasharray: none }
.wide { stroke-width: 5 } .wide.dot { stroke-width: 11 } .mark { stroke: #222 }
.paper { fill: #fff } .idling { fill: #e4f3e1 } .working { fill: #fdf1cf }
.overload { fill: #fbe1de }
.c0 { color: #1b5fa8 } .c1 { color: #e07b00 } .c2 { color: #1d9468 } .c3 { color: #b1479b }
.c4 { color: #4fb0e0 } .c5 { color: #7a5230 } .c6 { color: #b5a000 } .c7 { color: #4b5563 }
)";
}

std::string Svg::element(const std::string& attributes, const std::string& prologue) const {
  return "<svg role='img' aria-label='" + label_ + "' viewBox='0 0 " + number_text(size_.x) + ' ' +
         number_text(size_.y) + "' " + attributes + ">\n" + prologue + svg_.str() + "</svg>\n";
}

std::string Svg::for_page() const {
  return element("style='max-width:" + number_text(size_.x) +
                     "px;min-width:" + number_text(size_.x * kLeastZoom) + "px'",
                 "");
}

std::string Svg::as_file() const {
  return element("xmlns='http://www.w3.org/2000/svg' font-family='sans-serif' width='" +
                     number_text(size_.x) + "' height='" + number_text(size_.y) + "'",
                 "<style>\n" + style() + "</style>\n");
}

void Svg::text(Point at, const std::string& words, const std::string& classes) {
  svg_ << "<text x='" << at.x << "' y='" << at.y << "' class='" << classes << "'>"
       << xml_escaped(words) << "</text>\n";
}

void Svg::box(Point corner, Point size, const std::string& classes, const std::string& tip) {
  svg_ << "<rect x='" << corner.x << "' y='" << corner.y << "' width='" << size.x << "' height='"
       << size.y << "' class='" << classes << "'>" << tooltip(tip) << "</rect>\n";
}

void Svg::line(const std::vector<Point>& points, const std::string& classes) {
  if (points.empty()) return;
  svg_ << "<path class='" << classes << (points.size() == 1 ? " dot" : "") << "' d='M"
       << points.front();
  for (const Point point : points) svg_ << 'L' << point;
  svg_ << "'/>\n";
}

void Svg::arrow(Point from, Point to, const std::string& tip) {
  const Point neck{to.x - kArrowhead, to.y};
  const double middle = (from.x + neck.x) / 2;
  svg_ << "<g class='link'>" << tooltip(tip) << "<path d='M" << from << 'C' << Point{middle, from.y}
       << ' ' << Point{middle, to.y} << ' ' << neck << "'/><polygon points='" << to << ' '
       << Point{neck.x, to.y - 4} << ' ' << Point{neck.x, to.y + 4} << "'/></g>\n";
}

Scale::Scale(double most, double from_pixel, double to_pixel)
    : step_(round_step(std::max(most, kLeastRange) / kTicks)),
      end_(step_ * std::ceil(std::max(most, kLeastRange) / step_)),
      from_(from_pixel),
      to_(to_pixel) {}

double Scale::pixel(double value) const {
  return std::lerp(from_, to_, std::clamp(value / end_, 0.0, 1.0));
}

std::vector<double> Scale::ticks() const {
  std::vector<double> values;
  for (long i = 0; i <= std::lround(end_ / step_); ++i)
    values.push_back(static_cast<double>(i) * step_);
  return values;
}

std::string number_text(double value) {
  return (std::ostringstream() << std::setprecision(8) << value).str();
}

std::string colour(std::size_t number) { return "c" + std::to_string(number % kColours); }

std::string key(const std::string& classes, const std::string& words) {
  return "<span class='key'><i class='" + classes + "'></i>" + xml_escaped(words) + "</span>\n";
}

}  // namespace jit::tool
