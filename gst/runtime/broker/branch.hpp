// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <string>

#include "gst/core/control/cadence.hpp"
#include "gst/runtime/broker/outlet.hpp"
#include "gst/runtime/broker/wish_keeper.hpp"
#include "gst/runtime/source/gate.hpp"
#include "gst/runtime/stage/stage.hpp"

namespace jit {

/// One consumer of a broker: a gate and a stage of its own, and so a domain. Whatever the consumer
/// does, the source's thread sees a gate that works.
class Branch : private Head {
 public:
  enum class State : std::uint8_t {
    kServed,
    kUnlinked,
    kEnded,    ///< The consumer has had enough.
    kRefused,  ///< Its wish cannot be met from the source's present caps.
    kFailed,
  };

  /// What a branch needs of its broker. No lock of the branch's is held in a call.
  class Host {
   public:
    virtual ~Host() = default;
    /// The branch's state or wish may have changed.
    virtual void note_change(Branch& branch) = 0;
    /// So may the time at which it wants a frame.
    virtual void note_progress(Branch& branch) = 0;
    /// A branch whose gate relays has these for the stages upstream.
    virtual void relay(const Outbox& messages) = 0;
    /// All wishes and this branch's own, once every branch has asked its consumer if need be.
    virtual std::pair<Wishes, WishPtr> current_wishes(const Branch& branch) = 0;
    /// Asked once for each warning. If not, it is only logged.
    virtual bool may_warn() = 0;
  };

  /// Messages are posted in the name of `owner`.
  Branch(Host& host, GstElement* owner, const PoolChoice& pool, GstPad* input, GstPad* output,
         unsigned id, std::shared_ptr<SourceControl> source);

  [[nodiscard]] GstPad* pad() const { return pad_.get(); }
  [[nodiscard]] unsigned id() const { return id_; }
  [[nodiscard]] Gate& gate() { return gate_; }
  [[nodiscard]] Stage& stage() { return stage_; }
  [[nodiscard]] State state() const { return state_; }
  /// Whether a source that can wait should go on for its sake.
  [[nodiscard]] bool may_take_frames() const;
  [[nodiscard]] bool leaving() const { return leaving_; }
  [[nodiscard]] bool in_trouble() const;
  /// Whether it is a recording of a live source that keeps up, and wishes no lower rate.
  [[nodiscard]] bool records_each_frame() const;
  [[nodiscard]] std::string cause() const;
  [[nodiscard]] StructurePtr stats() const;

  bool activate();
  bool deactivate();
  /// A consumer that gets no frames gets EOS, since its sink could not preroll again.
  void pause();
  /// Takes no more frames. Those that it has go out, then EOS, and then `done` is called on its
  /// thread. It is also called if the branch is stopped before that.
  void finish(std::function<void()> done);
  /// Takes no more frames, and drops those that it has. False if that had been done before.
  bool abandon();

  /// Narrows the consumer's wish. Null for no limit.
  void set_caps(CapsPtr caps);
  /// With no limit it is the pad's current caps, as the property that it hides would be.
  [[nodiscard]] CapsPtr caps() const;
  /// The consumer, or what it takes, may have changed. One that has failed is tried again.
  void reconsider();

  /// Asks the consumer if there is reason to. Null if it wishes nothing. Callers take turns.
  WishPtr wish();

  // For the source's thread.
  struct Offer {
    Delivery delivery;  ///< With no route yet.
    Wishes wishes;
    WishPtr wish;
    GstBuffer* content = nullptr;
    Supply supply;
    Time arrived;
    types::Lack lack = types::Lack::kNone;
    bool better_soon = false;   ///< The source is stepping up.
    std::size_t allowance = 0;  ///< So many frames may wait for the consumer, whatever the pace.
  };
  /// Catches up on the stream's sticky events, once. Any thread may call it after the end.
  void join();
  /// False if it is in no state to take frames, so that this one may wait for another consumer.
  bool offer(Offer offer);
  void sink_event(EventPtr event);
  /// Passes on what stateful steps still hold. `frame` has no buffer.
  void drain(const std::shared_ptr<SharedFrame>& frame);
  /// When it wants its next frame, if it wants one.
  [[nodiscard]] std::optional<Wish> appetite(Time now) const;

 private:
  // Only the source's thread uses this.
  struct Intake {
    bool joined = false;  ///< It has had the stream's sticky events.
    bool started = false;
    bool closed = false;
    std::optional<Time> asked_for_keyframe;
    types::Lack lack_posted = types::Lack::kNone;
    std::size_t allowance = 0;
    Cadence cadence;
    Delivery last;  ///< Without its frame.
  };

  /// Runs on the branch's thread.
  using Errand = std::function<void()>;

  void reconsider(const Outbox& messages) override;
  void take_offer() override { gate_.take_offer(); }
  void describe(GstStructure* fields) const override { gate_.describe(fields); }

  bool ask();
  void close();
  void call_done();
  void change_state(State state, const std::string& cause = {});
  void warn(const std::string& what) const;

  // branch_intake.cpp
  bool accepts(const Offer& offer, const Route& route);
  bool can_join_at(const Offer& offer);
  bool is_due(Offer& offer, GstBuffer* carrier);
  void stay_out();
  void tell_of(types::Lack lack, const GstCaps* source);
  void run_in_turn(Errand errand);

  // branch_delivery.cpp
  GstFlowReturn push(GstPad* src_pad, BufferPtr carrier) override;
  void push_event(GstPad* src_pad, EventPtr event) override;
  void announce_for_gap();
  void deliver(Delivery delivery, GstBuffer* carrier);
  void note_damage(const BadFrame& error);
  void pin_if_recording(const Delivery& first);
  bool follow_wish(Delivery& delivery);
  void take_result(GstFlowReturn flow);

  Host& host_;
  GstElement* owner_;
  GstPad* input_;
  ObjectPtr<GstPad> pad_;
  unsigned id_;
  WishKeeper keeper_;

  std::atomic<State> state_ = State::kServed;
  std::atomic<bool> stale_ = true;
  /// Neither its wish nor the source has changed since.
  std::atomic<bool> refusal_stands_ = false;
  std::atomic<bool> leaving_ = false;
  std::atomic<bool> abandoned_ = false;
  std::atomic<bool> pushing_ = false;
  std::atomic<bool> prerolled_ = false;
  std::atomic<Time> turn_{};  ///< When its own rate next lets it have a frame.
  std::atomic<Duration> interval_{};
  Intake intake_;

  // Only the branch's thread uses these.
  BranchOutlet outlet_;
  std::unique_ptr<Routing> backlog_;
  CapsPtr source_caps_;  ///< Of the last frame.
  std::optional<bool>
      wishes_rate_;  ///< It records at a rate of its own. Known from its first frame.
  bool stretch_posted_ = false;
  bool damage_posted_ = false;

  mutable std::mutex mutex_;
  std::string trouble_;
  std::function<void()> done_;

  Stage stage_;
  Gate gate_;
};

}  // namespace jit
