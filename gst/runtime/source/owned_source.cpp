// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/source/owned_source.hpp"

#include <memory>
#include <utility>

#include "gst/base/element.hpp"
#include "gst/base/log.hpp"
#include "gst/base/object_lock.hpp"
#include "gst/runtime/source/waiting_sinks.hpp"
#include "gst/runtime/stage/release.hpp"
#include "gst/runtime/stage/stats.hpp"

namespace jit {
namespace {

// A source that does not hang takes an event well within this time.
constexpr Duration kLongestSend = 200ms;

}  // namespace

OwnedSource::Call::Call(OwnedSource& owner, bool sending)
    : owner_(owner), sending_(sending ? 1 : 0) {
  ++owner_.state_.calls;
  owner_.state_.sending += sending_;
}

OwnedSource::Call::~Call() {
  const std::scoped_lock lock(owner_.mutex_);
  --owner_.state_.calls;
  owner_.state_.sending -= sending_;
  owner_.returned_.notify_all();
}

OwnedSource::OwnedSource(GstElement* bin, GstPad* input, Hooks hooks)
    : bin_(bin),
      input_(input),
      hooks_(std::move(hooks)),
      source_bin_({[this](GstStateChange transition) { return change_state(transition); },
                   [this](MessagePtr message) { return filter_message(std::move(message)); }}),
      alarm_([this] { ring(); }),
      ticker_([this] { tick(); }) {
  for (GstPad* pad : {source_bin_.output(), source_bin_.audio()}) {
    latency_probes_.emplace_back(pad, GST_PAD_PROBE_TYPE_PUSH | GST_PAD_PROBE_TYPE_QUERY_UPSTREAM,
                                 [this](GstPad*, GstPadProbeInfo* info) {
                                   return answer_latency(GST_PAD_PROBE_INFO_QUERY(info));
                                 });
  }
}

void OwnedSource::set(const char* description) {
  const StateLock state_lock(bin_);
  hooks_.install(nullptr);
  discard();
  description_.set(description);
  const ObjectPtr<GstElement> source = rebuild();
  if (source) hooks_.install(source_bin_.get());

  // A bad description keeps the pad, so that its own error is reported, and not that of a link.
  const bool has_audio =
      source ? count_pads(source.get(), GST_PAD_SRC) > 1 : description_.text() != nullptr;
  if (audio_ && !has_audio) {
    audio_->remove();
    audio_.reset();
  }
  if (has_audio && !audio_) audio_.emplace(bin_);
  if (!source) return;
  if (audio_) gst_pad_link_full(source_bin_.audio(), audio_->input(), GST_PAD_LINK_CHECK_NOTHING);
  gst_element_sync_state_with_parent(source_bin_.get());
}

void OwnedSource::describe(GstStructure* fields) const {
  const std::scoped_lock lock(mutex_);
  set_field(fields, "restarts", state_.run.restarts);
  gst_structure_set(fields, "lost", G_TYPE_BOOLEAN, state_.run.lost ? TRUE : FALSE, nullptr);
}

GstStateChangeReturn OwnedSource::change_state(GstStateChange transition) {
  const GstState next = GST_STATE_TRANSITION_NEXT(transition);
  if (next <= GST_STATE_READY && transition != GST_STATE_CHANGE_NULL_TO_READY) {
    stop(next);
    return GST_STATE_CHANGE_SUCCESS;
  }
  std::unique_lock lock(mutex_);
  if (!state_.source) return GST_STATE_CHANGE_FAILURE;
  if (is_starting(transition) && !state_.attempt.failed) {
    // An application may have set properties on the elements since they were built.
    const ObjectPtr<GstElement> source = retain(state_.source.get());
    lock.unlock();
    const SourceFacts facts = facts_of(source.get());
    if (audio_) audio_->set_live(facts.live);
    lock.lock();
    state_.run.facts = facts;
    state_.run.group = gst_util_group_id_next();
  }
  if (!returned_.wait_for(lock, kLongestSend, [this] { return state_.sending == 0; })) {
    // The EOS holds the source's state lock, which any change needs, and waits for a push that
    // hangs.
    cut_off();
    state_.attempt.failed = true;
  }
  state_.target = next;
  const bool starts = transition == GST_STATE_CHANGE_READY_TO_PAUSED;
  GstStateChangeReturn result = GST_STATE_CHANGE_SUCCESS;
  if (!std::exchange(state_.busy, true)) {
    if (starts && state_.run.facts.network) {
      // Some connect in this change of state, and would keep the other cameras waiting.
      call_later(bin_, [this, call = std::make_shared<Call>(*this)] { drive(); });
    } else {
      lock.unlock();
      result = drive();
      lock.lock();
    }
  }
  if (result == GST_STATE_CHANGE_FAILURE) return result;
  if (next >= GST_STATE_PAUSED) ticker_.set(now() + tick_interval());
  const bool live = state_.run.facts.live || result == GST_STATE_CHANGE_NO_PREROLL;
  return live && next == GST_STATE_PAUSED ? GST_STATE_CHANGE_NO_PREROLL : GST_STATE_CHANGE_SUCCESS;
}

GstStateChangeReturn OwnedSource::drive() {
  GstStateChangeReturn result = GST_STATE_CHANGE_SUCCESS;
  std::unique_lock lock(mutex_);
  Try& attempt = state_.attempt;
  while (!attempt.failed && attempt.reached != state_.target &&
         result != GST_STATE_CHANGE_FAILURE &&
         (state_.target >= GST_STATE_PAUSED || state_.run.ending == Ending::kNone)) {
    const GstState state = attempt.reached = state_.target;
    const ObjectPtr<GstElement> source = retain(state_.source.get());
    lock.unlock();
    result = source ? source_bin_.set_state(source.get(), state) : GST_STATE_CHANGE_FAILURE;
    const Downstream downstream = hooks_.downstream();
    lock.lock();
    if (result == GST_STATE_CHANGE_FAILURE && may_retry(downstream)) {
      lock.unlock();
      lose({"It cannot be started."});
      lock.lock();
    }
  }
  state_.busy = false;
  if (!attempt.failed) return result;
  if (state_.target >= GST_STATE_PAUSED) alarm_.set(now() + state_.run.delay);
  return GST_STATE_CHANGE_SUCCESS;
}

void OwnedSource::stop(GstState state) {
  std::unique_lock lock(mutex_);
  const bool ran = std::exchange(state_.target, state) >= GST_STATE_PAUSED;
  state_.run.ending = Ending::kCutOff;
  alarm_.cancel();
  ticker_.cancel();
  returned_.wait(lock, [this] { return state_.calls == 0; });
  const ObjectPtr<GstElement> source = retain(state_.source.get());
  const bool spent = state_.attempt.failed || (ran && description_.single_use());
  lock.unlock();
  if (spent) {
    discard();
    rebuild();
  } else if (source) {
    source_bin_.set_state(source.get(), state);
  }
  source_bin_.set_offset(0);
  lock.lock();
  state_.attempt = {};
  state_.run = {};
}

// The clock's thread must not block, and a state change may.
void OwnedSource::ring() {
  const std::scoped_lock lock(mutex_);
  if (state_.run.ending == Ending::kDraining) check_drain();
  if (state_.attempt.failed && state_.run.ending == Ending::kNone &&
      state_.target >= GST_STATE_PAUSED && !std::exchange(state_.busy, true))
    call_later(bin_, [this, call = std::make_shared<Call>(*this)] { restart(); });
}

void OwnedSource::restart() {
  GST_CAT_INFO_OBJECT(source_log(), bin_, "restarting the source");
  discard();
  std::unique_lock lock(mutex_);
  const bool lent = state_.attempt.lent;
  lock.unlock();
  // A frame that a sink still shows keeps its camera's device open. The camera would be busy, or
  // would return under another name.
  if (lent) {
    spare_sinks_the_drain(bin_);
    gst_pad_send_event(input_, new_release_event().release());
  }
  rebuild();

  lock.lock();
  if (state_.run.ending == Ending::kNone) {
    state_.attempt = {};
    ++state_.run.restarts;
    state_.run.silence.begin_try();
    state_.run.continuity.restart();
  }
  lock.unlock();
  drive();
}

void OwnedSource::discard() {
  std::unique_lock lock(mutex_);
  const ObjectPtr<GstElement> old = retain(state_.source.get());
  lock.unlock();
  if (!old) return;
  source_bin_.remove(old.get());
  gst_element_set_state(old.get(), GST_STATE_NULL);
  source_probes_.clear();
}

ObjectPtr<GstElement> OwnedSource::rebuild() {
  ObjectPtr<GstElement> source = description_.build();
  if (source) source_bin_.add(source.get());
  for (const auto& [name, track] : {std::pair("src", Track::kMain), {"audio", Track::kAudio}}) {
    const ObjectPtr<GstPad> pad(source ? gst_element_get_static_pad(source.get(), name) : nullptr);
    if (!pad) continue;
    source_probes_.emplace_back(
        pad.get(),
        kProbeData | GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM | GST_PAD_PROBE_TYPE_EVENT_FLUSH,
        [this, of = track](GstPad* output, GstPadProbeInfo* info) {
          return (info->type & kProbeData) != 0 ? see_data(output, first_buffer(info), of)
                                                : see_event(output, info, of);
        });
  }
  ObjectPtr<GstElement> old = retain(source.get());
  const std::scoped_lock lock(mutex_);
  state_.source.swap(old);
  return source;
}

}  // namespace jit
