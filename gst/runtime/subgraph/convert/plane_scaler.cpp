// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/runtime/subgraph/convert/plane_scaler.hpp"

#include <libyuv/planar_functions.h>
#include <libyuv/scale.h>

#include <cstddef>

namespace jit {

void PlaneScaler::scale(const Plane& from, const Plane& to) {
  if (2 * from.width == 3 * to.width && 2 * from.height == 3 * to.height) {
    scale_to_two_thirds(from, to);
    return;
  }
  libyuv::ScalePlane(from.data, from.stride, from.width, from.height, to.data, to.stride, to.width,
                     to.height, libyuv::kFilterBox);
}

// libyuv has no special case for 1080p to 720p, and its general one takes two pixels at a time. Its
// wide routines do the job if each three pixels are taken for one of RGB, and each two for one of
// UV.
void PlaneScaler::scale_to_two_thirds(const Plane& from, const Plane& to) {
  constexpr int kOneThird = 85;  // Of 256.
  const int groups = from.width / 3;
  scratch_.resize(2 * static_cast<std::size_t>(from.width));
  std::uint8_t* const row = scratch_.data();
  std::uint8_t* const left = row + from.width;
  std::uint8_t* const middle = left + groups;
  std::uint8_t* const right = middle + groups;
  const auto blend = [](const std::uint8_t* outer, const std::uint8_t* inner, std::uint8_t* result,
                        int width) {
    libyuv::InterpolatePlane(outer, 0, inner, 0, result, 0, width, 1, kOneThird);
  };
  for (std::ptrdiff_t y = 0; y < to.height; ++y) {
    const std::uint8_t* inner = from.data + (y / 2 * 3 + 1) * from.stride;
    blend(y % 2 == 0 ? inner - from.stride : inner + from.stride, inner, row, from.width);
    libyuv::SplitRGBPlane(row, 0, left, 0, middle, 0, right, 0, groups, 1);
    blend(left, middle, row, groups);
    blend(right, middle, row + groups, groups);
    libyuv::MergeUVPlane(row, 0, row + groups, 0, to.data + y * to.stride, 0, groups, 1);
  }
}

}  // namespace jit
