// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/core/picture/geometry.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>

namespace jit::picture {
namespace {

// One side of a rectangle, in numbers that no sum of two ints overflows.
struct Span {
  std::int64_t start;
  std::int64_t length;

  [[nodiscard]] std::int64_t end() const { return start + length; }
};

Span across(const Rect& rect) { return {rect.x, rect.width}; }
Span down(const Rect& rect) { return {rect.y, rect.height}; }

Rect rect_of(Span x, Span y) {
  return {static_cast<int>(x.start), static_cast<int>(y.start), static_cast<int>(x.length),
          static_cast<int>(y.length)};
}

Span overlap(Span a, Span b) {
  const std::int64_t start = std::max(a.start, b.start);
  return {start, std::max<std::int64_t>(std::min(a.end(), b.end()) - start, 0)};
}

// Both ends are rounded, rather than the length, so that boxes that touch still do.
std::optional<Span> move_span(Span box, Span from, Span to) {
  const Span seen = overlap({box.start, std::max<std::int64_t>(box.length, 1)}, from);
  if (seen.length == 0) return std::nullopt;
  const auto place = [&](std::int64_t at) {
    return to.start + ((at - from.start) * to.length + from.length / 2) / from.length;
  };
  const std::int64_t start = std::min(place(seen.start), to.end() - 1);
  return Span{start, box.length > 0 ? std::max<std::int64_t>(place(seen.end()) - start, 1) : 0};
}

// A picture in the middle of a frame that it fills one way.
Mapping fitting(double shape, double frame_shape) {
  const auto centred = [](double share) { return Mapping::Axis{share, (1 - share) / 2}; };
  return {false, centred(std::min(shape / frame_shape, 1.0)),
          centred(std::min(frame_shape / shape, 1.0))};
}

}  // namespace

Rect intersection(const Rect& a, const Rect& b) {
  return rect_of(overlap(across(a), across(b)), overlap(down(a), down(b)));
}

Rect letterbox(double shape, Size frame, Size grid) {
  const auto centre = [](int side, double wanted, int step) {
    const auto rounded = static_cast<int>(std::lround(std::min<double>(wanted, side)));
    const int length = side - rounded <= 1 ? side : std::max(rounded, 1);
    return Span{std::int64_t{(side - length) / 2 / step} * step, length};
  };
  return rect_of(centre(frame.width, frame.height * shape, grid.width),
                 centre(frame.height, frame.width / shape, grid.height));
}

std::optional<Rect> Placement::move(const Rect& box) const {
  const std::optional<Span> x = move_span(across(box), across(from), across(to));
  const std::optional<Span> y = move_span(down(box), down(from), down(to));
  return x && y ? std::optional(rect_of(*x, *y)) : std::nullopt;
}

Mapping Mapping::onto(const Rect& area, Size frame) {
  return {false,
          {1.0 * area.width / frame.width, 1.0 * area.x / frame.width},
          {1.0 * area.height / frame.height, 1.0 * area.y / frame.height}};
}

Mapping Mapping::then(const Mapping& next) const {
  const auto both = [](Axis first, Axis second) {
    return Axis{second.scale * first.scale, second.offset + second.scale * first.offset};
  };
  return {transposes != next.transposes, both(next.transposes ? y : x, next.x),
          both(next.transposes ? x : y, next.y)};
}

Mapping Mapping::inverse() const {
  const auto back = [](Axis axis) { return Axis{1 / axis.scale, -axis.offset / axis.scale}; };
  return {transposes, back(transposes ? y : x), back(transposes ? x : y)};
}

Box Mapping::move(const Box& box) const {
  const auto side = [](Axis axis, double start, double length) {
    const double moved = axis.scale * length;
    return std::pair(axis.offset + axis.scale * start + std::min(moved, 0.0), std::abs(moved));
  };
  const Box turned = transposes ? Box{box.y, box.x, box.height, box.width} : box;
  const auto [left, width] = side(x, turned.x, turned.width);
  const auto [top, height] = side(y, turned.y, turned.height);
  return {left, top, width, height};
}

Mapping Framing::to(const Framing& other) const {
  return mapping.inverse()
      .then(fitting(shape, fitted_shape))
      .then(fitting(other.shape, fitted_shape).inverse())
      .then(other.mapping);
}

std::vector<Size> reduction_steps(Size from, Size to) {
  constexpr int kLargestRatio = 4;
  const auto before = [](int source, int side) {
    const double ratio = 1.0 * source / side;
    if (ratio <= kLargestRatio) return side;
    return side * (ratio > 2 * kLargestRatio ? kLargestRatio : 2);
  };
  std::vector<Size> steps;
  for (Size size = to;;) {
    const Size larger{before(from.width, size.width), before(from.height, size.height)};
    if (larger == size) return steps;
    size = larger;
    steps.insert(steps.begin(), size);
  }
}

}  // namespace jit::picture
