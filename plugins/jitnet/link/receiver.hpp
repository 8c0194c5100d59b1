// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>

#include "gst/base/element.hpp"
#include "gst/runtime/graph/message_sender.hpp"
#include "gst/runtime/source/gate_properties.hpp"
#include "gst/runtime/stage/head.hpp"
#include "plugins/jitnet/link/consumer.hpp"
#include "plugins/jitnet/link/playout.hpp"
#include "plugins/jitnet/link/subscription.hpp"

namespace jit::net {

/// The element inside brokersrc that feeds its stage, and that stage's head. It is a live source,
/// and stands for the gate of its branch at the publisher.
///
/// Its lock is a leaf.
class Receiver : public Configurable, private Head, private Session::Listener {
 public:
  using Parent = GstElement;
  static constexpr const char* kTypeName = "GstJitReceiver";
  static constexpr bool kLive = true;
  static void describe(GstElementClass* klass);

  explicit Receiver(GstElement* self);
  /// Completes a new element. Its messages are posted in the name of `owner`, and `output` is the
  /// pad of `stage`.
  void assemble(GstElement* owner, Stage& stage, GstPad* output);
  /// Before it starts. Throws NetError.
  void prepare(const LinkPlace& place);

  bool before_state_change(GstStateChange transition);
  void after_state_change(GstStateChange transition);
  std::optional<bool> send_event(EventPtr& event);

  [[nodiscard]] GateSettings settings() const override;
  void configure(const std::function<void(GateSettings&)>& change) override;

 private:
  [[nodiscard]] bool paces() const override { return false; }
  void reconsider(const Outbox& messages) override;
  void describe(GstStructure* fields) const override;

  Request request() override;
  bool relents() override { return consumer_->relent(); }
  [[nodiscard]] bool is_live() const override { return playout_->live(); }
  void connected() override;
  void hear(const Message& message) override;
  void deliver(Message message, BufferPtr data, Duration ahead) override;

  gboolean src_event(GstEvent* sent);
  gboolean src_query(GstQuery* query);

  void send_request();
  void repeat_forecast();
  void tell(const Message& message) const;
  void end_stream();
  [[nodiscard]] std::shared_ptr<Subscription> subscription() const;

  GstElement* self_;
  GstElement* owner_ = nullptr;
  GstPad* output_ = nullptr;
  const Stage* stage_ = nullptr;
  GstPad* pad_;

  MessageSender downlink_;
  std::unique_ptr<Consumer> consumer_;
  std::atomic<bool> ended_ = false;
  bool has_warned_of_gaps_ = false;  ///< For the control thread.
  bool link_is_new_ = false;         ///< For one of the link's threads at a time.

  mutable std::mutex mutex_;
  GateSettings settings_;
  std::optional<Sync> last_forecast_;

  std::shared_ptr<Playout> playout_;
  std::shared_ptr<Subscription> subscription_;
};

}  // namespace jit::net
