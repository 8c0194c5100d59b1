// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

namespace jit {

/// The category of what the elements share. Each element also has one of its own name.
inline GstDebugCategory* debug_category() {
  static GstDebugCategory* const category = [] {
    GstDebugCategory* created = nullptr;
    GST_DEBUG_CATEGORY_INIT(created, "jit", 0, "gst-jit stages and gates");
    return created;
  }();
  return category;
}

}  // namespace jit
