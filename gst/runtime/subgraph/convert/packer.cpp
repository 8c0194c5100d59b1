// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/runtime/subgraph/convert/packer.hpp"

#include <algorithm>
#include <string_view>
#include <utility>

#include "gst/runtime/exec/running_stage.hpp"
#include "gst/runtime/stream/allocation.hpp"
#include "gst/runtime/stream/caps_types.hpp"
#include "gst/runtime/stream/results.hpp"
#include "gst/runtime/subgraph/convert/converter.hpp"

namespace jit {
namespace {

// bayer2rgb expects rows of a multiple of 4 pixels, of two bytes each in a format like bggr10le.
// Returns null if the frame has that layout.
BufferPtr pack_mosaic(GstBuffer* buffer, const GstStructure* fields, LayoutSupport* consumer) {
  const GstVideoMeta* meta = gst_buffer_get_video_meta(buffer);
  if (meta == nullptr) return nullptr;
  const gchar* format = gst_structure_get_string(fields, "format");
  const gsize depth = format != nullptr && std::string_view(format).ends_with('e') ? 2 : 1;
  const gsize row = depth * meta->width;
  const gsize stride = depth * GST_ROUND_UP_4(meta->width);
  if (meta->offset[0] == 0 && std::cmp_equal(meta->stride[0], stride)) return nullptr;
  if (consumer != nullptr && consumer->reads(GST_VIDEO_META_API_TYPE)) return nullptr;
  if (row == 0 || gst_buffer_get_size(buffer) / row < meta->height)
    throw BadFrame(kSmallerThanMeta);
  auto* rows = static_cast<guint8*>(g_malloc0(stride * meta->height));
  BufferPtr packed(gst_buffer_new_wrapped(rows, stride * meta->height));
  for (gsize y = 0; y < meta->height; ++y) {
    if (gst_buffer_extract(buffer, meta->offset[0] + y * meta->stride[0], rows + y * stride, row) !=
        row)
      throw BadFrame(kSmallerThanMeta);
  }
  copy_plain_metadata(packed.get(), buffer);
  const auto whole =
      picture::Rect::of({static_cast<int>(meta->width), static_cast<int>(meta->height)});
  copy_boxes(packed.get(), buffer, {whole, whole});
  return packed;
}

QueryPtr ask_for_allocation(GstPad* src_pad, GstCaps* caps, bool need_pool) {
  QueryPtr query(gst_query_new_allocation(caps, need_pool));
  const Blocked blocked;
  return gst_pad_peer_query(src_pad, query.get()) ? std::move(query) : nullptr;
}

}  // namespace

std::vector<GType> allocation_metas(GstPad* src_pad, GstCaps* caps) {
  const QueryPtr answer = ask_for_allocation(src_pad, caps, false);
  std::vector<GType> listed;
  for (guint i = 0; answer && i < gst_query_get_n_allocation_metas(answer.get()); ++i)
    listed.push_back(gst_query_parse_nth_allocation_meta(answer.get(), i, nullptr));
  return listed;
}

GstQuery* LayoutSupport::answer() {
  CapsPtr caps(gst_pad_get_current_caps(src_pad_));
  if (gst_pad_check_reconfigure(src_pad_) || caps != asked_with_) {
    answer_ = ask_for_allocation(src_pad_, caps.get(), need_pool_);
    asked_with_ = std::move(caps);
    ++queries_;
  }
  return answer_.get();
}

bool LayoutSupport::reads(GType meta_api) {
  GstQuery* known = answer();
  return known != nullptr && gst_query_find_allocation_meta(known, meta_api, nullptr);
}

BufferPtr Packer::pack(BufferPtr buffer, const CapsPtr& caps, LayoutSupport* consumer) {
  if (gst_buffer_get_video_meta(buffer.get()) == nullptr &&
      gst_buffer_get_video_crop_meta(buffer.get()) == nullptr)
    return buffer;
  if (!caps || is_device_memory(caps.get())) return buffer;
  const GstStructure* fields = gst_caps_get_structure(caps.get(), 0);
  if (gst_structure_has_name(fields, "video/x-bayer")) {
    BufferPtr packed = pack_mosaic(buffer.get(), fields, consumer);
    return std::move(packed ? packed : buffer);
  }
  if (!are_equal(caps.get(), caps_.get())) {
    caps_ = share(caps);
    info_ = gst_structure_has_name(fields, "video/x-raw") ? picture_info(caps.get()) : std::nullopt;
    conversion_.reset();
  }
  if (!info_) return buffer;
  const GstVideoInfo& info = *info_;
  const Cropping cropping = Cropping::of(buffer.get(), info);
  const auto reads = [consumer](GType api) { return consumer != nullptr && consumer->reads(api); };
  if ((cropping.visible == picture::Rect::of(size_of(info)) ||
       reads(GST_VIDEO_CROP_META_API_TYPE)) &&
      (!has_own_strides(buffer.get(), info) || reads(GST_VIDEO_META_API_TYPE)))
    return buffer;

  try {
    if (!conversion_ || conversion_->cropping() != cropping)
      conversion_.emplace(info, cropping, info, allocator_.get());
    return conversion_->run(buffer.get());
  } catch (const CannotConvert& error) {
    throw BadFrame(error.what());
  }
}

}  // namespace jit
