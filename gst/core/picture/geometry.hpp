// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// Where a picture, and what has been found in it, lies after cropping, scaling and borders.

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

/// The sizes between `from` and `to`, largest first, at which no step reduces a side by more than
/// 4. Every step but the first is by exactly 1, 2 or 4. From 1920 to 16 they are 512, 256 and 64.
std::vector<Size> reduction_steps(Size from, Size to);

}  // namespace jit::picture
