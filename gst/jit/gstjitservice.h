/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include <gst/gst.h>
#include <gst/jit/gstjitregion.h>

G_BEGIN_DECLS

/**
 * GstJitRequest:
 *
 * One frame that a `jitcall` has sent to a #GstJitService. One thread at a time may use it.
 */
#define GST_TYPE_JIT_REQUEST (gst_jit_request_get_type())
G_DECLARE_FINAL_TYPE(GstJitRequest, gst_jit_request, GST_JIT, REQUEST, GObject)

/**
 * gst_jit_request_get_caller:
 * @request: a request
 *
 * Returns: the name of the `jitcall`. One in another process has chosen that itself
 */
const gchar* gst_jit_request_get_caller(GstJitRequest* request);

/**
 * gst_jit_request_get_sample:
 * @request: a request
 *
 * Returns: (transfer none): the frame, in caps that the service takes and with default strides
 */
GstSample* gst_jit_request_get_sample(GstJitRequest* request);

/**
 * gst_jit_request_get_pixels:
 * @request: a request
 * @size: (out): the number of bytes
 *
 * For `numpy.frombuffer()`. Raw video of one plane, such as RGB, comes without the padding of its
 * rows, and anything else as it is.
 *
 * Returns: (array length=size) (transfer full): a copy of the frame's bytes
 */
guint8* gst_jit_request_get_pixels(GstJitRequest* request, gsize* size);

/**
 * gst_jit_request_get_shape:
 * @request: a request
 * @rows: (out): the height
 * @columns: (out): the width
 * @depth: (out): the bytes of a pixel
 *
 * The shape of what gst_jit_request_get_pixels() gives. Unless that is raw video of one plane, it
 * is one row of single bytes.
 */
void gst_jit_request_get_shape(GstJitRequest* request, gsize* rows, gsize* columns, gsize* depth);

/**
 * gst_jit_request_add_region:
 * @request: a request that has not been finished
 * @region: what has been found, in the pixels of the request's frame
 */
void gst_jit_request_add_region(GstJitRequest* request, const GstJitRegion* region);

/**
 * GstJitService:
 *
 * Lets the application's own code do the work of a `jitserve`, in batches. One thread at a time may
 * pull and finish. For several threads, make several services of one name.
 */
#define GST_TYPE_JIT_SERVICE (gst_jit_service_get_type())
G_DECLARE_FINAL_TYPE(GstJitService, gst_jit_service, GST_JIT, SERVICE, GObject)

/**
 * gst_jit_service_new:
 * @jitserve: (transfer floating): a `jitserve` that has no `element` and has not started
 * @caps: what the model takes. Callers convert their frames to it
 * @error: where to put the cause of a failure, or %NULL
 *
 * An element that is in no pipeline is started now, and stopped with the service.
 *
 * Returns: (transfer full) (nullable): a service
 */
GstJitService* gst_jit_service_new(GstElement* jitserve, const GstCaps* caps, GError** error);

/**
 * gst_jit_service_pull:
 * @service: a service
 * @max: the most frames that the model takes at once, from 1 to 256
 * @timeout: how long to wait for a frame, or %GST_CLOCK_TIME_NONE for ever
 *
 * Finishes the last batch, and gives the frames that are there now. It waits for more only if it
 * foresees a gain. The time until the next call counts as the batch's cost.
 *
 * Returns: (transfer full) (element-type GstJitRequest): the batch, which is empty if the time is
 *   up or the element has been stopped
 */
GList* gst_jit_service_pull(GstJitService* service, guint max, GstClockTime timeout);

/**
 * gst_jit_service_finish:
 * @service: a service
 *
 * Sends each request of the last batch its regions. This is for an application that has other work
 * before it pulls again.
 */
void gst_jit_service_finish(GstJitService* service);

G_END_DECLS
