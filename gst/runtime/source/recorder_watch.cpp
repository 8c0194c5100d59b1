// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/source/recorder_watch.hpp"

#include "gst/base/clock.hpp"
#include "gst/runtime/stream/allocation.hpp"

namespace jit {
namespace {

// A muxer may be linked further down without a word to the gate.
constexpr Duration kLookInterval = 500ms;

}  // namespace

Patience RecorderWatch::patience(const GateSettings& settings, Skip skip, GstPad* input,
                                 GstPad* output, Time now) {
  if (!looked_ || now - *looked_ >= kLookInterval) {
    destinations_ = destinations_of(output);
    looked_ = now;
  }
  // Audio waits in a muxer for as long as the video's encoder looks ahead, however that changes.
  if (skip == Skip::kNever && (settings.records || destinations_.recorder))
    return Patience::kEndless;
  if (settings.skip == SkipSetting::kNever) return Patience::kLong;
  const bool wants_fresh = settings.skip != SkipSetting::kAuto ||
                           settings.policy != Policy::kPredictive ||
                           settings.tune == Tune::kLatency;
  const bool records = settings.records || destinations_.recorder;
  // A join picks its own frames, and would pair a backlog with other cameras' fresh ones.
  if (wants_fresh || destinations_.join || !(records || destinations_.recording_branch) ||
      is_device_memory(CapsPtr(gst_pad_get_current_caps(input)).get()))
    return Patience::kNone;
  if (records && !destinations_.display) return Patience::kLong;
  return skip == Skip::kAny ? Patience::kShort : Patience::kNone;
}

bool RecorderWatch::is_due(const FrameTraits& traits, const GstBuffer* frame, double max_rate) {
  if (traits.second_field) return last_was_due_;
  const Duration at = traits.presentation.value_or(traits.arrived.time_since_epoch());
  if (!origin_) origin_ = at;
  const Duration period = bounded(to_duration(GST_BUFFER_DURATION(frame)).value_or(0ns), 1);
  return last_was_due_ = cadence_.take(at - *origin_, period, max_rate);
}

}  // namespace jit
