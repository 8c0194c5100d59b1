// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>
#include <prometheus/metric_family.h>

#include <map>
#include <string>
#include <vector>

namespace jit {

/// The labels of an element's series, in valid UTF-8.
struct SeriesName {
  std::string pipeline;
  std::string element;  ///< Its path in the pipeline.
  std::string type;

  bool operator==(const SeriesName&) const = default;
};

/// Turns the fields of `jit-stats` into Prometheus's series.
class MetricsPage {
 public:
  void add(const SeriesName& name, const GstStructure* stats);
  [[nodiscard]] std::string text() const;

 private:
  using Labels = std::vector<prometheus::ClientMetric::Label>;

  void add_fields(const Labels& labels, const GstStructure* stats);

  std::map<std::string, prometheus::MetricFamily> families_;
};

}  // namespace jit
