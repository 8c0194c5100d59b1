// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "gst/base/clock.hpp"
#include "gst/base/thread.hpp"
#include "gst/core/control/join_control.hpp"
#include "gst/core/control/recent.hpp"
#include "gst/core/control/reference_chain.hpp"
#include "gst/runtime/fuse/input_reader.hpp"
#include "gst/runtime/fuse/late_pad_watch.hpp"
#include "gst/runtime/fuse/merger.hpp"
#include "gst/runtime/fuse/set_backlog.hpp"
#include "gst/runtime/graph/message_sender.hpp"
#include "gst/runtime/stage/stage.hpp"

namespace jit {

struct FuseSettings : JoinSettings {
  Merge merge = Merge::kFirst;
};

/// The join. It holds the frames of several inputs, admits them in sets,
/// and tells each input when its next frame is wanted.
class Fuse : public Head {
 public:
  /// Messages are posted in the name of `owner`.
  Fuse(GstElement* owner, Stage& stage, Merger& merger);

  [[nodiscard]] FuseSettings settings() const;
  void configure(const std::function<void(FuseSettings&)>& change);

  /// Makes the pad of a new input, by default the last. Null if the name is bad or taken.
  GstPad* add(GstPadTemplate* from, const gchar* name);
  void remove(GstPad* pad);
  [[nodiscard]] bool is_first(GstPad* pad) const;

  /// Forgets the streams and the counts.
  void start();
  /// Lets go of the sets that wait for a recorder.
  void stop();
  void set_paused(bool paused);
  /// An input that is flushing is emptied, and refuses frames.
  void set_flushing(GstPad* pad, bool flushing);
  /// No set is formed while the stage is being flushed.
  void hold_sets(bool held);
  /// Some files have been flushed and others not. For a while, no set is formed of old and new
  /// frames.
  void await_other_flushes(bool awaited);
  /// Whether EOS has gone out.
  [[nodiscard]] bool ended() const;

  GstFlowReturn chain(GstPad* pad, BufferPtr buffer);
  /// Takes a serialized event, other than a flush.
  bool sink_event(GstPad* pad, EventPtr event);
  void receive(const Instant& instant);
  void receive(const Bottleneck& claim);

  void reconsider(const Outbox& messages) override;
  GstFlowReturn push(GstPad* src_pad, BufferPtr carrier) override;
  void push_event(GstPad* /*src_pad*/, EventPtr event) override { merger_.push(std::move(event)); }
  void describe(GstStructure* fields) const override;

 private:
  struct Input {
    struct Waiting {
      Member member;
      std::vector<EventPtr> followers;  ///< The events that came after the frame.
    };

    Input(GstPad* sink_pad, unsigned place);

    GstPad* pad;
    unsigned number;
    std::string name;
    MessageSender sender;
    InputReader reader;
    /// Only the pad's thread changes it, under the lock.
    std::optional<Pacing> pacing;
    // The lock guards the rest.
    std::deque<Waiting> waiting;
    EventPtr gap;  ///< The last, if no frame has followed it. It carries a missing member.
    CapsPtr caps;
    ReferenceChain references;
    bool flushing = true;
    bool removed = false;
    bool loss_posted = false;
  };

  /// What is left to do once the lock is released.
  struct Deferred {
    std::vector<std::pair<std::shared_ptr<Input>, EventPtr>> upstream;
    std::vector<MessagePtr> messages;
    std::optional<GstFlowReturn> failure;
    /// The last reference to a buffer runs its pool's code.
    std::vector<BufferPtr> discarded;
  };

  struct Counts {
    std::uint64_t complete = 0;
    std::uint64_t partial = 0;
    std::uint64_t discarded = 0;
  };

  struct State {
    UnitId origin = 0;
    std::uint64_t sequence = 0;
    Counts counts;
    Recent skews;
    std::optional<Pacing> announced;
    std::vector<EventPtr> early;  ///< Tags and the like, which must not precede the first caps.
    EventPtr end;          ///< An input's EOS or SEGMENT_DONE, to go out when all have ended.
    bool started = false;  ///< STREAM_START has gone out.
    bool ended = false;
    std::optional<Time> first_ready;
    Time resume_at;
    bool held = false;
    bool prerolled = false;  ///< A set has gone in since the start or the last flush.
    bool stuck_posted = false;
    std::string lead;  ///< The pad of the last set's first member.
    std::string logged_wait;
    std::optional<Time> surveyed;
  };

  [[nodiscard]] std::shared_ptr<Input> find(GstPad* pad) const;
  /// Runs `change` under the lock, then does whatever has become possible.
  void update(const std::function<void(Deferred&)>& change);
  void run(Deferred deferred);
  void time_out();
  /// Looks for a recorder downstream, if that is due.
  void survey(Time now);

  // All that follow need the lock.
  void address(const Syncs& syncs, Deferred& deferred) const;
  void report(Input& input, const char* reason_of_loss, Deferred& deferred) const;
  [[nodiscard]] GstFlowReturn flow(const Input& input) const;

  // fuse_events.cpp
  void take_event(Input& input, EventPtr event, bool live);
  void start_stream(GstEvent* input_start);
  void announce();
  void pass_gap();
  void pass_end(Deferred& deferred);

  // fuse_sets.cpp
  void advance(Deferred& deferred, std::optional<unsigned> arrived);
  void pump_backlog(Time now);
  void log_wait();
  bool awaits_more_inputs(Time now);
  void admit(const Join::Set& chosen, Time now, const Outlet& outlet, Deferred& deferred);
  void send(Set set, Time now, const Outlet& outlet, Deferred& deferred);
  void leave_out_undecodable(Set& set, Deferred& deferred);
  static Member pop(Input& input, std::vector<EventPtr>& followers);
  static void discard_all(Input& input, Deferred& deferred);
  [[nodiscard]] Outlet outlet(Time now) const;

  GstElement* owner_;
  Stage& stage_;
  Merger& merger_;
  LatePadWatch late_pads_;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  FuseSettings settings_;
  Join join_;
  std::map<unsigned, std::shared_ptr<Input>> inputs_;  ///< With the same keys as the join's.
  State state_;
  SetBacklog backlog_;  ///< All that goes into the stage goes through it.
  bool paused_ = true;
  // Last, so that they have stopped before the rest goes.
  BackgroundCall timed_call_;
  Alarm alarm_;
};

}  // namespace jit
