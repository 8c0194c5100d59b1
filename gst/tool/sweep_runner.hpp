// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <string>
#include <vector>

#include "gst/core/analysis/sweep.hpp"
#include "gst/tool/sampler.hpp"

namespace jit::tool {

/// Measures a pipeline at any input rate, by replaying a sample in place of its sources. It builds
/// the pipeline anew for each rate, so that no backlog carries over. Throws as Launch does.
class SweepRunner {
 public:
  /// Takes the sample.
  explicit SweepRunner(std::string description);

  /// Measures for `length`, or longer if that sees too few frames.
  sweep::Trial measure(double rate, Duration length);

  [[nodiscard]] const Sample& sample() const { return sample_; }
  /// Their names, in the order of a trial's readings. Known after the first.
  [[nodiscard]] const std::vector<std::string>& sinks() const { return sinks_; }

 private:
  std::string description_;
  Sample sample_;
  std::vector<std::string> sinks_;
  /// False once one frame alone has failed to come out, as happens with an encoder's lookahead.
  bool warms_up_ = true;
};

}  // namespace jit::tool
