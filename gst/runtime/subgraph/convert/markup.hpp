// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// The transforms between plain text and Pango's markup. Both are GstJitTransformFunc.

#include <gst/gst.h>

namespace jit {

/// Markup that is not well formed is passed on as it is.
GstBuffer* strip_markup(GstBuffer* input, GstCaps* from, GstCaps* to, gpointer data);
GstBuffer* escape_markup(GstBuffer* input, GstCaps* from, GstCaps* to, gpointer data);

}  // namespace jit
