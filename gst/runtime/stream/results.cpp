// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/runtime/stream/results.hpp"

#include <optional>

namespace jit {
namespace {

using picture::Placement;
using picture::Rect;

void add_box(GstBuffer* to, const GstVideoRegionOfInterestMeta& box, const Rect& at) {
  GstVideoRegionOfInterestMeta* copy = gst_buffer_add_video_region_of_interest_meta_id(
      to, box.roi_type, at.x, at.y, at.width, at.height);
  copy->id = box.id;
  copy->parent_id = box.parent_id;
  for (const GList* each = box.params; each != nullptr; each = each->next) {
    gst_video_region_of_interest_meta_add_param(
        copy, gst_structure_copy(static_cast<GstStructure*>(each->data)));
  }
}

bool is_other_result(GType api) {
  const auto has = [api](const char* tag) {
    return gst_meta_api_type_has_tag(api, g_quark_from_static_string(tag));
  };
  return has(GST_META_TAG_VIDEO_SIZE_STR) && !has(GST_META_TAG_MEMORY_STR) &&
         !has(GST_META_TAG_VIDEO_COLORSPACE_STR) && api != GST_VIDEO_CROP_META_API_TYPE &&
         api != GST_VIDEO_REGION_OF_INTEREST_META_API_TYPE;
}

}  // namespace

// GStreamer's own transforms lose a box's parameters, even in 1.28.
void copy_boxes(GstBuffer* to, GstBuffer* from, const Placement& placement) {
  gpointer position = nullptr;
  while (GstMeta* meta = gst_buffer_iterate_meta_filtered(
             from, &position, GST_VIDEO_REGION_OF_INTEREST_META_API_TYPE)) {
    const auto& box = *reinterpret_cast<GstVideoRegionOfInterestMeta*>(meta);
    // Detectors store a corner that is left of the frame, or above it, as a wrapped number.
    const std::optional<Rect> moved =
        placement.move({static_cast<int>(box.x), static_cast<int>(box.y), static_cast<int>(box.w),
                        static_cast<int>(box.h)});
    if (moved) add_box(to, box, *moved);
  }
}

void remove_boxes(GstBuffer* buffer) {
  gst_buffer_foreach_meta(
      buffer,
      [](GstBuffer*, GstMeta** meta, gpointer) -> gboolean {
        if ((*meta)->info->api == GST_VIDEO_REGION_OF_INTEREST_META_API_TYPE) *meta = nullptr;
        return TRUE;
      },
      nullptr);
}

void copy_results(GstBuffer* to, const GstVideoInfo& to_info, GstBuffer* from,
                  const GstVideoInfo& from_info, const Placement& placement) {
  copy_boxes(to, from, placement);
  GstVideoInfo before = from_info;
  GstVideoInfo after = to_info;
  GstVideoMetaTransform scaling{&before, &after};
  const bool only_scales = placement.from == Rect::of({before.width, before.height}) &&
                           placement.to == Rect::of({after.width, after.height});
#if GST_CHECK_VERSION(1, 28, 0)
  const auto rectangle = [](const Rect& rect) {
    return GstVideoRectangle{rect.x, rect.y, rect.width, rect.height};
  };
  const GstVideoRectangle source = rectangle(placement.from);
  const GstVideoRectangle target = rectangle(placement.to);
  GstVideoMetaTransformMatrix matrix;
  gst_video_meta_transform_matrix_init(&matrix, &before, &source, &after, &target);
#endif
  gpointer position = nullptr;
  while (GstMeta* meta = gst_buffer_iterate_meta(from, &position)) {
    const GstMetaTransformFunction transform = meta->info->transform_func;
    if (transform == nullptr || !is_other_result(meta->info->api)) continue;
#if GST_CHECK_VERSION(1, 28, 0)
    if (transform(to, meta, from, gst_video_meta_transform_matrix_get_quark(), &matrix)) continue;
#endif
    if (only_scales)
      transform(to, meta, from, gst_video_meta_transform_scale_get_quark(), &scaling);
  }
}

}  // namespace jit
