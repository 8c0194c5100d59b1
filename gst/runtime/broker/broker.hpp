// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <map>
#include <memory>
#include <mutex>

#include "gst/core/control/broker_control.hpp"
#include "gst/runtime/broker/audience.hpp"
#include "gst/runtime/broker/broker_maps.hpp"
#include "gst/runtime/broker/decoders.hpp"
#include "gst/runtime/broker/source_history.hpp"
#include "gst/runtime/graph/message_sender.hpp"

namespace jit {

/// Shares the stream at one pad among branches, each in its own type and at its own pace.
///
/// Lock order: this one's, then the audience's or a gate's. None is held while anything is pushed,
/// queried or posted.
class Broker : private Branch::Host {
 public:
  /// `changed` is called, with no lock held, when the wishes or the source's caps have.
  Broker(GstElement* owner, GstPad* sink_pad, const std::function<void()>& changed);

  /// For a broker whose consumers come and go for ever, and so never fail the stream.
  struct Service {
    std::function<bool()> may_warn;
    /// Asked before a frame waits for a consumer, and again after Audience::wake(). If not, the
    /// frame is dropped.
    std::function<bool()> may_wait;
  };
  /// Only before the first branch is made.
  void outlast_consumers(Service service) { service_ = std::move(service); }
  /// Only while no data flows.
  void set_maps(BrokerMaps maps);
  void start();
  /// Ends the source's waits, and lets go of the stream's frames.
  void stop();
  [[nodiscard]] SourceHistory& history() { return history_; }

  [[nodiscard]] Audience& audience() { return audience_; }
  [[nodiscard]] SourceControl& source() const { return *source_; }
  /// A new branch gets frames once it has been added.
  [[nodiscard]] BranchPtr make_branch(GstPad* src_pad, const PoolChoice& pool);
  void add(const BranchPtr& branch);
  void remove(Branch& branch);
  /// True if the branch has yet to be offered pictures of frames that have come. It then gets no
  /// later ones, and `release` is called on a spare thread once it has had those.
  bool defer_release(const Branch& branch, std::function<void()> release);

  GstFlowReturn chain(BufferPtr buffer);
  void sink_event(EventPtr event);
  /// What consumers are offered, given the source's caps, which may be null.
  [[nodiscard]] CapsPtr output_caps(GstCaps* source) const;

  /// Whether a frame has passed.
  [[nodiscard]] bool started() const { return state().received > 0; }
  /// Whether the last frame was a live source's.
  [[nodiscard]] bool live() const { return state().live; }
  [[nodiscard]] std::shared_ptr<const BrokerMaps> maps() const { return state().maps; }
  /// Null until the source has sent caps or a frame.
  [[nodiscard]] std::shared_ptr<Routing> routing() const { return state().routing; }
  /// As far as they are known. While nothing runs, the caller's thread asks the consumers.
  Wishes wishes();
  /// The tree of conversions, for people to read.
  std::string plan();
  /// Adds the broker's counts, and a structure for each branch.
  void describe(GstStructure* fields) const;

 private:
  // Only the source's thread uses this.
  struct Stream {
    CapsPtr planned_caps;  ///< What the source's mode has last been planned for.
    Wishes planned_wishes;
    std::map<WishPtr, types::Lack> lacks;  ///< What consumers miss in that mode, for the others.
    std::optional<Pacing> pacing;
    std::optional<Duration> origin;  ///< The running time of the first frame of these caps.
    std::int64_t frames = 0;         ///< Of these caps.
    FrameReader reader;
  };

  struct State {
    std::shared_ptr<const BrokerMaps> maps;
    std::shared_ptr<Routing> routing = {};
    std::uint64_t received = 0;
    bool live = false;
    bool paced = false;     ///< A gate upstream skips by what it is told.
    bool offering = false;  ///< Some branches have yet to see the frame.
  };

  void note_change(Branch& branch) override;
  void note_progress(Branch& branch) override;
  void relay(const Outbox& messages) override { uplink_.send(messages); }
  std::pair<Wishes, WishPtr> current_wishes(const Branch& branch) override;
  bool may_warn() override { return !service_ || service_->may_warn(); }

  [[nodiscard]] State state() const;
  void follow_caps(GstEvent* event);
  void begin(CapsPtr caps);
  void drain() const;
  Offer offer_of(BufferPtr buffer);
  Duration elapsed(GstBuffer* buffer, const Routing& routing, bool live);
  /// Nothing if the frame is to be offered.
  std::optional<GstFlowReturn> await_consumer(const Delivery& delivery);
  bool distribute(Offer& offer);
  bool offer_to(const BranchPtr& branch, const Offer& offer, const SourceFramePtr& kept,
                Decoding::Consumers& decoded);
  void follow_stream(GstEvent* event);
  [[nodiscard]] std::shared_ptr<Routing> make_routing(CapsPtr caps) const;
  void plan_mode(const CapsPtr& caps, const Wishes& wishes, Time now);
  void report_arrival(bool taken, Duration period);
  GstFlowReturn flow(bool live);

  GstElement* owner_;
  GstPad* sink_pad_;
  std::shared_ptr<SourceControl> source_;
  std::function<void()> changed_;
  std::optional<Service> service_;
  MessageSender uplink_;
  Stream stream_;
  std::shared_ptr<Conversions> conversions_;

  mutable std::mutex mutex_;
  unsigned next_id_ = 0;
  State state_;
  BrokerControl control_;
  Audience audience_;
  SourceHistory history_;
  Decoders decoders_;  // Last, so that its thread has returned before the rest goes.
};

}  // namespace jit
