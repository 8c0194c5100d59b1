// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>

#include "gst/core/control/transit.hpp"
#include "gst/runtime/broker/branch.hpp"
#include "gst/runtime/graph/message_sender.hpp"
#include "plugins/jitnet/link/frame_export.hpp"
#include "plugins/jitnet/link/server.hpp"

namespace jit::net {

/// The consumer of one branch of a publisher's broker: it puts the branch's stream on the wire, and
/// speaks for the subscriber.
///
/// Its lock is a leaf.
class Sender : public Server::Subscriber, public std::enable_shared_from_this<Sender> {
 public:
  /// No more than this is unacknowledged, but that two frames may always be.
  static constexpr std::size_t kWindowBytes = 4 << 20;
  static constexpr std::size_t kWindowItems = 256;

  /// The last two are called from the CallQueue.
  struct Hooks {
    std::function<bool()> live;
    /// The subscriber has had the end of the stream.
    std::function<void()> finished;
    /// See Subscriber::end.
    std::function<void(Sender&, const std::string& cause)> ended;
  };

  /// What the server's thread must not do goes to `calls`, which must last until end().
  Sender(GstElement* owner, SubscriberChannel channel, Request request,
         std::shared_ptr<Branch> branch, CallQueue& calls, Hooks hooks);
  /// Links itself to the branch.
  void connect();
  /// Frames wait while the publisher is not playing.
  void set_playing(bool playing);

  void receive(Message message) override;
  [[nodiscard]] std::optional<Bye> trouble() const override;
  void end(const std::string& cause) override;

  [[nodiscard]] const std::shared_ptr<Branch>& branch() const { return branch_; }
  [[nodiscard]] GstElement* owner() const { return owner_; }
  [[nodiscard]] const std::string& peer() const { return channel_.peer; }
  [[nodiscard]] bool finished() const { return finished_; }
  [[nodiscard]] bool records() const { return records_; }
  /// It has been sent a frame that is not a live source's.
  [[nodiscard]] bool has_begun_file() const { return has_begun_file_; }

 private:
  struct Item {
    std::size_t bytes;
    Duration length;
    bool is_frame;
    bool is_end;
  };

  GstFlowReturn chain(GstBuffer* buffer);
  gboolean event(GstEvent* sent);
  gboolean query(GstQuery* query);

  /// A Frame comes with the `packed` buffer, and the `data` of its parcel.
  GstFlowReturn send(Message message, GstBuffer* packed = nullptr, BufferPtr data = {});
  /// False if a DMABuf frame is to be dropped.
  bool await_room_for(GstBuffer* frame);
  void collect();
  void tell_of_gaps();
  bool pass_on(Message event);
  /// Sends a Format, if there is a new one. Throws NetError.
  bool send_format();
  [[nodiscard]] CapsPtr wish() const;
  std::optional<Time> epoch(GstClockTime timestamp);
  void follow_request();
  /// For the server's thread.
  void send_upstream(const Outbox& messages);
  void acknowledge(const Ack& ack);
  /// False if the claim is not to be passed on.
  bool hear(const Bottleneck& claim);
  void fail(Bye bye);
  [[nodiscard]] bool is_stopped() const { return flushing_ || ended_ || trouble_; }
  [[nodiscard]] bool may_send(const Item& item) const;

  GstElement* owner_;
  SubscriberChannel channel_;
  std::shared_ptr<Branch> branch_;
  CallQueue& calls_;
  Hooks hooks_;
  ObjectPtr<GstPad> pad_;
  MessageSender uplink_;
  FrameExport export_;
  std::atomic<bool> finished_ = false;
  std::atomic<bool> records_ = false;
  std::atomic<bool> has_begun_file_ = false;
  RealClock::time_point keyframe_asked_;  ///< For the server's thread.

  // For the branch's thread.
  CapsPtr caps_;
  std::optional<Time> clockless_epoch_;
  bool has_sent_frame_ = false;
  std::optional<Descent> descent_;
  bool has_told_of_gaps_ = false;
  bool has_warned_of_metas_ = false;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<Request> request_;  ///< The newest, until the branch has it.
  CapsPtr wish_;
  Transit transit_;
  std::deque<Item> window_;
  std::size_t window_bytes_ = 0;
  Duration window_length_{};  ///< Of a file's frames.
  std::optional<Bye> trouble_;
  bool blocks_ = false;  ///< Nothing but the window limits the stream, so that is at its smallest.
  bool playing_ = false;
  bool was_paused_ = false;
  bool flushing_ = false;
  bool ended_ = false;
};

}  // namespace jit::net
