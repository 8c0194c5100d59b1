// SPDX-License-Identifier: LGPL-2.1-or-later

// The part of OwnedSource that finds its source lost, and keeps the pipeline going meanwhile.

#include <algorithm>
#include <array>
#include <memory>
#include <string>
#include <utility>

#include "gst/base/element.hpp"
#include "gst/base/log.hpp"
#include "gst/runtime/graph/secrets.hpp"
#include "gst/runtime/graph/topology.hpp"
#include "gst/runtime/source/owned_source.hpp"
#include "gst/runtime/source/waiting_sinks.hpp"

namespace jit {
namespace {

constexpr Duration kLongestTick = 250ms;
constexpr Duration kShortestTick = 10ms;
constexpr int kTicksInTimeout = 4;
// rtspsrc takes a connection that is closed for a warning, and ends once its buffer has drained.
constexpr Duration kLongestAftermath = 5s;
// The pipeline waits this long for a first frame. rtspsrc's default jitter buffer takes 2 s.
constexpr Duration kLongestPreroll = 3s;

std::string silent_for(Duration time) {
  std::array<char, G_ASCII_DTOSTR_BUF_SIZE> seconds{};
  g_ascii_formatd(seconds.data(), seconds.size(), "%.1f", to_seconds(time));
  return std::string("It has sent no frame for ") + seconds.data() + " s.";
}

void post_notice(GstElement* element, GstStructure* fields) {
  gst_element_post_message(element, gst_message_new_element(GST_OBJECT(element), fields));
}

}  // namespace

// The gate has judged the stream by the time that a second frame comes.
bool OwnedSource::is_live(const Downstream& downstream) const {
  const Run& run = state_.run;
  if (downstream.setting == LiveSetting::kFalse) return false;
  return (run.frames > 0 && downstream.live) ||
         (run.frames < 2 &&
          (run.facts.live || (run.facts.network && downstream.setting == LiveSetting::kTrue)));
}

// Only its server can tell whether an address is a camera's or a file's.
bool OwnedSource::may_retry(const Downstream& downstream) const {
  const bool unknown = state_.run.frames == 0 && state_.run.facts.network &&
                       downstream.setting != LiveSetting::kFalse;
  return (downstream.flow == GST_FLOW_OK || downstream.flow == GST_FLOW_FLUSHING) &&
         !state_.attempt.fatal && (unknown || is_live(downstream));
}

MessagePtr OwnedSource::filter_message(MessagePtr message) {
  message = without_secrets(std::move(message));
  if (message->type != GST_MESSAGE_ERROR && message->type != GST_MESSAGE_WARNING) return message;
  const Downstream downstream = hooks_.downstream();
  std::unique_lock lock(mutex_);
  const Run& run = state_.run;
  const SourceFailure failure = failure_in(message.get(), run.facts);
  GST_CAT_DEBUG_OBJECT(source_log(), bin_, "the source reports: %s", failure.cause.c_str());
  if (message->type == GST_MESSAGE_WARNING) {
    if (!is_warning_of_reading(message.get())) return message;
    state_.attempt.complaint = failure.cause;
    state_.attempt.complained = now();
    // Each try would repeat it.
    return run.lost ? nullptr : std::move(message);
  }
  if (run.ending != Ending::kNone) {
    // An application stops at an error, before its muxers have finished their files.
    const bool news = run.ending == Ending::kDraining;
    cut_off();
    lock.unlock();
    if (news) {
      GST_ELEMENT_WARNING(bin_, RESOURCE, READ,
                          ("The source has failed as it was ending: %s", failure.cause.c_str()),
                          ("%s", failure.detail.c_str()));
    }
    return nullptr;
  }
  if (state_.attempt.failed) return nullptr;
  using enum SourceFailure::Kind;
  const bool mistyped = run.frames == 0 && (failure.kind == kMisfit ||
                                            (failure.kind == kNotFound && !is_live(downstream)));
  if (mistyped || !may_retry(downstream)) {
    state_.attempt.fatal = true;
    return message;
  }
  lock.unlock();
  lose(failure);
  return nullptr;
}

// A camera's stream ends without an error when its server says goodbye or closes the connection.
bool OwnedSource::ends_in_loss(GstPad* output, Track track) {
  const Downstream downstream = hooks_.downstream();
  std::unique_lock lock(mutex_);
  const Run& run = state_.run;
  // A source follows its error with EOS, which would end the rest of the pipeline.
  if (state_.attempt.failed) return true;
  if (run.ending != Ending::kNone || state_.attempt.ended || !may_retry(downstream)) return false;
  std::optional<std::string> complaint;
  if (const std::optional<Time> complained = state_.attempt.complained;
      complained && now() - *complained <= kLongestAftermath + run.facts.buffering)
    complaint = state_.attempt.complaint;
  const bool may_end = run.facts.counted || run.facts.fed || !is_live(downstream);
  lock.unlock();
  const ObjectPtr<GstElement> source(gst_pad_get_parent_element(output));
  if (!complaint && (may_end || !source || has_length(source.get(), output))) return false;
  if (track == Track::kMain) lose({complaint.value_or("Its stream has ended.")});
  return true;
}

// Schedules the next try. Only the first failure of an outage is told, and the first refused login.
void OwnedSource::lose(const SourceFailure& failure) {
  std::unique_lock lock(mutex_);
  Run& run = state_.run;
  if (run.ending == Ending::kDraining) cut_off();
  if (std::exchange(state_.attempt.failed, true) || run.ending != Ending::kNone) return;
  const bool refused = failure.kind == SourceFailure::Kind::kLoginRefused;
  const bool news = !run.lost || (refused && !run.login_refused);
  run.lost = run.away = true;
  run.login_refused |= refused;
  run.delay = next_retry_delay(run.delay, refused);
  if (!state_.busy) alarm_.set(now() + run.delay);
  lock.unlock();

  const char* cause = failure.cause.c_str();
  GST_CAT_INFO_OBJECT(source_log(), bin_, "the source is lost: %s", cause);
  if (!news) return;
  post_notice(bin_, gst_structure_new("jit-source-lost", "cause", G_TYPE_STRING, cause, nullptr));
  GST_ELEMENT_WARNING(
      bin_, RESOURCE, READ,
      ("The source of %s is lost and will be restarted: %s", stage_name_of(bin_).c_str(), cause),
      ("%s", failure.detail.c_str()));
}

void OwnedSource::announce_return() const {
  GST_CAT_INFO_OBJECT(source_log(), bin_, "the source has returned");
  post_notice(bin_, gst_structure_new_empty("jit-source-returned"));
}

Duration OwnedSource::tick_interval() const {
  const Duration timeout = to_duration(timeout_).value_or(0ns);
  return timeout > 0ns ? std::clamp(timeout / kTicksInTimeout, kShortestTick, kLongestTick)
                       : kLongestTick;
}

// On the clock's thread, which must not block or run foreign code.
void OwnedSource::tick() {
  const Downstream downstream = hooks_.downstream();
  const std::scoped_lock lock(mutex_);
  Run& run = state_.run;
  const Try& attempt = state_.attempt;
  if (state_.target < GST_STATE_PAUSED) return;
  const Duration step = tick_interval();
  ticker_.set(now() + step);

  if (run.away && run.ending != Ending::kDrained) {
    call_later(bin_, [bin = bin_] { preroll_without_data(bin); });
  } else if (std::exchange(run.latency_stale, false)) {
    // The pipeline has set its latency without this source, and few applications ask it again.
    call_later(bin_, [bin = bin_] { gst_bin_recalculate_latency(GST_BIN(top_level(bin).get())); });
  }

  if (state_.target != GST_STATE_PLAYING || attempt.failed || attempt.timed_out || attempt.ended ||
      run.ending != Ending::kNone || !is_live(downstream) || !may_retry(downstream))
    return;
  const bool held = is_held();
  check_audio(step, held);
  if (held) return;
  const std::optional<Duration> timeout = to_duration(timeout_);
  const bool over = run.silence.pass(step, timeout.value_or(0ns), run.facts.buffering);
  if (run.frames == 0 && run.silence.silent() >= kLongestPreroll) run.away = true;
  if (over && timeout && (*timeout > 0ns || !run.facts.fed))
    time_out(silent_for(run.silence.silent()));
}

void OwnedSource::time_out(std::string cause) {
  state_.attempt.timed_out = true;
  call_later(bin_,
             [this, call = std::make_shared<Call>(*this), why = std::move(cause)] { lose({why}); });
}

// Muxers wait for audio, and neither splitmuxsink nor matroskamux takes a gap in its place.
void OwnedSource::check_audio(Duration step, bool held) {
  Run& run = state_.run;
  if (!audio_ || !gst_pad_is_linked(audio_->output()) || run.mute || run.facts.fed ||
      state_.attempt.audio == Progress::kEnded)
    return;
  const AudioWatch::Verdict verdict =
      state_.attempt.audio_watch.pass(step, run.silence.silent(), held, run.facts.buffering);
  if (verdict == AudioWatch::Verdict::kStopped) time_out("Its audio has stopped.");
  if (verdict != AudioWatch::Verdict::kAbsent) return;
  run.mute = true;
  call_later(bin_, [this, call = std::make_shared<Call>(*this)] {
    audio_->end(EventPtr(gst_event_new_eos()).get());
    GST_ELEMENT_WARNING(bin_, STREAM, FAILED,
                        ("The source of %s sends no audio, so its audio pad has ended.",
                         stage_name_of(bin_).c_str()),
                        (nullptr));
  });
}

// One sink's query that fails would leave the whole pipeline without a latency.
GstPadProbeReturn OwnedSource::answer_latency(GstQuery* query) const {
  if (GST_QUERY_TYPE(query) != GST_QUERY_LATENCY) return GST_PAD_PROBE_OK;
  const std::scoped_lock lock(mutex_);
  if (!state_.run.away) return GST_PAD_PROBE_OK;
  gst_query_set_latency(query, TRUE, to_clock_time(state_.run.facts.buffering),
                        GST_CLOCK_TIME_NONE);
  return GST_PAD_PROBE_HANDLED;
}

}  // namespace jit
