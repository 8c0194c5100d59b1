// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/runtime/fuse/fuse.hpp"

#include <algorithm>
#include <ranges>

#include "gst/base/log.hpp"
#include "gst/runtime/exec/running_stage.hpp"
#include "gst/runtime/graph/topology.hpp"
#include "gst/runtime/stage/stats.hpp"
#include "gst/runtime/stream/allocation.hpp"
#include "gst/runtime/stream/carrier.hpp"
#include "gst/runtime/stream/control_events.hpp"

namespace jit {
namespace {

// A seek of the whole pipeline reaches its files one after another.
constexpr Duration kMaxSeekSpread = 1s;
// A muxer may be linked further down without a word to the join.
constexpr Duration kJoinSurveyInterval = 500ms;

}  // namespace

Fuse::Input::Input(GstPad* sink_pad, unsigned place)
    : pad(sink_pad), number(place), name(GST_PAD_NAME(pad)), sender(pad), reader(pad) {}

Fuse::Fuse(GstElement* owner, Stage& stage, Merger& merger)
    : owner_(owner),
      stage_(stage),
      merger_(merger),
      late_pads_(owner, [this] { reconsider({}); }),
      backlog_(stage),
      timed_call_([this] { time_out(); }),
      alarm_([this] { timed_call_.request(); }) {
  stage.attach(*this);
}

FuseSettings Fuse::settings() const {
  const std::scoped_lock lock(mutex_);
  return settings_;
}

void Fuse::configure(const std::function<void(FuseSettings&)>& change) {
  update([&](Deferred&) {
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
  GST_CAT_INFO_OBJECT(fuse_log(), owner_, "adding %s", GST_PAD_NAME(pad));
  return pad;
}

void Fuse::remove(GstPad* pad) {
  const std::shared_ptr<Input> input = find(pad);
  if (!input) return;
  GST_CAT_INFO_OBJECT(fuse_log(), pad, "removing");
  update([&](Deferred& deferred) {
    if (join_.inputs.at(input->number).seen() && !input->flushing)
      report(*input, "removed", deferred);
    state_.counts.discarded += input->waiting.size();
    discard_all(*input, deferred);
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
  backlog_.reset();
  state_.origin = new_unit_id();
  join_.forgive();
  for (auto& [number, input] : inputs_) {
    const bool flushing = input->flushing;
    input = std::make_shared<Input>(input->pad, number);
    input->flushing = flushing;
    join_.inputs.insert_or_assign(number, JoinInput(new_unit_id()));
  }
}

void Fuse::stop() {
  const std::scoped_lock lock(mutex_);
  backlog_.flush();
}

void Fuse::set_paused(bool paused) {
  update([&](Deferred&) {
    paused_ = paused;
    join_.forgive();
  });
}

void Fuse::set_flushing(GstPad* pad, bool flushing) {
  const std::shared_ptr<Input> input = find(pad);
  if (!input) return;
  Deferred deferred;  // It outlives the lock.
  const std::scoped_lock lock(mutex_);
  if (input->removed) return;
  GST_CAT_DEBUG_OBJECT(fuse_log(), pad, "flushing %d, with %zu frames", flushing,
                       input->waiting.size());
  input->flushing = flushing;
  discard_all(*input, deferred);
  input->gap.reset();
  join_.inputs.at(input->number).flush();
  changed_.notify_all();
}

void Fuse::hold_sets(bool held) {
  update([&](Deferred&) {
    state_.held = held;
    state_.ended = state_.prerolled = false;
    if (held) state_.end.reset();
    if (held) backlog_.flush();
    join_.forgive();
  });
}

void Fuse::await_other_flushes(bool awaited) {
  update([&](Deferred&) {
    state_.resume_at = awaited && !join_.any_live() ? now() + kMaxSeekSpread : Time();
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
  survey(arrived);
  std::unique_lock lock(mutex_);
  const bool exact = settings_.tolerance > 0ns;
  const bool backs_up = backlog_.backs_up();
  lock.unlock();
  if (backs_up) buffer = out_of_pool(buffer.get(), pad);
  auto [member, arrival] = input->reader.read(std::move(buffer), input->pacing, arrived, exact);

  lock.lock();
  GST_CAT_LOG_OBJECT(fuse_log(), pad, "%s for %" GST_PTR_FORMAT, gst_flow_get_name(flow(*input)),
                     member.buffer.get());
  if (const GstFlowReturn result = flow(*input); result != GST_FLOW_OK) return result;
  // It stays in the map for as long as the input is not flushing.
  JoinInput& known = join_.inputs.at(input->number);
  known.observe(arrived, arrival);
  assign_leads(join_);
  const bool reactive = input->pacing.value_or(Pacing{}).policy == Policy::kReactive;
  if (const auto congestion = reactive ? report_congestion(known, outlet(arrived)) : std::nullopt) {
    lock.unlock();
    input->sender.send(to_event(*congestion));
    lock.lock();
  }
  const auto settled = [&] {
    return flow(*input) != GST_FLOW_OK ||
           (Join::has_room(known, outlet(now())) && !join_.has_enough(known));
  };
  if (!settled()) {
    GST_CAT_DEBUG_OBJECT(fuse_log(), pad, "waiting for room, behind %zu frames",
                         input->waiting.size());
    const Blocked blocked;
    changed_.wait(lock, settled);
    GST_CAT_DEBUG_OBJECT(fuse_log(), pad, "done waiting: %s", gst_flow_get_name(flow(*input)));
  }
  if (const GstFlowReturn result = flow(*input); result != GST_FLOW_OK) return result;

  known.store(arrived, arrival);
  input->gap.reset();
  input->caps = share(member.caps);
  input->waiting.push_back({std::move(member), {}});
  Deferred deferred;
  report(*input, nullptr, deferred);
  advance(deferred, input->number);
  lock.unlock();
  run(std::move(deferred));
  return GST_FLOW_OK;
}

void Fuse::survey(Time now) {
  std::unique_lock lock(mutex_);
  if (state_.surveyed && now - *state_.surveyed < kJoinSurveyInterval) return;
  lock.unlock();
  const Destinations found = destinations_of(stage_.src_pad());
  lock.lock();
  state_.surveyed = now;
  backlog_.set_destinations(found);
}

GstFlowReturn Fuse::flow(const Input& input) const {
  // FLUSHING would stop a source that also feeds other inputs.
  if (input.removed) return GST_FLOW_NOT_LINKED;
  if (input.flushing) return GST_FLOW_FLUSHING;
  return state_.held ? GST_FLOW_OK : stage_.flow();
}

void Fuse::receive(const Instant& instant) {
  std::unique_lock lock(mutex_);
  const bool reflects = aligns_gates(join_);
  lock.unlock();
  if (reflects) stage_.control().receive(instant);
  stage_.control().pass_down(instant);
}

void Fuse::receive(const Bottleneck& claim) {
  std::unique_lock lock(mutex_);
  backlog_.hear_from_input(now(), claim);
  lock.unlock();
  stage_.control().receive(claim);
}

void Fuse::reconsider(const Outbox& messages) {
  update([&](Deferred& deferred) {
    const bool passes_claim =
        messages.bottleneck && backlog_.lets_up(now(), *messages.bottleneck, join_.inputs);
    for (const auto& input : inputs_ | std::views::values) {
      // A stalled gate would later work through every instant that it has missed.
      if (messages.instant && !join_.inputs.at(input->number).stalled)
        deferred.upstream.emplace_back(input, to_event(*messages.instant));
      if (passes_claim) deferred.upstream.emplace_back(input, to_event(*messages.bottleneck));
    }
    if (messages.sync) address(relay_congestion(join_, *messages.sync), deferred);
  });
}

// A bus handler may drop the owner, whose end waits for this thread. So another thread posts.
void Fuse::time_out() {
  Deferred deferred;
  {
    const std::scoped_lock lock(mutex_);
    advance(deferred, std::nullopt);
  }
  if (!deferred.messages.empty() || deferred.failure) {
    const auto posted = std::make_shared<Deferred>();
    posted->messages.swap(deferred.messages);
    posted->failure.swap(deferred.failure);
    call_later(owner_, [this, posted] { run(std::move(*posted)); });
  }
  run(std::move(deferred));
}

GstFlowReturn Fuse::push(GstPad* /*src_pad*/, BufferPtr carrier) {
  reconsider({});  // There is room for another set now.
  if (const auto flow = merger_.push(carrier.get(), settings().merge)) return *flow;
  GST_CAT_LOG_OBJECT(fuse_log(), owner_, "discarding a set that cannot go out");
  stage_.control().spoil();
  const std::scoped_lock lock(mutex_);
  state_.counts.discarded += cargo_of<Set>(carrier.get()).present();
  return GST_FLOW_OK;
}

void Fuse::describe(GstStructure* fields) const {
  const std::scoped_lock lock(mutex_);
  std::uint64_t waiting = backlog_.frames().waiting;
  for (const auto& input : inputs_ | std::views::values) waiting += input->waiting.size();
  const Recent::Summary skews = state_.skews.summary(now());
  set_field(fields, "complete-sets", state_.counts.complete);
  set_field(fields, "partial-sets", state_.counts.partial);
  set_field(fields, "discarded", state_.counts.discarded + backlog_.frames().lost);
  set_field(fields, "waiting", waiting);
  set_field(fields, "skew-mean", skews.age_mean);
  set_field(fields, "skew-p99", skews.age_p99);
}

void Fuse::update(const std::function<void(Deferred&)>& change) {
  Deferred deferred;
  {
    const std::scoped_lock lock(mutex_);
    change(deferred);
    advance(deferred, std::nullopt);
  }
  run(std::move(deferred));
}

void Fuse::run(Deferred deferred) {
  deferred.discarded.clear();
  for (auto& [input, event] : deferred.upstream) input->sender.send(std::move(event));
  for (MessagePtr& message : deferred.messages) gst_element_post_message(owner_, message.release());
  if (deferred.failure) GST_ELEMENT_FLOW_ERROR(owner_, *deferred.failure);
}

void Fuse::address(const Syncs& syncs, Deferred& deferred) const {
  for (const auto& [number, sync] : syncs)
    deferred.upstream.emplace_back(inputs_.at(number), to_event(sync));
}

// With no reason, the input is there.
void Fuse::report(Input& input, const char* reason_of_loss, Deferred& deferred) const {
  const bool lost = reason_of_loss != nullptr;
  if (std::exchange(input.loss_posted, lost) == lost) return;
  GST_CAT_INFO_OBJECT(fuse_log(), input.pad, "is %s", lost ? reason_of_loss : "back");
  GstStructure* fields = gst_structure_new(lost ? "jit-input-lost" : "jit-input-returned", "pad",
                                           G_TYPE_STRING, input.name.c_str(), nullptr);
  if (lost) gst_structure_set(fields, "reason", G_TYPE_STRING, reason_of_loss, nullptr);
  deferred.messages.emplace_back(gst_message_new_element(GST_OBJECT(owner_), fields));
}

}  // namespace jit
