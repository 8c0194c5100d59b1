// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <cstddef>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "gst/runtime/executor.hpp"
#include "gst/runtime/fifo.hpp"

namespace jit {

/// These two take null.
bool resumes_stream(const GstEvent* event);
bool survives_flush(const GstEvent* event);

/// Is shown a queue's items from the newest back, with null for data, and tells the events that no
/// longer matter. A sticky one matters unless another of its kind follows before the next data.
class Superseded {
 public:
  bool operator()(GstEvent* event);

 private:
  std::set<std::pair<GstEventType, GQuark>> seen_;
};

/// What waits for a stage, and whether the stage takes more, by the rules of `queue`. Its owner's
/// lock guards it.
struct Inbox {
  Fifo fifo;
  GstFlowReturn flow = GST_FLOW_FLUSHING;
  bool downstream_ended = false;  ///< It wants no data until the next segment.
  bool eos_received = false;
  std::size_t allowance = 0;
  bool one_slot = false;
  std::optional<Time> offer = {};  ///< The capture of a frame that is still in a gate's slot.

  /// What a buffer would be answered with.
  [[nodiscard]] GstFlowReturn input_flow() const;
  [[nodiscard]] bool has_room() const;
  [[nodiscard]] Executor::Backlog backlog() const;

  /// False if the event is refused, because the flow has stopped.
  bool add_event(EventPtr event);
  /// Downstream has had enough. Drops the data of this segment.
  void end_downstream();
  /// Empties it, and returns the sticky events that upstream will not repeat.
  std::vector<EventPtr> flush();
  void resume();

  /// Amends an answer from upstream, which is ahead of the output by what waits here.
  void correct_position(GstQuery* query) const;
  /// Amends an answer to an ALLOCATION query.
  static void reserve_buffers(GstQuery* query);
};

}  // namespace jit
