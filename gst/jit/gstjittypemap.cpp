// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/jit/gstjittypemap.h"

#include "gst/base/guard.hpp"
#include "gst/core/types/bounds.hpp"
#include "gst/core/types/tree.hpp"
#include "gst/runtime/stream/caps_types.hpp"
#include "gst/runtime/stream/catalog.hpp"

// It lives in one of GLib's reference-counted boxes.
struct GstJitTypeMap {
  jit::MapPtr map;
};

namespace {

using jit::to_caps;
using jit::to_patterns;
using jit::to_type;
namespace types = jit::types;

static_assert(static_cast<int>(types::Kinship::kChild) == GST_JIT_KINSHIP_CHILD &&
              static_cast<int>(types::Kinship::kSibling) == GST_JIT_KINSHIP_SIBLING);
static_assert(static_cast<int>(types::Order::kHigher) == GST_JIT_ORDER_HIGHER &&
              static_cast<int>(types::Order::kLower) == GST_JIT_ORDER_LOWER &&
              static_cast<int>(types::Order::kUnrelated) == GST_JIT_ORDER_UNRELATED);

template <class Make>
GstJitTypeMap* boxed(GError** error, const Make& make) {
  try {
    jit::MapPtr map = make();
    return new (g_atomic_rc_box_alloc(sizeof(GstJitTypeMap))) GstJitTypeMap{std::move(map)};
  } catch (const types::MapError& failure) {
    g_set_error(error, GST_RESOURCE_ERROR, GST_RESOURCE_ERROR_SETTINGS, "line %d: %s", failure.line,
                failure.what());
  } catch (const std::exception& failure) {
    g_set_error_literal(error, GST_RESOURCE_ERROR, GST_RESOURCE_ERROR_SETTINGS, failure.what());
  }
  return nullptr;
}

// An exception must not reach a caller in C.
GstCaps* caps_from(const auto& make) {
  return jit::guarded<GstCaps*>(nullptr, nullptr, [&] { return make().release(); });
}

}  // namespace

GType gst_jit_type_map_get_type() {
  static const GType type = g_boxed_type_register_static(
      "GstJitTypeMap",
      [](gpointer map) -> gpointer {
        return gst_jit_type_map_ref(static_cast<GstJitTypeMap*>(map));
      },
      [](gpointer map) { gst_jit_type_map_unref(static_cast<GstJitTypeMap*>(map)); });
  return type;
}

GstJitTypeMap* gst_jit_type_map_new(const GstStructure* const* rows, gsize n_rows, GError** error) {
  g_return_val_if_fail(rows != nullptr || n_rows == 0, nullptr);
  return boxed(
      error, [&] { return jit::parse_map(jit::rows_to_text({rows, n_rows}), jit::load_base_map); });
}

GstJitTypeMap* gst_jit_type_map_new_from_string(const gchar* text, GError** error) {
  g_return_val_if_fail(text != nullptr, nullptr);
  return boxed(error, [&] { return jit::parse_map(text, jit::load_base_map); });
}

GstJitTypeMap* gst_jit_type_map_load(const gchar* name_or_path, GError** error) {
  g_return_val_if_fail(name_or_path != nullptr, nullptr);
  return boxed(error, [&] { return jit::load_map(name_or_path); });
}

gchar* gst_jit_type_map_to_string(const GstJitTypeMap* map) {
  g_return_val_if_fail(map != nullptr, nullptr);
  return g_strdup(map->map->text.c_str());
}

GstJitTypeMap* gst_jit_type_map_ref(GstJitTypeMap* map) { return g_atomic_rc_box_acquire(map); }

void gst_jit_type_map_unref(GstJitTypeMap* map) {
  g_atomic_rc_box_release_full(
      map, [](gpointer box) { static_cast<GstJitTypeMap*>(box)->~GstJitTypeMap(); });
}

GstCaps* gst_jit_type_map_get_highest(const GstJitTypeMap* map) try {
  g_return_val_if_fail(map != nullptr, nullptr);
  return to_caps(map->map->family(map->map->highest()).type).release();
} catch (...) {
  jit::report_exception(nullptr);
  return nullptr;
}

GstCaps* gst_jit_type_map_get_lowest(const GstJitTypeMap* map) try {
  g_return_val_if_fail(map != nullptr, nullptr);
  return to_caps(map->map->family(map->map->lowest()).type).release();
} catch (...) {
  jit::report_exception(nullptr);
  return nullptr;
}

GstCaps* gst_jit_type_map_get_neighbours(const GstJitTypeMap* map, const GstCaps* type,
                                         GstJitKinship kinship) try {
  g_return_val_if_fail(map != nullptr && GST_IS_CAPS(type), nullptr);
  GstCaps* found = gst_caps_new_empty();
  if (const std::optional<types::FamilyId> from = map->map->classify(to_type(type))) {
    const types::FamilySet ends = map->map->neighbours(*from, static_cast<types::Kinship>(kinship));
    for (types::FamilyId id = 0; id < ends.size(); ++id) {
      if (ends[id]) gst_caps_append(found, to_caps(map->map->family(id).type).release());
    }
  }
  return found;
} catch (...) {
  jit::report_exception(nullptr);
  return nullptr;
}

GstJitOrder gst_jit_type_map_compare(const GstJitTypeMap* map, const GstCaps* first,
                                     const GstCaps* second) try {
  g_return_val_if_fail(map != nullptr && GST_IS_CAPS(first) && GST_IS_CAPS(second),
                       GST_JIT_ORDER_UNRELATED);
  return static_cast<GstJitOrder>(map->map->compare(to_type(first), to_type(second)));
} catch (...) {
  jit::report_exception(nullptr);
  return GST_JIT_ORDER_UNRELATED;
}

GstCaps* gst_jit_type_map_find_path(const GstJitTypeMap* map, const GstCaps* from,
                                    const GstCaps* to, gdouble* cost) try {
  g_return_val_if_fail(map != nullptr && GST_IS_CAPS(from) && GST_IS_CAPS(to), nullptr);
  for (const types::Pattern& wish : to_patterns(to)) {
    const types::Tree tree = types::plan_tree(*map->map, to_type(from), {&wish, 1});
    if (!tree.ends.front()) continue;
    // The tree for one wish is a path.
    GstCaps* path = gst_caps_new_empty();
    if (cost != nullptr) *cost = 0;
    for (const types::Tree::Vertex& vertex : tree.vertices) {
      gst_caps_append(path, to_caps(vertex.type).release());
      if (cost != nullptr) *cost += vertex.cost;
    }
    return path;
  }
  return nullptr;
} catch (...) {
  jit::report_exception(nullptr);
  return nullptr;
}

GstCaps* gst_jit_type_map_find_lub(const GstJitTypeMap* map, const GstCaps* wishes) try {
  g_return_val_if_fail(map != nullptr && GST_IS_CAPS(wishes), nullptr);
  const std::optional<types::Type> bound = types::least_upper_bound(*map->map, to_patterns(wishes));
  return bound ? to_caps(*bound).release() : nullptr;
} catch (...) {
  jit::report_exception(nullptr);
  return nullptr;
}
