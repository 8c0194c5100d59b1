// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/source/skipping.hpp"

#include <gst/video/video.h>

#include <string>
#include <utility>

namespace jit {
namespace {

constexpr Duration kOverflowWarningInterval = 10s;
// Timestamps that go further back at a change of mode have been restarted.
constexpr Duration kLongestStepBack = 1s;

std::optional<guint> flags_of_second_field(GstPad* pad) {
  const CapsPtr caps(gst_pad_get_current_caps(pad));
  if (!caps || !gst_caps_is_fixed(caps.get())) return std::nullopt;
  const auto is = [&](const char* field, const char* value) {
    return g_strcmp0(gst_structure_get_string(gst_caps_get_structure(caps.get(), 0), field),
                     value) == 0;
  };
  if (!is("interlace-mode", "alternate")) return std::nullopt;
  return is("field-order", "bottom-field-first") ? GST_VIDEO_BUFFER_FLAG_TOP_FIELD
                                                 : GST_VIDEO_BUFFER_FLAG_BOTTOM_FIELD;
}

}  // namespace

Skip Skipping::choose(SkipSetting setting, const FrameTraits& traits, GstPad* pad) {
  if (!media_) {
    media_ = classify(pad);
    second_field_ = flags_of_second_field(pad);
  }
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

bool Skipping::is_second_field(const GstBuffer* buffer) const {
  return media_ == Media::kPictures &&
         second_field_ == (GST_BUFFER_FLAGS(buffer) & GST_VIDEO_BUFFER_FLAG_TOP_FIELD);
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

void Skipping::warn(GstElement* owner, GstPad* branch, const Losses& losses, Skip skip, Time now) {
  const bool skipped = losses.superseded + losses.overflowed > 0;
  const auto culprit = [branch] {
    return branch != nullptr ? "The consumer at " + std::string(GST_PAD_NAME(branch))
                             : "The pipeline";
  };
  if (skip == Skip::kKeyframe && skipped && !std::exchange(advised_, true)) {
    GST_ELEMENT_WARNING(owner, STREAM, FAILED,
                        ("%s cannot keep up with this coded video, which can only be "
                         "skipped up to a keyframe. Put %s after the decoder for fresher frames.",
                         culprit().c_str(), GST_ELEMENT_NAME(owner)),
                        (nullptr));
  }
  const auto& warned = overflow_warned_;
  if (skip == Skip::kNever && skipped && (!warned || now - *warned > kOverflowWarningInterval)) {
    overflow_warned_ = now;
    GST_ELEMENT_WARNING(owner, STREAM, FAILED,
                        ("%s cannot keep up with a live stream that must not be skipped. "
                         "Its buffer has overflowed, and data is being lost.",
                         culprit().c_str()),
                        ("See skipped-overflow in the stats property."));
  }
}

}  // namespace jit
