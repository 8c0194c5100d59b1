// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/source/owned_source.hpp"

#include <algorithm>
#include <utility>

#include "gst/base/element.hpp"
#include "gst/base/log.hpp"
#include "gst/base/object_lock.hpp"
#include "gst/runtime/stage/release.hpp"

namespace jit {
namespace {

// A glitch costs few frames, and a camera that stays away costs little work.
constexpr Duration kFirstDelay = 100ms;
constexpr Duration kLongestDelay = 2s;
// rtspsrc takes a connection that is closed for a warning, and ends once its buffer has drained.
constexpr Duration kLongestDrain = 5s;
// After EOS a source hands over what its codecs and buffers hold. One that is silent for this long
// is taken to hang.
constexpr Duration kLongestSilence = 1s;
constexpr Duration kDrainCheck = 100ms;
// A source that does not hang takes an event well within this time.
constexpr Duration kLongestSend = 200ms;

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

bool is_changing_state(GstElement* element) {
  const ObjectLock lock(element);
  return GST_STATE_PENDING(element) != GST_STATE_VOID_PENDING;
}

void warn_of(GstElement* bin, GstMessage* failure, const char* what) {
  GError* error = nullptr;
  gchar* detail = nullptr;
  gst_message_parse_error(failure, &error, &detail);
  const ErrorPtr owned_error(error);
  const StringPtr owned_detail(detail);
  GST_ELEMENT_WARNING(bin, RESOURCE, READ, ("%s: %s", what, error->message),
                      ("%s", detail != nullptr ? detail : ""));
}

}  // namespace

// Make it under the lock, and let it go without.
class OwnedSource::Call {
 public:
  explicit Call(OwnedSource& owner, int Calls::* kind = nullptr) : owner_(owner), kind_(kind) {
    count(1);
  }
  ~Call() {
    const std::scoped_lock lock(owner_.mutex_);
    count(-1);
    owner_.returned_.notify_all();
  }
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

 private:
  void count(int change) {
    owner_.calls_.all += change;
    if (kind_ != nullptr) owner_.calls_.*kind_ += change;
  }

  OwnedSource& owner_;
  int Calls::* kind_;
};

OwnedSource::OwnedSource(GstElement* bin, GstPad* input, Hooks hooks)
    : bin_(bin), input_(input), hooks_(std::move(hooks)), alarm_([this] { ring(); }) {}

void OwnedSource::set(const char* description) {
  const StateLock state_lock(bin_);
  description_.set(description);
  if (const auto source = rebuild()) gst_element_sync_state_with_parent(source.get());
}

void OwnedSource::before_state_change() {
  std::unique_lock lock(mutex_);
  returned_.wait(lock, [this] { return calls_.starting == 0; });
  if (abandoned_ || returned_.wait_for(lock, kLongestSend, [this] { return calls_.sending == 0; }))
    return;
  // The EOS holds the source's state lock, which any change needs, and waits for a push that hangs.
  cut_off();
  lock.unlock();
  abandoned_ = replace();
}

void OwnedSource::stop() {
  std::unique_lock lock(mutex_);
  state_.ending = Ending::kCutOff;
  alarm_.cancel();
  lock.unlock();
  if (const auto old = std::move(abandoned_)) gst_element_set_state(old.get(), GST_STATE_NULL);
  lock.lock();
  returned_.wait(lock, [this] { return calls_.all == 0; });
  const bool failed = state_.failed;
  state_ = {.source = state_.source};
  lock.unlock();
  if (failed || description_.single_use()) rebuild();
}

// The clock's thread must not block, and a state change may.
void OwnedSource::ring() {
  const std::scoped_lock lock(mutex_);
  if (state_.ending == Ending::kDraining) check_drain();
  if (wants_restart()) call_later(bin_, [this] { restart(); });
}

bool OwnedSource::wants_restart() const { return state_.failed && state_.ending == Ending::kNone; }

void OwnedSource::restart() {
  std::optional<StateLock> state_lock(bin_);
  std::optional<Call> call;
  std::unique_lock lock(mutex_);
  if (!wants_restart() || GST_STATE(bin_) < GST_STATE_PAUSED) return;
  const bool first_try = state_.delay == kFirstDelay;
  call.emplace(*this);
  lock.unlock();
  GST_CAT_INFO_OBJECT(source_log(), bin_, "restarting the source");
  ObjectPtr<GstElement> old = replace();
  state_lock.reset();
  if (old) gst_element_set_state(old.get(), GST_STATE_NULL);
  old.reset();
  // A frame that a sink still shows keeps its camera's device open. The camera would be busy, or
  // would return under another name.
  if (first_try) gst_pad_send_event(input_, new_release_event().release());
  call.reset();

  state_lock.emplace(bin_);
  lock.lock();
  if (!wants_restart() || GST_STATE(bin_) < GST_STATE_PAUSED) return;
  const ObjectPtr<GstElement> source = retain(state_.source);
  state_.failed = false;
  call.emplace(*this, &Calls::starting);
  lock.unlock();
  state_lock.reset();
  if (source) gst_element_set_locked_state(source.get(), FALSE);
  if (!source || !gst_element_sync_state_with_parent(source.get())) fail();
}

ObjectPtr<GstElement> OwnedSource::replace() {
  ObjectPtr<GstElement> old = hooks_.release();
  const ObjectPtr<GstElement> source = rebuild();
  if (source) gst_element_set_locked_state(source.get(), TRUE);
  const std::scoped_lock lock(mutex_);
  state_.failed = true;
  return old;
}

ObjectPtr<GstElement> OwnedSource::rebuild() {
  ObjectPtr<GstElement> source = description_.build();
  hooks_.install(source.get());
  probe_.reset();
  if (source) {
    const ObjectPtr<GstPad> output(gst_element_get_static_pad(source.get(), "src"));
    probe_.emplace(
        output.get(),
        kProbeData | GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM | GST_PAD_PROBE_TYPE_EVENT_FLUSH,
        [this](GstPad* pad, const GstPadProbeInfo* info) { return watch(pad, info); });
  }
  const std::scoped_lock lock(mutex_);
  state_.source = source.get();
  return source;
}

GstPadProbeReturn OwnedSource::watch(GstPad* output, const GstPadProbeInfo* info) {
  const bool data = (info->type & kProbeData) != 0;
  const GstEventType type = data ? GST_EVENT_UNKNOWN : GST_EVENT_TYPE(info->data);
  // A source follows its error with EOS, which would end the rest of the pipeline.
  if (type == GST_EVENT_EOS && ends_in_failure(output)) return GST_PAD_PROBE_DROP;
  const std::scoped_lock lock(mutex_);
  if (type == GST_EVENT_FLUSH_START) return GST_PAD_PROBE_OK;
  if (type == GST_EVENT_FLUSH_STOP && !state_.failed) state_.ending = Ending::kNone;
  if (state_.ending == Ending::kCutOff) return GST_PAD_PROBE_DROP;
  if (type == GST_EVENT_EOS && state_.ending == Ending::kDraining) state_.ending = Ending::kDrained;
  if (data && !state_.failed) {
    state_.delivered = true;
    state_.warned = false;
    state_.delay = state_.silent = 0ns;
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
    if (!state_.delivered || state_.ending != Ending::kNone || !suspect) return false;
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
  if (GST_EVENT_TYPE(event.get()) == GST_EVENT_EOS && gst_pad_is_active(input_)) {
    if (state_.ending == Ending::kNone) {
      state_.eos = std::move(event);
      state_.failed ? cut_off() : drain();
    }
    return true;
  }
  if (state_.failed || calls_.all > 0) return false;
  lock.unlock();
  return gst_element_send_event(source.get(), event.release());
}

void OwnedSource::drain() {
  state_.ending = Ending::kDraining;
  state_.draining = state_.silent = 0ns;
  alarm_.set(now() + kDrainCheck);
  call_later(bin_, [this, call = std::make_shared<Call>(*this, &Calls::sending),
                    source = std::shared_ptr<GstElement>(retain(state_.source)),
                    eos = std::shared_ptr<GstEvent>(share(state_.eos))] {
    if (gst_element_send_event(source.get(), gst_event_ref(eos.get()))) return;
    const std::scoped_lock lock(mutex_);
    if (state_.ending == Ending::kDraining) cut_off();
  });
}

void OwnedSource::check_drain() {
  // The source is not to blame while it waits in the stage's pad.
  if (GST_PAD_STREAM_TRYLOCK(input_)) {
    GST_PAD_STREAM_UNLOCK(input_);
    state_.draining += kDrainCheck;
    state_.silent += kDrainCheck;
  }
  if (state_.silent >= kLongestSilence || state_.draining >= kLongestDrain) {
    cut_off();
  } else {
    alarm_.set(now() + kDrainCheck);
  }
}

// Sends the EOS in the source's place, and passes nothing more of the source's.
void OwnedSource::cut_off() {
  if (state_.ending == Ending::kDrained || state_.ending == Ending::kCutOff || !state_.eos) return;
  GST_CAT_INFO_OBJECT(source_log(), bin_, "ending the stream without the source");
  state_.ending = Ending::kCutOff;
  call_later(bin_, [this, call = std::make_shared<Call>(*this),
                    eos = std::shared_ptr<GstEvent>(share(state_.eos))] {
    gst_pad_send_event(input_, gst_event_ref(eos.get()));
  });
  call_later(bin_, [this] { end_preroll(); });
}

// A decodebin that has had no data keeps the pipeline from PLAYING, where alone a sink takes EOS.
void OwnedSource::end_preroll() {
  const StateLock state_lock(bin_);
  std::unique_lock lock(mutex_);
  const ObjectPtr<GstElement> source = retain(state_.source);
  if (state_.ending != Ending::kCutOff || !source || abandoned_) return;
  lock.unlock();
  if (is_changing_state(source.get())) abandoned_ = replace();
}

MessagePtr OwnedSource::filter_message(MessagePtr message) {
  const bool complains = is_warning_of_reading(message.get());
  if (GST_MESSAGE_TYPE(message.get()) != GST_MESSAGE_ERROR && !complains) return message;
  std::unique_lock lock(mutex_);
  if (state_.source == nullptr ||
      !gst_object_has_as_ancestor(GST_MESSAGE_SRC(message.get()), GST_OBJECT(state_.source)))
    return message;
  if (complains) {
    if (state_.delivered) state_.complained = now();
    return message;
  }
  if (state_.ending != Ending::kNone) {
    // An application stops at an error, before its muxers have finished their files.
    const bool news = state_.ending == Ending::kDraining;
    cut_off();
    lock.unlock();
    if (news) warn_of(bin_, message.get(), "The source has failed as it was ending");
    return nullptr;
  }
  const bool delivered = state_.delivered;
  lock.unlock();
  if (!delivered || !hooks_.worth_restarting()) return message;
  if (fail()) warn_of(bin_, message.get(), "The source has failed and will be restarted");
  return nullptr;
}

// Schedules a restart. True the first time since the last frame.
bool OwnedSource::fail() {
  const std::scoped_lock lock(mutex_);
  if (state_.ending == Ending::kDraining) cut_off();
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
