// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/tool/page/svg.hpp"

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

Svg::Svg(double width, double height, const std::string& label) {
  svg_ << std::fixed << std::setprecision(1) << "<svg role='img' aria-label='" << xml_escaped(label)
       << "' viewBox='0 0 " << width << ' ' << height << "' style='max-width:" << width
       << "px;min-width:" << width * kLeastZoom << "px'>\n";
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

std::string Scale::label(double tick) {
  return (std::ostringstream() << std::setprecision(8) << tick).str();
}

std::string colour(std::size_t number) { return "c" + std::to_string(number % kColours); }

std::string key(const std::string& classes, const std::string& words) {
  return "<span class='key'><i class='" + classes + "'></i>" + xml_escaped(words) + "</span>\n";
}

}  // namespace jit::tool
