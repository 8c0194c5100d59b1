// SPDX-License-Identifier: LGPL-2.1-or-later

// How a join forms the sets that the control law chooses.

#include <algorithm>
#include <ranges>

#include "gst/base/log.hpp"
#include "gst/runtime/fuse/fuse.hpp"
#include "gst/runtime/graph/topology.hpp"

namespace jit {
namespace {

constexpr Duration kMaxAutoplugging = 3s;
constexpr const char* kStuckWarning =
    "One input is full and another brings nothing. If they are streams of one file at different "
    "rates, set align=timestamp. To go on without an input, set timeout.";

MessagePtr join_warning(GstElement* owner, const std::string& text) {
  const ErrorPtr error(
      g_error_new_literal(GST_STREAM_ERROR, GST_STREAM_ERROR_FAILED, text.c_str()));
  return MessagePtr(gst_message_new_warning(GST_OBJECT(owner), error.get(), nullptr));
}

}  // namespace

void Fuse::advance(Deferred& deferred, std::optional<unsigned> arrived) {
  changed_.notify_all();
  if (state_.held) return;
  const Time time = now();
  pump_backlog(time);
  if (time < state_.resume_at) alarm_.set(state_.resume_at);
  if (time < state_.resume_at || awaits_more_inputs(time)) return;
  for (bool more = stage_.flow() == GST_FLOW_OK; more;) {
    const Outlet next = outlet(time);
    const Join::Step step = join_.step(time, next);
    std::vector<EventPtr> followers;
    for (const unsigned number : step.discards) {
      GST_CAT_LOG_OBJECT(fuse_log(), inputs_.at(number)->pad, "discarding a stale or lone frame");
      deferred.discarded.push_back(pop(*inputs_.at(number), followers).buffer);
      inputs_.at(number)->references.cut();
    }
    for (EventPtr& event : followers) backlog_.admit(std::move(event));
    state_.counts.discarded += step.discards.size();
    for (const unsigned number : step.lost) report(*inputs_.at(number), "silent", deferred);
    if (step.stuck && !std::exchange(state_.stuck_posted, true))
      deferred.messages.push_back(join_warning(owner_, kStuckWarning));
    if (step.set) admit(*step.set, time, next, deferred);
    if (step.recheck) alarm_.set(*step.recheck);
    more = step.set.has_value();
  }
  pump_backlog(time);
  log_wait();
  address(forecasts(join_, time, outlet(time), arrived), deferred);

  pass_gap();
  if (state_.end) pass_end(deferred);
}

void Fuse::pump_backlog(Time now) {
  if (const std::optional<Time> recheck = backlog_.pump(now)) alarm_.set(*recheck);
}

// A stall shows as a last line that names an empty input or the full stage.
void Fuse::log_wait() {
  if (gst_debug_category_get_threshold(fuse_log()) < GST_LEVEL_DEBUG) return;
  std::string empty;
  for (const auto& [number, input] : inputs_) {
    if (input->waiting.empty() && join_.inputs.at(number).expected()) empty += " " + input->name;
  }
  if (std::exchange(state_.logged_wait, empty) == empty) return;
  GST_CAT_DEBUG_OBJECT(fuse_log(), owner_, "the next set waits for%s",
                       empty.empty() ? " the stage" : empty.c_str());
}

// A decodebin links its pad only when it has found its stream. A file that began without it would
// be paired with the wrong frames for good.
bool Fuse::awaits_more_inputs(Time now) {
  const auto has_frames = [](const auto& each) { return !each.second->waiting.empty(); };
  if (state_.counts.complete + state_.counts.partial > 0 || join_.any_live() ||
      std::ranges::none_of(inputs_, has_frames))
    return false;
  state_.first_ready = state_.first_ready.value_or(now);
  const Time deadline = *state_.first_ready + kMaxAutoplugging;
  if (now >= deadline || !late_pads_.any_pending()) return false;
  GST_CAT_DEBUG_OBJECT(fuse_log(), owner_, "the first set waits for a demuxer to link a pad");
  alarm_.set(deadline);
  return true;
}

void Fuse::admit(const Join::Set& chosen, Time now, const Outlet& outlet, Deferred& deferred) {
  Set set{{}, now};
  std::vector<EventPtr> followers;
  for (const auto& [number, input] : inputs_) {
    if (std::ranges::binary_search(chosen.members, number)) {
      set.members.push_back(pop(*input, followers));
    } else {
      set.members.emplace_back().caps = share(input->caps);
      GST_CAT_DEBUG_OBJECT(fuse_log(), input->pad, "is %s: a set leaves without it",
                           join_.inputs.at(number).stalled ? "in a stall" : "absent");
      if (join_.inputs.at(number).ended && input->waiting.empty())
        report(*input, "ended", deferred);
    }
    set.members.back().pad = input->name;
  }

  leave_out_undecodable(set, deferred);
  const std::size_t present = set.present();
  const bool complete = chosen.complete && present == chosen.members.size();
  Counts& counts = state_.counts;
  counts.discarded += chosen.members.size() - present;
  if (present > 0) ++(complete ? counts.complete : counts.partial);
  GST_CAT_LOG_OBJECT(fuse_log(), owner_, "set of %zu inputs out of %zu, skew %.4f s", present,
                     inputs_.size(), to_seconds(set.skew()));
  if (present > 0 && (complete || settings_.partial == Partial::kForward)) {
    state_.prerolled = true;
    state_.lead = set.lead().pad;
    if (present > 1) state_.skews.add({now, set.skew()});
    send(std::move(set), now, outlet, deferred);
  } else {
    counts.discarded += present;
    for (Member& member : set.members) deferred.discarded.push_back(std::move(member.buffer));
    for (const unsigned number : chosen.members) inputs_.at(number)->references.cut();
  }
  for (EventPtr& event : std::exchange(state_.early, {})) backlog_.admit(std::move(event));
  for (EventPtr& event : followers) backlog_.admit(std::move(event));
}

void Fuse::send(Set set, Time now, const Outlet& outlet, Deferred& deferred) {
  // The inputs have not been told of the work behind a backlog.
  const Duration untold = backlog_.queues() ? stage_.control().prospect(now).delay : 0ns;
  BufferPtr carrier = make_carrier(std::move(set), state_.origin, ++state_.sequence,
                                   supply_period(join_.inputs, {}),
                                   least_to_go(join_).value_or(outlet.prospect.delay) + untold);
  const SetBacklog::Outcome outcome =
      backlog_.admit(std::move(carrier), state_.announced.value_or(Pacing{}).policy, join_.inputs);
  if (outcome.changes_mode) {
    GST_CAT_INFO_OBJECT(fuse_log(), owner_, "sets %s",
                        backlog_.queues() ? "queue for a recorder" : "are paced by the stage");
    announce();
  }
  if (outcome.is_lost) {
    for (const auto& input : inputs_ | std::views::values) input->references.cut();
  }
  if (outcome.warns) {
    deferred.messages.push_back(join_warning(
        owner_, "The pipeline behind " + stage_name_of(owner_) +
                    " cannot keep up with its inputs, so frames are missing from its recording."));
  }
}

// Coded video that has lost a frame is missing until its next keyframe. So is that which would take
// over the payload from another input, since a decoder behind the join has not had its frames.
void Fuse::leave_out_undecodable(Set& set, Deferred& deferred) {
  bool leads = settings_.merge == Merge::kFirst && !state_.lead.empty();
  auto member = set.members.begin();
  for (const std::shared_ptr<Input>& input : inputs_ | std::views::values) {
    if (member->coded && leads && member->pad != state_.lead) input->references.cut();
    if (member->coded && !input->references.can_decode(*member->coded)) {
      // If every set had to be whole, only keyframes of all inputs at once would end the loss.
      if (settings_.partial == Partial::kDrop && member != set.members.begin()) {
        member->buffer.reset(gst_buffer_make_writable(member->buffer.release()));
        GST_BUFFER_FLAG_SET(member->buffer.get(), GST_BUFFER_FLAG_CORRUPTED);
      } else {
        deferred.discarded.push_back(std::move(member->buffer));
        member->moment.reset();
      }
    }
    leads = leads && !member->buffer;
    ++member;
  }
}

Member Fuse::pop(Input& input, std::vector<EventPtr>& followers) {
  Input::Waiting oldest = std::move(input.waiting.front());
  input.waiting.pop_front();
  std::ranges::move(oldest.followers, std::back_inserter(followers));
  return std::move(oldest.member);
}

void Fuse::discard_all(Input& input, Deferred& deferred) {
  for (Input::Waiting& each : input.waiting)
    deferred.discarded.push_back(std::move(each.member.buffer));
  input.waiting.clear();
}

Outlet Fuse::outlet(Time now) const {
  Outlet next = backlog_.outlet(now);
  next.paused = paused_ && (state_.prerolled || join_.any_live());
  return next;
}

}  // namespace jit
