// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/runtime/subgraph/convert/video_conversion.hpp"

#include <algorithm>
#include <array>

#include "gst/runtime/stream/results.hpp"

namespace jit {
namespace {

// Those that hold for any picture, in any memory.
void copy_plain_metas(GstBuffer* to, GstBuffer* from) {
  constexpr std::array kOtherTags{GST_META_TAG_MEMORY_STR, GST_META_TAG_MEMORY_REFERENCE_STR,
                                  GST_META_TAG_VIDEO_COLORSPACE_STR, GST_META_TAG_VIDEO_SIZE_STR};
  gpointer position = nullptr;
  while (GstMeta* meta = gst_buffer_iterate_meta(from, &position)) {
    const GstMetaInfo* info = meta->info;
    const auto has = [info](const char* tag) {
      return gst_meta_api_type_has_tag(info->api, g_quark_from_static_string(tag));
    };
    if (info->transform_func == nullptr || std::ranges::any_of(kOtherTags, has)) continue;
    GstMetaTransformCopy whole{FALSE, 0, static_cast<gsize>(-1)};
    info->transform_func(to, meta, from, _gst_meta_transform_copy, &whole);
  }
}

}  // namespace

VideoConversion::VideoConversion(const GstVideoInfo& from, const Cropping& cropping,
                                 const GstVideoInfo& to)
    : cropping_(cropping),
      from_(reshaped(from, from.finfo->format, cropping.stored)),
      to_(reshaped(to, to.finfo->format, size_of(to))),
      placement_{cropping.visible, area_in(to, from, cropping.visible.size())},
      passes_(from_, to_, placement_),
      pool_(to_.size) {}

bool VideoConversion::changes_nothing() const {
  const auto whole = picture::Rect::of(size_of(to_));
  return placement_.from == whole && placement_.to == whole && size_of(from_) == size_of(to_) &&
         from_.finfo == to_.finfo && have_same_levels(from_, to_);
}

BufferPtr VideoConversion::run(GstBuffer* input) {
  BufferPtr output = pool_.acquire();
  {
    const MappedFrame from(from_, input, GST_MAP_READ);
    MappedFrame to(to_, output.get(), GST_MAP_WRITE);
    passes_.run(from, to);
  }
  gst_buffer_copy_into(
      output.get(), input,
      static_cast<GstBufferCopyFlags>(GST_BUFFER_COPY_FLAGS | GST_BUFFER_COPY_TIMESTAMPS), 0, -1);
  copy_plain_metas(output.get(), input);
  copy_results(output.get(), to_, input, from_, placement_);
  return output;
}

}  // namespace jit
