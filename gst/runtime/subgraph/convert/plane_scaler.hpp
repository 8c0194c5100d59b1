// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <cstdint>
#include <vector>

namespace jit {

/// One byte a pixel.
struct Plane {
  std::uint8_t* data;
  int stride;
  int width;
  int height;
};

/// Scales planes with libyuv.
class PlaneScaler {
 public:
  void scale(const Plane& from, const Plane& to);

 private:
  void scale_to_two_thirds(const Plane& from, const Plane& to);

  std::vector<std::uint8_t> scratch_;
};

}  // namespace jit
