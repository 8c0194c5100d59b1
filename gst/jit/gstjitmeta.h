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
 * @instant: @capture_time, or that of the other gate's frame that this one was admitted to match
 * @period: the least time between this gate's frames, or 0 if that is unknown
 * @expected_age: the age that the frame will reach on its longest path, if it never waits
 * @queuing_time: from @capture_time until the first stage started on it, or %GST_CLOCK_TIME_NONE
 *
 * What a gate puts on each frame. It has no tags, so converters and codecs carry it along.
 * @capture_time, @update_time and @instant are readings of CLOCK_MONOTONIC, in nanoseconds.
 *
 * A join counts as the gate of its sets, and a set is as old as its oldest member.
 */
typedef struct {
  GstMeta meta;

  guint64 origin;
  guint64 sequence;
  GstClockTime capture_time;
  GstClockTime waiting_time;
  GstClockTime working_time;
  GstClockTime update_time;
  GstClockTime instant;
  GstClockTime period;
  GstClockTime expected_age;
  GstClockTime queuing_time;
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

/**
 * GST_JIT_SET_META_NAME:
 *
 * The name of the #GstCustomMeta that jitfuse puts on each output. Its structure has
 *
 * - `version` (guint): 1
 * - `complete` (gboolean): whether every input has a member in the set
 * - `inputs`, `missing` (#GStrv): the names of all sink pads, and of those with no member
 * - `skew` (guint64): the time between the earliest member and the latest
 * - under the name of each other pad, a #GstSample with the member's buffer, caps and segment. Its
 *   info has `age` (guint64), the time from the member's capture until the set was formed
 *
 * Behind a video encoder, the members' buffers have their times and metas, and no data.
 */
#define GST_JIT_SET_META_NAME "GstJitSetMeta"

/**
 * gst_jit_buffer_get_set:
 * @buffer: a buffer
 *
 * Returns: (transfer none) (nullable): the structure of its %GST_JIT_SET_META_NAME meta
 */
const GstStructure* gst_jit_buffer_get_set(GstBuffer* buffer);

G_END_DECLS
