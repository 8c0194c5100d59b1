// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/owned_source.hpp"

#include <algorithm>
#include <utility>

#include "gst/runtime/debug.hpp"
#include "gst/runtime/release.hpp"

namespace jit {
namespace {

// A glitch costs few frames, and a camera that stays away costs little work.
constexpr Duration kFirstDelay = 100ms;
constexpr Duration kLongestDelay = 2s;
// rtspsrc takes a connection that is closed for a warning, and ends once its buffer has drained.
constexpr Duration kLongestDrain = 5s;

bool is_warning_of_reading(GstMessage* message) {
  if (GST_MESSAGE_TYPE(message) != GST_MESSAGE_WARNING) return false;
  GError* error = nullptr;
  gst_message_parse_warning(message, &error, nullptr);
  return g_error_matches(ErrorPtr(error).get(), GST_RESOURCE_ERROR, GST_RESOURCE_ERROR_READ) !=
         FALSE;
}

// rtspsrc ends without a word when a camera says goodbye or has long been silent. Only a recording,
// which has a duration, is meant to end.
bool is_rtsp_camera(GstPad* output) {
  const ObjectPtr<GstElement> source(gst_pad_get_parent_element(output));
  gint64 duration = 0;
  return source &&
         !collect<GstElement>(
              gst_bin_iterate_all_by_element_factory_name(GST_BIN(source.get()), "rtspsrc"))
              .empty() &&
         (!gst_pad_query_duration(output, GST_FORMAT_TIME, &duration) || duration <= 0);
}

// As if the source had sent it, whatever its state.
bool send_behind(GstElement* source, EventPtr event) {
  const ObjectPtr<GstPad> output(gst_element_get_static_pad(source, "src"));
  const ObjectPtr<GstPad> stage(gst_pad_get_peer(output.get()));
  return stage && gst_pad_send_event(stage.get(), event.release());
}

class StateLock {
 public:
  explicit StateLock(GstElement* element) : element_(element) { GST_STATE_LOCK(element_); }
  ~StateLock() { GST_STATE_UNLOCK(element_); }
  StateLock(const StateLock&) = delete;
  StateLock& operator=(const StateLock&) = delete;

 private:
  GstElement* element_;
};

}  // namespace

OwnedSource::OwnedSource(GstElement* bin, Hooks hooks)
    : bin_(bin), hooks_(std::move(hooks)), alarm_([this] {
        // The clock's thread must not block, and a state change may.
        gst_element_call_async(
            bin_, [](GstElement*, gpointer self) { static_cast<OwnedSource*>(self)->restart(); },
            this, nullptr);
      }) {}

void OwnedSource::set(const char* description) {
  const StateLock state_lock(bin_);
  description_.set(description);
  if (const auto source = rebuild()) gst_element_sync_state_with_parent(source.get());
}

void OwnedSource::stop() {
  std::unique_lock lock(mutex_);
  alarm_.cancel();
  const bool failed = state_.failed;
  state_ = {.source = state_.source};
  lock.unlock();
  if (failed || description_.single_use()) rebuild();
}

void OwnedSource::restart() {
  const StateLock state_lock(bin_);
  std::unique_lock lock(mutex_);
  if (!state_.failed || state_.ending || GST_STATE(bin_) < GST_STATE_PAUSED) return;
  const bool first_try = state_.delay == kFirstDelay;
  lock.unlock();
  GST_CAT_INFO_OBJECT(debug_category(), bin_, "restarting the source");
  const ObjectPtr<GstElement> source = rebuild();
  // A frame that a sink still shows keeps its camera's device open. The camera would be busy, or
  // would return under another name.
  if (source && first_try) send_behind(source.get(), new_release_event());
  if (!source || !gst_element_sync_state_with_parent(source.get())) fail();
}

ObjectPtr<GstElement> OwnedSource::rebuild() {
  ObjectPtr<GstElement> source = description_.build();
  hooks_.install(source.get());
  probe_.reset();
  if (source) {
    const ObjectPtr<GstPad> output(gst_element_get_static_pad(source.get(), "src"));
    probe_.emplace(output.get(), kProbeData | GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM,
                   [this](GstPad* pad, const GstPadProbeInfo* info) { return watch(pad, info); });
  }
  const std::scoped_lock lock(mutex_);
  state_.source = source.get();
  state_.failed = false;
  return source;
}

GstPadProbeReturn OwnedSource::watch(GstPad* output, const GstPadProbeInfo* info) {
  if ((info->type & kProbeData) == 0) {
    // A source follows its error with EOS, which would end the rest of the pipeline.
    const bool eos = GST_EVENT_TYPE(GST_PAD_PROBE_INFO_EVENT(info)) == GST_EVENT_EOS;
    return eos && ends_in_failure(output) ? GST_PAD_PROBE_DROP : GST_PAD_PROBE_OK;
  }
  const std::scoped_lock lock(mutex_);
  if (!state_.failed) {
    state_.delivered = true;
    state_.warned = false;
    state_.delay = 0ns;
  }
  return GST_PAD_PROBE_OK;
}

bool OwnedSource::ends_in_failure(GstPad* output) {
  const bool endless = is_rtsp_camera(output);
  {
    const std::scoped_lock lock(mutex_);
    const std::optional<Time> complained = std::exchange(state_.complained, std::nullopt);
    if (state_.failed) return true;
    const bool suspect = endless || (complained && now() - *complained <= kLongestDrain);
    if (!state_.delivered || state_.ending || !suspect) return false;
  }
  if (!hooks_.worth_restarting()) return false;
  if (fail()) {
    GST_ELEMENT_WARNING(bin_, RESOURCE, READ, ("The source has broken off and will be restarted."),
                        (nullptr));
  }
  return true;
}

std::optional<bool> OwnedSource::send_event(EventPtr& event) {
  if (!GST_EVENT_IS_DOWNSTREAM(event.get())) return std::nullopt;
  const StateLock state_lock(bin_);
  std::unique_lock lock(mutex_);
  const ObjectPtr<GstElement> source = retain(state_.source);
  if (!source) return std::nullopt;
  const bool eos = GST_EVENT_TYPE(event.get()) == GST_EVENT_EOS;
  state_.ending |= eos;
  const bool away = state_.failed;
  lock.unlock();

  if (!eos || !away) return gst_element_send_event(source.get(), event.release());
  return send_behind(source.get(), std::move(event));
}

MessagePtr OwnedSource::filter_message(MessagePtr message) {
  const bool complains = is_warning_of_reading(message.get());
  if (GST_MESSAGE_TYPE(message.get()) != GST_MESSAGE_ERROR && !complains) return message;
  {
    const std::scoped_lock lock(mutex_);
    if (!state_.delivered || (state_.ending && !state_.failed) || state_.source == nullptr ||
        !gst_object_has_as_ancestor(GST_MESSAGE_SRC(message.get()), GST_OBJECT(state_.source))) {
      return message;
    }
    if (complains) {
      state_.complained = now();
      return message;
    }
  }
  if (!hooks_.worth_restarting()) return message;

  if (fail()) {
    GError* error = nullptr;
    gchar* detail = nullptr;
    gst_message_parse_error(message.get(), &error, &detail);
    const ErrorPtr owned_error(error);
    const StringPtr owned_detail(detail);
    GST_ELEMENT_WARNING(bin_, RESOURCE, READ,
                        ("The source has failed and will be restarted: %s", error->message),
                        ("%s", detail != nullptr ? detail : ""));
  }
  return nullptr;
}

// Schedules a restart. True the first time since the last frame.
bool OwnedSource::fail() {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(state_.failed, true)) return false;
  if (state_.source != nullptr) {
    // A broken source must not fail the bin's own state changes.
    gst_element_set_locked_state(state_.source, TRUE);
  }
  state_.delay = std::clamp(2 * state_.delay, kFirstDelay, kLongestDelay);
  alarm_.set(now() + state_.delay);
  return !std::exchange(state_.warned, true);
}

}  // namespace jit
