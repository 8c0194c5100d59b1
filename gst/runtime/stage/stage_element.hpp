// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <memory>

#include "gst/runtime/stage/stage.hpp"

namespace jit {

/// The element inside a StageBin: gives a stage and its head a pair of pads.
class StageElement {
 public:
  using Parent = GstElement;
  static constexpr const char* kTypeName = "GstJitStage";
  static void describe(GstElementClass* klass);

  explicit StageElement(GstElement* self);
  /// Completes a new element. Its messages are posted in the name of `owner`.
  void assemble(GstElement* owner, std::shared_ptr<PoolChoice> pool);
  /// Puts another head before the stage of a new element.
  template <class Kind, class... Arguments>
  Kind& set_head(Arguments&&... arguments) {
    auto head = std::make_unique<Kind>(*stage_, std::forward<Arguments>(arguments)...);
    Kind& made = *head;
    stage_->attach(made);
    head_ = std::move(head);
    return made;
  }

  bool before_state_change(GstStateChange transition);

  [[nodiscard]] GstPad* input() const { return input_; }
  [[nodiscard]] GstPad* output() const { return output_; }
  [[nodiscard]] Stage& stage() { return *stage_; }
  [[nodiscard]] PadHead& head() { return *head_; }
  [[nodiscard]] Stats& stats() { return stage_->stats(); }

 private:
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
  std::shared_ptr<PoolChoice> pool_;
  std::unique_ptr<Stage> stage_;
  std::unique_ptr<PadHead> head_;
};

}  // namespace jit
