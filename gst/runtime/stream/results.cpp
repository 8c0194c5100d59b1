// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/runtime/stream/results.hpp"

#include <utility>

#include "gst/runtime/stream/analytics.hpp"

namespace jit {
namespace {

using picture::Placement;
using picture::Rect;

bool is_region(const GstMeta* meta) {
  return meta->info->api == GST_VIDEO_REGION_OF_INTEREST_META_API_TYPE;
}

Results read_regions(GstBuffer* buffer) {
  Results results;
  gpointer position = nullptr;
  while (GstMeta* meta = gst_buffer_iterate_meta(buffer, &position)) {
    if (!is_region(meta)) continue;
    const auto& region = *reinterpret_cast<GstVideoRegionOfInterestMeta*>(meta);
    // Detectors store a corner that is left of the frame, or above it, as a wrapped number.
    const Rect box{static_cast<int>(region.x), static_cast<int>(region.y),
                   static_cast<int>(region.w), static_cast<int>(region.h)};
    Finding finding{Finding::Kind::kRegion, region.roi_type, box, region.id, region.parent_id};
    for (const GList* each = region.params; each != nullptr; each = each->next) {
      finding.params.emplace_back(
          StructurePtr(gst_structure_copy(static_cast<GstStructure*>(each->data))));
    }
    results.push_back(std::move(finding));
  }
  return results;
}

template <auto kPicks>
void remove_metas(GstBuffer* buffer) {
  gst_buffer_foreach_meta(
      buffer,
      [](GstBuffer*, GstMeta** meta, gpointer) -> gboolean {
        if (kPicks(*meta) && !GST_META_FLAG_IS_SET(*meta, GST_META_FLAG_LOCKED)) *meta = nullptr;
        return TRUE;
      },
      nullptr);
}

// A class or a track describes the boxes that it is related to, or else the whole frame.
void drop_orphans(const Results& results, std::vector<bool>& kept) {
  std::vector<std::optional<bool>> has_box(results.size());
  const auto relate = [&](std::size_t note, std::size_t box) {
    if (!results[note].has_box() && results[box].has_box())
      has_box[note] = has_box[note].value_or(false) || kept[box];
  };
  for (std::size_t place = 0; place < results.size(); ++place) {
    for (const Finding::Relation& each : results[place].relations) {
      relate(place, each.to);
      relate(each.to, place);
    }
  }
  for (std::size_t place = 0; place < results.size(); ++place)
    kept[place] = kept[place] && has_box[place].value_or(true);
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

std::optional<double> Finding::confidence() const {
  if (kind == Kind::kObject) return location_confidence;
  for (const auto& each : params) {
    const GValue* value = gst_structure_get_value(each.get(), "confidence");
    if (value != nullptr && G_VALUE_HOLDS_DOUBLE(value)) return g_value_get_double(value);
    if (value != nullptr && G_VALUE_HOLDS_FLOAT(value)) return g_value_get_float(value);
  }
  return std::nullopt;
}

bool has_results(GstBuffer* buffer) {
  for (gpointer at = nullptr; const GstMeta* meta = gst_buffer_iterate_meta(buffer, &at);) {
    if (is_region(meta) || is_analytics(meta)) return true;
  }
  return false;
}

Results read_results(GstBuffer* buffer) {
  Results results = read_regions(buffer);
  read_analytics(buffer, results);
  return results;
}

void add_results(GstBuffer* buffer, const Results& results) {
  for (const Finding& each : results) {
    if (each.kind != Finding::Kind::kRegion) continue;
    GstVideoRegionOfInterestMeta* region = gst_buffer_add_video_region_of_interest_meta_id(
        buffer, each.label, each.box.x, each.box.y, each.box.width, each.box.height);
    region->id = each.id;
    region->parent_id = each.parent_id;
    for (const auto& param : each.params)
      gst_video_region_of_interest_meta_add_param(region, gst_structure_copy(param.get()));
  }
  add_analytics(buffer, results);
}

void remove_results(GstBuffer* buffer) {
  remove_boxes(buffer);
  remove_metas<is_analytics>(buffer);
}

void remove_boxes(GstBuffer* buffer) { remove_metas<is_region>(buffer); }

Results filtered(Results results, const std::function<bool(std::size_t, Finding&)>& keeps) {
  std::vector<bool> kept(results.size());
  for (std::size_t place = 0; place < results.size(); ++place)
    kept[place] = keeps(place, results[place]);
  drop_orphans(results, kept);

  Results rest;
  std::vector<std::uint32_t> new_places;
  for (std::size_t place = 0; place < results.size(); ++place) {
    new_places.push_back(static_cast<std::uint32_t>(rest.size()));
    if (kept[place]) rest.push_back(std::move(results[place]));
  }
  for (Finding& each : rest) {
    std::erase_if(each.relations, [&](const auto& relation) { return !kept[relation.to]; });
    for (Finding::Relation& relation : each.relations) relation.to = new_places[relation.to];
  }
  return rest;
}

Results moved(Results results, const Placement& placement) {
  return filtered(std::move(results), [&](std::size_t, Finding& each) {
    const std::optional<Rect> box = each.has_box() ? placement.move(each.box) : each.box;
    each.box = box.value_or(Rect{});
    return box.has_value();
  });
}

void copy_metas(GstBuffer* to, GstBuffer* from, const std::function<bool(GType)>& picks) {
  for (gpointer at = nullptr; GstMeta* meta = gst_buffer_iterate_meta(from, &at);) {
    if (meta->info->transform_func == nullptr || !picks(meta->info->api)) continue;
    GstMetaTransformCopy whole{FALSE, 0, static_cast<gsize>(-1)};
    meta->info->transform_func(to, meta, from, _gst_meta_transform_copy, &whole);
  }
}

// GStreamer's own transforms lose a box's parameters, even in 1.28.
void copy_boxes(GstBuffer* to, GstBuffer* from, const Placement& placement) {
  add_results(to, moved(read_regions(from), placement));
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

CapsPtr results_caps(const GstCaps* stream) {
  CapsPtr caps(gst_caps_new_empty_simple(kResultsType));
  if (stream == nullptr) return caps;
  for (const char* name : {"width", "height", "pixel-aspect-ratio", "framerate"}) {
    if (const GValue* value = gst_structure_get_value(gst_caps_get_structure(stream, 0), name))
      gst_caps_set_value(caps.get(), name, value);
  }
  return caps;
}

}  // namespace jit
