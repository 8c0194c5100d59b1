// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/source/source_control.hpp"

#include <gst/base/gstbasesrc.h>
#include <gst/video/video.h>

#include <algorithm>
#include <utility>

#include "gst/base/clock.hpp"
#include "gst/base/log.hpp"
#include "gst/runtime/graph/secrets.hpp"
#include "gst/runtime/graph/topology.hpp"
#include "gst/runtime/stream/caps_types.hpp"
#include "gst/runtime/stream/media.hpp"

namespace jit {
namespace {

// Frames that were on their way when the source was asked.
constexpr int kOldFrames = 4;
constexpr Duration kStepDownDelay = 2s;

// Whether some consumer would be better off in the other mode, and else whether it is the smaller.
enum class ModeChange : std::uint8_t { kNone, kUp, kDown };

ModeChange mode_change_for(const BestMode& best, const CapsPtr& present) {
  if (best.allows(present.get())) return ModeChange::kNone;
  if (!best.present_fit || !best.fit || best.present_fit->lacks(*best.fit)) return ModeChange::kUp;
  return *best.fit < *best.present_fit ? ModeChange::kDown : ModeChange::kNone;
}

// Whether `chosen`, which may be null, leaves to the source something that `before` had fixed.
bool frees_field(const CapsPtr& before, const CapsPtr& chosen) {
  if (!before) return false;
  const types::Type fixed = chosen ? to_type(chosen.get()) : types::Type();
  return std::ranges::any_of(to_type(before.get()).attributes, [&](const auto& each) {
    return !fixed.attributes.contains(each.first);
  });
}

// Whether `chosen` allows smaller values where `before` had left the source a choice above some
// size.
bool lowers_min(const CapsPtr& before, const CapsPtr& chosen) {
  const auto earlier = before ? to_patterns(before.get()) : std::vector<types::Pattern>();
  const auto later = chosen ? to_patterns(chosen.get()) : std::vector<types::Pattern>(1);
  if (earlier.empty() || later.empty()) return false;
  const types::Scale numbers;
  return std::ranges::any_of(earlier.front().attributes, [&](const auto& each) {
    const types::Allowed* allowed = types::find(later.front().attributes, each.first);
    const std::optional<double> least = numbers.rank(numbers.lowest(each.second));
    return types::only_value(each.second) == nullptr && least &&
           (allowed == nullptr || numbers.rank(numbers.lowest(*allowed)) < least);
  });
}

// Under `interlace-mode=alternate`, each buffer is one field.
std::optional<guint> flags_of_second_field(const GstCaps* caps) {
  if (caps == nullptr || !gst_caps_is_fixed(caps)) return std::nullopt;
  const auto has = [&](const char* field, const char* value) {
    return g_strcmp0(gst_structure_get_string(gst_caps_get_structure(caps, 0), field), value) == 0;
  };
  if (!has("interlace-mode", "alternate")) return std::nullopt;
  return has("field-order", "bottom-field-first") ? GST_VIDEO_BUFFER_FLAG_TOP_FIELD
                                                  : GST_VIDEO_BUFFER_FLAG_BOTTOM_FIELD;
}

}  // namespace

SourceControl::SourceControl(GstElement* owner, GstPad* sink_pad)
    : owner_(owner),
      pad_(sink_pad),
      endless_(sink_pad),
      rate_(*this, sink_pad),
      probe_(sink_pad,
             GST_PAD_PROBE_TYPE_PUSH | GST_PAD_PROBE_TYPE_EVENT_BOTH |
                 GST_PAD_PROBE_TYPE_QUERY_DOWNSTREAM,
             [this](GstPad*, GstPadProbeInfo* info) {
               return GST_IS_QUERY(info->data) ? see_query(GST_PAD_PROBE_INFO_QUERY(info))
                                               : see_event(info);
             }) {}

void SourceControl::reset() {
  stream_ = {};
  endless_.forget();
  rate_.reset();
  std::unique_ptr<Probe> refusal;
  const std::scoped_lock lock(mutex_);
  refusal_.swap(refusal);
}

GateArrival SourceControl::describe(GstBuffer* buffer, Time now, bool drained) {
  if (!stream_.media) {
    const CapsPtr caps(gst_pad_get_current_caps(pad_));
    stream_.media = classify(pad_);
    stream_.second_field = flags_of_second_field(caps.get());
    stream_.copyable = !is_device_memory(caps.get());
  }
  GateArrival frame{.traits = traits_of(buffer, pad_, now),
                    .captured = stream_.capture.time_of(buffer, pad_, now, drained),
                    .media = *stream_.media,
                    .mode = stream_.modes,
                    .prompted = prompted_ && live(),
                    .copyable = stream_.copyable};
  frame.traits.second_field =
      frame.media == Media::kPictures &&
      stream_.second_field == (GST_BUFFER_FLAGS(buffer) & GST_VIDEO_BUFFER_FLAG_TOP_FIELD);
  return frame;
}

void SourceControl::plan_mode(const BestMode& best, const CapsPtr& present,
                              ModeSteering::Wishes wishes, Time now) {
  GST_CAT_DEBUG_OBJECT(source_log(), owner_, "the best mode is %" GST_PTR_FORMAT, best.caps.get());
  using enum ModeSteering::Wishes;
  ModeSteering& mode = stream_.mode;
  if (wishes != kSame) mode.asked.reset();
  if (!mode.present) mode.granted = share(best.caps);
  if (std::exchange(mode.present, share(present)) != present) mode.old_frames = 0;

  ModeChange change = are_equal(best.caps.get(), mode.asked.get()) ? ModeChange::kNone
                                                                   : mode_change_for(best, present);
  if (wishes != kNone) {
    // A consumer that leaves the rate open must not keep the 1 fps that another had fixed.
    const bool freed = frees_field(mode.granted, best.caps);
    if (freed && wishes == kOneMore) change = ModeChange::kUp;
    if (change == ModeChange::kNone && (freed || lowers_min(mode.granted, best.caps)))
      change = ModeChange::kDown;
  }
  mode.change_at.reset();
  if (change == ModeChange::kNone) return;
  mode.change_at = change == ModeChange::kUp ? now : now + kStepDownDelay;
  mode.asked = share(best.caps);
  if (change == ModeChange::kUp) mode.old_frames = kOldFrames;
}

bool SourceControl::steer_mode(Time now) {
  ModeSteering& mode = stream_.mode;
  if (mode.change_at && now >= *mode.change_at) {
    mode.change_at.reset();
    mode.granted = share(mode.asked);
    GST_CAT_INFO_OBJECT(source_log(), owner_, "asking for %" GST_PTR_FORMAT, mode.asked.get());
    renegotiate();
  }
  return std::exchange(mode.old_frames, std::max(mode.old_frames - 1, 0)) > 0;
}

void SourceControl::steer_rate(Time now, const std::optional<CaptureRate::Need>& need) {
  if (const std::optional<FrameRate> rate = rate_.steer(now, need)) {
    GST_CAT_INFO_OBJECT(gate_log(), owner_, "asking the camera for %d/%d frames a second",
                        rate->frames, rate->seconds);
    renegotiate();
  }
}

CapsPtr SourceControl::offers(GstCaps* filter) const {
  return CapsPtr(gst_pad_peer_query_caps(pad_, filter));
}

bool SourceControl::steerable() const { return source_pad_before(pad_) != nullptr; }

void SourceControl::renegotiate() {
  GstEvent* event = gst_event_new_reconfigure();
  own_reconfigure_ = gst_event_get_seqnum(event);
  refuse_present_caps();
  gst_pad_push_event(pad_, event);
}

// GstBaseSrc negotiates after any RECONFIGURE. libcamerasrc does only if its caps are then refused.
// The probe is on its own pad, since a capsfilter in between would answer in our place.
void SourceControl::refuse_present_caps() {
  const ObjectPtr<GstPad> output = source_pad_before(pad_);
  if (!output) return;
  const ObjectPtr<GstObject> source(gst_pad_get_parent(output.get()));
  if (GST_IS_BASE_SRC(source.get())) return;
  const auto see = [asked = std::make_shared<std::atomic<bool>>()](GstPad* pad,
                                                                   GstPadProbeInfo* info) {
    GstQuery* query = GST_PAD_PROBE_INFO_QUERY(info);
    // A source that asks for caps is negotiating already.
    if (GST_QUERY_TYPE(query) == GST_QUERY_CAPS) *asked = true;
    if (GST_QUERY_TYPE(query) != GST_QUERY_ACCEPT_CAPS || asked->exchange(true))
      return GST_PAD_PROBE_OK;
    GST_CAT_DEBUG_OBJECT(source_log(), pad, "refusing the present caps, to have them changed");
    gst_query_set_accept_caps_result(query, FALSE);
    return GST_PAD_PROBE_HANDLED;
  };
  auto probe = std::make_unique<Probe>(
      output.get(), GST_PAD_PROBE_TYPE_PUSH | GST_PAD_PROBE_TYPE_QUERY_DOWNSTREAM, see);
  const std::scoped_lock lock(mutex_);
  refusal_.swap(probe);
}

GstPadProbeReturn SourceControl::see_event(GstPadProbeInfo* info) {
  GstEvent* event = GST_PAD_PROBE_INFO_EVENT(info);
  switch (GST_EVENT_TYPE(event)) {
    case GST_EVENT_CAPS: {
      GstCaps* caps = nullptr;
      gst_event_parse_caps(event, &caps);
      GST_CAT_INFO_OBJECT(source_log(), owner_, "the source sends %" GST_PTR_FORMAT, caps);
      ++stream_.modes;
      stream_.media.reset();
      return rate_.see_caps(info, caps);
    }
    case GST_EVENT_RECONFIGURE:
      if (gst_event_get_seqnum(event) != own_reconfigure_ && rate_.let_go()) refuse_present_caps();
      break;
    case GST_EVENT_STREAM_START:
      // A source that is restarted may have failed at the very rate that it was asked for.
      rate_.let_go();
      [[fallthrough]];
    case GST_EVENT_SEGMENT:
      stream_.capture.forget();
      stream_.media.reset();
      endless_.forget();
      break;
    case GST_EVENT_CUSTOM_DOWNSTREAM_STICKY:
      // It has the address as it was given, and every stage would log it.
      if (!gst_event_has_name(event, "http-headers")) break;
      if (StructurePtr shown = without_secrets(gst_event_get_structure(event))) {
        info->data = gst_event_new_custom(GST_EVENT_TYPE(event), shown.release());
        gst_event_unref(event);
      }
      break;
    default:
      break;
  }
  return GST_PAD_PROBE_OK;
}

GstPadProbeReturn SourceControl::see_query(GstQuery* query) {
  const std::optional<bool> answered = rate_.answer(query);
  if (!answered) return GST_PAD_PROBE_OK;
  return *answered ? GST_PAD_PROBE_HANDLED : GST_PAD_PROBE_DROP;
}

bool SourceControl::wait(const std::function<std::optional<Time>(Time)>& due, Time deadline) {
  std::optional<Alarm> alarm;
  for (;;) {
    std::unique_lock lock(mutex_);
    const std::uint64_t seen = wakes_;
    lock.unlock();
    const Time time = now();
    const std::optional<Time> when = due(time);
    if (!when || *when <= time || deadline <= time) {
      if (alarm) GST_CAT_LOG_OBJECT(source_log(), owner_, "the source waits no longer");
      return when && *when <= time;
    }
    if (!alarm) {
      GST_CAT_LOG_OBJECT(source_log(), owner_, "the source waits until its next frame is due");
      alarm.emplace([this] { wake(); });
    }
    if (const Time next = std::min(*when, deadline); next != Time::max()) alarm->set(next);
    lock.lock();
    woken_.wait(lock, [&] { return wakes_ != seen; });
  }
}

void SourceControl::wake() {
  const std::scoped_lock lock(mutex_);
  ++wakes_;
  woken_.notify_all();
}

}  // namespace jit
