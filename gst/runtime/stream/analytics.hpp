// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// The objects, classes and tracks of a GstAnalyticsRelationMeta, which GStreamer has from 1.24 on.
// Built without that library, no buffer has any and none gets any.

#include "gst/runtime/stream/results.hpp"

namespace jit {

/// Appends them.
void read_analytics(GstBuffer* buffer, Results& results);
/// Adds the findings that are no regions.
void add_analytics(GstBuffer* buffer, const Results& results);
bool is_analytics(const GstMeta* meta);

}  // namespace jit
