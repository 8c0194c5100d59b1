// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <cmath>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "gst/jit/jit.h"
#include "tests/support/pipeline.hpp"

namespace jit::test {

struct SeenSet {
  double second;
  bool complete;
  std::string missing;
  double skew_ms;
  std::vector<double> pts_ms;  ///< For each input. NaN if it is missing.
};

/// Records the sets that an `identity` passes or a `fakesink` shows.
class Sets {
 public:
  Sets(Pipeline& pipeline, const std::string& name) {
    pipeline.on_buffer(name, [log = log_, &pipeline](GstBuffer* buffer) {
      const std::scoped_lock lock(log->mutex);
      log->sets.push_back(read(buffer, pipeline.second()));
    });
  }

  [[nodiscard]] std::vector<SeenSet> between(double from, double until) const {
    const std::scoped_lock lock(log_->mutex);
    std::vector<SeenSet> chosen = log_->sets;
    std::erase_if(chosen,
                  [=](const SeenSet& set) { return set.second < from || set.second >= until; });
    return chosen;
  }
  [[nodiscard]] std::vector<SeenSet> since(double second) const { return between(second, 1e9); }

  static SeenSet read(GstBuffer* buffer, double second = 0) {
    const GstStructure* fields = gst_jit_buffer_get_set(buffer);
    const auto names = [fields](const char* field) {
      return static_cast<GStrv>(g_value_get_boxed(gst_structure_get_value(fields, field)));
    };
    SeenSet set{
        second,
        g_value_get_boolean(gst_structure_get_value(fields, "complete")) != FALSE,
        StringPtr(g_strjoinv(" ", names("missing"))).get(),
        1e-6 * static_cast<double>(g_value_get_uint64(gst_structure_get_value(fields, "skew"))),
        {}};
    for (const gchar* pad : std::span(names("inputs"), g_strv_length(names("inputs")))) {
      const GstBuffer* member = member_of(buffer, pad);
      set.pts_ms.push_back(member != nullptr ? static_cast<double>(member->pts) / 1e6 : NAN);
    }
    return set;
  }

 private:
  struct Log {
    std::mutex mutex;
    std::vector<SeenSet> sets;
  };

  std::shared_ptr<Log> log_ = std::make_shared<Log>();
};

}  // namespace jit::test
