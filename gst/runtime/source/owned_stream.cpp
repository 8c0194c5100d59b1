// SPDX-License-Identifier: LGPL-2.1-or-later

// The part of OwnedSource that watches what its source sends, and that ends the stream.

#include <memory>
#include <utility>

#include "gst/base/element.hpp"
#include "gst/base/log.hpp"
#include "gst/base/object_lock.hpp"
#include "gst/runtime/source/owned_source.hpp"

namespace jit {
namespace {

constexpr Duration kLongestDrain = 5s;
// After EOS a source hands over what its codecs and buffers hold. One that is silent for this long
// is taken to hang.
constexpr Duration kLongestQuiet = 1s;
constexpr Duration kDrainCheck = 100ms;

// Zero if the caps state none.
Duration stated_period(GstEvent* event) {
  GstCaps* caps = nullptr;
  gst_event_parse_caps(event, &caps);
  int frames = 0;
  int seconds = 0;
  if (gst_caps_get_size(caps) > 0)
    gst_structure_get_fraction(gst_caps_get_structure(caps, 0), "framerate", &frames, &seconds);
  return frames > 0 ? std::min<Duration>(Duration(1s) * seconds / frames, 86400s) : 0ns;
}

bool is_being_pushed_into(GstPad* sink_pad) {
  if (!GST_PAD_STREAM_TRYLOCK(sink_pad)) return true;
  GST_PAD_STREAM_UNLOCK(sink_pad);
  return false;
}

}  // namespace

GstPadProbeReturn OwnedSource::see_data(GstPad* output, GstBuffer* buffer, Track track) {
  if (buffer == nullptr) return GST_PAD_PROBE_OK;
  const std::optional<Duration> decoded = running_time(output, GST_BUFFER_DTS_OR_PTS(buffer));
  std::optional<Duration> time = running_time(output, GST_BUFFER_PTS(buffer));
  std::unique_lock lock(mutex_);
  Run& run = state_.run;
  if (run.ending == Ending::kCutOff) return GST_PAD_PROBE_DROP;
  if (!time) time = decoded;
  if (time && !run.continuity.decided()) {
    const Duration clock = time_since(source_bin_.get(), 0ns).value_or(0ns);
    const Duration offset =
        run.continuity.decide(decoded.value_or(*time), clock - run.facts.buffering);
    GST_CAT_DEBUG_OBJECT(source_log(), bin_, "the running time is shifted by %" GST_STIME_FORMAT,
                         GST_STIME_ARGS(offset.count()));
    source_bin_.set_offset(offset.count());
  }
  if (time) run.continuity.pass(*time);
  run.quiet = 0ns;
  if (track == Track::kAudio) {
    state_.attempt.audio_watch.audio();
    const bool taken = !run.mute && audio_ && gst_pad_is_linked(audio_->output());
    return taken ? GST_PAD_PROBE_OK : GST_PAD_PROBE_DROP;
  }
  if (state_.attempt.failed || state_.attempt.timed_out) return GST_PAD_PROBE_OK;

  const std::uint64_t frames = ++run.frames;
  state_.attempt.lent |= !run.facts.network;
  run.silence.frame(state_.attempt.period);
  run.delay = 0ns;
  run.login_refused = false;
  run.latency_stale |= std::exchange(run.away, false);
  const bool returned = std::exchange(run.lost, false);
  lock.unlock();
  if (returned) announce_return();
  // By now the gate has judged the stream.
  if (audio_ && frames == 2) audio_->set_live(hooks_.downstream().live);
  return GST_PAD_PROBE_OK;
}

GstPadProbeReturn OwnedSource::see_event(GstPad* output, GstPadProbeInfo* info, Track track) {
  GstEvent* event = GST_PAD_PROBE_INFO_EVENT(info);
  const GstEventType type = GST_EVENT_TYPE(event);
  if (type == GST_EVENT_EOS) return see_eos(output, event, track);
  if (type == GST_EVENT_FLUSH_START) return GST_PAD_PROBE_OK;
  const std::scoped_lock lock(mutex_);
  Try& attempt = state_.attempt;
  if (type == GST_EVENT_FLUSH_STOP && !attempt.failed && state_.target >= GST_STATE_PAUSED) {
    state_.run.ending = Ending::kNone;
    attempt.ended = false;
    if (track == Track::kAudio) {
      attempt.audio = Progress::kStarted;
      state_.run.mute = false;
    }
  }
  if (state_.run.ending == Ending::kCutOff || (track == Track::kAudio && state_.run.mute))
    return GST_PAD_PROBE_DROP;
  if (type == GST_EVENT_CAPS && track == Track::kMain) attempt.period = stated_period(event);
  if (type == GST_EVENT_STREAM_START && audio_) {
    if (track == Track::kAudio) attempt.audio = Progress::kStarted;
    info->data = event = gst_event_make_writable(event);
    gst_event_set_group_id(event, state_.run.group);
  }
  return GST_PAD_PROBE_OK;
}

GstPadProbeReturn OwnedSource::see_eos(GstPad* output, GstEvent* eos, Track track) {
  const bool withheld = ends_in_loss(output, track);
  std::unique_lock lock(mutex_);
  Try& attempt = state_.attempt;
  if (track == Track::kAudio) attempt.audio = withheld ? Progress::kWithheld : Progress::kEnded;
  if (withheld || state_.run.ending == Ending::kCutOff) return GST_PAD_PROBE_DROP;
  attempt.ended |= track == Track::kMain;
  const bool ends_audio = audio_ && attempt.ended &&
                          (attempt.audio == Progress::kWithheld ||
                           (attempt.audio == Progress::kNothing && state_.run.facts.network));
  if (ends_audio) attempt.audio = Progress::kEnded;
  if (state_.run.ending == Ending::kDraining && attempt.ended &&
      (!audio_ || state_.run.mute || attempt.audio == Progress::kEnded))
    state_.run.ending = Ending::kDrained;
  lock.unlock();
  if (ends_audio) audio_->end(eos);
  return GST_PAD_PROBE_OK;
}

std::optional<bool> OwnedSource::send_event(EventPtr& event) {
  if (!GST_EVENT_IS_DOWNSTREAM(event.get())) return std::nullopt;
  const StateLock state_lock(bin_);
  std::unique_lock lock(mutex_);
  const ObjectPtr<GstElement> source = retain(state_.source.get());
  if (!source) return std::nullopt;
  if (GST_EVENT_TYPE(event.get()) == GST_EVENT_EOS && gst_pad_is_active(input_)) {
    if (state_.run.ending == Ending::kNone) {
      state_.run.eos = std::move(event);
      state_.attempt.failed || state_.run.away ? cut_off() : drain();
    }
    return true;
  }
  const bool is_away = state_.attempt.failed || state_.calls > 0;
  lock.unlock();
  if (!is_away) return gst_element_send_event(source.get(), event.release());
  // A flush that has begun must end, though its source is lost in between.
  if (GST_EVENT_TYPE(event.get()) != GST_EVENT_FLUSH_STOP) return false;
  source_bin_.stop_flush(event);
  return true;
}

void OwnedSource::drain() {
  Run& run = state_.run;
  run.ending = Ending::kDraining;
  run.draining = run.quiet = 0ns;
  alarm_.set(now() + kDrainCheck);
  call_later(bin_, [this, call = std::make_shared<Call>(*this, true),
                    source = std::shared_ptr<GstElement>(retain(state_.source.get())),
                    eos = std::shared_ptr<GstEvent>(share(run.eos))] {
    if (gst_element_send_event(source.get(), gst_event_ref(eos.get()))) return;
    const std::scoped_lock lock(mutex_);
    if (state_.run.ending == Ending::kDraining) cut_off();
  });
}

// The source is not to blame while it waits in one of our pads.
bool OwnedSource::is_held() const {
  return is_being_pushed_into(input_) || (audio_ && is_being_pushed_into(audio_->input()));
}

void OwnedSource::check_drain() {
  Run& run = state_.run;
  if (!is_held()) {
    run.draining += kDrainCheck;
    run.quiet += kDrainCheck;
  }
  if (run.quiet >= kLongestQuiet || run.draining >= kLongestDrain) {
    cut_off();
  } else {
    alarm_.set(now() + kDrainCheck);
  }
}

// Sends the EOS in the source's place, and passes nothing more of the source's.
void OwnedSource::cut_off() {
  Run& run = state_.run;
  if (run.ending == Ending::kDrained || run.ending == Ending::kCutOff || !run.eos) return;
  GST_CAT_INFO_OBJECT(source_log(), bin_, "ending the stream without the source");
  run.ending = Ending::kCutOff;
  call_later(bin_, [this, call = std::make_shared<Call>(*this),
                    eos = std::shared_ptr<GstEvent>(share(run.eos))] {
    gst_pad_send_event(input_, gst_event_ref(eos.get()));
    if (audio_) audio_->end(eos.get());
  });
}

}  // namespace jit
