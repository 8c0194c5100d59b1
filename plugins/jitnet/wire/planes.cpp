// SPDX-License-Identifier: LGPL-2.1-or-later

#include "plugins/jitnet/wire/planes.hpp"

#include <gst/video/video.h>

#include <string_view>
#include <utility>
#include <vector>

#include "gst/names/address.hpp"

namespace jit::net {
namespace {

BufferPtr pack_audio(GstBuffer* buffer, const GstAudioMeta& meta) {
  BufferPtr packed(gst_buffer_new());
  const gsize bytes = meta.samples * GST_AUDIO_INFO_BPS(&meta.info);
  for (gint plane = 0; bytes > 0 && plane < meta.info.channels; ++plane)
    gst_buffer_copy_into(packed.get(), buffer, GST_BUFFER_COPY_MEMORY, meta.offsets[plane], bytes);
  return packed;
}

// bayer2rgb expects rows of a multiple of 4 pixels, of two bytes each in a format like bggr10le.
BufferPtr pack_mosaic(GstBuffer* buffer, const GstVideoMeta& meta, const GstStructure* fields) {
  const gchar* format = gst_structure_get_string(fields, "format");
  const gsize depth = format != nullptr && std::string_view(format).ends_with('e') ? 2 : 1;
  const gsize row = depth * meta.width;
  const gsize stride = depth * GST_ROUND_UP_4(meta.width);
  if (meta.offset[0] == 0 && std::cmp_equal(meta.stride[0], stride))
    return BufferPtr(gst_buffer_ref(buffer));
  std::vector<guint8> rows(stride * meta.height);
  for (gsize y = 0; row > 0 && y < meta.height; ++y) {
    if (gst_buffer_extract(buffer, meta.offset[0] + y * meta.stride[0], &rows[y * stride], row) !=
        row)
      throw NetError("A frame is smaller than its GstVideoMeta says.");
  }
  return BufferPtr(gst_buffer_new_memdup(rows.data(), rows.size()));
}

}  // namespace

BufferPtr with_planes_packed(GstBuffer* buffer, const GstCaps* caps) {
  const GstAudioMeta* audio = gst_buffer_get_audio_meta(buffer);
  if (audio != nullptr && audio->info.layout == GST_AUDIO_LAYOUT_NON_INTERLEAVED)
    return pack_audio(buffer, *audio);
  const GstVideoMeta* video = gst_buffer_get_video_meta(buffer);
  const GstStructure* fields = caps != nullptr ? gst_caps_get_structure(caps, 0) : nullptr;
  if (video != nullptr && fields != nullptr && gst_structure_has_name(fields, "video/x-bayer"))
    return pack_mosaic(buffer, *video, fields);
  return BufferPtr(gst_buffer_ref(buffer));
}

std::optional<GstAudioInfo> planar_audio(const GstCaps* caps) {
  GstAudioInfo info;
  const bool planar = gst_structure_has_name(gst_caps_get_structure(caps, 0), "audio/x-raw") &&
                      gst_audio_info_from_caps(&info, caps) && info.bpf > 0 &&
                      info.layout == GST_AUDIO_LAYOUT_NON_INTERLEAVED;
  return planar ? std::optional(info) : std::nullopt;
}

void mark_planes(GstBuffer* buffer, const GstAudioInfo& info) {
  gst_buffer_add_audio_meta(buffer, &info, gst_buffer_get_size(buffer) / info.bpf, nullptr);
}

}  // namespace jit::net
