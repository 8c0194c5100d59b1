// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

namespace jit {

constexpr const char* kMetricsVariable = "GST_JIT_METRICS";

/// If that variable is set, serves the element's `stats` to Prometheus until the element stops. The
/// first call opens the port, so a program that only lists elements takes none.
void export_metrics(GstElement* element);

/// Whoever sets a variable reads the program's log, and may have no say in what it does with its
/// bus. GLib's warnings can be made fatal, and its messages cannot.
inline void tell_of_no_metrics(const char* reason) {
  g_log("gst-jit", G_LOG_LEVEL_MESSAGE, "%s is set, but no metrics are served. %s",
        kMetricsVariable, reason);
}

}  // namespace jit
