// SPDX-License-Identifier: LGPL-2.1-or-later

#include "plugins/jitnet/link/sender.hpp"

#include <gst/video/video-event.h>

#include <utility>

#include "gst/base/guard.hpp"
#include "gst/base/log.hpp"
#include "gst/runtime/exec/running_stage.hpp"
#include "gst/runtime/stream/allocation.hpp"
#include "gst/runtime/stream/caps_types.hpp"
#include "gst/runtime/stream/control_events.hpp"
#include "plugins/jitnet/link/playout.hpp"
#include "plugins/jitnet/wire/codec.hpp"
#include "plugins/jitnet/wire/labels.hpp"

namespace jit::net {
namespace {

using Share = std::weak_ptr<Sender>;

// ZeroMQ lets go of a frame a little after it has been written, and so perhaps acknowledged.
constexpr std::size_t kMostHeldLate = 8;
// Small items move faster in batches. Beyond this, more than the link holds would only spoil
// caches.
constexpr std::size_t kBatchBytes = 512 << 10;
// What has been sent of a file is played before what follows a seek in it.
constexpr Duration kWindowLength = 500ms;
// The encoder is shared, so one subscriber must not be able to make all its frames keyframes.
constexpr Duration kLeastKeyframeInterval = 500ms;
// How often a wait for the subscriber's DMABuf frames looks whether it should end.
constexpr Duration kReturnPatience = 20ms;

GQuark sender_key() { return g_quark_from_static_string("jit-sender"); }

// Another thread may be in a call on the pad when the subscriber goes.
template <auto kMethod, auto kFailure, class Argument>
decltype(kFailure) pad_method(GstPad* pad, GstObject* /*parent*/, Argument* argument) {
  const auto* share = static_cast<Share*>(g_object_get_qdata(G_OBJECT(pad), sender_key()));
  if (const std::shared_ptr<Sender> sender = share->lock())
    return guarded(sender->owner(), kFailure, [&] { return ((*sender).*kMethod)(argument); });
  if constexpr (!std::is_same_v<Argument, GstQuery>)
    gst_mini_object_unref(GST_MINI_OBJECT_CAST(argument));
  return kFailure;
}

}  // namespace

Sender::Sender(GstElement* owner, SubscriberChannel channel, Request request,
               std::shared_ptr<Branch> branch, CallQueue& calls, Hooks hooks)
    : owner_(owner),
      channel_(std::move(channel)),
      branch_(std::move(branch)),
      calls_(calls),
      hooks_(std::move(hooks)),
      pad_(adopt(gst_pad_new("link", GST_PAD_SINK))),
      uplink_(pad_.get()),
      export_(channel_.memory),
      request_(std::move(request)),
      transit_(new_unit_id(), "link to " + channel_.peer) {}

void Sender::connect() {
  g_object_set_qdata_full(G_OBJECT(pad_.get()), sender_key(), new Share(weak_from_this()),
                          [](gpointer share) { delete static_cast<Share*>(share); });
  gst_pad_set_chain_function(pad_.get(),
                             (pad_method<&Sender::chain, GST_FLOW_FLUSHING, GstBuffer>));
  gst_pad_set_event_function(pad_.get(), (pad_method<&Sender::event, gboolean{FALSE}, GstEvent>));
  gst_pad_set_query_function(pad_.get(), (pad_method<&Sender::query, gboolean{FALSE}, GstQuery>));
  gst_pad_set_active(pad_.get(), TRUE);
  follow_request();
  gst_pad_link_full(branch_->pad(), pad_.get(), GST_PAD_LINK_CHECK_NOTHING);
}

void Sender::set_playing(bool playing) {
  const std::scoped_lock lock(mutex_);
  was_paused_ = was_paused_ || (playing_ && !playing);
  playing_ = playing;
  changed_.notify_all();
}

void Sender::receive(Message message) {
  std::visit(
      Overloaded{[this](Request& request) {
                   const std::scoped_lock lock(mutex_);
                   if (std::exchange(request_, std::move(request))) return;
                   calls_.post([self = shared_from_this()] {
                     self->follow_request();
                     self->branch_->renegotiate();
                   });
                 },
                 [this](Ping& ping) {
                   const std::scoped_lock lock(mutex_);
                   transit_.set_round_trip(ping.round_trip);
                   // The source may be waiting for the very buffers that have come back.
                   if (!export_.lends_dmabuf() || calls_.is_full()) return;
                   calls_.post([self = shared_from_this()] { self->collect(); });
                 },
                 [this](Ack& ack) { acknowledge(ack); },
                 [this](Sync& sync) {
                   const std::scoped_lock lock(mutex_);
                   send_upstream(transit_.receive(now(), sync));
                 },
                 [this](Bottleneck& claim) {
                   Outbox messages;
                   if (hear(claim)) messages.bottleneck = claim;
                   send_upstream(messages);
                 },
                 [this](Instant& instant) {
                   Outbox messages;
                   messages.instant = instant;
                   send_upstream(messages);
                 },
                 [this](KeyframeRequest&) {
                   if (RealClock::now() - keyframe_asked_ < kLeastKeyframeInterval ||
                       calls_.is_full())
                     return;
                   keyframe_asked_ = RealClock::now();
                   calls_.post([self = shared_from_this()] {
                     self->uplink_.send(EventPtr(gst_video_event_new_upstream_force_key_unit(
                         GST_CLOCK_TIME_NONE, TRUE, 0)));
                   });
                 },
                 [](Unknown&) {}, [](auto&) { throw Nonsense("a message that is out of place"); }},
      message);
}

void Sender::follow_request() {
  std::unique_lock lock(mutex_);
  const std::optional<Request> request = std::exchange(request_, std::nullopt);
  if (!request) return;
  wish_ = export_.wish_of(*request);
  lock.unlock();
  branch_->set_store(wants_only_results(wish()) ? nullptr : export_.make_store(owner_));
  GST_CAT_INFO_OBJECT(link_log(), branch_->pad(), "%s%s wishes for %" GST_PTR_FORMAT,
                      peer().c_str(), request->settings.records ? ", which records," : "",
                      request->wish.get());
  records_ = request->settings.records;
  branch_->gate().configure([&](GateSettings& settings) { settings = request->settings; });
}

// The control law expects to lose some.
void Sender::send_upstream(const Outbox& messages) {
  if (!messages.sync && !messages.bottleneck && !messages.instant) return;
  if (calls_.is_full()) {
    GST_CAT_DEBUG_OBJECT(link_log(), branch_->pad(), "upstream blocks, dropping a control message");
    return;
  }
  calls_.post([self = shared_from_this(), messages] { self->uplink_.send(messages); });
}

void Sender::acknowledge(const Ack& ack) {
  std::unique_lock lock(mutex_);
  Reader::require(!window_.empty() && export_.in_socket() <= window_.size() + kMostHeldLate,
                  "an acknowledgement of something that it has not had");
  const Item item = window_.front();
  window_.pop_front();
  window_bytes_ -= item.bytes;
  window_length_ -= item.length;
  const Outbox outbox = item.is_frame ? transit_.arrived(now(), ack.typical) : Outbox{};
  changed_.notify_all();
  lock.unlock();
  send_upstream(outbox);
  if (outbox.bottleneck) channel_.tell(*outbox.bottleneck);
  if (!item.is_end) return;
  GST_CAT_INFO_OBJECT(link_log(), branch_->pad(), "%s has had EOS", peer().c_str());
  finished_ = true;
  calls_.post(hooks_.finished);
}

bool Sender::hear(const Bottleneck& claim) {
  const std::scoped_lock lock(mutex_);
  return transit_.receive(now(), claim);
}

std::optional<Bye> Sender::trouble() const {
  if (branch_->standing().in_trouble())
    return Bye{true, "The wish cannot be met: " + branch_->cause() + "."};
  const std::scoped_lock lock(mutex_);
  return trouble_;
}

void Sender::fail(Bye bye) {
  const std::scoped_lock lock(mutex_);
  if (!trouble_) trouble_ = std::move(bye);
}

void Sender::end(const std::string& cause) {
  const std::scoped_lock lock(mutex_);
  ended_ = true;
  changed_.notify_all();
  calls_.post([self = shared_from_this(), cause] {
    self->hooks_.ended(*self, cause);
    gst_pad_unlink(self->branch_->pad(), self->pad_.get());
  });
}

std::optional<Time> Sender::epoch(GstClockTime timestamp) {
  if (!hooks_.live()) return std::nullopt;
  if (const auto running = current_running_time(owner_)) return now() - *running;
  // In a pipeline with no clock, the first frame counts as captured now.
  if (!clockless_epoch_)
    clockless_epoch_ = now() - running_time(pad_.get(), timestamp).value_or(0ns);
  return clockless_epoch_;
}

GstFlowReturn Sender::chain(GstBuffer* buffer) try {
  BufferPtr packed(buffer);
  send_format();
  packed = export_.pack(std::move(packed));
  if (export_.lends_dmabuf() && !await_room_for(packed.get())) return GST_FLOW_OK;
  // No event tells of a crop or a flip that has changed.
  if (const auto descent = PicturePath::descent_at(pad_.get());
      descent && std::exchange(descent_, descent) != descent)
    send(*descent);
  Parcel parcel = parcel_of(packed.get(), !export_.sends_only_results());
  if (gst_buffer_get_size(parcel.data.get()) > kLargestFrame)
    throw NetError("A frame is larger than " + std::to_string(kLargestFrame) + " bytes.");
  if (records_ && branch_->gate().recording() > Gate::Recording::kWhole) tell_of_gaps();
  if (!std::exchange(has_sent_frame_, true) && branch_->has_looked_back()) send(Past{});
  const std::optional<Time> since = epoch(parcel.label.pts);
  Message frame = Frame{since, std::move(parcel.label)};
  if (shed_excess(frame) && !std::exchange(has_warned_of_metas_, true)) {
    GST_ELEMENT_WARNING(
        owner_, STREAM, FAILED,
        ("A frame has more metas than a link carries, so %s gets only some.", peer().c_str()),
        (nullptr));
  }
  return send(std::move(frame), packed.get(), std::move(parcel.data));
} catch (const std::exception& error) {
  fail({true, error.what()});
  return GST_FLOW_FLUSHING;
}

// A camera's frame is dropped, since to wait would keep one more of its buffers.
bool Sender::await_room_for(GstBuffer* frame) {
  const bool is_live = hooks_.live();
  while (!export_.has_room_for(frame, is_live)) {
    if (is_live && records_) tell_of_gaps();
    if (const std::scoped_lock lock(mutex_); is_live || is_stopped()) return false;
    const Blocked blocked;
    channel_.memory->await_return(kReturnPatience);
  }
  return true;
}

void Sender::collect() try { channel_.memory->collect(); } catch (const NetError& error) {
  fail({false, error.what()});
}

void Sender::tell_of_gaps() {
  if (!std::exchange(has_told_of_gaps_, true)) channel_.tell(FramesMissing{});
}

CapsPtr Sender::wish() const {
  const std::scoped_lock lock(mutex_);
  return share(wish_);
}

bool Sender::send_format() {
  std::optional<Format> format = export_.follow(caps_, wish());
  if (!format) return true;
  GST_CAT_INFO_OBJECT(link_log(), branch_->pad(), "sending %" GST_PTR_FORMAT "%s",
                      format->caps.get(), format->is_dmabuf ? " in DMABuf" : "");
  return pass_on(std::move(*format));
}

bool Sender::may_send(const Item& item) const {
  if (!playing_ || window_.size() < 2) return playing_;
  const std::size_t bytes = window_bytes_ + item.bytes;
  return !blocks_ && window_.size() < kWindowItems && bytes <= kWindowBytes &&
         window_length_ < kWindowLength && (bytes <= kBatchBytes || !transit_.is_full());
}

GstFlowReturn Sender::send(Message message, GstBuffer* packed, BufferPtr data) try {
  Frame* frame = std::get_if<Frame>(&message);
  const bool of_file = frame != nullptr && !frame->epoch;
  // DMABuf frames have a limit of their own.
  Item item{data && !export_.lends_dmabuf() ? gst_buffer_get_size(data.get()) : 0,
            of_file ? bounded(to_duration(frame->label.duration).value_or(0ns), 1) : 0ns,
            frame != nullptr, std::holds_alternative<End>(message)};

  std::unique_lock lock(mutex_);
  if (!is_stopped() && !may_send(item)) {
    GST_CAT_DEBUG_OBJECT(link_log(), branch_->pad(),
                         "waiting for %s, with %zu messages of %zu bytes unacknowledged",
                         playing_ ? peer().c_str() : "PLAYING", window_.size(), window_bytes_);
    const Blocked blocked;
    changed_.wait(lock, [&] { return is_stopped() || may_send(item); });
    GST_CAT_DEBUG_OBJECT(link_log(), branch_->pad(), "woken to %s", is_stopped() ? "stop" : "send");
  }
  if (is_stopped()) return GST_FLOW_FLUSHING;
  if (of_file) has_begun_file_ = true;
  // Only now is it known, since this frame may be the one that has waited out the pause.
  if (of_file) frame->follows_pause = std::exchange(was_paused_, false);
  lock.unlock();

  // Memory is lent only now, as the subscriber returns nothing that it has not been told of.
  zmq::message_t second =
      frame != nullptr ? export_.attach(*frame, packed, std::move(data)) : zmq::message_t();
  Parts parts = parts_of({channel_.data_id, encode(message)});
  item.bytes += parts.back().size();
  if (frame != nullptr) parts.push_back(std::move(second));
  lock.lock();
  window_.push_back(item);
  window_bytes_ += item.bytes;
  window_length_ += item.length;
  Outbox outbox;
  if (frame != nullptr) {
    const auto& meta = frame->label.meta;
    outbox = transit_.send(now(), meta ? std::optional(meta->sequence) : std::nullopt);
  }
  lock.unlock();
  if (!channel_.socket->send(std::move(parts))) fail({false, "The connection has broken."});
  uplink_.send(outbox);
  return GST_FLOW_OK;
} catch (const std::exception& error) {
  fail({true, error.what()});
  return GST_FLOW_FLUSHING;
}

// A sticky event that fails would be a flow error, and a subscriber that has gone is none.
bool Sender::pass_on(Message event) {
  if (send(std::move(event)) == GST_FLOW_OK) return true;
  const std::scoped_lock lock(mutex_);
  return ended_ || trouble_;
}

gboolean Sender::event(GstEvent* sent) try {
  const EventPtr event(sent);
  gboolean still = FALSE;
  if (const auto claim = parse_bottleneck(sent); claim && hear(*claim)) channel_.tell(*claim);
  if (const auto instant = parse_instant(sent)) channel_.tell(*instant);
  if (const auto pacing = parse_pacing(sent)) {
    std::unique_lock lock(mutex_);
    transit_.set_pacing(pacing);
    blocks_ = pacing->policy == Policy::kOff;
    lock.unlock();
    return pass_on(*pacing);
  }
  if (gst_video_event_parse_still_frame(sent, &still)) send(Still{still != FALSE});

  switch (GST_EVENT_TYPE(sent)) {
    case GST_EVENT_FLUSH_START:
    case GST_EVENT_FLUSH_STOP: {
      const std::scoped_lock lock(mutex_);
      flushing_ = GST_EVENT_TYPE(sent) == GST_EVENT_FLUSH_START;
      GST_CAT_DEBUG_OBJECT(link_log(), branch_->pad(), "%s", GST_EVENT_TYPE_NAME(sent));
      changed_.notify_all();
      return TRUE;
    }
    case GST_EVENT_CAPS: {
      GstCaps* caps = nullptr;
      gst_event_parse_caps(sent, &caps);
      caps_.reset(gst_caps_copy(caps));  // The same caps are news again after a flush.
      return send_format();
    }
    case GST_EVENT_TAG: {
      GstTagList* list = nullptr;
      gst_event_parse_tag(sent, &list);
      Message tags = Tags{gst_tag_list_get_scope(list) == GST_TAG_SCOPE_GLOBAL, to_fields(list)};
      return pass_on(std::move(tags));
    }
    case GST_EVENT_SEGMENT: {
      Span span;
      gst_event_copy_segment(sent, &span.segment);
      return pass_on(span);
    }
    case GST_EVENT_GAP: {
      Gap gap;
      GstGapFlags flags{};
      gst_event_parse_gap(sent, &gap.timestamp, &gap.duration);
      gst_event_parse_gap_flags(sent, &flags);
      gap.epoch = epoch(gap.timestamp);
      gap.missing = (flags & GST_GAP_FLAG_MISSING_DATA) != 0;
      return pass_on(gap);
    }
    case GST_EVENT_EOS:
      // A branch that cannot be served sends one too. Its subscriber is told the cause instead.
      return branch_->standing().in_trouble() || pass_on(End{});
    default:
      return TRUE;
  }
} catch (const NetError& error) {
  fail({true, error.what()});
  return TRUE;
}

gboolean Sender::query(GstQuery* query) {
  if (GST_QUERY_TYPE(query) == GST_QUERY_ACCEPT_CAPS) {
    gst_query_set_accept_caps_result(query, TRUE);
    return TRUE;
  }
  if (GST_QUERY_TYPE(query) == GST_QUERY_ALLOCATION && export_.lends_dmabuf()) {
    gst_query_add_allocation_meta(query, GST_VIDEO_META_API_TYPE, nullptr);
    reserve_buffers(query, FrameExport::kMaxLiveDmabufs);
    return TRUE;
  }
  if (GST_QUERY_TYPE(query) != GST_QUERY_CAPS) return FALSE;
  answer_caps_query(query, wants_only_results(wish()) ? CapsPtr(gst_caps_new_any()) : wish());
  return TRUE;
}

}  // namespace jit::net
