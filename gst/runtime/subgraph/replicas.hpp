// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "gst/runtime/exec/pool_choice.hpp"
#include "gst/runtime/exec/pooled_executor.hpp"
#include "gst/runtime/stage/control.hpp"
#include "gst/runtime/subgraph/convert/packer.hpp"
#include "gst/runtime/subgraph/subgraph.hpp"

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
    Subgraph::Result result = {};
    Duration worked{};
    bool done = false;
  };
  struct Copy {
    std::unique_ptr<Subgraph> subgraph;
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
  void begin_flushing();
  /// That result of an earlier push no longer holds.
  void clear_flow(GstFlowReturn flow);
  void send_to_all(const EventPtr& event) const;
  bool pass_serialized(const EventPtr& event);
  bool step(Copy& copy);
  GstFlowReturn push_results(Job& job);
  GstFlowReturn push(Subgraph::Output output, bool held_back);

  // These need the lock.
  void wait(Lock& lock, const char* reason, const std::function<bool()>& is_over);
  void deal();
  void release(Lock& lock);
  [[nodiscard]] bool has_room() const;

  GstElement* self_;
  GstElement* owner_ = nullptr;
  GstPad* sink_pad_;
  GstPad* src_pad_;
  std::shared_ptr<PoolChoice> pool_;
  std::shared_ptr<Control> control_;
  std::deque<Copy> copies_;

  // For the one thread that pushes: the releasing copy's, or upstream's while there is no job.
  LayoutSupport consumer_;
  Packer packer_;
  bool segment_owed_ = false;
  bool error_posted_ = false;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Job> jobs_;
  std::size_t dealt_ = 0;  ///< So many of the oldest jobs have been given to a copy.
  bool releasing_ = false;
  bool flushing_ = true;
  GstFlowReturn flow_ = GST_FLOW_OK;  ///< For the next buffer to take upstream.
  PooledExecutor::Feedback feedback_;
};

}  // namespace jit
