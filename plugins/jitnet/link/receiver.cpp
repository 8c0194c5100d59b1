// SPDX-License-Identifier: LGPL-2.1-or-later

#include "plugins/jitnet/link/receiver.hpp"

#include <gst/video/video-event.h>

#include <utility>

#include "gst/base/log.hpp"
#include "gst/runtime/stage/stage.hpp"
#include "gst/runtime/stream/caps_types.hpp"
#include "gst/runtime/stream/control_events.hpp"

namespace jit::net {
namespace {

Request request_for(const CapsPtr& wish, const GateSettings& settings) {
  CapsPtr dmabuf = dmabuf_types(wish.get());
  if (gst_caps_is_empty(dmabuf.get())) dmabuf.reset();
  return {system_memory_types(wish.get()), settings, false, std::move(dmabuf)};
}

}  // namespace

void Receiver::describe(GstElementClass* klass) {
  gst_element_class_set_static_metadata(klass, "Receiver", "Source/Network",
                                        "The link of a brokersrc", "The gst-jit contributors");
  add_any_pad_template(klass, GST_PAD_SRC);
}

Receiver::Receiver(GstElement* self)
    : self_(self), pad_(add_pad(self, "src", this)), downlink_(pad_) {
  GST_OBJECT_FLAG_SET(self, GST_ELEMENT_FLAG_SOURCE);
  gst_pad_set_event_function(pad_, pad_function<&Receiver::src_event>);
  gst_pad_set_query_function(pad_, pad_function<&Receiver::src_query>);
}

void Receiver::assemble(GstElement* owner, Stage& stage, GstPad* output) {
  owner_ = owner;
  output_ = output;
  stage_ = &stage;
  stage.attach(*this);
  consumer_ = std::make_unique<Consumer>(
      output, Consumer::Hooks{[this] { send_request(); }, [this] { tell(KeyframeRequest{}); }});
}

void Receiver::prepare(const LinkPlace& place) {
  auto subscription = std::make_shared<Subscription>(owner_, place, static_cast<Listener&>(*this));
  consumer_->reset();
  ended_ = has_warned_of_gaps_ = false;
  const std::scoped_lock lock(mutex_);
  last_forecast_.reset();
  playout_ = std::make_shared<Playout>(owner_, pad_, output_);
  subscription_ = std::move(subscription);
}

std::shared_ptr<Subscription> Receiver::subscription() const {
  const std::scoped_lock lock(mutex_);
  return subscription_;
}

bool Receiver::before_state_change(GstStateChange transition) {
  const auto current = subscription();
  // Frames of a pause would have no running time, and nobody should work for them. A file waits.
  if (transition == GST_STATE_CHANGE_PLAYING_TO_PAUSED && current && playout_->live())
    current->pause();
  if (transition != GST_STATE_CHANGE_PAUSED_TO_READY) return true;
  if (current) current->stop();
  const std::scoped_lock lock(mutex_);
  subscription_.reset();
  return true;
}

void Receiver::after_state_change(GstStateChange transition) {
  const auto current = subscription();
  if (transition == GST_STATE_CHANGE_PAUSED_TO_PLAYING && current) current->play();
}

std::optional<bool> Receiver::send_event(EventPtr& event) {
  if (GST_EVENT_TYPE(event.get()) != GST_EVENT_EOS) return std::nullopt;
  ended_ = true;
  call_later(self_, [this] { end_stream(); });
  return true;
}

void Receiver::end_stream() {
  GST_PAD_STREAM_LOCK(pad_);
  std::unique_lock lock(mutex_);
  const std::shared_ptr<Playout> playout = playout_;
  const std::shared_ptr<Subscription> current = subscription_;
  lock.unlock();
  if (current && ended_) {
    current->give_up();
    playout->push(End{}, {}, 0ns);
  }
  GST_PAD_STREAM_UNLOCK(pad_);
}

GateSettings Receiver::settings() const {
  const std::scoped_lock lock(mutex_);
  GateSettings settings = settings_;
  settings.records = consumer_->is_recorded();
  return settings;
}

void Receiver::configure(const std::function<void(GateSettings&)>& change) {
  {
    const std::scoped_lock lock(mutex_);
    change(settings_);
  }
  send_request();
}

void Receiver::describe(GstStructure* fields) const {
  const auto current = subscription();
  const std::optional<Duration> round_trip = current ? current->round_trip() : std::nullopt;
  set_field(fields, "dropped", stage_->dropped());
  gst_structure_set(fields, "connected", G_TYPE_BOOLEAN,
                    static_cast<gboolean>(round_trip.has_value()), nullptr);
  set_field(fields, "round-trip", round_trip.value_or(0ns));
}

void Receiver::reconsider(const Outbox& messages) {
  if (messages.instant) tell(*messages.instant);
  if (messages.bottleneck) tell(*messages.bottleneck);
  if (!messages.sync) return;
  if (messages.sync->forecast) {
    const std::scoped_lock lock(mutex_);
    last_forecast_ = messages.sync;
  }
  tell(*messages.sync);
}

void Receiver::tell(const Message& message) const {
  if (const auto current = subscription()) current->tell(message);
}

Request Receiver::request() {
  consumer_->ask();
  return request_for(consumer_->wish(), settings());
}

void Receiver::send_request() {
  if (const CapsPtr wish = consumer_->wish())
    guarded(owner_, false, [&] { return tell(request_for(wish, settings())), true; });
}

void Receiver::connected() {
  playout_->resume();
  link_is_new_ = true;
  send_request();  // It may have changed while the publisher did not know of us.
  post_connected(owner_, StringPtr(gst_uri_handler_get_uri(GST_URI_HANDLER(owner_))).get());
}

// The stage speaks only when it has news, and a new publisher has heard none of that.
void Receiver::repeat_forecast() {
  std::unique_lock lock(mutex_);
  std::optional<Sync> last = last_forecast_;
  lock.unlock();
  if (!last || !last->forecast) return;
  last->forecast->wanted_in = 0ns;
  tell(*last);
}

void Receiver::hear(const Message& message) {
  if (const auto* claim = std::get_if<Bottleneck>(&message)) downlink_.send(to_event(*claim));
  if (const auto* instant = std::get_if<Instant>(&message)) downlink_.send(to_event(*instant));
  if (std::holds_alternative<FramesMissing>(message) && !std::exchange(has_warned_of_gaps_, true)) {
    GST_ELEMENT_WARNING(owner_, STREAM, FAILED,
                        ("This pipeline or its link cannot keep up with the source, so frames are "
                         "missing from the recording."),
                        (nullptr));
  }
}

void Receiver::deliver(Message message, BufferPtr data, Duration ahead) {
  const auto unlock = [](GstPad* pad) { GST_PAD_STREAM_UNLOCK(pad); };
  GST_PAD_STREAM_LOCK(pad_);
  const std::unique_ptr<GstPad, decltype(unlock)> locked(pad_, unlock);
  if (ended_) return;
  if (std::exchange(link_is_new_, false)) repeat_forecast();
  // A player goes on where a file was paused, and a recording must not get a gap there.
  if (auto* frame = std::get_if<Frame>(&message); frame != nullptr && consumer_->is_recorded())
    frame->follows_pause = false;
  const GstFlowReturn flow = playout_->push(std::move(message), std::move(data), ahead);
  if (flow != GST_FLOW_EOS && !is_fatal(flow)) return;
  GST_CAT_INFO_OBJECT(link_log(), owner_, "leaving the stream: %s", gst_flow_get_name(flow));
  if (is_fatal(flow)) GST_ELEMENT_FLOW_ERROR(owner_, flow);
  ended_ = true;
  end_stream();
}

gboolean Receiver::src_event(GstEvent* sent) {
  const EventPtr event(sent);
  if (gst_video_event_is_force_key_unit(sent)) tell(KeyframeRequest{});
  if (GST_EVENT_TYPE(sent) == GST_EVENT_RECONFIGURE) {
    consumer_->doubt();
    // The sender may hold locks that a query needs.
    if (subscription()) call_later(owner_, [this] { consumer_->ask(); });
  }
  return GST_EVENT_TYPE(sent) != GST_EVENT_SEEK;
}

gboolean Receiver::src_query(GstQuery* query) {
  switch (GST_QUERY_TYPE(query)) {
    case GST_QUERY_LATENCY: {
      const std::scoped_lock lock(mutex_);
      gst_query_set_latency(query, !playout_ || playout_->live(), 0, GST_CLOCK_TIME_NONE);
      return TRUE;
    }
    case GST_QUERY_CAPS:
    case GST_QUERY_ACCEPT_CAPS:
      answer_caps_query(query, CapsPtr(gst_caps_new_any()));
      return TRUE;
    default:
      return FALSE;
  }
}

}  // namespace jit::net
