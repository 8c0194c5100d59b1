// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/video/video.h>

#include <functional>

namespace jit {

using FastConversion = std::function<void(const GstVideoFrame& from, GstVideoFrame& to)>;

/// A change of format or size on libyuv's vector code. Empty if libyuv has none that gets
/// the colours right, or is not built in.
FastConversion find_fast_conversion(const GstVideoInfo& from, const GstVideoInfo& to);

}  // namespace jit
