// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <type_traits>

#include "gst/runtime/exec/pool_choice.hpp"
#include "gst/runtime/exec/pooled_executor.hpp"
#include "gst/runtime/stage/control.hpp"
#include "gst/runtime/stage/head.hpp"
#include "gst/runtime/stage/inbox.hpp"
#include "gst/runtime/stage/stats.hpp"

namespace jit {

constexpr bool is_fatal(GstFlowReturn flow) {
  return flow == GST_FLOW_NOT_LINKED || flow < GST_FLOW_EOS;
}

/// Copies of an element, to which a stage only deals its items out. They tell its control of the
/// work.
class Lanes {
 public:
  virtual ~Lanes() = default;
  [[nodiscard]] virtual std::size_t count() const = 0;
  /// Returns when every item has left them.
  virtual void drain() = 0;
  /// The stage's settings have changed.
  virtual void configure(const QueueSettings& settings) = 0;
  /// Amends the stage's statistics.
  virtual void describe(GstStructure* fields) const = 0;
};

/// A queue whose output is a stage: it hands items on in order, one for each step of its executor,
/// and keeps its control unit informed. It treats limits and flow returns as `queue` does, and so
/// drops nothing unless it is made leaky.
///
/// Lock order: its head's lock, this one, then the control's or the pool's. None is held while
/// pushing or posting.
class Stage {
 public:
  /// Errors and statistics are posted in the name of `owner`. A join has no single `sink_pad`, and
  /// gives null.
  Stage(GstElement* owner, const PoolChoice& pool, GstPad* sink_pad, GstPad* src_pad);
  /// Once, before any other call.
  void attach(Head& head) { head_ = &head; }
  /// Null for none. Call while it is not active.
  void set_lanes(std::shared_ptr<Lanes> lanes);

  bool activate();
  bool deactivate();
  /// Wakes whoever waits at the input, and refuses more.
  void refuse_input();

  [[nodiscard]] QueueSettings settings() const { return read(inbox_, &Inbox::settings); }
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
  [[nodiscard]] GstFlowReturn flow() const { return read(inbox_, &Inbox::input_flow); }
  [[nodiscard]] bool has_room() const { return read(inbox_, &Inbox::has_room); }
  [[nodiscard]] bool pooled() const { return read(state_, &State::pooled); }
  [[nodiscard]] std::size_t items() const { return read(inbox_.fifo, &Fifo::items); }
  [[nodiscard]] std::size_t data_items() const { return read(inbox_.fifo, &Fifo::data_items); }
  [[nodiscard]] Fifo::Level level() const { return read(inbox_.fifo, &Fifo::level); }
  [[nodiscard]] std::uint64_t dropped() const { return read(inbox_, &Inbox::dropped); }
  [[nodiscard]] Control& control() const { return *control_; }
  [[nodiscard]] Stats& stats() { return stats_; }
  [[nodiscard]] const Head& head() const { return *head_; }
  [[nodiscard]] GstPad* sink_pad() const { return sink_pad_; }
  [[nodiscard]] GstPad* src_pad() const { return src_pad_; }

 private:
  struct State {
    bool active = false;
    bool query_running = false;
    std::optional<bool> query_result = {};
    bool pooled = false;
    std::optional<Time> fork_checked = {};
  };

  using Lock = std::unique_lock<std::mutex>;

  /// Call one of these whenever the state has changed. The second releases the lock.
  void publish();
  void publish_and_wake(Lock& lock);

  /// A copy of a field or of a getter's result, taken under the lock.
  template <class Part, class Member>
  std::decay_t<std::invoke_result_t<Member, const Part&>> read(const Part& part,
                                                               Member member) const {
    const std::scoped_lock lock(mutex_);
    return std::invoke(member, part);
  }
  [[nodiscard]] std::shared_ptr<Executor> executor() const {
    return read(*this, &Stage::executor_);
  }
  [[nodiscard]] std::shared_ptr<Lanes> lanes() const { return read(*this, &Stage::lanes_); }
  void describe(GstStructure* fields) const;
  void detach_if_behind_fork(Time now);
  bool guarded_step();
  bool step();
  GstFlowReturn push_data(Fifo::Entry entry);
  void push_event(EventPtr event);
  void run_query(GstQuery* query);
  void take_result(GstFlowReturn result);

  GstFlowReturn enqueue_event(EventPtr event);
  bool flush_start(EventPtr event);
  bool flush_stop(EventPtr event);

  void post_flow_error(GstFlowReturn flow) const;

  GstElement* owner_;
  const PoolChoice& pool_;
  GstPad* sink_pad_;
  GstPad* src_pad_;
  Head* head_ = nullptr;
  std::shared_ptr<Control> control_;
  Stats stats_;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  Inbox inbox_;
  State state_;
  std::shared_ptr<Lanes> lanes_;
  PooledExecutor::Feedback feedback_;
  std::shared_ptr<Executor> executor_;  ///< Null until it has been active.
};

}  // namespace jit
