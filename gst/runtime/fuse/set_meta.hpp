// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// The meta that describes a joined set. See GST_JIT_SET_META_NAME.

#include <gst/gst.h>

#include <string>
#include <vector>

#include "gst/base/handles.hpp"
#include "gst/core/time.hpp"

namespace jit {

struct SetMeta {
  struct Input {
    std::string pad;
    BufferPtr buffer;  ///< Null if it is missing.
    CapsPtr caps;
    GstSegment segment{};
    Duration age{};
  };

  std::vector<Input> inputs;
  Duration skew{};
};

/// Replaces that of an earlier join, which can still be reached through its member.
void add_set_meta(GstBuffer* buffer, const SetMeta& set);
/// It has no inputs if the buffer is no set.
SetMeta read_set_meta(GstBuffer* buffer);

}  // namespace jit
