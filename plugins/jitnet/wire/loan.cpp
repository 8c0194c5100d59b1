// SPDX-License-Identifier: LGPL-2.1-or-later

#include "plugins/jitnet/wire/loan.hpp"

#include <gst/allocators/allocators.h>
#include <gst/video/video.h>

#include "plugins/jitnet/wire/codec.hpp"

namespace jit::net {

DmabufLayout DmabufLayout::of(GstBuffer* frame) {
  DmabufLayout layout;
  if (const GstVideoMeta* meta = gst_buffer_get_video_meta(frame)) {
    layout.width = meta->width;
    layout.height = meta->height;
    for (guint i = 0; i < meta->n_planes; ++i)
      layout.planes.push_back({static_cast<std::uint32_t>(meta->offset[i]), meta->stride[i]});
  }
  if (const GstVideoCropMeta* crop = gst_buffer_get_video_crop_meta(frame))
    layout.crop = {crop->x, crop->y, crop->width, crop->height};
  return layout;
}

void DmabufLayout::apply(GstBuffer* frame, const GstCaps* caps) const {
  if (crop != decltype(crop){}) {
    GstVideoCropMeta* meta = gst_buffer_add_video_crop_meta(frame);
    std::tie(meta->x, meta->y, meta->width, meta->height) = std::tuple_cat(crop);
  }
  if (planes.empty()) return;
  std::array<gsize, GST_VIDEO_MAX_PLANES> offsets{};
  std::array<gint, GST_VIDEO_MAX_PLANES> strides{};
  for (std::size_t i = 0; i < planes.size(); ++i) {
    Reader::require(planes[i].offset < gst_buffer_get_size(frame), "a plane outside its frame");
    offsets.at(i) = planes[i].offset;
    strides.at(i) = planes[i].stride;
  }
  const gchar* format = gst_structure_get_string(gst_caps_get_structure(caps, 0), "format");
  gst_buffer_add_video_meta_full(frame, GST_VIDEO_FRAME_FLAG_NONE,
                                 gst_video_format_from_string(format != nullptr ? format : ""),
                                 width, height, planes.size(), offsets.data(), strides.data());
}

CapsPtr system_memory_types(const GstCaps* caps) {
  CapsPtr types(gst_caps_is_any(caps) ? gst_caps_new_any() : gst_caps_new_empty());
  for (guint i = 0; i < gst_caps_get_size(caps); ++i) {
    const GstCapsFeatures* features = gst_caps_get_features(caps, i);
    if (gst_caps_features_is_any(features) ||
        gst_caps_features_is_equal(features, GST_CAPS_FEATURES_MEMORY_SYSTEM_MEMORY))
      gst_caps_append_structure(types.get(), gst_structure_copy(gst_caps_get_structure(caps, i)));
  }
  return types;
}

CapsPtr dmabuf_types(const GstCaps* caps) {
  CapsPtr types(gst_caps_new_empty());
  for (guint i = 0; i < gst_caps_get_size(caps); ++i) {
    const GstCapsFeatures* features = gst_caps_get_features(caps, i);
    if (gst_caps_features_get_size(features) == 1 &&
        gst_caps_features_contains(features, GST_CAPS_FEATURE_MEMORY_DMABUF))
      gst_caps_append_structure(types.get(), gst_structure_copy(gst_caps_get_structure(caps, i)));
  }
  return types;
}

bool is_mappable(const GstCaps* caps) {
  const gchar* format = gst_structure_get_string(gst_caps_get_structure(caps, 0), "format");
  return g_strcmp0(format, "DMA_DRM") != 0;
}

void require_mappable(const GstCaps* caps) {
  if (!is_mappable(caps))
    throw NetError(
        "Frames in the format DMA_DRM cross only to a process of the same user on this host. Ask "
        "for video/x-raw.");
}

CapsPtr in_dmabuf(const GstCaps* caps) {
  CapsPtr copy(gst_caps_copy(caps));
  gst_caps_set_features_simple(copy.get(),
                               gst_caps_features_new(GST_CAPS_FEATURE_MEMORY_DMABUF, nullptr));
  return copy;
}

}  // namespace jit::net
