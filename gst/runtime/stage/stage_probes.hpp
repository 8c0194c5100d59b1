// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <map>
#include <utility>
#include <vector>

#include "gst/base/probe.hpp"
#include "gst/runtime/graph/topology.hpp"

namespace jit {

/// The probes that one stage keeps on the elements within its reach.
class Surroundings {
 public:
  /// QoS events end at the sinks if the stage's gate `skips`.
  void watch(const Reach& reach, bool skips, bool pooled);

 private:
  std::map<std::pair<GstPad*, bool>, std::vector<Probe>> appointments_;  ///< By pad and `skips`.
  std::vector<Probe> probes_;
};

}  // namespace jit
