// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/runtime/broker/broker.hpp"

#include <algorithm>
#include <utility>

#include "gst/base/log.hpp"
#include "gst/base/object_lock.hpp"
#include "gst/runtime/graph/topology.hpp"
#include "gst/runtime/stage/stats.hpp"
#include "gst/runtime/stream/control_events.hpp"
#include "gst/runtime/stream/media.hpp"

namespace jit {

Broker::Broker(GstElement* owner, GstPad* sink_pad, const std::function<void()>& changed)
    : owner_(owner),
      sink_pad_(sink_pad),
      source_(std::make_shared<SourceControl>(owner, sink_pad)),
      changed_(changed),
      uplink_(sink_pad),
      conversions_(new Conversions{owner}),
      state_{std::make_shared<BrokerMaps>()},
      control_(new_unit_id()),
      audience_(owner, changed),
      history_(owner, sink_pad),
      decoders_({owner, sink_pad, conversions_,
                 [this](CapsPtr caps) { return make_routing(std::move(caps)); }}) {}

Broker::State Broker::state() const {
  const std::scoped_lock lock(mutex_);
  return state_;
}

void Broker::set_maps(BrokerMaps maps) {
  const std::scoped_lock lock(mutex_);
  state_.maps = std::make_shared<BrokerMaps>(std::move(maps));
}

void Broker::start() {
  stream_ = {};
  source_->reset();
  mark_recorders(sink_pad_, false, false);
  conversions_->count = conversions_->decoded = 0;
  audience_.set_flushing(false);
  State next{maps()};
  const std::scoped_lock lock(mutex_);
  std::swap(state_, next);
  control_ = BrokerControl(new_unit_id());
}

void Broker::stop() {
  audience_.set_flushing(true);
  const StreamLock lock(sink_pad_);
  decoders_.reset();
  history_.clear();
  if (const std::shared_ptr<Routing> last = routing()) last->stop_converters();
}

BranchPtr Broker::make_branch(GstPad* src_pad, const PoolChoice& pool) {
  Branch::Host& host = *this;
  const std::scoped_lock lock(mutex_);
  return std::make_shared<Branch>(host, owner_, pool, sink_pad_, src_pad, next_id_++, source_);
}

void Broker::add(const BranchPtr& branch) {
  audience_.add(branch);
  note_change(*branch);
}

void Broker::remove(Branch& branch) {
  audience_.remove(branch);
  const std::scoped_lock lock(mutex_);
  control_.update(branch.id(), std::nullopt);
}

bool Broker::defer_release(const Branch& branch, std::function<void()> release) {
  return decoders_.end(branch.id(), std::move(release));
}

Wishes Broker::wishes() {
  for (const BranchPtr& branch : audience_.branches()) {
    if (gst_pad_is_active(sink_pad_) || gst_pad_is_active(branch->pad())) continue;
    branch->renegotiate();  // No RECONFIGURE tells an inactive pad of new links.
    branch->query_caps();
  }
  return audience_.snapshot().wishes;
}

std::pair<Wishes, WishPtr> Broker::current_wishes(const Branch& branch) {
  const Audience::Snapshot all = audience_.snapshot();
  const auto found =
      std::ranges::find(all.members, &branch, [](const auto& each) { return each.first.get(); });
  return {all.wishes, found != all.members.end() ? found->second : nullptr};
}

void Broker::note_change(Branch& branch) {
  audience_.note_change(branch);
  note_progress(branch);
}

void Broker::note_progress(Branch& branch) {
  decoders_.note_progress();
  std::unique_lock lock(mutex_);
  if (!state_.paced || !audience_.contains(branch)) return;
  const Time time = now();
  control_.update(branch.id(), branch.appetite(time));
  const std::optional<Sync> sync = state_.offering ? std::nullopt : control_.progress(time);
  lock.unlock();
  if (sync) uplink_.send(to_event(*sync));
}

void Broker::sink_event(EventPtr event) {
  const GstEventType type = GST_EVENT_TYPE(event.get());
  if (const std::optional<Bottleneck> claim = parse_bottleneck(event.get())) {
    const std::scoped_lock lock(mutex_);
    control_.receive(now(), *claim);
  }
  if (const std::optional<Pacing> pacing = parse_pacing(event.get())) {
    stream_.pacing = pacing;
    const std::scoped_lock lock(mutex_);
    // A history needs the frames that no branch wants yet.
    state_.paced = pacing->skips && pacing->selects && history_.length() == 0ns;
  }
  if (type == GST_EVENT_FLUSH_START || type == GST_EVENT_FLUSH_STOP) {
    GST_CAT_DEBUG_OBJECT(broker_log(), owner_, "%s", GST_EVENT_TYPE_NAME(event.get()));
    audience_.set_flushing(type == GST_EVENT_FLUSH_START);
  }
  follow_stream(event.get());
  if (type == GST_EVENT_FLUSH_STOP && routing()) begin(share(routing()->caps()));
  if (type == GST_EVENT_EOS) drain();
  if (type == GST_EVENT_CAPS) follow_caps(event.get());
  for (const BranchPtr& branch : audience_.branches()) branch->sink_event(share(event));
}

// Pictures must not be overtaken by an event that changes their meaning, and a recording can begin
// only with frames that have the meaning of the present ones.
void Broker::follow_stream(GstEvent* event) {
  switch (GST_EVENT_TYPE(event)) {
    case GST_EVENT_STREAM_START:
      decoders_.finish();
      stream_.reader = {};
      [[fallthrough]];
    case GST_EVENT_FLUSH_STOP:
      decoders_.reset();
      history_.clear();
      break;
    case GST_EVENT_SEGMENT:
      if (is_announced(sink_pad_, event)) break;
      history_.clear();
      [[fallthrough]];
    case GST_EVENT_EOS:
    case GST_EVENT_SEGMENT_DONE:
    case GST_EVENT_STREAM_GROUP_DONE:
      decoders_.finish();
      break;
    default:
      break;
  }
}

void Broker::follow_caps(GstEvent* event) {
  GstCaps* caps = nullptr;
  gst_event_parse_caps(event, &caps);
  const std::shared_ptr<Routing> earlier = routing();
  if (earlier && are_equal(earlier->caps().get(), caps)) return;
  // A decoder follows other changes itself, as when a parser learns more of the stream.
  if (earlier && earlier->decodes() &&
      !gst_caps_can_intersect(packing_of(earlier->caps().get()).get(), caps)) {
    decoders_.finish();
    decoders_.reset();
    stream_.reader = {};
  }
  history_.clear();
  drain();
  if (const std::string fault = maps()->catalog.fault_that_hides(to_type(caps)); !fault.empty()) {
    GST_ELEMENT_WARNING(owner_, RESOURCE, SETTINGS,
                        ("Cannot use the type map for this stream. %s", fault.c_str()), (nullptr));
  }
  begin(CapsPtr(gst_caps_ref(caps)));
  changed_();
}

std::shared_ptr<Routing> Broker::make_routing(CapsPtr caps) const {
  MapPtr map = caps ? maps()->catalog.map_of(to_type(caps.get())) : nullptr;
  return std::make_shared<Routing>(std::move(map), std::move(caps), conversions_,
                                   maps()->catalog.faults());
}

void Broker::begin(CapsPtr caps) {
  stream_.origin.reset();
  stream_.frames = 0;
  std::shared_ptr<Routing> next = make_routing(std::move(caps));
  const std::scoped_lock lock(mutex_);
  state_.routing.swap(next);
}

void Broker::drain() const {
  const auto rest = std::make_shared<SharedFrame>(Sample{});
  for (const BranchPtr& branch : audience_.branches()) branch->drain(rest);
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

std::string Broker::plan() {
  const std::shared_ptr<Routing> current = routing();
  if (!current) return {};
  const Wishes all = wishes();
  auto decoded = std::make_shared<std::vector<WishPtr>>(*all);
  std::erase_if(*decoded, [&](const WishPtr& each) { return !current->route(each, all)->decoded; });
  return current->describe(all) + (decoded->empty() ? "" : decoders_.describe(decoded));
}

void Broker::describe(GstStructure* fields) const {
  set_field(fields, "received", state().received);
  set_field(fields, "conversions", conversions_->count);
  set_field(fields, "decoded", conversions_->decoded);
  for (const BranchPtr& branch : audience_.branches()) {
    gst_structure_set(fields, GST_PAD_NAME(branch->pad()), GST_TYPE_STRUCTURE,
                      branch->stats().get(), nullptr);
  }
}

}  // namespace jit
