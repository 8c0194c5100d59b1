/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include <gst/gst.h>

G_BEGIN_DECLS

/**
 * GstJitRegion:
 * @label: what has been found
 * @x: its left edge, in pixels of the frame
 * @y: its top edge
 * @width: its width
 * @height: its height
 * @confidence: as the detector has stated it, or -1
 * @id: behind a `jitattach`, the same for one object in successive frames
 * @parent_id: the id of the region that it is a part of
 * @params: (element-type GstStructure): all else that the detector has stated
 *
 * A copy of a `GstVideoRegionOfInterestMeta`, or of an object in a `GstAnalyticsRelationMeta`.
 */
typedef struct {
  gchar* label;
  gint x;
  gint y;
  gint width;
  gint height;
  gdouble confidence;
  gint id;
  gint parent_id;
  GList* params;

  /*< private >*/
  gpointer reserved[GST_PADDING];
} GstJitRegion;

#define GST_TYPE_JIT_REGION (gst_jit_region_get_type())
GType gst_jit_region_get_type(void);

/**
 * gst_jit_region_new:
 * @label: what has been found. GLib keeps each different one for ever
 * @x: its left edge
 * @y: its top edge
 * @width: its width
 * @height: its height
 * @confidence: from 0 to 1, or -1 for none
 *
 * Returns: (transfer full): a region
 */
GstJitRegion* gst_jit_region_new(const gchar* label, gint x, gint y, gint width, gint height,
                                 gdouble confidence);

/**
 * gst_jit_region_copy:
 * @region: a region
 *
 * Returns: (transfer full): another like it
 */
GstJitRegion* gst_jit_region_copy(const GstJitRegion* region);

/**
 * gst_jit_region_free:
 * @region: (transfer full): a region
 */
void gst_jit_region_free(GstJitRegion* region);

/**
 * gst_jit_region_add_param:
 * @region: a region
 * @param: what to copy into its parameters
 */
void gst_jit_region_add_param(GstJitRegion* region, const GstStructure* param);

/**
 * gst_jit_buffer_get_regions:
 * @buffer: a frame, or its results
 *
 * Returns: (transfer full) (element-type GstJitRegion): all of its regions
 */
GList* gst_jit_buffer_get_regions(GstBuffer* buffer);

/**
 * gst_jit_buffer_add_region:
 * @buffer: a frame
 * @region: what to add, as a `GstVideoRegionOfInterestMeta`
 *
 * A confidence that no parameter has goes into one named `detection`.
 *
 * Returns: %FALSE if the buffer is not writable
 */
gboolean gst_jit_buffer_add_region(GstBuffer* buffer, const GstJitRegion* region);

G_END_DECLS
