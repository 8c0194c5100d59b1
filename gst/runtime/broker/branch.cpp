// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/runtime/broker/branch.hpp"

#include <algorithm>
#include <utility>

#include "gst/base/guard.hpp"
#include "gst/base/log.hpp"
#include "gst/runtime/exec/running_stage.hpp"
#include "gst/runtime/graph/topology.hpp"
#include "gst/runtime/stream/carrier.hpp"
#include "gst/runtime/stream/control_events.hpp"

namespace jit {

Branch::Branch(Host& host, GstElement* owner, const PoolChoice& pool, GstPad* sink_pad,
               GstPad* src_pad, unsigned id, std::shared_ptr<SourceControl> source)
    : host_(host),
      owner_(owner),
      pad_(retain(src_pad)),
      id_(id),
      outlet_(src_pad, [this](const CapsPtr& caps) { return state()->pin.steady(caps); }),
      state_{.src_pad = src_pad},
      stage_(owner, pool, sink_pad, src_pad),
      // The gate warns of a consumer that stalls, in which the branch's own thread may hang.
      gate_(stage_, GST_OBJECT(src_pad), std::move(source),
            [this](const std::string& what) { call_later(owner_, warning(what)); }) {
  stage_.attach(*this);
  stage_.stats().silence();
}

EventPtr Branch::errand(Errand action) {
  EventPtr event(
      gst_event_new_custom(GST_EVENT_CUSTOM_DOWNSTREAM, gst_structure_new_empty("jit-errand")));
  load(event.get(), std::move(action));
  return event;
}

void Branch::reconsider(const Outbox& messages) {
  gate_.reconsider(messages);
  if (gate_.relays()) host_.relay(messages);
  host_.note_progress(*this);
}

bool Branch::records_each_frame() const {
  if (gate_.recording() != Gate::Recording::kWhole || gate_.settings().max_rate != 0) return false;
  const LockedState own = state();
  return own->status == Status::kServed && own->interval == 0ns;
}

std::optional<Wish> Branch::appetite(Time now) const {
  Wish next = gate_.appetite(now);
  const LockedState own = state();
  if (own->leaving() || own->status != Status::kServed) return std::nullopt;
  next.wanted = std::max(next.wanted, own->next_due);
  next.period = std::max(next.period, own->interval);
  return next;
}

StructurePtr Branch::stats() const {
  StructurePtr fields = new_stats();
  describe(fields.get());
  jit::describe(stage_.control(), fields.get());
  return fields;
}

bool Branch::activate() {
  outlet_.reset();
  gate_.start();
  const bool started = stage_.activate();
  const BranchState earlier = state()->restart();
  renegotiate();
  return started;
}

bool Branch::deactivate() {
  if (const LockedState own = state(); !own->leaving()) own->phase = Phase::kInactive;
  host_.note_change(*this);
  gate_.stop();
  const bool stopped = stage_.deactivate();
  outlet_.reset();
  call_finished();
  return stopped;
}

void Branch::pause() {
  if (const Standing own = standing(); own.in_trouble() || own.status == Status::kEnded) close();
}

void Branch::close() {
  GST_CAT_DEBUG_OBJECT(broker_log(), pad(), "sending EOS to a consumer that gets no frames");
  gate_.sink_event(errand([this] { outlet_.close(); }));
}

void Branch::finish(std::function<void()> finished) {
  GST_CAT_INFO_OBJECT(broker_log(), pad(), "finishing its recording");
  {
    const LockedState own = state();
    own->finished = std::move(finished);
    own->phase = Phase::kFinishing;
  }
  gate_.sink_event(EventPtr(gst_event_new_eos()));
}

bool Branch::abandon() {
  const Phase before = std::exchange(state()->phase, Phase::kAbandoned);
  gate_.stop();
  stage_.refuse_input();
  return before != Phase::kAbandoned;
}

void Branch::call_finished() {
  const std::function<void()> finished = std::exchange(state()->finished, nullptr);
  if (finished) finished();
}

void Branch::set_caps(CapsPtr caps) {
  state()->limit = std::move(caps);
  renegotiate();
}

CapsPtr Branch::caps() const {
  CapsPtr limit = share(state()->limit);
  return limit ? std::move(limit) : outlet_.caps();
}

// Elements that do not run yet may be half linked, and send no RECONFIGURE when that changes. They
// are asked when the source next sends something.
void Branch::renegotiate() {
  state()->doubt();
  const ObjectPtr<GstPad> peer(gst_pad_get_peer(pad()));
  if (peer && gst_pad_is_active(peer.get()) && gst_pad_is_active(stage_.sink_pad()))
    queue_caps_query();
  host_.note_change(*this);
}

void Branch::queue_caps_query() {
  if (!state()->queue_query(now())) return;
  stage_.admit(errand([this] {
    state()->query_queued = false;
    query_caps();
  }));
}

void Branch::query_caps() {
  std::uint64_t change = 0;
  if (const LockedState own = state(); own->stale() && !own->leaving()) change = own->changes;
  if (change == 0) return;
  CapsPtr caps;
  if (gst_pad_is_linked(pad())) {
    GST_CAT_DEBUG_OBJECT(broker_log(), pad(), "waiting for the consumer's caps");
    const Blocked blocked;
    caps.reset(gst_pad_peer_query_caps(pad(), nullptr));
    GST_CAT_DEBUG_OBJECT(broker_log(), pad(), "the consumer has answered");
  }
  state()->take_answer(change, std::move(caps));
  host_.note_change(*this);
}

void Branch::queue_allocation_query(GstCaps* caps) {
  join();
  state()->allocation_asked_at = now();
  gate_.sink_event(errand([this, source = std::make_shared<CapsPtr>(gst_caps_ref(caps))] {
    query_caps();
    const WishPtr wish = standing().wish;
    QueryPtr answer;
    if (wish && gst_caps_can_intersect(wish->caps.get(), source->get()))
      answer = outlet_.query_allocation(*source);
    {
      const LockedState own = state();
      own->allocation.swap(answer);
      own->allocation_asked_at.reset();
    }
    host_.note_change(*this);
  }));
}

void Branch::join() {
  if (std::exchange(state()->joined, true)) return;
  gst_pad_sticky_events_foreach(
      stage_.sink_pad(),
      [](GstPad* pad, GstEvent** event, gpointer self) -> gboolean {
        guarded(pad,
                [&] { static_cast<Branch*>(self)->sink_event(EventPtr(gst_event_ref(*event))); });
        return TRUE;
      },
      this);
}

void Branch::sink_event(EventPtr event) {
  const GstEventType type = GST_EVENT_TYPE(event.get());
  if (type == GST_EVENT_FLUSH_START || type == GST_EVENT_FLUSH_STOP) {
    outlet_.set_flushing(type == GST_EVENT_FLUSH_START);
  } else if (GST_EVENT_IS_SERIALIZED(event.get())) {
    queue_caps_query();  // First, since `concat` holds the thread at a stream's start.
    join();
  }
  if (gate_.relays()) {
    if (const auto claim = parse_bottleneck(event.get())) stage_.control().receive(*claim);
    if (const auto instant = parse_instant(event.get())) stage_.control().pass_down(*instant);
  }
  if (type != GST_EVENT_CAPS && !leaving()) gate_.sink_event(std::move(event));
  if (type == GST_EVENT_FLUSH_STOP) replace_last({});
  if (state()->follow_event(type)) renegotiate();
}

bool Branch::keeps_frames() const {
  return gate_.settings().skip == SkipSetting::kNever || gate_.records();
}

void Branch::note_damage(const std::string& cause) {
  if (!std::exchange(state()->damage, true))
    stage_.admit(errand(warning("loses frames that cannot be converted: " + cause)));
}

void Branch::fail(const std::string& cause) {
  if (standing().status == Status::kFailed) return;
  const std::string news = state()->set_status(Status::kFailed, cause);
  stage_.admit(errand(warning(news)));
  host_.note_change(*this);
}

void Branch::push_event(GstPad* /*src_pad*/, EventPtr event) {
  const GstEventType type = GST_EVENT_TYPE(event.get());
  if (is_loaded(event.get())) {
    cargo_of<Errand>(event.get())();
  } else if (type == GST_EVENT_GAP) {
    outlet_.push_gap(std::move(event), stage_.sink_pad(), standing().wish);
  } else {
    outlet_.push(std::move(event));
  }
  if (type == GST_EVENT_EOS) call_finished();
}

void Branch::change_status(Status status, const std::string& cause) {
  const std::string news = state()->set_status(status, cause);
  if (!news.empty()) warning(news)();
  host_.note_change(*this);
}

std::function<void()> Branch::warning(const std::string& what) const {
  const std::string name = GST_PAD_NAME(pad());
  const std::string raw =
      "The consumer at " + name + " (" + survey(pad(), false).name + ") " + what + ".";
  const std::string text = StringPtr(g_utf8_make_valid(raw.c_str(), -1)).get();
  GST_CAT_WARNING_OBJECT(broker_log(), owner_, "%s", text.c_str());
  if (!host_.may_warn()) return [] {};
  return [owner = owner_, name, text] {
    GST_ELEMENT_WARNING_WITH_DETAILS(owner, STREAM, FORMAT, ("%s", text.c_str()), (nullptr),
                                     ("pad", G_TYPE_STRING, name.c_str(), nullptr));
  };
}

}  // namespace jit
