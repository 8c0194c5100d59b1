/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include <gst/gst.h>

G_BEGIN_DECLS

/**
 * GstJitWorker:
 *
 * Makes the application's own work behind an `appsink` a stage, so that its time paces the source.
 * The work on a frame lasts from gst_jit_worker_pull() until the next call of that, or until
 * gst_jit_worker_finish(). One thread at a time may call those two, and any thread the others.
 */
#define GST_TYPE_JIT_WORKER (gst_jit_worker_get_type())
G_DECLARE_FINAL_TYPE(GstJitWorker, gst_jit_worker, GST_JIT, WORKER, GObject)

/**
 * gst_jit_worker_new:
 * @appsink: an `appsink` that has no worker
 * @error: where to put the cause of a failure, or %NULL
 *
 * Sets the element's `sync`, `drop`, `buffer-list` and `max-buffers`. Leave those alone, and pull
 * only through the worker. The stage has the element's name.
 *
 * Returns: (transfer full) (nullable): a worker
 */
GstJitWorker* gst_jit_worker_new(GstElement* appsink, GError** error);

/**
 * gst_jit_worker_pull:
 * @worker: a worker
 * @timeout: how long to wait for a frame, or %GST_CLOCK_TIME_NONE for ever
 *
 * Ends the work on the last frame, and begins that on the next.
 *
 * Returns: (transfer full) (nullable): the frame, or %NULL if the time is up, the stream has ended
 *   or the element is in the NULL state
 */
GstSample* gst_jit_worker_pull(GstJitWorker* worker, GstClockTime timeout);

/**
 * gst_jit_worker_finish:
 * @worker: a worker
 *
 * Ends the work on the last frame, if it has not ended. This is for an application that does not
 * wait in gst_jit_worker_pull(), but calls it as soon as `new-sample` has announced a frame, or
 * that has other work between frames. The next frame is timed for the application's return.
 */
void gst_jit_worker_finish(GstJitWorker* worker);

/**
 * gst_jit_worker_set_output:
 * @worker: a worker that has no output
 * @appsrc: an `appsrc` that is no other's output and has no feeder
 * @error: where to put the cause of a failure, or %NULL
 *
 * Makes the element the one that gst_jit_worker_push_results() pushes to. Call this before the
 * pipeline starts, and push in no other way. The element's stream ends when the worker's has.
 *
 * Returns: whether the element will do
 */
gboolean gst_jit_worker_set_output(GstJitWorker* worker, GstElement* appsrc, GError** error);

/**
 * gst_jit_worker_push_results:
 * @worker: a worker that has an output
 * @frame: what gst_jit_worker_pull() has returned
 * @regions: (element-type GstJitRegion) (nullable): all that has been found, in the frame's pixels
 *
 * Pushes an empty buffer of `application/x-jit-results` that has the regions, and the frame's
 * times and size. Call it for every frame, also when nothing has been found. Any thread may, and
 * results go on in the order of their frames.
 *
 * Returns: what the `appsrc` has returned, or %GST_FLOW_FLUSHING for a frame from before a seek
 */
GstFlowReturn gst_jit_worker_push_results(GstJitWorker* worker, GstSample* frame, GList* regions);

/**
 * gst_jit_worker_set_drop_stale:
 * @worker: a worker
 * @drop: whether to discard frames for which the application comes late. By default none is
 *
 * A frame is stale once the application is later for it than a new one would take to come, or late
 * with four frames waiting. Only frames from a gate on a live source are discarded, and never
 * coded video or audio.
 */
void gst_jit_worker_set_drop_stale(GstJitWorker* worker, gboolean drop);

/**
 * gst_jit_worker_get_stats:
 * @worker: a worker
 *
 * Returns: (transfer full): the fields of a `jitfilter`'s `stats`, and `discarded` (guint64)
 */
GstStructure* gst_jit_worker_get_stats(GstJitWorker* worker);

G_END_DECLS
