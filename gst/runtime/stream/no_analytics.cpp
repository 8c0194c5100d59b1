// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/stream/analytics.hpp"

namespace jit {

void read_analytics(GstBuffer* /*buffer*/, Results& /*results*/) {}
void add_analytics(GstBuffer* /*buffer*/, const Results& /*results*/) {}
bool is_analytics(const GstMeta* /*meta*/) { return false; }

}  // namespace jit
