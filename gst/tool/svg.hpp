// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <sstream>
#include <string>
#include <vector>

namespace jit::tool {

/// A drawing. style() gives the classes their looks. All `words` and `tip`s are plain text.
class Svg {
 public:
  struct Point {
    double x, y;
  };

  Svg(double width, double height, const std::string& label);

  void text(Point at, const std::string& words, const std::string& classes = "");
  void box(Point corner, Point size, const std::string& classes, const std::string& tip = "");
  /// A single point shows as a dot.
  void line(const std::vector<Point>& points, const std::string& classes);
  /// Leaves and arrives level, with an arrowhead.
  void arrow(Point from, Point to, const std::string& tip);

  /// For an HTML page that has style() in its style sheet.
  [[nodiscard]] std::string for_page() const;
  [[nodiscard]] std::string as_file() const;
  static std::string style();

 private:
  [[nodiscard]] std::string element(const std::string& attributes,
                                    const std::string& prologue) const;

  Point size_;
  std::string label_;
  std::ostringstream svg_;
};

/// A linear scale from zero to a round number.
class Scale {
 public:
  Scale(double most, double from_pixel, double to_pixel);

  [[nodiscard]] double pixel(double value) const;
  [[nodiscard]] std::vector<double> ticks() const;

 private:
  double step_, end_, from_, to_;
};

/// With no more digits than it needs, as for a tick.
std::string number_text(double value);
/// The class of the nth colour.
std::string colour(std::size_t number);
/// An entry of a legend.
std::string key(const std::string& classes, const std::string& words);

}  // namespace jit::tool
