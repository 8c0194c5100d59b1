// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// The graph of the published experiments. Sources 1 and 2 join at filter 4. Source 3 passes ten
// filters, then 5 and 6. Filters 4 and 6 join at 7, which feeds sink 8; 6 also feeds 9 and sink 10.

#include <functional>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "tests/support/pipeline.hpp"

namespace jit::test {

/// Gives each filter its cost, and records the delay of each source's frames at the sinks.
class ReferenceGraph {
 public:
  /// The number of the filter that takes 1000 ms at that second, or 0. All others take 100 ms.
  using Slow = std::function<int(double second)>;

  struct Delay {
    int sink;
    int source;
    double second;
    double seconds;  ///< From capture until the sink starts on it.
  };

  /// The two ends of the link of that number, which leaves that host.
  using Link = std::function<std::pair<std::string, std::string>(int host, int number)>;

  static std::string description(const std::string& policy, int fps);
  /// On two hosts, as the bins host0 and host1. The first has the sources, the sinks, filter 6 and
  /// every other of the ten, which takes 17 links.
  static std::string description(const std::string& policy, int fps, std::size_t bytes,
                                 const Link& link);
  /// It must outlive the pipeline's run.
  ReferenceGraph(Pipeline& pipeline, const Slow& slow);

  [[nodiscard]] std::vector<Delay> delays(int sink, int source, double from = 0,
                                          double until = 1e9) const;
  /// NaN if there are none.
  [[nodiscard]] double mean(int sink, int source, double from, double until) const;

 private:
  void record(int sink, int source, const GstBuffer* frame, double second);

  mutable std::mutex mutex_;
  std::vector<Delay> delays_;
};

}  // namespace jit::test
