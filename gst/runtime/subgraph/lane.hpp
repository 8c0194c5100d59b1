// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <functional>
#include <mutex>
#include <optional>
#include <vector>

#include "gst/base/handles.hpp"

namespace jit {

/// One copy of a replicated description, between two pads that have no parent. It is called as a
/// function is, and talks to the replicas' neighbours as if it stood alone between them.
class Lane {
 public:
  /// A buffer with its caps, if it has any, or a serialized event.
  struct Output {
    BufferPtr buffer;
    CapsPtr caps;
    EventPtr event;
    bool held_back = false;  ///< The buffer belongs to an earlier call.
    EventPtr segment = {};   ///< The buffer's.
  };
  using Outputs = std::vector<Output>;

  /// `input` and `output` are the replicas' pads. All copies get the same events, so only the
  /// `first` passes on those that are out of band. `stray` takes what comes out between calls.
  Lane(GstElement* copy, GstPad* input, GstPad* output, bool first,
       std::function<void(Output)> stray);
  Lane(const Lane&) = delete;
  Lane& operator=(const Lane&) = delete;
  ~Lane() = default;

  void set_active(bool active) const;

  /// These two add what comes out. Callers take turns.
  GstFlowReturn process(BufferPtr buffer, Outputs& outputs);
  void process(EventPtr event, Outputs& outputs);

  /// The pads that feed the copy and that it feeds, for queries and other events.
  [[nodiscard]] GstPad* head() const { return head_.get(); }
  [[nodiscard]] GstPad* tail() const { return tail_.get(); }

 private:
  template <class Result, class Action>
  static Result call(GstPad* pad, Result failure, const Action& action);
  void collect_into(Outputs* outputs);
  void take(Output output);
  bool take_downstream(EventPtr event);
  [[nodiscard]] bool take_upstream(EventPtr event) const;
  bool ask_downstream(GstQuery* query) const;

  GstPad* input_;
  GstPad* output_;
  bool first_;
  std::function<void(Output)> stray_;
  ObjectPtr<GstPad> head_;
  ObjectPtr<GstPad> tail_;

  std::mutex mutex_;
  Outputs* outputs_ = nullptr;
  std::optional<GstClockTime> unanswered_;  ///< The PTS of the oldest frame since the last result.
};

}  // namespace jit
