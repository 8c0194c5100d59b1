// SPDX-License-Identifier: LGPL-2.1-or-later

#pragma once

#include <gst/gst.h>

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "gst/base/probe.hpp"
#include "gst/core/control/messages.hpp"
#include "gst/runtime/graph/topology.hpp"

namespace jit {

class QueueWatch;

/// What a stage logs as: its pad, or the bin if that pad is hidden in one.
GstObject* log_subject(GstPad* src_pad);

/// A stage's src pad, and the watch that its Control keeps on the elements behind that pad.
class StageOutput {
 public:
  explicit StageOutput(GstPad* src_pad) : pad_(retain(src_pad)) {}

  [[nodiscard]] GstPad* pad() const { return pad_.get(); }

  /// On the stage's thread: looks at what the pad feeds now, and moves its probes there.
  StageParts watch(const std::optional<Pacing>& pacing, bool pooled);
  /// Takes the probes off. Only while no data flows.
  void unwatch();
  /// Passes Control::interrupt() on to the stock queues that it feeds, which are stages too.
  void interrupt_queues() const;

  /// How far the pipeline's clock is past that running time.
  [[nodiscard]] std::optional<Duration> age_of(std::optional<Duration> running_time) const;
  /// Posts a LATENCY message, and has the pipeline recalculate. Few applications answer the
  /// message, and a video sink would then drop every result as late.
  void announce_latency() const;

 private:
  ObjectPtr<GstPad> pad_;
  /// By pad, and by whether QoS events end there.
  std::map<std::pair<GstPad*, bool>, std::vector<Probe>> wait_probes_;
  std::vector<Probe> other_probes_;

  mutable std::mutex mutex_;  ///< A leaf, for `queues_`.
  std::vector<std::shared_ptr<QueueWatch>> queues_;
};

}  // namespace jit
