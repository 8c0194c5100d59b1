// SPDX-License-Identifier: LGPL-2.1-or-later

#include "plugins/jitnet/link/receiver.hpp"

#include <gst/video/video-event.h>

#include <utility>

#include "gst/runtime/loose_pads.hpp"
#include "gst/runtime/probe.hpp"
#include "gst/runtime/stage.hpp"
#include "gst/runtime/wire.hpp"

namespace jit::net {
namespace {

// What is left of a wish once its frames have crossed a wire.
CapsPtr in_system_memory(const CapsPtr& caps) {
  if (gst_caps_is_any(caps.get())) return share(caps);
  CapsPtr plain(gst_caps_new_empty());
  for (guint i = 0; i < gst_caps_get_size(caps.get()); ++i) {
    const GstCapsFeatures* features = gst_caps_get_features(caps.get(), i);
    if (gst_caps_features_is_any(features) ||
        gst_caps_features_is_equal(features, GST_CAPS_FEATURES_MEMORY_SYSTEM_MEMORY))
      gst_caps_append_structure(plain.get(),
                                gst_structure_copy(gst_caps_get_structure(caps.get(), i)));
  }
  return plain;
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

void Receiver::assemble(GstElement* owner, GstPad* output) {
  owner_ = owner;
  output_ = output;
  add_probe(output, GST_PAD_PROBE_TYPE_BUFFER | GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM,
            [this](GstPad*, GstPadProbeInfo* info) { return keep_out_old_types(info); });
}

void Receiver::prepare(const Place& place) {
  auto subscription = std::make_shared<Subscription>(owner_, place, static_cast<Listener&>(*this));
  stale_ = true;
  ended_ = false;
  const std::scoped_lock lock(mutex_);
  wish_.reset();
  wish_has_changed_ = false;
  replay_ = std::make_shared<Replay>(owner_, pad_);
  subscription_ = std::move(subscription);
}

std::shared_ptr<Subscription> Receiver::subscription() const {
  const std::scoped_lock lock(mutex_);
  return subscription_;
}

bool Receiver::before_state_change(GstStateChange transition) {
  if (transition != GST_STATE_CHANGE_PAUSED_TO_READY) return true;
  if (const auto current = subscription()) current->stop();
  downlink_.forget_way();
  const std::scoped_lock lock(mutex_);
  subscription_.reset();
  return true;
}

void Receiver::after_state_change(GstStateChange transition) {
  const auto current = subscription();
  if (transition == GST_STATE_CHANGE_PAUSED_TO_PLAYING && current) current->start();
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
  const std::shared_ptr<Replay> replay = replay_;
  const std::shared_ptr<Subscription> current = subscription_;
  lock.unlock();
  if (current && ended_) {
    current->give_up();
    replay->push(End{}, {}, 0ns);
  }
  GST_PAD_STREAM_UNLOCK(pad_);
}

GateSettings Receiver::settings() const {
  const std::scoped_lock lock(mutex_);
  return settings_;
}

void Receiver::configure(const std::function<void(GateSettings&)>& change) {
  {
    const std::scoped_lock lock(mutex_);
    change(settings_);
  }
  send_request();
}

std::optional<Duration> Receiver::round_trip() const {
  const auto current = subscription();
  return current ? current->round_trip() : std::nullopt;
}

void Receiver::tell(const Message& message) const {
  if (const auto current = subscription()) current->tell(message);
}

Request Receiver::request() {
  ask_consumer();
  const std::scoped_lock lock(mutex_);
  return {wish_ ? share(wish_) : CapsPtr(gst_caps_new_any()), settings_};
}

void Receiver::send_request() {
  std::unique_lock lock(mutex_);
  if (!wish_) return;
  const Message request = Request{share(wish_), settings_};
  lock.unlock();
  guarded(owner_, false, [&] { return tell(request), true; });
}

void Receiver::ask_consumer() {
  const std::scoped_lock turn(asking_);
  if (!stale_.exchange(false)) return;
  CapsPtr wish = in_system_memory(CapsPtr(gst_pad_peer_query_caps(output_, nullptr)));
  {
    const std::scoped_lock lock(mutex_);
    if (wish_ && gst_caps_is_strictly_equal(wish_.get(), wish.get())) return;
    wish_has_changed_ = wish_ != nullptr;
    wish_ = std::move(wish);
  }
  send_request();
}

// Frames that were made for an earlier wish would fail the stream.
GstPadProbeReturn Receiver::keep_out_old_types(GstPadProbeInfo* info) {
  const bool is_frame = (info->type & GST_PAD_PROBE_TYPE_BUFFER) != 0;
  if (!is_frame && GST_EVENT_TYPE(info->data) != GST_EVENT_CAPS) return GST_PAD_PROBE_OK;
  if (stale_) ask_consumer();
  const CapsPtr caps(gst_pad_get_current_caps(output_));
  const std::scoped_lock lock(mutex_);
  const bool old = wish_has_changed_ && caps && !gst_caps_can_intersect(caps.get(), wish_.get());
  return old ? GST_PAD_PROBE_DROP : GST_PAD_PROBE_OK;
}

void Receiver::connected() {
  replay_->resume();
  send_request();  // It may have changed while the publisher did not know of us.
  post_connected(owner_, StringPtr(gst_uri_handler_get_uri(GST_URI_HANDLER(owner_))).get());
}

void Receiver::hear(const Message& message) {
  if (const auto* claim = std::get_if<Bottleneck>(&message)) downlink_.send(to_event(*claim));
  if (const auto* instant = std::get_if<Instant>(&message)) downlink_.send(to_event(*instant));
}

void Receiver::deliver(Message message, zmq::message_t data, Duration ahead) {
  const auto unlock = [](GstPad* pad) { GST_PAD_STREAM_UNLOCK(pad); };
  GST_PAD_STREAM_LOCK(pad_);
  const std::unique_ptr<GstPad, decltype(unlock)> locked(pad_, unlock);
  if (ended_) return;
  const GstFlowReturn flow = replay_->push(std::move(message), std::move(data), ahead);
  if (flow != GST_FLOW_EOS && !is_fatal(flow)) return;
  if (is_fatal(flow)) GST_ELEMENT_FLOW_ERROR(owner_, flow);
  ended_ = true;
  end_stream();
}

gboolean Receiver::src_event(GstEvent* sent) {
  const EventPtr event(sent);
  if (const auto sync = parse_sync(sent)) tell(*sync);
  if (const auto claim = parse_bottleneck(sent)) tell(*claim);
  if (const auto instant = parse_instant(sent)) tell(*instant);
  if (gst_video_event_is_force_key_unit(sent)) tell(KeyframeRequest{});
  if (GST_EVENT_TYPE(sent) == GST_EVENT_RECONFIGURE) {
    stale_ = true;
    // The sender may hold locks that a query needs.
    if (subscription()) call_later(owner_, [this] { ask_consumer(); });
  }
  return GST_EVENT_TYPE(sent) != GST_EVENT_SEEK;
}

gboolean Receiver::src_query(GstQuery* query) {
  switch (GST_QUERY_TYPE(query)) {
    case GST_QUERY_LATENCY: {
      const std::scoped_lock lock(mutex_);
      gst_query_set_latency(query, !replay_ || replay_->live(), 0, GST_CLOCK_TIME_NONE);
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
