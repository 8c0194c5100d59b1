// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

G_BEGIN_DECLS

/**
 * GstJitTypeMap:
 *
 * Types in their order of quality, and the transforms between them. A map never changes, so any
 * thread may use it.
 *
 * A type is caps of one structure. Where several types go in or out, each is one structure of a
 * #GstCaps. Errors are %GST_RESOURCE_ERROR_SETTINGS, and name the line and the cause.
 */
typedef struct GstJitTypeMap GstJitTypeMap;

GType gst_jit_type_map_get_type(void);
#define GST_TYPE_JIT_TYPE_MAP (gst_jit_type_map_get_type())

/**
 * GstJitKinship:
 * @GST_JIT_KINSHIP_PARENT: a better type
 * @GST_JIT_KINSHIP_CHILD: a worse type
 * @GST_JIT_KINSHIP_SIBLING: a type that is just as good
 */
typedef enum {
  GST_JIT_KINSHIP_PARENT,
  GST_JIT_KINSHIP_CHILD,
  GST_JIT_KINSHIP_SIBLING,
} GstJitKinship;

/**
 * GstJitOrder:
 * @GST_JIT_ORDER_EQUAL: the two are equally good
 * @GST_JIT_ORDER_HIGHER: the first is better
 * @GST_JIT_ORDER_LOWER: the second is better
 * @GST_JIT_ORDER_UNRELATED: each has something that the other lacks, or one is not in the map
 */
typedef enum {
  GST_JIT_ORDER_EQUAL,
  GST_JIT_ORDER_HIGHER,
  GST_JIT_ORDER_LOWER,
  GST_JIT_ORDER_UNRELATED,
} GstJitOrder;

/**
 * gst_jit_type_map_new:
 * @rows: (array length=n_rows): structures named `type`, `scale`, `edge` or `adjust`, with the keys
 *   of those tables as fields. A list is a #GstValueArray
 * @n_rows: how many
 * @error: where to put the cause of a failure, or %NULL
 *
 * Returns: (transfer full) (nullable): a map
 */
GstJitTypeMap* gst_jit_type_map_new(const GstStructure* const* rows, gsize n_rows, GError** error);

/**
 * gst_jit_type_map_new_from_string:
 * @text: a map in TOML
 * @error: where to put the cause of a failure, or %NULL
 *
 * Returns: (transfer full) (nullable): a map
 */
GstJitTypeMap* gst_jit_type_map_new_from_string(const gchar* text, GError** error);

/**
 * gst_jit_type_map_load:
 * @name_or_path: (type filename): a file, or the name of a map on the search path, such as "video"
 * @error: where to put the cause of a failure, or %NULL
 *
 * Returns: (transfer full) (nullable): a map
 */
GstJitTypeMap* gst_jit_type_map_load(const gchar* name_or_path, GError** error);

/**
 * gst_jit_type_map_to_string:
 * @map: a map
 *
 * Returns: (transfer full): the map in TOML
 */
gchar* gst_jit_type_map_to_string(const GstJitTypeMap* map);

GstJitTypeMap* gst_jit_type_map_ref(GstJitTypeMap* map);
void gst_jit_type_map_unref(GstJitTypeMap* map);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GstJitTypeMap, gst_jit_type_map_unref)

/**
 * gst_jit_type_map_get_highest:
 * @map: a map
 *
 * Returns: (transfer full): its best type, or the first of several siblings
 */
GstCaps* gst_jit_type_map_get_highest(const GstJitTypeMap* map);

/**
 * gst_jit_type_map_get_lowest:
 * @map: a map
 *
 * Returns: (transfer full): its worst type, or the first of several siblings
 */
GstCaps* gst_jit_type_map_get_lowest(const GstJitTypeMap* map);

/**
 * gst_jit_type_map_get_neighbours:
 * @map: a map
 * @type: a type
 * @kinship: which neighbours
 *
 * Returns: (transfer full): the types of that kinship to which an edge leads from @type
 */
GstCaps* gst_jit_type_map_get_neighbours(const GstJitTypeMap* map, const GstCaps* type,
                                         GstJitKinship kinship);

/**
 * gst_jit_type_map_compare:
 * @map: a map
 * @first: a type
 * @second: another
 *
 * Returns: their order. A scale that either leaves open does not count
 */
GstJitOrder gst_jit_type_map_compare(const GstJitTypeMap* map, const GstCaps* first,
                                     const GstCaps* second);

/**
 * gst_jit_type_map_find_path:
 * @map: a map
 * @from: a type
 * @to: a wish
 * @cost: (out) (optional): the path's cost for one frame
 *
 * Returns: (transfer full) (nullable): the types on the way that a broker would take, from @from on
 */
GstCaps* gst_jit_type_map_find_path(const GstJitTypeMap* map, const GstCaps* from,
                                    const GstCaps* to, gdouble* cost);

/**
 * gst_jit_type_map_find_lub:
 * @map: a map
 * @wishes: one structure for each consumer
 *
 * Returns: (transfer full) (nullable): the lowest type that is at least as good as all the wishes
 *   that are in the map, and the cheapest if there are several
 */
GstCaps* gst_jit_type_map_find_lub(const GstJitTypeMap* map, const GstCaps* wishes);

G_END_DECLS
