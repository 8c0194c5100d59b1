// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <atomic>
#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "gst/core/control/broker_control.hpp"
#include "gst/runtime/broker/branch.hpp"
#include "gst/runtime/broker/broker_maps.hpp"
#include "gst/runtime/graph/message_sender.hpp"

namespace jit {

/// Shares the stream at one pad among branches, each in its own type and at its own pace.
///
/// Lock order: that of the wishes, then this one's own, then a branch's. The first is held while
/// consumers are asked for their caps, and none while anything is pushed.
class Broker : public Branch::Host {
 public:
  using BranchPtr = std::shared_ptr<Branch>;

  /// `changed` is called, with no lock held, when the wishes or the source's caps have.
  Broker(GstElement* owner, GstPad* input, std::function<void()> changed);

  /// It will not fail the stream when no consumer can be served, since others may come.
  void outlast_consumers() { outlasts_ = true; }
  /// For consumers that may come back for ever. Only before the first branch is made.
  void limit_warnings(std::function<bool()> allows) { allows_warning_ = std::move(allows); }
  /// `may_wait` is asked before a frame waits for a consumer, and again after ask_again(). If not,
  /// the frame is dropped. Only before data flows.
  void limit_waiting(std::function<bool()> may_wait) { may_wait_ = std::move(may_wait); }
  void ask_again();
  /// What becomes of a frame while no pad is linked. A live source is never held.
  enum class Unlinked : std::uint8_t { kHold, kDrop, kFail };
  void set_unlinked(Unlinked rule);
  [[nodiscard]] Unlinked unlinked() const { return unlinked_; }
  /// Only while no data flows.
  void set_maps(BrokerMaps maps);
  void start();
  /// Wakes the source's thread, if it waits for a consumer to come.
  void stop();

  /// A new branch gets frames once it has been added.
  [[nodiscard]] BranchPtr make_branch(GstPad* output, const PoolChoice& pool);
  void add(const BranchPtr& branch);
  void remove(Branch& branch);
  [[nodiscard]] std::vector<BranchPtr> branches() const;

  GstFlowReturn chain(BufferPtr buffer);
  void sink_event(EventPtr event);
  /// What the source is asked for, given its `filter`, and what consumers are offered, given
  /// the source's caps, which may be null.
  [[nodiscard]] CapsPtr input_caps(GstCaps* filter);
  [[nodiscard]] CapsPtr output_caps(GstCaps* source) const;

  [[nodiscard]] SourceControl& source() const { return *source_; }
  /// Whether the last frame was a live source's.
  [[nodiscard]] bool live() const { return live_; }
  /// Null if there is none.
  [[nodiscard]] CapsPtr least_upper_bound();
  [[nodiscard]] std::string plan();
  /// Adds the broker's counts, and a structure for each branch.
  void describe(GstStructure* fields) const;

  void note_change(Branch& branch) override;
  void note_progress(Branch& branch) override;
  void relay(const Outbox& messages) override { uplink_.send(messages); }
  std::pair<Wishes, WishPtr> current_wishes(const Branch& branch) override;
  bool may_warn() override { return !allows_warning_ || allows_warning_(); }

 private:
  /// The branches with their wishes, at one moment.
  struct Audience {
    std::vector<std::pair<BranchPtr, WishPtr>> members;
    Wishes wishes = std::make_shared<std::vector<WishPtr>>();
  };

  // Only the source's thread uses this.
  struct Stream {
    CapsPtr planned_caps;  ///< What the source's mode has last been planned for.
    Wishes planned_wishes;
    std::map<WishPtr, types::Lack> lacks;  ///< What consumers miss in that mode, for the others.
    std::optional<Pacing> pacing;
    std::optional<Duration> origin;  ///< The running time of the first frame of these caps.
    std::int64_t frames = 0;         ///< Of these caps.
  };

  std::shared_ptr<const Audience> audience();
  [[nodiscard]] std::shared_ptr<const BrokerMaps> maps() const;
  [[nodiscard]] std::shared_ptr<Routing> routing() const;
  void follow_caps(GstEvent* event);
  void begin(CapsPtr caps);
  void drain() const;
  void plan_mode(const CapsPtr& caps, const Wishes& wishes, Time now);
  Supply supply_of(GstBuffer* buffer);
  Duration elapsed(GstBuffer* buffer, const Routing& routing, bool live);
  /// Nothing if the frame is to be offered.
  std::optional<GstFlowReturn> await_consumer();
  [[nodiscard]] bool has_link() const;
  [[nodiscard]] bool has_link_locked() const;
  bool distribute(const Audience& audience, Branch::Offer& offer);
  void report_arrival(bool taken, Duration period);
  GstFlowReturn flow(const Audience& audience, bool live);

  GstElement* owner_;
  GstPad* input_;
  std::shared_ptr<SourceControl> source_;
  std::function<void()> changed_;
  std::function<bool()> allows_warning_;
  std::function<bool()> may_wait_;
  MessageSender uplink_;
  Stream stream_;
  bool outlasts_ = false;
  std::atomic<Unlinked> unlinked_ = Unlinked::kHold;
  std::atomic<std::uint64_t> received_ = 0;
  std::shared_ptr<Conversions> conversions_;

  std::recursive_mutex wishes_mutex_;
  std::shared_ptr<const Audience> audience_;
  std::atomic<bool> stale_ = true;
  std::atomic<bool> live_ = false;
  std::atomic<bool> newly_failed_ = false;
  std::atomic<bool> paced_ = false;  ///< A gate upstream skips by what it is told.

  mutable std::mutex mutex_;
  std::condition_variable joined_;
  std::map<unsigned, BranchPtr> branches_;
  unsigned next_id_ = 0;
  std::shared_ptr<const BrokerMaps> maps_;
  std::shared_ptr<Routing> routing_;
  BrokerControl control_;
  bool offering_ = false;
  bool flushing_ = true;
  bool asks_again_ = false;
};

}  // namespace jit
