// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <atomic>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>

#include "gst/runtime/exec/pool_choice.hpp"
#include "gst/runtime/exec/pooled_executor.hpp"
#include "gst/runtime/stage/control.hpp"
#include "gst/runtime/stage/fork_watch.hpp"
#include "gst/runtime/stage/inbox.hpp"

namespace jit {

constexpr bool is_fatal(GstFlowReturn flow) {
  return flow == GST_FLOW_NOT_LINKED || flow < GST_FLOW_EOS;
}

/// A queue whose output is a stage: it hands items on in order, one for each step of its executor,
/// and keeps its control unit informed. It treats limits and flow returns as `queue` does, and so
/// drops nothing unless it is made leaky.
///
/// Lock order: its head's lock, this one, then the control's or the pool's. None is held while
/// pushing or posting.
class Stage {
 public:
  struct Hooks {
    Control::Upstream head;            ///< Set if this is a gate's or a join's own stage.
    std::function<void()> stepped;     ///< After each item or batch, on the stage's thread.
    std::function<void()> turn;        ///< A worker has come for the frame on offer.
    std::function<void()> before_eos;  ///< On the stage's thread, if set.
    /// If set, it takes each buffer in place of the output pad, and is timed as a push is.
    std::function<GstFlowReturn(BufferPtr)> push;
    std::function<void(EventPtr)> push_event;  ///< Likewise for serialized events.
    std::function<void()> configured = {};     ///< After its settings have changed, if set.
  };

  /// Errors are posted in the name of `owner`. A join has no single `input`, and gives null.
  Stage(GstElement* owner, const PoolChoice& pool, GstPad* input, GstPad* output, Hooks hooks);

  /// With several lanes it only deals the items out, and the replicas tell its control of the work.
  /// Call while it is not active.
  void set_lanes(std::size_t lanes) { lanes_ = lanes; }
  bool activate();
  bool deactivate();
  /// Wakes whoever waits at the input, and refuses more.
  void refuse_input();

  [[nodiscard]] QueueSettings settings() const;
  void configure(const std::function<void(QueueSettings&)>& change);
  /// It has room for this many items, whatever its limits.
  void set_allowance(std::size_t items);
  /// Takes a buffer or a list, waiting for room.
  GstFlowReturn chain(Item data);
  /// Takes any item but a query at once, and posts nothing. The head may hold its lock.
  void admit(Item item);
  /// For a pooled stage: its gate has a frame captured then, which goes in when a worker comes.
  void offer(std::optional<Time> captured);
  bool sink_event(EventPtr event);
  bool sink_query(GstQuery* query);
  bool src_event(EventPtr event);
  bool src_query(GstQuery* query);

  /// What a buffer would be answered with now.
  [[nodiscard]] GstFlowReturn flow() const;
  [[nodiscard]] bool has_room() const;
  [[nodiscard]] bool pooled() const { return pooled_; }
  [[nodiscard]] std::size_t items() const;
  [[nodiscard]] std::size_t data_items() const;
  [[nodiscard]] Fifo::Level level() const;
  [[nodiscard]] std::uint64_t dropped() const;
  [[nodiscard]] Control& control() const { return *control_; }

 private:
  struct State {
    bool active = false;
    bool query_running = false;
    std::optional<bool> query_result = {};
    std::size_t untold = 0;  ///< Items that have left since the feeder was last told.
  };

  using Lock = std::unique_lock<std::mutex>;

  /// Call one of these whenever the state has changed. The second releases the lock.
  void publish();
  void publish_and_wake(Lock& lock);

  [[nodiscard]] std::shared_ptr<Executor> executor() const;

  bool guarded_step();
  bool step();
  GstFlowReturn push_data(Fifo::Entry entry, bool in_batch);
  void finish();
  void tell_feeder();
  void end_batch();
  void push_event(EventPtr event);
  void run_query(GstQuery* query);
  void take_result(GstFlowReturn result);

  GstFlowReturn enqueue_event(EventPtr event);
  bool flush_start(EventPtr event);
  bool flush_stop(EventPtr event);

  void post_flow_error(GstFlowReturn flow) const;

  GstElement* owner_;
  const PoolChoice& pool_;
  GstPad* input_;
  GstPad* output_;
  Hooks hooks_;
  std::shared_ptr<Control> control_;
  std::size_t lanes_ = 1;
  std::atomic<bool> pooled_ = false;
  std::atomic<bool> refusing_ = true;  ///< A hint, which spares most buffers a lock.
  std::atomic<bool> leaky_ = false;
  ForkWatch fork_watch_;  ///< For the thread that feeds it.

  // Only its steps use these.
  Time started_;
  std::size_t unfinished_ = 0;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  Inbox inbox_;
  State state_;
  PooledExecutor::Feedback feedback_;
  std::shared_ptr<Executor> executor_;  ///< Null until it has been active.
};

}  // namespace jit
