// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "gst/runtime/broker/broker_element.hpp"
#include "plugins/jitnet/link/eos_watch.hpp"
#include "plugins/jitnet/link/publication.hpp"
#include "plugins/jitnet/link/sender.hpp"

namespace jit::net {

/// A broker whose consumers are subscribers, and that is a sink to its pipeline. The pads of its
/// branches are not among the element's.
///
/// The server's thread and the timer's leave all that can run foreign code to its CallQueue. Its
/// lock comes before a sender's.
class Publisher : public BrokerElement, private Server::Stream {
 public:
  explicit Publisher(GstElement* self);

  std::optional<bool> send_event(EventPtr& event);

 protected:
  /// Throws NetError.
  void publish(const LinkPlace& place, bool insecure);
  void withdraw();
  /// Once no data flows.
  void stop_watching();
  void set_playing(bool playing);

 private:
  std::shared_ptr<Server::Subscriber> serve(SubscriberChannel channel, Request request) override;
  void warn(const std::string& text) override;
  void add(const std::shared_ptr<Sender>& sender);
  void remove(Sender& sender, const std::string& cause);

  void watch_for_eos();
  bool may_wait();
  void tell_of_hold();
  void see_event(GstEvent* event) override;
  void post_eos_if_due();

  std::mutex publication_mutex_;  ///< It comes before all the others.
  std::optional<Publication> publication_;
  unsigned next_number_ = 0;  ///< For the server's thread.

  // For the source's thread.
  std::optional<EosWatch> eos_watch_;
  bool has_dropped_ = false;

  std::atomic<bool> has_told_of_hold_ = false;
  std::atomic<bool> is_ending_ = false;  ///< The application has sent EOS, which is on its way.

  std::mutex mutex_;
  std::vector<std::shared_ptr<Sender>> senders_;
  bool playing_ = false;
  std::optional<guint32> eos_;  ///< Its sequence number.
  bool eos_posted_ = false;
  Time eos_came_;
  // Of a stream that is not live, and subscribers that have gone.
  bool file_has_begun_ = false;
  bool file_has_arrived_ = false;
  bool file_is_lost_ = false;
  WarningLimit warnings_;
  CallQueue calls_;
  // Last, so that they have stopped ringing before the rest goes.
  Alarm alarm_;
  Alarm hold_alarm_;  ///< For the source's thread.
};

}  // namespace jit::net
