// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/runtime/fuse/fuse.hpp"

#include <algorithm>
#include <ranges>

#include "gst/runtime/blocked.hpp"
#include "gst/runtime/debug.hpp"
#include "gst/runtime/reach.hpp"
#include "gst/runtime/stats.hpp"
#include "gst/runtime/wire.hpp"

namespace jit {
namespace {

// Sets weigh nothing in the stage's own limits. Paced inputs keep it at about one.
constexpr std::size_t kMostSetsInStage = 4;
// More events than this overtake the frame that they follow, rather than pile up behind it.
constexpr std::size_t kMostFollowers = 256;
constexpr Duration kLongestAutoplugging = 3s;
constexpr Duration kAutopluggingPoll = 20ms;
// A seek of the whole pipeline reaches its files one after another.
constexpr Duration kLongestSeek = 1s;

MessagePtr stuck_warning(GstElement* owner) {
  const ErrorPtr error(g_error_new_literal(
      GST_STREAM_ERROR, GST_STREAM_ERROR_FAILED,
      "One input is full and another brings nothing. If they are streams of one file at different "
      "rates, set align=timestamp. To go on without an input, set timeout."));
  return MessagePtr(gst_message_new_warning(GST_OBJECT(owner), error.get(), nullptr));
}

std::optional<Time> end_of_gap(GstEvent* gap, GstPad* pad) {
  GstClockTime start = 0;
  GstClockTime length = 0;
  gst_event_parse_gap(gap, &start, &length);
  const std::optional<Duration> begins = running_time(pad, start);
  if (!begins) return std::nullopt;
  return Time(*begins + to_duration(length).value_or(0ns));
}

}  // namespace

Fuse::Input::Input(GstPad* sink_pad, unsigned place)
    : pad(sink_pad), number(place), name(GST_PAD_NAME(pad)), uplink(pad), reader(pad) {}

Fuse::Fuse(GstElement* owner, Stage& stage)
    : owner_(owner), stage_(stage), alarm_([this] { ring(); }) {}

FuseSettings Fuse::settings() const {
  const std::scoped_lock lock(mutex_);
  return settings_;
}

void Fuse::configure(const std::function<void(FuseSettings&)>& change) {
  update([&](Errands&) {
    change(settings_);
    join_.settings = static_cast<const JoinSettings&>(settings_);
  });
}

GstPad* Fuse::add(GstPadTemplate* from, const gchar* name) {
  const std::scoped_lock lock(mutex_);
  const auto number =
      requested_number(from, name, inputs_.empty() ? 0 : inputs_.rbegin()->first + 1);
  if (!number || !join_.inputs.try_emplace(*number, new_unit_id()).second) return nullptr;
  const unsigned place = *number;
  GstPad* pad = gst_pad_new_from_template(from, ("sink_" + std::to_string(place)).c_str());
  inputs_[place] = std::make_shared<Input>(pad, place);
  return pad;
}

void Fuse::remove(GstPad* pad) {
  const std::shared_ptr<Input> input = find(pad);
  if (!input) return;
  update([&](Errands& errands) {
    if (join_.inputs.at(input->number).seen() && !input->flushing)
      report(*input, "removed", errands);
    state_.counts.discarded += input->waiting.size();
    input->flushing = input->removed = true;
    join_.inputs.erase(input->number);
    inputs_.erase(input->number);
  });
}

bool Fuse::is_first(GstPad* pad) const {
  const std::scoped_lock lock(mutex_);
  return !inputs_.empty() && inputs_.begin()->second->pad == pad;
}

std::shared_ptr<Fuse::Input> Fuse::find(GstPad* pad) const {
  const std::scoped_lock lock(mutex_);
  const auto found =
      std::ranges::find(inputs_, pad, [](const auto& each) { return each.second->pad; });
  return found != inputs_.end() ? found->second : nullptr;
}

void Fuse::start() {
  const std::scoped_lock lock(mutex_);
  state_ = {};
  state_.origin = new_unit_id();
  join_.forgive();
  for (auto& [number, input] : inputs_) {
    const bool flushing = input->flushing;
    input = std::make_shared<Input>(input->pad, number);
    input->flushing = flushing;
    join_.inputs.insert_or_assign(number, JoinInput(new_unit_id()));
  }
}

void Fuse::set_paused(bool paused) {
  update([&](Errands&) {
    paused_ = paused;
    join_.forgive();
  });
}

void Fuse::set_flushing(GstPad* pad, bool flushing) {
  const std::shared_ptr<Input> input = find(pad);
  if (!input) return;
  input->uplink.forget_way();
  const std::scoped_lock lock(mutex_);
  if (input->removed) return;
  input->flushing = flushing;
  input->waiting.clear();
  join_.inputs.at(input->number).flush();
  changed_.notify_all();
}

void Fuse::hold_sets(bool held) {
  update([&](Errands&) {
    state_.held = held;
    state_.ended = state_.prerolled = false;
    if (held) state_.end.reset();
    join_.forgive();
  });
}

void Fuse::await_other_flushes(bool awaited) {
  update([&](Errands&) {
    state_.resume_at = awaited && !join_.any_live() ? now() + kLongestSeek : Time();
  });
}

bool Fuse::ended() const {
  const std::scoped_lock lock(mutex_);
  return state_.ended;
}

GstFlowReturn Fuse::chain(GstPad* pad, BufferPtr buffer) {
  const std::shared_ptr<Input> input = find(pad);
  if (!input) return GST_FLOW_NOT_LINKED;
  const Time arrived = now();
  auto [member, arrival] =
      input->reader.read(std::move(buffer), arrived, settings().tolerance > 0ns);

  std::unique_lock lock(mutex_);
  if (const GstFlowReturn result = flow(*input); result != GST_FLOW_OK) return result;
  // It stays in the map for as long as the input is not flushing.
  JoinInput& known = join_.inputs.at(input->number);
  known.observe(arrived, arrival);
  assign_leads(join_);
  const bool reactive = input->pacing.value_or(Pacing{}).policy == Policy::kReactive;
  if (const auto congestion = reactive ? report_congestion(known, outlet(arrived)) : std::nullopt) {
    lock.unlock();
    input->uplink.send(to_event(*congestion));
    lock.lock();
  }
  const auto settled = [&] {
    return flow(*input) != GST_FLOW_OK || Join::has_room(known, outlet(now()));
  };
  if (!settled()) {
    const Blocked blocked;

    changed_.wait(lock, settled);
  }
  if (const GstFlowReturn result = flow(*input); result != GST_FLOW_OK) return result;

  known.store(arrived, arrival);
  input->caps = share(member.caps);
  input->waiting.push_back({std::move(member), {}});
  Errands errands;
  report(*input, nullptr, errands);
  advance(errands, input->number);
  lock.unlock();
  run(std::move(errands));
  return GST_FLOW_OK;
}

GstFlowReturn Fuse::flow(const Input& input) const {
  // FLUSHING would stop a source that also feeds other inputs.
  if (input.removed) return GST_FLOW_NOT_LINKED;
  if (input.flushing) return GST_FLOW_FLUSHING;
  return state_.held ? GST_FLOW_OK : stage_.flow();
}

bool Fuse::sink_event(GstPad* pad, EventPtr event) {
  const std::shared_ptr<Input> input = find(pad);
  if (!input) return false;
  const GstEventType type = GST_EVENT_TYPE(event.get());
  if (const std::optional<Pacing> pacing = parse_pacing(event.get()))
    input->reader.set_pacing(*pacing);
  const bool begins = type == GST_EVENT_STREAM_START || type == GST_EVENT_SEGMENT;
  if (begins) input->uplink.forget_way();
  const bool live = begins && input->reader.restart();
  bool taken = false;
  update([&](Errands&) {
    taken = !input->flushing;
    if (taken) take_event(*input, std::move(event), live);
  });
  return taken;
}

void Fuse::take_event(Input& input, EventPtr event, bool live) {
  JoinInput& known = join_.inputs.at(input.number);
  switch (GST_EVENT_TYPE(event.get())) {
    case GST_EVENT_STREAM_START:
    case GST_EVENT_SEGMENT:
      known.said_live = live;
      known.ended = false;
      start_stream(event.get());
      return;
    case GST_EVENT_CAPS:
      return;
    case GST_EVENT_GAP:
      known.gap_until = end_of_gap(event.get(), input.pad);
      return;
    case GST_EVENT_EOS:
    case GST_EVENT_SEGMENT_DONE:
      known.ended = true;
      // If any input only awaits its next segment, so does the output.
      if (!state_.end || GST_EVENT_TYPE(state_.end.get()) == GST_EVENT_EOS)
        state_.end = std::move(event);
      return;
    default:
      break;
  }
  if (const std::optional<Pacing> pacing = parse_pacing(event.get())) {
    input.pacing = pacing;
    known.announced = true;
    announce();
  } else if (input.waiting.empty() && !state_.prerolled && GST_EVENT_IS_STICKY(event.get()) &&
             state_.early.size() < kMostFollowers) {
    state_.early.push_back(std::move(event));
  } else if (input.waiting.empty() || input.waiting.back().followers.size() == kMostFollowers) {
    stage_.admit(std::move(event));
  } else {
    input.waiting.back().followers.push_back(std::move(event));
  }
}

void Fuse::start_stream(GstEvent* input_start) {
  // A stage whose consumer has had enough goes on only with a new stream.
  if (state_.started && !state_.ended && stage_.flow() != GST_FLOW_EOS) return;
  state_.started = true;
  state_.ended = false;
  const StringPtr id(g_strdup_printf("jit-%016" G_GINT64_MODIFIER "x", state_.origin));
  EventPtr start(gst_event_new_stream_start(id.get()));
  guint group = 0;
  const bool grouped = GST_EVENT_TYPE(input_start) == GST_EVENT_STREAM_START &&
                       gst_event_parse_group_id(input_start, &group);
  gst_event_set_group_id(start.get(), grouped ? group : gst_util_group_id_next());
  stage_.admit(std::move(start));
}

// The stages behind the join are paced as the first input that sheds load is, or else any other,
// and weigh as much as the heaviest.
void Fuse::announce() {
  std::optional<Pacing> pacing;
  double weight = kLeastWeight;
  for (const auto& input : inputs_ | std::views::values) {
    const std::optional<Pacing>& own = input->pacing;
    if (own && (!pacing || (own->skips && !pacing->skips))) pacing = own;
    if (own) weight = std::max(weight, own->weight);
  }
  if (pacing) pacing->weight = weight;
  if (pacing && std::exchange(state_.announced, pacing) != pacing) stage_.admit(to_event(*pacing));
}

void Fuse::receive(const Instant& instant) {
  std::unique_lock lock(mutex_);
  const bool reflects = aligns_gates(join_);
  lock.unlock();
  if (reflects) stage_.control().receive(instant);
  stage_.control().pass_down(instant);
}

void Fuse::reconsider(const Outbox& messages) {
  update([&](Errands& errands) {
    for (const auto& input : inputs_ | std::views::values) {
      if (messages.instant) errands.upstream.emplace_back(input, to_event(*messages.instant));
      if (messages.bottleneck) errands.upstream.emplace_back(input, to_event(*messages.bottleneck));
    }
    if (messages.sync) address(relay_congestion(join_, *messages.sync), errands);
  });
}

// The clock's thread serves the whole process, so it must not run an application's handlers.
void Fuse::ring() {
  Errands errands;
  {
    const std::scoped_lock lock(mutex_);
    advance(errands, std::nullopt);
  }
  if (!errands.messages.empty()) {
    call_later(owner_,
               [this, posted = std::make_shared<Errands>(Errands{
                          {}, std::move(errands.messages), {}})] { run(std::move(*posted)); });
  }
  errands.messages.clear();
  run(std::move(errands));
}

void Fuse::count_discarded(const Set& set) {
  const std::scoped_lock lock(mutex_);
  state_.counts.discarded +=
      std::ranges::count_if(set.members, [](const Member& member) { return !!member.buffer; });
}

void Fuse::describe(GstStructure* fields) const {
  const std::scoped_lock lock(mutex_);
  std::uint64_t waiting = 0;
  for (const auto& input : inputs_ | std::views::values) waiting += input->waiting.size();
  const Recent::Summary skews = state_.skews.summary(now());
  set_field(fields, "complete-sets", state_.counts.complete);
  set_field(fields, "partial-sets", state_.counts.partial);
  set_field(fields, "discarded", state_.counts.discarded);
  set_field(fields, "waiting", waiting);
  set_field(fields, "skew-mean", skews.age_mean);
  set_field(fields, "skew-p99", skews.age_p99);
}

void Fuse::update(const std::function<void(Errands&)>& change) {
  Errands errands;
  {
    const std::scoped_lock lock(mutex_);
    change(errands);
    advance(errands, std::nullopt);
  }
  run(std::move(errands));
}

void Fuse::run(Errands errands) {
  for (auto& [input, event] : errands.upstream) input->uplink.send(std::move(event));
  for (MessagePtr& message : errands.messages) gst_element_post_message(owner_, message.release());
  if (errands.failure) GST_ELEMENT_FLOW_ERROR(owner_, *errands.failure);
}

void Fuse::advance(Errands& errands, std::optional<unsigned> arrived) {
  changed_.notify_all();
  if (state_.held) return;
  const Time time = now();
  if (time < state_.resume_at) alarm_.set(state_.resume_at);
  if (time < state_.resume_at || awaits_more_inputs(time)) return;
  for (bool more = stage_.flow() == GST_FLOW_OK; more;) {
    const Outlet next = outlet(time);
    const Join::Step step = join_.step(time, next);
    std::vector<EventPtr> followers;
    for (const unsigned number : step.discards) pop(*inputs_.at(number), followers);
    for (EventPtr& event : followers) stage_.admit(std::move(event));
    state_.counts.discarded += step.discards.size();
    for (const unsigned number : step.lost) report(*inputs_.at(number), "silent", errands);
    if (step.stuck && !std::exchange(state_.stuck_posted, true))
      errands.messages.push_back(stuck_warning(owner_));
    if (step.set) admit(*step.set, time, next, errands);
    if (step.recheck) alarm_.set(*step.recheck);
    more = step.set.has_value();
  }
  address(forecasts(join_, time, outlet(time), arrived), errands);

  if (state_.end) pass_end(errands);
}

// A decodebin links its pad only when it has found its stream. A file that began without it would
// be paired with the wrong frames for good.
bool Fuse::awaits_more_inputs(Time now) {
  const auto has_frames = [](const auto& each) { return !each.second->waiting.empty(); };
  if (state_.counts.complete + state_.counts.partial > 0 || join_.any_live() ||
      std::ranges::none_of(inputs_, has_frames))
    return false;
  state_.first_ready = state_.first_ready.value_or(now);
  if (now > *state_.first_ready + kLongestAutoplugging || !links_are_pending(owner_)) return false;
  alarm_.set(now + kAutopluggingPoll);
  return true;
}

void Fuse::pass_end(Errands& errands) {
  const GstFlowReturn flow = stage_.flow();
  // Frames that the stage would refuse do not keep the end back.
  const bool refused = flow != GST_FLOW_OK &&
                       std::ranges::all_of(join_.inputs | std::views::values, &JoinInput::ended);
  if (inputs_.empty() || (!refused && !join_.ended())) return;
  state_.ended = GST_EVENT_TYPE(state_.end.get()) == GST_EVENT_EOS;
  stage_.admit(std::exchange(state_.end, nullptr));
  // No buffer follows EOS, so upstream will never learn of the failure and report it.
  if (is_fatal(flow)) errands.failure = flow;
}

void Fuse::admit(const Join::Set& chosen, Time now, const Outlet& outlet, Errands& errands) {
  Set set{{}, now};
  std::vector<EventPtr> followers;
  for (const auto& [number, input] : inputs_) {
    if (std::ranges::binary_search(chosen.members, number)) {
      set.members.push_back(pop(*input, followers));
    } else {
      set.members.emplace_back().caps = share(input->caps);
      if (join_.inputs.at(number).ended && input->waiting.empty()) report(*input, "ended", errands);
    }
    set.members.back().pad = input->name;
  }

  Counts& counts = state_.counts;
  ++(chosen.complete ? counts.complete : counts.partial);
  GST_CAT_LOG_OBJECT(debug_category(), owner_, "set of %zu inputs out of %zu, skew %.4f s",
                     chosen.members.size(), inputs_.size(), to_seconds(set.skew()));
  if (chosen.complete || settings_.partial == Partial::kForward) {
    state_.prerolled = true;
    if (chosen.members.size() > 1) state_.skews.add({now, set.skew()});
    stage_.admit(pack(std::move(set), state_.origin, ++state_.sequence,
                      supply_period(join_.inputs, {}),
                      least_to_go(join_).value_or(outlet.prospect.delay)));
  } else {
    counts.discarded += chosen.members.size();
  }
  for (EventPtr& event : std::exchange(state_.early, {})) stage_.admit(std::move(event));
  for (EventPtr& event : followers) stage_.admit(std::move(event));
}

Member Fuse::pop(Input& input, std::vector<EventPtr>& followers) {
  Input::Waiting oldest = std::move(input.waiting.front());
  input.waiting.pop_front();
  std::ranges::move(oldest.followers, std::back_inserter(followers));
  return std::move(oldest.member);
}

void Fuse::address(const Syncs& syncs, Errands& errands) const {
  for (const auto& [number, sync] : syncs)
    errands.upstream.emplace_back(inputs_.at(number), to_event(sync));
}

// With no reason, the input is there.
void Fuse::report(Input& input, const char* reason_of_loss, Errands& errands) const {
  const bool lost = reason_of_loss != nullptr;
  if (std::exchange(input.loss_posted, lost) == lost) return;
  GstStructure* fields = gst_structure_new(lost ? "jit-input-lost" : "jit-input-returned", "pad",
                                           G_TYPE_STRING, input.name.c_str(), nullptr);
  if (lost) gst_structure_set(fields, "reason", G_TYPE_STRING, reason_of_loss, nullptr);
  errands.messages.emplace_back(gst_message_new_element(GST_OBJECT(owner_), fields));
}

Outlet Fuse::outlet(Time now) const {
  const Control& control = stage_.control();
  return {control.prospect(now).in_turn(), control.bottleneck(now).value_or(Bottleneck{}).time,
          stage_.has_room() && stage_.data_items() < kMostSetsInStage,
          paused_ && (state_.prerolled || join_.any_live())};
}

}  // namespace jit
