// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <optional>
#include <utility>

#include "gst/core/control/declared_latency.hpp"
#include "gst/core/control/messages.hpp"
#include "gst/core/control/schedule.hpp"

namespace jit {

/// What is known of the frame that a stage is running.
struct Passage {
  std::optional<Time> captured;
  std::optional<Duration> running_time;
  Duration duration{};
  Duration waited_before{};  ///< At the gate and for earlier stages.
  Time started;
};

/// A stage's part in the pipeline's latency. The caller serialises access.
///
/// Behind a gate, the stage that reaches a sink declares the age of its results, which covers the
/// stages before it. With no gate nothing bounds the waiting, and declaring it would only hide a
/// growing lag from QoS, so each stage adds its work alone.
class Latency {
 public:
  /// Amends upstream's answer to a LATENCY query.
  void amend(GstQuery* query);
  /// `age` is measured on the pipeline's clock. Both return true if the declared value has moved.
  bool observe_paced(Time now, Policy policy, Duration age, const Passage& passage,
                     const Timing& timing);
  bool observe_unpaced(Time now, const Passage& passage, const Timing& timing);
  /// The running frame has reached a sink at that `age`. Returns as they do.
  bool anticipate(Time now, Duration age, const Passage& passage);
  /// Declares nothing until it observes again. True if that is a change.
  bool withdraw() { return std::exchange(declared_, {}).value() > 0ns; }

  /// As upstream last said.
  [[nodiscard]] bool live() const { return live_; }

 private:
  DeclaredLatency declared_;
  bool covers_upstream_ = false;
  bool live_ = false;
};

}  // namespace jit
