// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <cmath>
#include <string>

#include "tests/support/pipeline.hpp"

namespace jit::test {

/// A camera on a network that loses nothing. It is steady until Bursts::apply() is called for it.
inline std::string network_camera(int fps = 30, const std::string& name = "remote") {
  return camera(fps, name + "-sensor") + " ! queue ! identity name=" + name;
}

/// For `stall` seconds of `every`, from `first` on, a network delivers nothing. Then all the frames
/// that it owes come at once, with their true timestamps.
struct Bursts {
  double stall = 0.45;
  double every = 2;
  double first = 1;

  /// The running time at which the nth stall begins or ends, from 0.
  [[nodiscard]] double begins(int nth) const { return first + every * nth; }
  [[nodiscard]] double ends(int nth) const { return begins(nth) + stall; }

  void apply(Pipeline& pipeline, const std::string& name = "remote") const {
    pipeline.set_cost(name, [*this, &pipeline] {
      const double since = pipeline.second() - first;
      const double left = stall - std::fmod(since, every);
      return since >= 0 && left > 1e-6 ? 1000 * left : 0;
    });
  }
};

}  // namespace jit::test
