// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/runtime/fuse/fuse_flush.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "gst/base/log.hpp"

namespace jit {

void FuseFlush::reset() {
  const std::scoped_lock lock(mutex_);
  state_ = {};
}

void FuseFlush::start(GstPad* pad, EventPtr event) {
  const bool ended = fuse_.ended();
  fuse_.set_flushing(pad, true);
  const std::scoped_lock lock(mutex_);
  const guint32 seqnum = gst_event_get_seqnum(event.get());
  state_.inputs[pad] = {true, ++state_.flushes, seqnum};
  const bool all = std::ranges::all_of(
      collect<GstPad>(gst_element_iterate_sink_pads(owner_)), [&](const auto& each) {
        const Input& input = state_.inputs[each.get()];
        return input.flushing || input.seqnum == seqnum || !gst_pad_is_linked(each.get());
      });
  state_.incomplete = !all && seeks_ == 0;
  if (state_.incomplete) fuse_.await_other_flushes(true);
  if ((seeks_ > 0 || all || ended) && !std::exchange(state_.forwarded, true)) {
    GST_CAT_DEBUG_OBJECT(fuse_log(), owner_, "flushing the stage");
    fuse_.hold_sets(true);
    stage_.sink_event(std::move(event));
  }
}

void FuseFlush::stop(GstPad* pad, EventPtr event) {
  fuse_.set_flushing(pad, false);
  const std::scoped_lock lock(mutex_);
  state_.inputs[pad].flushing = false;
  state_.stop = std::move(event);
  finish_if_done();
}

void FuseFlush::forget(GstPad* pad) {
  const std::scoped_lock lock(mutex_);
  state_.inputs.erase(pad);
  finish_if_done();
}

bool FuseFlush::seek(const EventPtr& event) {
  std::unique_lock lock(mutex_);
  ++seeks_;
  const std::uint64_t flushes_before = state_.flushes;
  bool followed = false;
  for (const auto& pad : collect<GstPad>(gst_element_iterate_sink_pads(owner_))) {
    // An input that has been flushed meanwhile shares its source with an earlier one.
    if (state_.inputs[pad.get()].last_flush > flushes_before) continue;
    lock.unlock();
    followed |= gst_pad_push_event(pad.get(), share(event).release()) != FALSE;
    lock.lock();
  }
  --seeks_;
  finish_if_done();
  return followed;
}

void FuseFlush::finish_if_done() {
  if (!state_.forwarded || seeks_ > 0 ||
      std::ranges::any_of(state_.inputs | std::views::values, &Input::flushing))
    return;
  GST_CAT_DEBUG_OBJECT(fuse_log(), owner_, "all inputs have ended their flushes");
  state_.forwarded = false;
  fuse_.await_other_flushes(state_.incomplete);
  stage_.sink_event(state_.stop ? std::move(state_.stop)
                                : EventPtr(gst_event_new_flush_stop(TRUE)));
  fuse_.hold_sets(false);
}

}  // namespace jit
