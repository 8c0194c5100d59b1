// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "gst/runtime/exec/pool_choice.hpp"
#include "gst/runtime/exec/pooled_executor.hpp"
#include "gst/runtime/stage/control.hpp"
#include "gst/runtime/subgraph/lane.hpp"

namespace jit {

/// A bin of copies of one description. Each buffer goes to a copy that is free, and the results
/// leave in order, on the thread of whichever copy completes the oldest.
///
/// A serialized event or query waits for all buffers before it. Events then go to every copy.
class Replicas {
 public:
  using Parent = GstBin;
  static constexpr const char* kTypeName = "GstJitReplicas";
  static void describe(GstElementClass* klass);

  explicit Replicas(GstElement* self);
  /// Completes a new element. `control` is that of the stage that feeds it, and is told of the
  /// work. Errors are posted in the name of `owner`.
  void assemble(GstElement* owner, std::shared_ptr<PoolChoice> pool,
                std::shared_ptr<Control> control, const std::vector<ObjectPtr<GstElement>>& copies);

  static bool before_state_change(GstStateChange /*transition*/) { return true; }
  /// Returns once every buffer is out. False if it is flushing.
  bool await_all();

 private:
  using Lock = std::unique_lock<std::mutex>;

  struct Job {
    BufferPtr buffer;
    Time arrived;
    Lane::Outputs outputs = {};
    Duration worked{};
    GstFlowReturn flow = GST_FLOW_OK;
    bool done = false;
  };
  struct Worker {
    std::unique_ptr<Lane> lane;
    std::shared_ptr<Executor> executor = {};
    Job* job = nullptr;
  };

  GstFlowReturn chain(GstBuffer* buffer);
  gboolean sink_event(GstEvent* sent);
  gboolean sink_query(GstQuery* query);
  gboolean src_event(GstEvent* sent);
  gboolean src_query(GstQuery* query);
  gboolean activate_sink(GstPadMode mode, gboolean active);

  void start();
  void refuse();
  /// That result of an earlier push no longer holds.
  void forgive(GstFlowReturn flow);
  void tell_all(const EventPtr& event) const;
  bool pass_serialized(const EventPtr& event);
  bool step(Worker& worker);
  GstFlowReturn hand_on(Job& job);
  GstFlowReturn push(Lane::Output output);

  // These need the lock.
  void deal();
  void release(Lock& lock);
  [[nodiscard]] bool has_room() const;

  GstElement* self_;
  GstElement* owner_ = nullptr;
  GstPad* input_;
  GstPad* output_;
  std::shared_ptr<PoolChoice> pool_;
  std::shared_ptr<Control> control_;
  std::deque<Worker> workers_;
  std::atomic<bool> segment_owed_ = false;
  std::atomic<bool> refused_ = false;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Job> jobs_;
  std::size_t dealt_ = 0;  ///< So many of the oldest jobs have been given to a worker.
  bool releasing_ = false;
  bool flushing_ = true;
  GstFlowReturn flow_ = GST_FLOW_OK;  ///< For the next buffer to take upstream.
  PooledExecutor::Feedback feedback_;
};

}  // namespace jit
