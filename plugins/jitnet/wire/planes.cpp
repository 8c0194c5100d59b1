// SPDX-License-Identifier: LGPL-2.1-or-later

#include "plugins/jitnet/wire/planes.hpp"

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
