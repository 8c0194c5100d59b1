/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include <gst/gst.h>

G_BEGIN_DECLS

/**
 * GstJitFeeder:
 *
 * Tells an application that feeds `appsrc ! jitsrc` when to make its next frame, so that the frame
 * is ready just as the stages want it. It learns how long the application takes for that. Any
 * thread may call.
 */
#define GST_TYPE_JIT_FEEDER (gst_jit_feeder_get_type())
G_DECLARE_FINAL_TYPE(GstJitFeeder, gst_jit_feeder, GST_JIT, FEEDER, GObject)

/**
 * gst_jit_feeder_new:
 * @appsrc: an `appsrc` that has no feeder, and is linked to one `jitsrc` with no queue in between
 * @error: where to put the cause of a failure, or %NULL
 *
 * Sets the element's `emit-signals`, `block` and `min-percent`, and `live=false` on the `jitsrc`,
 * which then skips no frame. Leave those alone, give the element no callbacks, which would silence
 * its signals, and push only through the feeder.
 *
 * Returns: (transfer full) (nullable): a feeder
 */
GstJitFeeder* gst_jit_feeder_new(GstElement* appsrc, GError** error);

/**
 * gst_jit_feeder_wait:
 * @feeder: a feeder
 * @timeout: the longest wait, or %GST_CLOCK_TIME_NONE for no limit
 *
 * Waits until it is time to start on the next frame.
 *
 * Returns: %FALSE if @timeout is over first, or the stream has ended, has failed, is flushing or is
 *   stopped
 */
gboolean gst_jit_feeder_wait(GstJitFeeder* feeder, GstClockTime timeout);

/**
 * gst_jit_feeder_get_time_left:
 * @feeder: a feeder
 *
 * Forecasts how long gst_jit_feeder_wait() would wait. Ask again when that time is over.
 *
 * Returns: 0 if it is time to start on the next frame, or %GST_CLOCK_TIME_NONE if the stream takes
 *   no frames
 */
GstClockTime gst_jit_feeder_get_time_left(GstJitFeeder* feeder);

/**
 * gst_jit_feeder_push:
 * @feeder: a feeder
 * @buffer: (transfer none): the frame
 *
 * Hands a frame to the `appsrc`, without waiting.
 *
 * Returns: what the element's `push-buffer` returns
 */
GstFlowReturn gst_jit_feeder_push(GstJitFeeder* feeder, GstBuffer* buffer);

G_END_DECLS
