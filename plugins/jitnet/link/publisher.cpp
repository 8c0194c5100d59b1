// SPDX-License-Identifier: LGPL-2.1-or-later

#include "plugins/jitnet/link/publisher.hpp"

#include <algorithm>
#include <utility>

#include "gst/base/log.hpp"
#include "gst/base/object_lock.hpp"
#include "gst/runtime/graph/topology.hpp"
#include "gst/runtime/stream/frame_allocator.hpp"

namespace jit::net {
namespace {

// How long the end of a live stream waits for a subscriber that stalls. A file's waits for ever.
constexpr Duration kViewerPatience = kLongestSilence;
constexpr Duration kRecorderPatience = 60s;
// A subscriber that is started with its publisher has joined by then.
constexpr Duration kHoldPatience = 2s;

// A pipeline passes EOS on only if the last state that it has posted is PLAYING. When decodebin's
// thread ends the preroll, the application can be playing before that thread is through with
// posting PAUSED. A sink that prerolls rules this out with its lock, and any other must put it
// right.
void restate_playing(GstElement* sink) {
  const ObjectPtr<GstElement> pipeline = top_level(sink);
  GstState state = GST_STATE_VOID_PENDING;
  if (pipeline.get() == sink ||
      gst_element_get_state(pipeline.get(), &state, nullptr, 0) != GST_STATE_CHANGE_SUCCESS ||
      state != GST_STATE_PLAYING)
    return;
  gst_element_post_message(pipeline.get(),
                           gst_message_new_state_changed(GST_OBJECT(pipeline.get()), state, state,
                                                         GST_STATE_VOID_PENDING));
}

}  // namespace

Publisher::Publisher(GstElement* self)
    : BrokerElement(self),
      calls_(self),
      alarm_([this] { calls_.post([this] { post_eos_if_due(); }); }),
      hold_alarm_([this] { tell_of_hold(); }) {
  GST_OBJECT_FLAG_SET(self, GST_ELEMENT_FLAG_SINK);
  broker().outlast_consumers(
      {[this] { return warnings_.allows(); }, [this] { return may_wait(); }});
}

void Publisher::publish(const LinkPlace& place, bool insecure) {
  {
    const std::scoped_lock lock(mutex_);
    eos_.reset();
    file_has_begun_ = file_has_arrived_ = file_is_lost_ = false;
  }
  const std::scoped_lock lock(publication_mutex_);
  publication_.emplace(place, insecure, static_cast<Server::Stream&>(*this));
  if (publication_->is_local()) set_frame_allocator(self(), make_shared_allocator());
}

void Publisher::withdraw() {
  std::unique_lock lock(publication_mutex_);
  publication_.reset();
  lock.unlock();
  calls_.finish();
  set_frame_allocator(self(), nullptr);
}

void Publisher::stop_watching() {
  eos_watch_.reset();
  hold_alarm_.cancel();
  is_ending_ = has_dropped_ = has_told_of_hold_ = false;
}

void Publisher::set_playing(bool playing) {
  {
    const std::scoped_lock lock(mutex_);
    playing_ = playing;
    eos_posted_ = false;  // A bin forgets it when it plays again.
    for (const auto& sender : senders_) sender->set_playing(playing);
  }
  post_eos_if_due();
}

std::optional<bool> Publisher::send_event(EventPtr& event) {
  if (!GST_EVENT_IS_UPSTREAM(event.get())) return std::nullopt;
  return gst_pad_push_event(input(), event.release()) != FALSE;
}

std::shared_ptr<Server::Subscriber> Publisher::serve(SubscriberChannel channel, Request request) {
  if (calls_.is_full()) throw NetError("Its pipeline is blocked.");
  const std::string name = "peer_" + std::to_string(next_number_++);
  const ObjectPtr<GstPad> pad = adopt(gst_pad_new(name.c_str(), GST_PAD_SRC));
  gst_object_set_parent(GST_OBJECT(pad.get()), GST_OBJECT(self()));
  const auto sender = std::make_shared<Sender>(
      self(), std::move(channel), std::move(request), make_branch(pad.get()), calls_,
      Sender::Hooks{[this] { return broker().live(); }, [this] { post_eos_if_due(); },
                    [this](Sender& gone, const std::string& cause) { remove(gone, cause); }});
  calls_.post([this, sender] { add(sender); });
  return sender;
}

void Publisher::add(const std::shared_ptr<Sender>& sender) {
  sender->connect();
  gst_pad_set_active(sender->branch()->pad(), TRUE);
  std::unique_lock lock(mutex_);
  const bool is_late = file_has_begun_ || std::ranges::any_of(senders_, &Sender::has_begun_file);
  sender->set_playing(playing_);
  senders_.push_back(sender);
  lock.unlock();
  if (is_late)
    warn("The subscriber " + sender->peer() +
         " has missed the start of a stream that is not live.");
  broker().add(sender->branch());
  if (has_any_flag(input(), GST_PAD_FLAG_EOS)) sender->branch()->join();
  post_connected(self(), sender->peer());
}

// Its branch may be in the middle of a long conversion, which the other subscribers must not wait
// for.
void Publisher::remove(Sender& sender, const std::string& cause) {
  const std::shared_ptr<Sender> kept = sender.shared_from_this();
  std::unique_lock lock(mutex_);
  std::erase(senders_, kept);
  file_has_begun_ = file_has_begun_ || sender.has_begun_file();
  file_has_arrived_ = file_has_arrived_ || sender.finished();
  // What was on its link is gone, and nobody else has had it.
  const bool loses_file = !cause.empty() && sender.has_begun_file() && !file_has_arrived_ &&
                          std::ranges::none_of(senders_, &Sender::has_begun_file);
  if (loses_file) file_is_lost_ = true;
  lock.unlock();
  if (loses_file) {
    GST_ELEMENT_ERROR(self(), RESOURCE, WRITE,
                      ("The stream is not live, and its only subscriber, %s, was lost before the "
                       "end. %s",
                       sender.peer().c_str(), cause.c_str()),
                      (nullptr));
  }
  broker().remove(*sender.branch());
  sender.branch()->abandon();
  call_later(self(), [kept] {
    gst_pad_set_active(kept->branch()->pad(), FALSE);
    gst_object_unparent(GST_OBJECT(kept->branch()->pad()));
  });
  post_lost(self(), sender.peer(), cause);
  if (!cause.empty() && !loses_file) warn("Dropped the subscriber " + sender.peer() + ". " + cause);
  post_eos_if_due();
}

void Publisher::warn(const std::string& text) {
  GST_CAT_WARNING_OBJECT(link_log(), self(), "%s", text.c_str());
  if (calls_.is_full() || !warnings_.allows()) return;
  calls_.post([this, text] {
    GST_ELEMENT_WARNING(self(), RESOURCE, WRITE, ("%s", text.c_str()), (nullptr));
  });
}

// Only a source that is not live is held back, so live pipelines get no watch.
void Publisher::watch_for_eos() {
  if (eos_watch_) return;
  eos_watch_.emplace(self(), [this] {
    is_ending_ = true;
    broker().audience().wake();
  });
}

bool Publisher::may_wait() {
  watch_for_eos();
  if (!is_ending_) {
    if (!broker().audience().has_link()) hold_alarm_.set(now() + kHoldPatience);
    return true;
  }
  if (!std::exchange(has_dropped_, true))
    warn("The stream was ended with no subscriber, so the frames that waited for one are dropped.");
  return false;
}

void Publisher::tell_of_hold() {
  if (broker().audience().has_link() || has_told_of_hold_.exchange(true)) return;
  warn(
      "The source is not live, so it is held back until a subscriber comes. If it is a camera, put "
      "\"jitsrc live=true\" behind it.");
}

void Publisher::see_event(GstEvent* event) {
  const GstEventType type = GST_EVENT_TYPE(event);
  if (type == GST_EVENT_EOS) hold_alarm_.cancel();
  if (type == GST_EVENT_CAPS) {
    GstCaps* caps = nullptr;
    gst_event_parse_caps(event, &caps);
    const CapsPtr offers = broker().output_caps(caps);
    const std::scoped_lock lock(publication_mutex_);
    if (publication_) publication_->offer(offers.get());
  } else if (type == GST_EVENT_STREAM_START) {
    if (!broker().source().live()) watch_for_eos();
    GstMessage* message = gst_message_new_stream_start(GST_OBJECT(self()));
    if (guint group = 0; gst_event_parse_group_id(event, &group))
      gst_message_set_group_id(message, group);
    gst_element_post_message(self(), message);
  } else if (type == GST_EVENT_EOS || type == GST_EVENT_FLUSH_STOP) {
    std::unique_lock lock(mutex_);
    eos_ = type == GST_EVENT_EOS ? std::optional(gst_event_get_seqnum(event)) : std::nullopt;
    eos_came_ = now();
    eos_posted_ = is_ending_ = false;
    alarm_.cancel();
    lock.unlock();
    post_eos_if_due();
  }
}

void Publisher::post_eos_if_due() {
  std::unique_lock lock(mutex_);
  if (!eos_ || !playing_ || file_is_lost_ || eos_posted_) return;
  const guint32 seqnum = *eos_;
  Time due = eos_came_;
  for (const auto& sender : senders_) {
    if (sender->finished()) continue;
    GST_CAT_DEBUG_OBJECT(link_log(), self(), "EOS waits for %s", sender->peer().c_str());
    if (!broker().live()) return;
    due = std::max(due, eos_came_ + (sender->records() ? kRecorderPatience : kViewerPatience));
  }
  if (now() < due) {
    alarm_.set(due);
    return;
  }
  eos_posted_ = true;
  GstMessage* message = gst_message_new_eos(GST_OBJECT(self()));
  gst_message_set_seqnum(message, seqnum);
  lock.unlock();
  if (!broker().live()) restate_playing(self());
  gst_element_post_message(self(), message);
}

}  // namespace jit::net
