/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Built to prove that the public header is C. */

#include <gst/jit/jit.h>

GstClockTime age_of(GstBuffer* buffer) {
  const GstJitFrameMeta* meta = gst_jit_buffer_get_frame_meta(buffer);
  return meta != NULL ? gst_jit_frame_meta_get_age(meta) : GST_CLOCK_TIME_NONE;
}
