// SPDX-License-Identifier: LGPL-2.1-or-later

#include <atomic>

#include "gst/runtime/metrics/metrics.hpp"

namespace jit {

void export_metrics(GstElement* /*element*/) {
  static std::atomic<bool> told = false;
  const char* address = g_getenv(kMetricsVariable);
  if (address != nullptr && *address != '\0' && !told.exchange(true))
    tell_of_no_metrics("gst-jit was built without prometheus-cpp.");
}

}  // namespace jit
