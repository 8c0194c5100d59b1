// SPDX-License-Identifier: LGPL-2.1-or-later

// For builds without libyuv.

#include "gst/runtime/subgraph/convert/fast_video.hpp"

namespace jit {

FastConversion find_fast_conversion(const GstVideoInfo& /*from*/, const GstVideoInfo& /*to*/) {
  return {};
}

}  // namespace jit
