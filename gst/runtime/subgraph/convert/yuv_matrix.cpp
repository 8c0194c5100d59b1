// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/runtime/subgraph/convert/yuv_matrix.hpp"

#include <libyuv/row.h>

#include <cstdint>
#include <span>

namespace jit {
namespace {

using Constants = libyuv::YuvConstants;

// libyuv caps the weight of U in blue at 2, which leaves a full blue up to 14 levels short in
// limited-range BT.709 and BT.2020. Its x86 code takes the true weight, in 64ths, just as well.
template <const Constants& kCapped, std::uint8_t kWeight, bool kMirrored>
const Constants* uncapped() {
#if defined(__x86_64__) || defined(__i386__)
  alignas(sizeof(Constants::kUVToB)) static const Constants kConstants = [] {
    Constants constants = kCapped;
    // Each pair holds the weights of the first and the second chroma plane.
    const std::span<std::uint8_t> weights = kMirrored ? constants.kUVToR : constants.kUVToB;
    for (std::size_t i = kMirrored ? 1 : 0; i < weights.size(); i += 2) weights[i] = kWeight;
    return constants;
  }();
  return &kConstants;
#else
  return nullptr;
#endif
}

// 64 * 2 * (1 - Kb) * 255 / 224
constexpr std::uint8_t kBlueIn709 = 135;
constexpr std::uint8_t kBlueIn2020 = 137;

}  // namespace

const Constants* yuv_matrix(const GstVideoColorimetry& colorimetry, bool mirrored) {
  using namespace libyuv;
  const bool full = colorimetry.range == GST_VIDEO_COLOR_RANGE_0_255;
  switch (colorimetry.matrix) {
    case GST_VIDEO_COLOR_MATRIX_BT601:
      if (full) return mirrored ? &kYvuJPEGConstants : &kYuvJPEGConstants;
      return mirrored ? &kYvuI601Constants : &kYuvI601Constants;
    case GST_VIDEO_COLOR_MATRIX_BT709:
      if (full) return mirrored ? &kYvuF709Constants : &kYuvF709Constants;
      return mirrored ? uncapped<kYvuH709Constants, kBlueIn709, true>()
                      : uncapped<kYuvH709Constants, kBlueIn709, false>();
    case GST_VIDEO_COLOR_MATRIX_BT2020:
      if (full) return mirrored ? &kYvuV2020Constants : &kYuvV2020Constants;
      return mirrored ? uncapped<kYvu2020Constants, kBlueIn2020, true>()
                      : uncapped<kYuv2020Constants, kBlueIn2020, false>();
    default:
      return nullptr;
  }
}

}  // namespace jit
