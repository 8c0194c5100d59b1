// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <functional>
#include <memory>
#include <mutex>
#include <string>

#include "gst/runtime/broker/branch_state.hpp"
#include "gst/runtime/source/gate.hpp"
#include "gst/runtime/stage/stage.hpp"

namespace jit {

/// One consumer of a broker, with a gate and a stage of its own, and so a domain. Frames,
/// serialized events, queries and warnings all leave on the stage's thread, so that the source's
/// thread sees a gate that works whatever the consumer does.
///
/// Its mutex is a leaf.
class Branch final : private Head {
 public:
  using Status = BranchState::Status;
  using Standing = BranchState::Standing;

  /// What a branch needs of its broker. No lock of the branch's is held in a call.
  class Host {
   public:
    virtual ~Host() = default;
    /// The branch's standing may have changed.
    virtual void note_change(Branch& branch) = 0;
    /// So may the time at which it wants a frame.
    virtual void note_progress(Branch& branch) = 0;
    /// A branch whose gate relays has these for the stages upstream.
    virtual void relay(const Outbox& messages) = 0;
    /// All wishes, and this branch's among them.
    virtual std::pair<Wishes, WishPtr> current_wishes(const Branch& branch) = 0;
    /// Asked once for each warning. If not, the warning is only logged.
    virtual bool may_warn() = 0;
  };

  /// Messages are posted in the name of `owner`.
  Branch(Host& host, GstElement* owner, const PoolChoice& pool, GstPad* sink_pad, GstPad* src_pad,
         unsigned id, std::shared_ptr<SourceControl> source);

  [[nodiscard]] GstPad* pad() const { return pad_.get(); }
  [[nodiscard]] unsigned id() const { return id_; }
  [[nodiscard]] Gate& gate() { return gate_; }
  [[nodiscard]] Stage& stage() { return stage_; }
  [[nodiscard]] Standing standing() const { return state()->standing(); }
  [[nodiscard]] bool leaving() const { return state()->leaving(); }
  /// Why it is in trouble.
  [[nodiscard]] std::string cause() const { return state()->cause; }
  /// Whether it is a recording of a live source that keeps up, and wishes no lower rate.
  [[nodiscard]] bool records_each_frame() const;
  /// Whether it is a recording, or has been told to skip nothing.
  [[nodiscard]] bool keeps_frames() const;
  /// When it wants its next frame, if it wants one.
  [[nodiscard]] std::optional<Wish> appetite(Time now) const;
  [[nodiscard]] StructurePtr stats() const;

  bool activate();
  bool deactivate();
  /// A consumer that gets no frames gets EOS, since its sink could not preroll again.
  void pause();
  /// Takes no more frames. Those that it has go out, then EOS, and then `finished` is called on its
  /// thread. That is also called if the branch is stopped first.
  void finish(std::function<void()> finished);
  /// Takes no more frames, and drops those that it has. False if that had been done before.
  bool abandon();

  /// Narrows the consumer's wish. Null for no limit.
  void set_caps(CapsPtr caps);
  /// With no limit it is the pad's current caps, as the property that it hides would be.
  [[nodiscard]] CapsPtr caps() const;
  /// The consumer's frames go through it, on the branch's thread. Null for none.
  void set_store(std::shared_ptr<const Store> store) { state()->store.swap(store); }
  /// The consumer, or its caps, may have changed. One that has failed is tried again.
  void renegotiate();
  /// Has the branch's thread send a caps query, if one is due.
  void queue_caps_query();
  /// Sends that query now. For the branch's thread, or while it has none.
  void query_caps();
  /// Has the branch's thread send an ALLOCATION query, if the consumer takes the source's `caps`.
  void queue_allocation_query(GstCaps* caps);
  /// The last answer. Null if there is none.
  [[nodiscard]] QueryPtr allocation() const { return share(state()->allocation); }

  // For the source's thread.
  /// Catches up on the stream's sticky events, once. Any thread may call it after the end.
  void join();
  /// It will be offered a decoder's pictures. Until the first, it must not be taken for a newcomer.
  void await_pictures();
  /// True once, if it is a recording that is new. It must then be offered the history.
  bool looks_back();
  /// Whether that was so.
  [[nodiscard]] bool has_looked_back() const { return state()->looked_back; }
  /// Which decoded pictures it wants. Nothing if it takes none.
  [[nodiscard]] std::optional<PictureNeed> picture_need() const;
  /// A frame could not be made for it, which is told once.
  void note_damage(const std::string& cause);
  /// No frame can be made for it.
  void fail(const std::string& cause);
  /// False if it cannot take frames now, so that this one may wait for another consumer.
  bool offer(Offer offer);
  void sink_event(EventPtr event);
  /// Passes on what stateful steps still hold. `rest` has no buffer.
  void drain(const std::shared_ptr<SharedFrame>& rest);

 private:
  using Phase = BranchState::Phase;
  using Errand = std::function<void()>;

  /// The only way to the state. It holds the lock for as long as it lives.
  struct LockedState {
    std::unique_lock<std::mutex> lock;
    BranchState* state;
    BranchState* operator->() const { return state; }
  };
  [[nodiscard]] LockedState state() const { return {std::unique_lock(mutex_), &state_}; }

  void reconsider(const Outbox& messages) override;
  void take_offer() override { gate_.take_offer(); }
  void describe(GstStructure* fields) const override { gate_.describe(fields); }
  GstFlowReturn push(GstPad* src_pad, BufferPtr carrier) override;
  void push_event(GstPad* src_pad, EventPtr event) override;

  /// An event that runs `action` on the branch's thread, and ends there. Given to the gate, it
  /// keeps its place among the frames. Given to the stage, it passes those that wait at the gate.
  static EventPtr errand(Errand action);

  void close();
  void call_finished();
  void find_route(Offer& offer);
  void take(Offer offer);
  Delivery replace_last(Delivery next);
  void deliver(Delivery delivery, GstBuffer* carrier);
  bool follow_wish(Delivery& delivery);
  void take_result(GstFlowReturn flow);
  void change_status(Status status, const std::string& cause = {});
  /// Returns what posts the warning, since a bus handler must not run on the source's thread.
  [[nodiscard]] std::function<void()> warning(const std::string& what) const;

  Host& host_;
  GstElement* owner_;
  ObjectPtr<GstPad> pad_;
  unsigned id_;
  BranchOutlet outlet_;

  mutable std::mutex mutex_;
  mutable BranchState state_;

  Stage stage_;
  Gate gate_;
};

}  // namespace jit
