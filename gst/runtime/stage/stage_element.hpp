// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>

#include "gst/runtime/source/gate.hpp"
#include "gst/runtime/stage/stage.hpp"
#include "gst/runtime/stage/stats.hpp"

namespace jit {

/// The element inside a StageBin: gives a stage, and its gate if it has one, a pair of pads.
class StageElement {
 public:
  using Parent = GstElement;
  static constexpr const char* kTypeName = "GstJitStage";
  static void describe(GstElementClass* klass);

  explicit StageElement(GstElement* self);
  /// Completes a new element. Its messages are posted in the name of `owner`.
  void assemble(GstElement* owner, std::shared_ptr<PoolChoice> pool, bool with_gate);
  /// What completes this stage's statistics, such as the replicas that it deals its items out to.
  struct Sequel {
    std::function<void()> await;
    std::function<void(GstStructure*)> describe;
    std::function<void(const QueueSettings&)> limit = {};
  };
  /// Call while it is stopped.
  void set_sequel(Sequel sequel);

  /// For the bin's ghost pads, which would make each hop three pushes. Where nothing could tell the
  /// difference, a buffer goes from the bin's sink pad straight to the stage, and from there to
  /// `exit`, the bin's source pad. That is null if an element stands between.
  void set_exit(GstPad* exit) { exit_ = exit; }
  void set_entrance(GstPad* ghost);

  bool before_state_change(GstStateChange transition);

  [[nodiscard]] GstPad* input() const { return input_; }
  [[nodiscard]] GstPad* output() const { return output_; }
  [[nodiscard]] Stage& stage() { return *stage_; }
  [[nodiscard]] bool has_gate() const { return gate_ != nullptr; }
  [[nodiscard]] Gate& gate() { return *gate_; }
  [[nodiscard]] Stats& stats() { return *stats_; }

 private:
  [[nodiscard]] Sequel sequel() const;

  [[nodiscard]] bool may_skip(GstPad* pad, const GstPad* peer = nullptr) const;
  GstFlowReturn enter(GstPad* ghost, GstBuffer* buffer);
  GstFlowReturn chain(GstBuffer* buffer);
  GstFlowReturn chain_list(GstBufferList* list);
  gboolean sink_event(GstEvent* event);
  gboolean sink_query(GstQuery* query);
  gboolean src_event(GstEvent* event);
  gboolean src_query(GstQuery* query);
  gboolean activate_sink(GstPadMode mode, gboolean active);
  gboolean activate_src(GstPadMode mode, gboolean active);

  GstPad* input_;
  GstPad* output_;
  GstPad* inside_ = nullptr;  ///< The other half of the entrance, which owns it.
  std::atomic<GstPad*> exit_ = nullptr;
  std::atomic<bool> traced_ = true;
  std::shared_ptr<PoolChoice> pool_;
  std::unique_ptr<Stage> stage_;
  std::unique_ptr<Gate> gate_;
  std::unique_ptr<Stats> stats_;
  mutable std::mutex mutex_;
  Sequel sequel_;
};

}  // namespace jit
