// SPDX-License-Identifier: LGPL-2.1-or-later

#include "plugins/jitnet/wire/planes.hpp"

#include <bit>

namespace jit::net {

BufferPtr with_planes_packed(GstBuffer* buffer) {
  const GstAudioMeta* meta = gst_buffer_get_audio_meta(buffer);
  if (meta == nullptr || meta->info.layout != GST_AUDIO_LAYOUT_NON_INTERLEAVED)
    return BufferPtr(gst_buffer_ref(buffer));
  BufferPtr packed(gst_buffer_new());
  const gsize bytes = meta->samples * GST_AUDIO_INFO_BPS(&meta->info);
  for (gint plane = 0; bytes > 0 && plane < meta->info.channels; ++plane)
    gst_buffer_copy_into(packed.get(), buffer, GST_BUFFER_COPY_MEMORY, meta->offsets[plane], bytes);
  return packed;
}

std::optional<GstAudioInfo> raw_audio(const GstCaps* caps) {
  const GstStructure* fields = gst_caps_get_structure(caps, 0);
  if (!gst_structure_has_name(fields, "audio/x-raw")) return std::nullopt;
  // GStreamer meets a mask that does not fit with a warning, which an application may make fatal.
  gint channels = 0;
  guint64 mask = 0;
  gst_structure_get_int(fields, "channels", &channels);
  gst_structure_get(fields, "channel-mask", GST_TYPE_BITMASK, &mask, nullptr);
  const bool mask_fits = mask == 0 || (std::popcount(mask) == channels &&
                                       mask >> GST_AUDIO_CHANNEL_POSITION_SURROUND_RIGHT <= 1);
  GstAudioInfo info;
  const bool known =
      channels > 0 && mask_fits && gst_audio_info_from_caps(&info, caps) && info.bpf > 0;
  return known ? std::optional(info) : std::nullopt;
}

std::optional<GstAudioInfo> planar_audio(const GstCaps* caps) {
  const std::optional<GstAudioInfo> info = raw_audio(caps);
  return info && info->layout == GST_AUDIO_LAYOUT_NON_INTERLEAVED ? info : std::nullopt;
}

void mark_planes(GstBuffer* buffer, const GstAudioInfo& info) {
  gst_buffer_add_audio_meta(buffer, &info, gst_buffer_get_size(buffer) / info.bpf, nullptr);
}

}  // namespace jit::net
