// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "gst/tool/replay.hpp"

namespace jit::tool {

/// Elements are given by their places in Launch::elements().
struct Sample {
  struct Input {
    std::size_t element;
    std::string pad;
    std::string name;  ///< For people to read.
    std::shared_ptr<const Clip> clip;
  };

  std::vector<std::string> names;
  std::vector<Input> inputs;
  /// The elements that the clips stand in for.
  std::vector<std::size_t> supply;
};

/// Runs the pipeline's sources for a moment, and records what they deliver. Throws as Launch does.
Sample take_sample(const std::string& description);

}  // namespace jit::tool
