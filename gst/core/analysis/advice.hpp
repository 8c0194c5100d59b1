// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gst/core/analysis/summary.hpp"

namespace jit::trace {

/// One change to the pipeline.
struct Edit {
  enum class Place : std::uint8_t { kAfter, kBefore, kInstead };

  std::string element;  ///< What to write. Empty if the node is only to be taken out.
  Place place;
  NodeId node;
};

struct Advice {
  std::string text;  ///< All of it, in sentences.
  std::vector<Edit> edits{};
  /// What to expect at the sink after the edits. It assumes that each element's work stays what it
  /// was, which needs a processor for each stage that computes.
  std::optional<Duration> latency{};
  std::optional<double> rate{};
};

/// What follows from the measurements, the weightiest first. Empty if nothing does.
std::vector<Advice> advise(const Trace& trace, const Summary& summary);

/// "after", "before" or "in place of".
const char* name_of(Edit::Place place);

}  // namespace jit::trace
