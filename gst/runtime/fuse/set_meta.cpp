// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/fuse/set_meta.hpp"

#include <gst/video/video.h>

#include <array>
#include <utility>

#include "gst/base/clock.hpp"
#include "gst/base/guard.hpp"
#include "gst/jit/gstjitmeta.h"

namespace jit {
namespace {

constexpr guint kSetVersion = 1;

Duration duration_in(const GstStructure* fields, const char* name) {
  guint64 time = 0;
  gst_structure_get_uint64(fields, name, &time);
  return to_duration(time).value_or(0ns);
}

// Leaves each member its caps, times and metas, in a buffer with no memory.
void drop_member_data(GstBuffer* buffer) {
  SetMeta set = read_set_meta(buffer);
  if (set.inputs.empty()) return;
  for (SetMeta::Input& input : set.inputs) {
    if (!input.buffer) continue;
    BufferPtr empty(gst_buffer_new());
    // DEEP leaves out the metas that refer to memory, such as a parent buffer.
    gst_buffer_copy_into(
        empty.get(), input.buffer.get(),
        static_cast<GstBufferCopyFlags>(GST_BUFFER_COPY_METADATA | GST_BUFFER_COPY_DEEP), 0, -1);
    drop_member_data(empty.get());
    input.buffer = std::move(empty);
  }
  add_set_meta(buffer, set);
}

// A set meta has no tags, so converters and encoders copy it alike, and a muxer that holds a GOP
// would hold all its raw members. So an empty meta follows it, whose tags tell the two apart:
// GstVideoEncoder copies a meta about the picture's size, while converters scale it or leave it
// out. A video filter that does copy it has a GstVideoMeta on its output, a decoder's output is
// the larger, and gst_buffer_copy_into() states how many bytes it has copied.
gboolean notice_encoder(GstBuffer* to, GstMeta* /*meta*/, GstBuffer* from, GQuark type,
                        gpointer data) {
  if (GST_META_TRANSFORM_IS_COPY(type) &&
      static_cast<GstMetaTransformCopy*>(data)->size == G_MAXSIZE &&
      gst_buffer_get_video_meta(to) == nullptr &&
      gst_buffer_get_size(to) < gst_buffer_get_size(from))
    guarded(nullptr, [to] { drop_member_data(to); });
  return TRUE;
}

const GstMetaInfo* encoder_watch_info() {
  static std::array<const gchar*, 3> tags{GST_META_TAG_VIDEO_STR, GST_META_TAG_VIDEO_SIZE_STR};
  static const GstMetaInfo* const info = gst_meta_register(
      gst_meta_api_type_register("GstJitEncoderWatchMetaAPI", tags.data()),
      "GstJitEncoderWatchMeta", sizeof(GstMeta),
      [](GstMeta*, gpointer, GstBuffer*) -> gboolean { return TRUE; }, nullptr, notice_encoder);
  return info;
}

GstStructure* add_empty_set_meta(GstBuffer* buffer);

gboolean copy_set_meta(GstBuffer* to, GstCustomMeta* meta, GstBuffer* /*from*/, GQuark type,
                       gpointer /*data*/, gpointer /*user_data*/) {
  if (!GST_META_TRANSFORM_IS_COPY(type)) return FALSE;
  if (gst_jit_buffer_get_set(to) != nullptr) return TRUE;
  const GstStructure* fields = gst_custom_meta_get_structure(meta);
  GstStructure* copy = add_empty_set_meta(to);
  for (gint n = 0; n < gst_structure_n_fields(fields); ++n) {
    const gchar* name = gst_structure_nth_field_name(fields, n);
    gst_structure_set_value(copy, name, gst_structure_get_value(fields, name));
  }
  return TRUE;
}

// Metas are copied in the order in which they were added, so the watch finds the set's copy.
GstStructure* add_empty_set_meta(GstBuffer* buffer) {
  static std::array<const gchar*, 1> no_tags{};
  static const GstMetaInfo* const info = gst_meta_register_custom(
      GST_JIT_SET_META_NAME, no_tags.data(), copy_set_meta, nullptr, nullptr);
  for (const GType api : {info->api, encoder_watch_info()->api}) {
    if (GstMeta* earlier = gst_buffer_get_meta(buffer, api))
      gst_buffer_remove_meta(buffer, earlier);
  }
  GstCustomMeta* meta = gst_buffer_add_custom_meta(buffer, GST_JIT_SET_META_NAME);
  gst_buffer_add_meta(buffer, encoder_watch_info(), nullptr);
  return gst_custom_meta_get_structure(meta);
}

}  // namespace

void add_set_meta(GstBuffer* buffer, const SetMeta& set) {
  GstStructure* fields = add_empty_set_meta(buffer);
  std::vector<const gchar*> inputs;
  std::vector<const gchar*> missing;
  for (const SetMeta::Input& input : set.inputs) {
    inputs.push_back(input.pad.c_str());
    if (!input.buffer) {
      missing.push_back(input.pad.c_str());
      continue;
    }
    GstStructure* about =
        gst_structure_new("jit-member", "age", G_TYPE_UINT64, to_clock_time(input.age), nullptr);
    const SamplePtr sample(
        gst_sample_new(input.buffer.get(), input.caps.get(), &input.segment, about));
    gst_structure_set(fields, input.pad.c_str(), GST_TYPE_SAMPLE, sample.get(), nullptr);
  }
  const auto complete = static_cast<gboolean>(missing.empty());
  inputs.push_back(nullptr);
  missing.push_back(nullptr);
  gst_structure_set(fields, "version", G_TYPE_UINT, kSetVersion, "complete", G_TYPE_BOOLEAN,
                    complete, "skew", G_TYPE_UINT64, to_clock_time(set.skew), "inputs", G_TYPE_STRV,
                    inputs.data(), "missing", G_TYPE_STRV, missing.data(), nullptr);
}

SetMeta read_set_meta(GstBuffer* buffer) {
  const GstStructure* fields = gst_jit_buffer_get_set(buffer);
  if (fields == nullptr || !gst_structure_has_field_typed(fields, "inputs", G_TYPE_STRV)) return {};
  SetMeta set{{}, duration_in(fields, "skew")};
  auto* const* pad =
      static_cast<gchar**>(g_value_get_boxed(gst_structure_get_value(fields, "inputs")));
  for (; *pad != nullptr; ++pad) {
    SetMeta::Input& input = set.inputs.emplace_back();
    input.pad = *pad;
    if (!gst_structure_has_field_typed(fields, *pad, GST_TYPE_SAMPLE)) continue;
    GstSample* sample = gst_value_get_sample(gst_structure_get_value(fields, *pad));
    input.buffer.reset(gst_buffer_ref(gst_sample_get_buffer(sample)));
    if (GstCaps* caps = gst_sample_get_caps(sample)) input.caps.reset(gst_caps_ref(caps));
    input.segment = *gst_sample_get_segment(sample);
    input.age = duration_in(gst_sample_get_info(sample), "age");
  }
  return set;
}

}  // namespace jit
