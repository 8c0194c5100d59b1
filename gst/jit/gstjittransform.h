// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

G_BEGIN_DECLS

/**
 * GstJitTransformFunc:
 * @input: (transfer none): a frame, which other consumers share
 * @input_caps: its caps
 * @output_caps: the caps that the result must have
 * @user_data: what was registered
 *
 * Converts one frame. Calls for different edges or brokers may come at once, on any thread. The
 * result gets the frame's timestamps.
 *
 * Returns: (transfer full) (nullable): the result, or %NULL for none
 */
typedef GstBuffer* (*GstJitTransformFunc)(GstBuffer* input, GstCaps* input_caps,
                                          GstCaps* output_caps, gpointer user_data);

/**
 * gst_jit_register_transform:
 * @name: what type maps call it. Names that begin with `jit-` are reserved
 * @function: (scope notified) (closure user_data) (nullable): the transform, or %NULL to remove it
 * @user_data: passed to @function
 * @destroy: (nullable): releases @user_data once it has been replaced and no broker uses it
 *
 * Provides the transform of the edges that say `function = "name"`, throughout the process.
 */
void gst_jit_register_transform(const gchar* name, GstJitTransformFunc function, gpointer user_data,
                                GDestroyNotify destroy);

G_END_DECLS
