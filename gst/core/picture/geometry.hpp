// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// Where a picture, and what has been found in it, lies after crops, scaling, borders and flips.

#include <optional>
#include <vector>

namespace jit::picture {

struct Size {
  int width = 0;
  int height = 0;

  bool operator==(const Size&) const = default;
};

/// In pixels, from the top left corner of a frame.
struct Rect {
  int x = 0;
  int y = 0;
  int width = 0;
  int height = 0;

  static Rect of(Size size) { return {0, 0, size.width, size.height}; }
  [[nodiscard]] Size size() const { return {width, height}; }
  [[nodiscard]] bool empty() const { return width <= 0 || height <= 0; }
  bool operator==(const Rect&) const = default;
};

/// In shares of the picture's width and height, so that it holds at any size.
struct Box {
  double x = 0;
  double y = 0;
  double width = 0;
  double height = 0;
};

/// Empty if the two share no pixel.
Rect intersection(const Rect& a, const Rect& b);

/// The largest area in the middle of `frame` that is `shape` times as wide as high, counted in the
/// frame's pixels. Its corner lies on multiples of `grid`. A border of one pixel is left out.
Rect letterbox(double shape, Size frame, Size grid = {1, 1});

/// The area `from` of one frame shows the same as the area `to` of another. Neither is empty.
struct Placement {
  Rect from;
  Rect to;

  /// Where a box of the first frame lies in the second, cut to `to`. It keeps at least one pixel
  /// each way. Nothing if it lies outside `from`.
  [[nodiscard]] std::optional<Rect> move(const Rect& box) const;
};

/// Where the points of one picture lie in another, in shares of their widths and heights.
struct Mapping {
  /// From `at` to `offset + scale × at`. A negative scale mirrors.
  struct Axis {
    double scale = 1;
    double offset = 0;

    bool operator==(const Axis&) const = default;
  };

  bool transposes = false;  ///< x and y change places first, as they do in a quarter turn.
  Axis x = {};
  Axis y = {};

  /// The whole picture goes to that area of a frame. The area of a crop reaches beyond the frame.
  static Mapping onto(const Rect& area, Size frame);
  /// One of the eight flips and turns. A clockwise quarter turn is (true, true, false).
  static constexpr Mapping flip(bool transposes, bool mirrors_x, bool mirrors_y) {
    return {transposes, mirrors_x ? Axis{-1, 1} : Axis{}, mirrors_y ? Axis{-1, 1} : Axis{}};
  }

  [[nodiscard]] Mapping then(const Mapping& next) const;
  [[nodiscard]] Mapping inverse() const;
  [[nodiscard]] Box move(const Box& box) const;
  bool operator==(const Mapping&) const = default;
};

/// How a picture has been made of an earlier one. A shape is a width over a height, as displayed.
struct Framing {
  double shape = 1;  ///< The earlier picture's.
  /// That of the frame into which a broker has first fitted it, or else `shape`. A broker fits what
  /// is visible, so under a crop meta its borders are not those that `mapping` has from the caps.
  double fitted_shape = shape;
  Mapping mapping = {};

  /// From this picture to another that has been made of the same. If the two disagree on its shape,
  /// this one is taken to have borders around the other's.
  [[nodiscard]] Mapping to(const Framing& other) const;
  bool operator==(const Framing&) const = default;
};

/// The sizes between `from` and `to`, largest first, at which no step reduces a side by more than
/// 4. Every step but the first is by exactly 1, 2 or 4. From 1920 to 16 they are 512, 256 and 64.
std::vector<Size> reduction_steps(Size from, Size to);

}  // namespace jit::picture
