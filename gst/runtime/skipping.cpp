// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/skipping.hpp"

#include <utility>

namespace jit {
namespace {

constexpr Duration kOverflowWarningInterval = 10s;
// Timestamps that go further back at a change of mode have been restarted.
constexpr Duration kLongestStepBack = 1s;

}  // namespace

Skip Skipping::choose(SkipSetting setting, const FrameTraits& traits, GstPad* pad) {
  if (!media_) media_ = classify(pad);
  saw_delta_ |= traits.delta;
  switch (setting) {
    case SkipSetting::kAny:
      return Skip::kAny;
    case SkipSetting::kKeyframe:
      return Skip::kKeyframe;
    case SkipSetting::kNever:
      return Skip::kNever;
    case SkipSetting::kAuto:
      break;
  }
  if (media_ == Media::kPictures) return Skip::kAny;
  if (media_ == Media::kContinuous) return Skip::kNever;
  if (saw_delta_) return Skip::kKeyframe;
  // Until coded video has shown that it flags its delta frames, any frame may be one.
  return media_ == Media::kCoded ? Skip::kNever : Skip::kAny;
}

// Without the driver's timestamps, v4l2src dates a frame one period back. So the first of a slower
// mode seems older than the last frame, which muxers refuse.
bool Skipping::steps_back(const FrameTraits& traits) {
  const std::optional<Duration> stamp = traits.presentation;
  if (switched_ && media_ == Media::kPictures && stamp && last_stamp_ && *stamp <= *last_stamp_ &&
      *last_stamp_ - *stamp <= kLongestStepBack) {
    return true;
  }
  switched_ = false;
  last_stamp_ = stamp;
  return false;
}

void Skipping::warn(GstElement* owner, const Losses& losses, Skip skip, Time now) {
  const bool skipped = losses.superseded + losses.overflowed > 0;
  if (skip == Skip::kKeyframe && skipped && !std::exchange(advised_, true)) {
    GST_ELEMENT_WARNING(owner, STREAM, FAILED,
                        ("The pipeline cannot keep up with this coded video, which can only be "
                         "skipped up to a keyframe. Put %s after the decoder for fresher frames.",
                         GST_ELEMENT_NAME(owner)),
                        (nullptr));
  }
  const auto& warned = overflow_warned_;
  if (skip == Skip::kNever && skipped && (!warned || now - *warned > kOverflowWarningInterval)) {
    overflow_warned_ = now;
    GST_ELEMENT_WARNING(owner, STREAM, FAILED,
                        ("The pipeline cannot keep up with a live stream that must not be skipped. "
                         "Its buffer has overflowed, and data is being lost."),
                        ("See skipped-overflow in the stats property."));
  }
}

}  // namespace jit
