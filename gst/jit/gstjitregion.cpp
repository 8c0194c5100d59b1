// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/jit/gstjitregion.h"

#include <algorithm>

#include "gst/base/guard.hpp"
#include "gst/runtime/stream/results.hpp"

GType gst_jit_region_get_type() {
  static const GType type = g_boxed_type_register_static(
      "GstJitRegion",
      [](gpointer region) -> gpointer {
        return gst_jit_region_copy(static_cast<GstJitRegion*>(region));
      },
      [](gpointer region) { gst_jit_region_free(static_cast<GstJitRegion*>(region)); });
  return type;
}

GstJitRegion* gst_jit_region_new(const gchar* label, gint x, gint y, gint width, gint height,
                                 gdouble confidence) {
  auto* region = g_new(GstJitRegion, 1);
  *region = {g_utf8_make_valid(label != nullptr ? label : "", -1),
             x,
             y,
             width,
             height,
             confidence,
             0,
             0,
             nullptr,
             {}};
  return region;
}

GstJitRegion* gst_jit_region_copy(const GstJitRegion* region) {
  g_return_val_if_fail(region != nullptr, nullptr);
  GstJitRegion* copy = gst_jit_region_new(region->label, region->x, region->y, region->width,
                                          region->height, region->confidence);
  copy->id = region->id;
  copy->parent_id = region->parent_id;
  for (const GList* each = region->params; each != nullptr; each = each->next)
    gst_jit_region_add_param(copy, static_cast<GstStructure*>(each->data));
  return copy;
}

void gst_jit_region_free(GstJitRegion* region) {
  if (region == nullptr) return;
  g_list_free_full(region->params,
                   [](gpointer param) { gst_structure_free(static_cast<GstStructure*>(param)); });
  g_free(region->label);
  g_free(region);
}

void gst_jit_region_add_param(GstJitRegion* region, const GstStructure* param) {
  g_return_if_fail(region != nullptr && GST_IS_STRUCTURE(param));
  region->params = g_list_append(region->params, gst_structure_copy(param));
}

GList* gst_jit_buffer_get_regions(GstBuffer* buffer) {
  g_return_val_if_fail(GST_IS_BUFFER(buffer), nullptr);
  GList* regions = nullptr;
  jit::guarded(nullptr, [&] {
    for (const jit::Finding& each : jit::read_results(buffer)) {
      if (!each.has_box()) continue;
      GstJitRegion* region =
          gst_jit_region_new(g_quark_to_string(each.label), each.box.x, each.box.y, each.box.width,
                             each.box.height, each.confidence().value_or(-1));
      region->id = each.id;
      region->parent_id = each.parent_id;
      for (const auto& param : each.params) gst_jit_region_add_param(region, param.get());
      regions = g_list_prepend(regions, region);
    }
  });
  return g_list_reverse(regions);
}

gboolean gst_jit_buffer_add_region(GstBuffer* buffer, const GstJitRegion* region) {
  g_return_val_if_fail(GST_IS_BUFFER(buffer) && region != nullptr, FALSE);
  if (!gst_buffer_is_writable(buffer)) return FALSE;
  return jit::guarded(nullptr, false, [&] {
    jit::Finding finding{
        jit::Finding::Kind::kRegion,
        g_quark_from_string(region->label),
        {region->x, region->y, std::max(region->width, 0), std::max(region->height, 0)},
        region->id,
        region->parent_id};
    for (const GList* each = region->params; each != nullptr; each = each->next) {
      finding.params.emplace_back(
          jit::StructurePtr(gst_structure_copy(static_cast<GstStructure*>(each->data))));
    }
    if (region->confidence >= 0 && !finding.confidence()) {
      finding.params.emplace_back(jit::StructurePtr(gst_structure_new(
          "detection", "confidence", G_TYPE_DOUBLE, region->confidence, nullptr)));
    }
    jit::add_results(buffer, {finding});
    return true;
  });
}
