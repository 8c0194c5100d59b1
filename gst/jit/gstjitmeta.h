/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include <gst/gst.h>

G_BEGIN_DECLS

/**
 * GstJitFrameMeta:
 * @meta: the parent
 * @origin: a random number that stands for the gate that admitted the frame
 * @sequence: counts the frames that this gate has admitted, from 1
 * @capture_time: when the frame was captured, if its timestamp tells, or else reached the gate
 * @waiting_time: time spent waiting at the gate and for stages, up to @update_time
 * @working_time: time spent within stages, up to @update_time
 * @update_time: when the frame's current stage started on it
 *
 * What a gate puts on each frame. It has no tags, so converters and codecs carry it along.
 * @capture_time and @update_time are readings of gst_system_clock_obtain().
 */
typedef struct {
  GstMeta meta;

  guint64 origin;
  guint64 sequence;
  GstClockTime capture_time;
  GstClockTime waiting_time;
  GstClockTime working_time;
  GstClockTime update_time;
} GstJitFrameMeta;

GType gst_jit_frame_meta_api_get_type(void);
#define GST_JIT_FRAME_META_API_TYPE (gst_jit_frame_meta_api_get_type())

const GstMetaInfo* gst_jit_frame_meta_get_info(void);
#define GST_JIT_FRAME_META_INFO (gst_jit_frame_meta_get_info())

/**
 * gst_jit_buffer_add_frame_meta:
 * @buffer: a writable buffer
 * @origin: the gate
 * @sequence: the frame's number
 * @capture_time: when it was captured
 *
 * Replaces the buffer's frame meta if it has one.
 *
 * Returns: (transfer none): the meta, with no waiting or working time yet
 */
GstJitFrameMeta* gst_jit_buffer_add_frame_meta(GstBuffer* buffer, guint64 origin, guint64 sequence,
                                               GstClockTime capture_time);

/**
 * gst_jit_buffer_get_frame_meta:
 * @buffer: a buffer
 *
 * Returns: (transfer none) (nullable): its frame meta
 */
GstJitFrameMeta* gst_jit_buffer_get_frame_meta(GstBuffer* buffer);

/**
 * gst_jit_frame_meta_get_age:
 * @meta: a frame meta
 *
 * Returns: the time from the frame's capture until now
 */
GstClockTime gst_jit_frame_meta_get_age(const GstJitFrameMeta* meta);

G_END_DECLS
