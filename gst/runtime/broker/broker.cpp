// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/runtime/broker/broker.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "gst/base/object_lock.hpp"
#include "gst/jit/gstjitmeta.h"
#include "gst/runtime/exec/running_stage.hpp"
#include "gst/runtime/graph/topology.hpp"
#include "gst/runtime/stage/stats.hpp"
#include "gst/runtime/stream/control_events.hpp"

namespace jit {
namespace {

using State = Branch::State;

constexpr std::size_t kMostPrerollFrames = 200;
constexpr std::size_t kMostPrerollBytes = std::size_t{256} << 20U;

bool is_prerolling(GstElement* element) {
  const ObjectPtr<GstElement> top = top_level(element);
  const ObjectLock lock(top.get());
  return GST_STATE_RETURN(top.get()) == GST_STATE_CHANGE_ASYNC &&
         GST_STATE_NEXT(top.get()) == GST_STATE_PAUSED;
}

}  // namespace

Broker::Broker(GstElement* owner, GstPad* input, std::function<void()> changed)
    : owner_(owner),
      input_(input),
      source_(std::make_shared<SourceControl>(owner, input)),
      changed_(std::move(changed)),
      uplink_(input),
      conversions_(new Conversions{owner}),
      audience_(std::make_shared<Audience>()),
      maps_(std::make_shared<BrokerMaps>()),
      control_(new_unit_id()) {}

void Broker::set_maps(BrokerMaps maps) {
  const std::scoped_lock lock(mutex_);
  maps_ = std::make_shared<BrokerMaps>(std::move(maps));
}

void Broker::start() {
  stream_ = {};
  received_ = conversions_->count = 0;
  source_->reset();
  mark_recorders(input_, false, false);
  paced_ = newly_failed_ = false;
  const std::scoped_lock lock(mutex_);
  routing_.reset();
  control_ = BrokerControl(new_unit_id());
  flushing_ = false;
}

void Broker::stop() {
  const std::scoped_lock lock(mutex_);
  flushing_ = true;
  joined_.notify_all();
}

Broker::BranchPtr Broker::make_branch(GstPad* output, const PoolChoice& pool) {
  const std::scoped_lock lock(mutex_);
  return std::make_shared<Branch>(*this, owner_, pool, input_, output, next_id_++, source_);
}

void Broker::add(const BranchPtr& branch) {
  {
    const std::scoped_lock lock(mutex_);
    branches_.emplace(branch->id(), branch);
  }
  note_change(*branch);
}

void Broker::remove(Branch& branch) {
  // The audience must not keep it, in case no frame ever comes to renew that.
  const std::scoped_lock lock(wishes_mutex_, mutex_);
  branches_.erase(branch.id());
  control_.update(branch.id(), std::nullopt);
  audience_ = std::make_shared<Audience>(Audience{{}, audience_->wishes});
  stale_ = true;
}

std::vector<Broker::BranchPtr> Broker::branches() const {
  const std::scoped_lock lock(mutex_);
  const auto all = branches_ | std::views::values;
  return {all.begin(), all.end()};
}

std::shared_ptr<const BrokerMaps> Broker::maps() const {
  const std::scoped_lock lock(mutex_);
  return maps_;
}

std::shared_ptr<Routing> Broker::routing() const {
  const std::scoped_lock lock(mutex_);
  return routing_;
}

std::shared_ptr<const Broker::Audience> Broker::audience() {
  std::unique_lock turn(wishes_mutex_);
  if (!stale_.exchange(false)) return audience_;
  auto next = std::make_shared<Audience>();
  std::vector<WishPtr> wishes;
  for (const BranchPtr& branch : branches()) {
    const WishPtr& wish = next->members.emplace_back(branch, branch->wish()).second;
    if (wish) wishes.push_back(wish);
  }
  const bool differs = wishes != *audience_->wishes;
  next->wishes = audience_->wishes;
  if (differs) next->wishes = std::make_shared<std::vector<WishPtr>>(std::move(wishes));
  audience_ = next;
  turn.unlock();
  if (differs) changed_();
  return next;
}

std::pair<Wishes, WishPtr> Broker::current_wishes(const Branch& branch) {
  const std::shared_ptr<const Audience> all = audience();
  const auto found =
      std::ranges::find(all->members, &branch, [](const auto& each) { return each.first.get(); });
  return {all->wishes, found != all->members.end() ? found->second : nullptr};
}

void Broker::note_change(Branch& branch) {
  stale_ = true;
  if (branch.in_trouble()) newly_failed_ = true;
  {
    const std::scoped_lock lock(mutex_);
    joined_.notify_all();
  }
  note_progress(branch);
}

void Broker::note_progress(Branch& branch) {
  if (!paced_) return;
  std::unique_lock lock(mutex_);
  if (!branches_.contains(branch.id())) return;
  const Time time = now();
  control_.update(branch.id(), branch.appetite(time));
  const std::optional<Sync> sync = offering_ ? std::nullopt : control_.progress(time);
  lock.unlock();
  if (sync) uplink_.send(to_event(*sync));
}

GstFlowReturn Broker::chain(BufferPtr buffer) {
  if (!routing()) begin(nullptr);
  Branch::Offer offer;
  offer.supply = supply_of(buffer.get());
  if (offer.supply.live.value_or(false)) buffer = source_->borrow(std::move(buffer));
  offer.content = buffer.get();
  Delivery& delivery = offer.delivery;
  const bool live = delivery.live = live_ = offer.supply.live.value_or(false);
  delivery.late = received_ > 0;
  delivery.routing = routing();
  delivery.elapsed = elapsed(buffer.get(), *delivery.routing, live);
  delivery.frame =
      std::make_shared<SharedFrame>(Sample{std::move(buffer), share(delivery.routing->caps())});

  // A source that is not live loses nothing, even while nobody takes its frames.
  for (;;) {
    const Unlinked rule = unlinked_;
    if (rule == Unlinked::kFail && !has_link()) return GST_FLOW_NOT_LINKED;
    if (rule == Unlinked::kDrop && !live && !has_link()) return GST_FLOW_OK;
    if (const auto result = live ? std::nullopt : await_consumer()) return *result;
    const std::shared_ptr<const Audience> all = audience();
    const bool done = distribute(*all, offer);
    const GstFlowReturn result = flow(*all, live);
    if (done || result != GST_FLOW_OK) return result;
  }
}

// False if the frame is to wait for another consumer.
bool Broker::distribute(const Audience& audience, Branch::Offer& offer) {
  Delivery& delivery = offer.delivery;
  offer.arrived = now();
  offer.wishes = audience.wishes;
  offer.supply.sole = paced_ && audience.wishes->size() == 1 ? stream_.pacing : std::nullopt;
  plan_mode(delivery.routing->caps(), offer.wishes, offer.arrived);
  offer.better_soon = source_->steer_mode(offer.arrived);
  // A sink that has prerolled takes no more, while an encoder beside it may need many frames to.
  const bool prerolling = !delivery.live && is_prerolling(owner_);
  const std::size_t bytes = std::max<std::size_t>(gst_buffer_get_size(offer.content), 1);
  offer.allowance = prerolling ? std::min(kMostPrerollFrames, kMostPrerollBytes / bytes) : 0;

  std::unique_lock lock(mutex_);
  offering_ = true;
  const std::optional<unsigned> asked_by = control_.earliest();
  lock.unlock();
  bool done = delivery.live;
  bool recorded = false;
  bool subscriber_records = false;
  for (const auto& [branch, wish] : audience.members) {
    offer.wish = wish;
    const auto lack = stream_.lacks.find(wish);
    offer.lack = lack != stream_.lacks.end() ? lack->second : types::Lack::kNone;
    if (offer.supply.origin != Origin::kCamera)
      offer.supply.origin = branch->id() == asked_by ? Origin::kOwnRequest : Origin::kOthersRequest;
    done |= branch->offer(offer);
    recorded |= branch->records_each_frame();
    subscriber_records |= branch->gate().settings().records;
  }
  mark_recorders(input_, recorded, subscriber_records);
  if (done) {
    delivery.frame.reset();
    ++received_;
  }
  report_arrival(done, offer.supply.period);
  if (prerolling) return done;
  // Only now, or a branch would get its frame late by the holds of those before it.
  for (const BranchPtr& branch : audience.members | std::views::keys) branch->gate().hold();
  return done;
}

void Broker::plan_mode(const CapsPtr& caps, const Wishes& wishes, Time now) {
  if (!caps || (caps == stream_.planned_caps && wishes == stream_.planned_wishes)) return;
  stream_.planned_caps = share(caps);
  const Wishes earlier = std::exchange(stream_.planned_wishes, wishes);
  const auto is_new = [&](const WishPtr& wish) {
    return std::ranges::none_of(*earlier,
                                [&](const WishPtr& old) { return old->pad == wish->pad; });
  };
  using Change = ModeSteering::Wishes;
  Change change = wishes == earlier ? Change::kSame : Change::kChanged;
  if (earlier && std::ranges::any_of(*wishes, is_new)) change = Change::kOneMore;
  ModeRequest request = maps()->request(source_->offers(), wishes, caps.get());
  source_->plan_mode(request, caps, wishes->empty() ? Change::kNone : change, now);
  if (!request.allows(caps.get())) request.lacks.clear();
  stream_.lacks = std::move(request.lacks);
}

Supply Broker::supply_of(GstBuffer* buffer) {
  Supply supply;
  const std::optional<Pacing>& pacing = stream_.pacing;
  supply.live = pacing && pacing->policy != Policy::kOff ? pacing->skips : source_->live();
  const GstJitFrameMeta* meta = gst_jit_buffer_get_frame_meta(buffer);
  if (paced_ && meta != nullptr)
    supply.period = bounded(to_duration(meta->period).value_or(0ns), 1);
  supply.weight = pacing.value_or(Pacing{}).weight;
  if (paced_ && pacing && pacing->policy == Policy::kPredictive)
    supply.origin = Origin::kOthersRequest;
  return supply;
}

Duration Broker::elapsed(GstBuffer* buffer, const Routing& routing, bool live) {
  const Duration counted = routing.period() * stream_.frames++;
  std::optional<Duration> at = running_time(input_, GST_BUFFER_PTS(buffer));
  if (!at) at = live ? now().time_since_epoch() : counted;
  if (!stream_.origin) stream_.origin = at;
  return *at - *stream_.origin;
}

void Broker::set_unlinked(Unlinked rule) {
  const std::scoped_lock lock(mutex_);
  unlinked_ = rule;
  joined_.notify_all();
}

bool Broker::has_link() const {
  const std::scoped_lock lock(mutex_);
  return has_link_locked();
}

bool Broker::has_link_locked() const {
  return std::ranges::any_of(branches_ | std::views::values, [](const BranchPtr& branch) {
    return gst_pad_is_linked(branch->pad()) != FALSE;
  });
}

void Broker::ask_again() {
  const std::scoped_lock lock(mutex_);
  asks_again_ = true;
  joined_.notify_all();
}

std::optional<GstFlowReturn> Broker::await_consumer() {
  const auto lets_go = [this] {
    return flushing_ || newly_failed_ || (unlinked_ != Unlinked::kHold && !has_link_locked()) ||
           std::ranges::any_of(branches_ | std::views::values, &Branch::may_take_frames);
  };
  for (;;) {
    audience();
    std::unique_lock lock(mutex_);
    if (lets_go()) return flushing_ ? std::optional(GST_FLOW_FLUSHING) : std::nullopt;
    lock.unlock();
    if (may_wait_ && !may_wait_()) return GST_FLOW_OK;
    lock.lock();
    const Blocked blocked;
    joined_.wait(lock, [&] { return lets_go() || std::exchange(asks_again_, false); });
  }
}

void Broker::report_arrival(bool taken, Duration period) {
  std::unique_lock lock(mutex_);
  offering_ = false;
  if (!paced_ || !taken) return;
  const Time time = now();
  for (const auto& [id, branch] : branches_) control_.update(id, branch->appetite(time));
  std::optional<std::string> name;
  if (const std::optional<unsigned> quickest = control_.quickest()) {
    Branch& branch = *branches_.at(*quickest);
    if (!branch.gate().relays())
      name = branch.stage().control().bottleneck(time).value_or(Bottleneck{}).name;
  }
  const Outbox outbox = control_.arrive(time, period, name);
  lock.unlock();
  uplink_.send(outbox);
}

GstFlowReturn Broker::flow(const Audience& audience, bool live) {
  const auto all = audience.members | std::views::keys;
  const auto any_in = [&](State state) {
    return std::ranges::find(all, state, &Branch::state) != all.end();
  };
  const bool newly_failed = newly_failed_.exchange(false);
  if (has_any_flag(input_, GST_PAD_FLAG_FLUSHING)) return GST_FLOW_FLUSHING;
  if (any_in(State::kServed)) return GST_FLOW_OK;
  // A camera stays on for the next consumer.
  if (any_in(State::kEnded)) return live ? GST_FLOW_OK : GST_FLOW_EOS;
  const auto failed = std::ranges::find_if(all, &Branch::in_trouble);
  if (outlasts_ || !newly_failed || failed == all.end()) return GST_FLOW_OK;
  const StringPtr cause(g_utf8_make_valid((*failed)->cause().c_str(), -1));
  GST_ELEMENT_ERROR(
      owner_, STREAM, FORMAT,
      ("No consumer can be served. %s: %s.", GST_PAD_NAME((*failed)->pad()), cause.get()),
      (nullptr));
  return GST_FLOW_ERROR;
}

void Broker::sink_event(EventPtr event) {
  const GstEventType type = GST_EVENT_TYPE(event.get());
  if (const std::optional<Bottleneck> claim = parse_bottleneck(event.get())) {
    const std::scoped_lock lock(mutex_);
    control_.receive(now(), *claim);
  }
  if (const std::optional<Pacing> pacing = parse_pacing(event.get())) {
    stream_.pacing = pacing;
    paced_ = pacing->skips && pacing->selects;
  }
  if (type == GST_EVENT_FLUSH_START) stop();
  if (type == GST_EVENT_FLUSH_STOP) {
    if (const auto flushed = routing()) begin(share(flushed->caps()));
    const std::scoped_lock lock(mutex_);
    flushing_ = false;
  }
  if (type == GST_EVENT_EOS) drain();
  if (type == GST_EVENT_GAP) audience();
  if (type == GST_EVENT_CAPS) follow_caps(event.get());
  for (const BranchPtr& branch : branches()) branch->sink_event(share(event));
}

void Broker::follow_caps(GstEvent* event) {
  GstCaps* caps = nullptr;
  gst_event_parse_caps(event, &caps);
  if (const auto earlier = routing(); earlier && are_equal(earlier->caps().get(), caps)) return;
  drain();
  if (const std::string fault = maps()->catalog.fault_that_hides(to_type(caps)); !fault.empty()) {
    GST_ELEMENT_WARNING(owner_, RESOURCE, SETTINGS,
                        ("Cannot use the type map for this stream. %s", fault.c_str()), (nullptr));
  }
  begin(CapsPtr(gst_caps_ref(caps)));
  changed_();
}

void Broker::begin(CapsPtr caps) {
  stream_.origin.reset();
  stream_.frames = 0;
  MapPtr map = caps ? maps()->catalog.map_of(to_type(caps.get())) : nullptr;
  auto next = std::make_shared<Routing>(std::move(map), std::move(caps), conversions_,
                                        maps()->catalog.faults());
  const std::scoped_lock lock(mutex_);
  routing_.swap(next);
}

void Broker::drain() const {
  const auto rest = std::make_shared<SharedFrame>(Sample{});
  for (const BranchPtr& branch : branches()) branch->drain(rest);
}

CapsPtr Broker::input_caps(GstCaps* filter) {
  return maps()->preferences(input_, *source_, filter, audience()->wishes);
}

CapsPtr Broker::output_caps(GstCaps* source) const {
  CapsPtr offers = source_->offers();
  CapsPtr current(source != nullptr ? gst_caps_ref(source) : nullptr);
  if (gst_caps_is_any(offers.get()))
    return current ? maps()->reachable(current) : std::move(offers);
  // The source's own order tells a broker downstream which mode it prefers.
  if (current) offers.reset(gst_caps_merge(offers.release(), current.release()));
  return maps()->reachable(offers);
}

CapsPtr Broker::least_upper_bound() { return maps()->least_upper_bound(audience()->wishes); }

std::string Broker::plan() {
  const std::shared_ptr<Routing> current = routing();
  return current ? current->describe(audience()->wishes) : "";
}

void Broker::describe(GstStructure* fields) const {
  set_field(fields, "received", received_);
  set_field(fields, "conversions", conversions_->count);
  for (const BranchPtr& branch : branches()) {
    gst_structure_set(fields, GST_PAD_NAME(branch->pad()), GST_TYPE_STRUCTURE,
                      branch->stats().get(), nullptr);
  }
}

}  // namespace jit
