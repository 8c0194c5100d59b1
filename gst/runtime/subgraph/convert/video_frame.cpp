// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/runtime/subgraph/convert/video_frame.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

#include "gst/runtime/subgraph/convert/converter.hpp"

namespace jit {
namespace {

using picture::Rect;

// Negative for a palette.
int first_component(const GstVideoInfo& info, guint plane) {
  std::array<gint, GST_VIDEO_MAX_COMPONENTS> components{};
  gst_video_format_info_component(info.finfo, plane, components.data());
  return components[0];
}

// gst_video_frame_map() checks only where each plane of a GstVideoMeta begins.
bool planes_are_within_memory(const GstVideoFrame& frame) {
  if (frame.meta == nullptr || GST_VIDEO_FORMAT_INFO_IS_TILED(frame.info.finfo)) return true;
  for (guint plane = 0; plane < GST_VIDEO_FRAME_N_PLANES(&frame); ++plane) {
    const int component = first_component(frame.info, plane);
    const GstMapInfo& memory = frame.map[plane];
    if (component < 0 || memory.data == nullptr) continue;
    const std::int64_t first = static_cast<guint8*>(frame.data[plane]) - memory.data;
    const std::int64_t last = first + std::int64_t{frame.info.stride[plane]} *
                                          (GST_VIDEO_FRAME_COMP_HEIGHT(&frame, component) - 1);
    const std::int64_t row = std::int64_t{GST_VIDEO_FRAME_COMP_WIDTH(&frame, component)} *
                             GST_VIDEO_FRAME_COMP_PSTRIDE(&frame, component);
    if (last < 0 || std::cmp_greater(std::max(first, last) + row, memory.size)) return false;
  }
  return true;
}

}  // namespace

std::optional<GstVideoInfo> picture_info(const GstCaps* caps) {
  if (caps == nullptr || !gst_caps_is_fixed(caps)) return std::nullopt;
  const gchar* type = gst_structure_get_name(gst_caps_get_structure(caps, 0));
  GstVideoInfo info;
  const bool known = (g_str_has_prefix(type, "video/") || g_str_has_prefix(type, "image/")) &&
                     gst_video_info_from_caps(&info, caps) && info.width > 0 && info.height > 0;
  return known ? std::optional(info) : std::nullopt;
}

Rect area_in(const GstVideoInfo& to, const GstVideoInfo& from, picture::Size size) {
  const auto pixel = [](const GstVideoInfo& info) {
    return info.par_n > 0 ? 1.0 * info.par_n / info.par_d : 1.0;
  };
  // GStreamer's converter starts a picture only where a chroma sample starts.
  return picture::letterbox(pixel(from) / pixel(to) * size.width / size.height, size_of(to),
                            {1 << to.finfo->w_sub[1], 1 << to.finfo->h_sub[1]});
}

// The caps may have the crop's size, as videocrop's do, or the stored frame's.
Cropping Cropping::of(GstBuffer* buffer, const GstVideoInfo& info) {
  const Cropping none{size_of(info), Rect::of(size_of(info))};
  const GstVideoCropMeta* crop = gst_buffer_get_video_crop_meta(buffer);
  if (crop == nullptr) return none;
  const auto number = [](guint value) {
    return static_cast<int>(std::min<guint>(value, G_MAXINT));
  };
  const GstVideoMeta* meta = gst_buffer_get_video_meta(buffer);
  const picture::Size stored =
      meta != nullptr ? picture::Size{number(meta->width), number(meta->height)} : none.stored;
  const Rect visible = picture::intersection(
      {number(crop->x), number(crop->y), number(crop->width), number(crop->height)},
      Rect::of(stored));
  return visible.empty() || visible == none.visible ? none : Cropping{stored, visible};
}

bool has_own_strides(GstBuffer* buffer, const GstVideoInfo& info) {
  const GstVideoMeta* meta = gst_buffer_get_video_meta(buffer);
  const guint planes = GST_VIDEO_INFO_N_PLANES(&info);
  return meta != nullptr && !(std::equal(info.stride, info.stride + planes, meta->stride) &&
                              std::equal(info.offset, info.offset + planes, meta->offset));
}

MappedFrame::MappedFrame(const GstVideoInfo& format, GstBuffer* content, GstMapFlags access)
    : GstVideoFrame{} {
  const GstVideoMeta* layout = gst_buffer_get_video_meta(content);
  const bool fits = layout != nullptr ? layout->format == format.finfo->format &&
                                            layout->n_planes == format.finfo->n_planes &&
                                            std::cmp_greater_equal(layout->width, format.width) &&
                                            std::cmp_greater_equal(layout->height, format.height)
                                      : gst_buffer_get_size(content) >= format.size;
  if (!fits || !gst_video_frame_map(this, &format, content, access))
    throw BadFrame("a frame does not have the size that its caps say");
  // A meta may tell of padding beyond the picture.
  info.width = format.width;
  info.height = format.height;
  if (planes_are_within_memory(*this)) return;
  gst_video_frame_unmap(this);
  throw BadFrame(kSmallerThanMeta);
}

bool is_addressable(const GstVideoInfo& info, const Rect& area) {
  if (area.x == 0 && area.y == 0) return true;
  const GstVideoFormatInfo* format = info.finfo;
  const bool splits_group = format->n_planes == 1 && area.x % (1 << format->w_sub[1]) != 0;
  return !GST_VIDEO_FORMAT_INFO_IS_TILED(format) && !GST_VIDEO_FORMAT_INFO_IS_COMPLEX(format) &&
         format->pixel_stride[0] > 0 && !splits_group;
}

GstVideoFrame part_of(const GstVideoFrame& whole, const Rect& area) {
  GstVideoFrame part = whole;
  part.info.width = area.width;
  part.info.height = area.height;
  const GstVideoFormatInfo* format = whole.info.finfo;
  const int top =
      whole.info.interlace_mode == GST_VIDEO_INTERLACE_MODE_ALTERNATE ? area.y / 2 : area.y;
  for (guint plane = 0; plane < format->n_planes; ++plane) {
    const int component = first_component(whole.info, plane);
    if (component < 0) continue;
    const std::ptrdiff_t row = top / (1 << format->h_sub[component]);
    const std::ptrdiff_t column = area.x / (1 << format->w_sub[component]);
    part.data[plane] = static_cast<guint8*>(whole.data[plane]) + row * whole.info.stride[plane] +
                       column * format->pixel_stride[component];
  }
  return part;
}

FramePool::FramePool(gsize size, GstAllocator* allocator)
    : size_(size), allocator_(retain(allocator)), pool_(gst_buffer_pool_new()) {
  GstStructure* config = gst_buffer_pool_get_config(pool_.get());
  gst_buffer_pool_config_set_params(config, nullptr, size, 0, 0);
  gst_buffer_pool_set_config(pool_.get(), config);
  gst_buffer_pool_set_active(pool_.get(), TRUE);
}

BufferPtr FramePool::acquire() {
  struct Loan {
    BufferPtr buffer;
    GstMapInfo map{};
  };
  if (allocator_) return BufferPtr(gst_buffer_new_allocate(allocator_.get(), size_, nullptr));
  GstBuffer* pooled = nullptr;
  if (gst_buffer_pool_acquire_buffer(pool_.get(), &pooled, nullptr) != GST_FLOW_OK)
    throw BadFrame("there is no memory for a frame");
  auto* loan = new Loan{BufferPtr(pooled)};
  gst_buffer_map(pooled, &loan->map, GST_MAP_READWRITE);
  return BufferPtr(gst_buffer_new_wrapped_full(
      {}, loan->map.data, loan->map.size, 0, loan->map.size, loan, [](gpointer data) {
        const std::unique_ptr<Loan> over(static_cast<Loan*>(data));
        gst_buffer_unmap(over->buffer.get(), &over->map);
      }));
}

}  // namespace jit
