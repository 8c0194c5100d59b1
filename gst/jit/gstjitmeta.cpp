// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/jit/gstjitmeta.h"
#include "gst/base/clock.hpp"

#include <array>

namespace {

void assign(GstJitFrameMeta* to, GstJitFrameMeta from) {
  from.meta = to->meta;
  *to = from;
}

gboolean init(GstMeta* meta, gpointer /*parameters*/, GstBuffer* /*buffer*/) {
  assign(reinterpret_cast<GstJitFrameMeta*>(meta), {});
  return TRUE;
}

// Whatever is made from a frame is as old as that frame. If made from several, the first counts.
gboolean transform(GstBuffer* to, GstMeta* meta, GstBuffer* /*from*/, GQuark /*type*/,
                   gpointer /*data*/) {
  if (gst_jit_buffer_get_frame_meta(to) != nullptr) return TRUE;
  GstJitFrameMeta* copy = gst_jit_buffer_add_frame_meta(to, 0, 0, 0);
  if (copy == nullptr) return FALSE;
  assign(copy, *reinterpret_cast<GstJitFrameMeta*>(meta));
  return TRUE;
}

}  // namespace

GType gst_jit_frame_meta_api_get_type() {
  static std::array<const gchar*, 1> no_tags{};
  static const GType type = gst_meta_api_type_register("GstJitFrameMetaAPI", no_tags.data());
  return type;
}

const GstMetaInfo* gst_jit_frame_meta_get_info() {
  static const GstMetaInfo* const info =
      gst_meta_register(GST_JIT_FRAME_META_API_TYPE, "GstJitFrameMeta", sizeof(GstJitFrameMeta),
                        init, nullptr, transform);
  return info;
}

GstJitFrameMeta* gst_jit_buffer_add_frame_meta(GstBuffer* buffer, guint64 origin, guint64 sequence,
                                               GstClockTime capture_time) {
  g_return_val_if_fail(GST_IS_BUFFER(buffer) && gst_buffer_is_writable(buffer), nullptr);
  GstJitFrameMeta* meta = gst_jit_buffer_get_frame_meta(buffer);
  if (meta == nullptr) {
    meta = reinterpret_cast<GstJitFrameMeta*>(
        gst_buffer_add_meta(buffer, GST_JIT_FRAME_META_INFO, nullptr));
  }
  assign(meta, {{},
                origin,
                sequence,
                capture_time,
                0,
                0,
                capture_time,
                capture_time,
                0,
                0,
                GST_CLOCK_TIME_NONE});
  return meta;
}

GstJitFrameMeta* gst_jit_buffer_get_frame_meta(GstBuffer* buffer) {
  return reinterpret_cast<GstJitFrameMeta*>(
      gst_buffer_get_meta(buffer, GST_JIT_FRAME_META_API_TYPE));
}

GstClockTime gst_jit_frame_meta_get_age(const GstJitFrameMeta* meta) {
  g_return_val_if_fail(meta != nullptr, GST_CLOCK_TIME_NONE);
  const GstClockTime now = jit::to_clock_time(jit::now());
  return now > meta->capture_time ? now - meta->capture_time : 0;
}

const GstStructure* gst_jit_buffer_get_set(GstBuffer* buffer) {
  GstCustomMeta* meta = gst_buffer_get_custom_meta(buffer, GST_JIT_SET_META_NAME);
  return meta != nullptr ? gst_custom_meta_get_structure(meta) : nullptr;
}
